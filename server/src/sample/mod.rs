//! The sample workspace: a user profile analysis over files that the server generates itself.

mod files;
mod rules;
mod workflow;

pub use files::router as files;
use headrace_api::{
    Env, Problem, ProblemKind, Result,
    access::Permission,
    deploy::{CommitWorkflow, DeployWorkflow},
    saved_query::CreateSavedQuery,
    server::SAMPLE_FILES_URL,
    source::{AddConnection, Connection, Credentials, HttpConnection},
    table::{CommitTable, PromoteTable, TableDefinition},
    workspace::{CreateSampleWorkspace, CreateWorkspace, ListWorkspaces, Workspace},
};
use headrace_control::{
    Control,
    access::{Actor, Permit},
    catalog::commit,
    deployments, saved_queries, sources, workflows, workspaces,
};
use headrace_warehouse::sql::parse_create_table;

use crate::{http::Call, serve::Server};

const SOURCE: &str = "sample_files";
const MAX_SAMPLES: u32 = 1000;

pub fn files_url(server: &Server) -> String {
    files_at(&server.local_url)
}

/// Where the server at this URL has them.
pub fn files_at(server: &str) -> String {
    format!("{server}{}", files::FOLDER)
}

pub async fn create_on_request(
    _: Control,
    (actor, call): (Actor, Call),
    request: CreateSampleWorkspace,
) -> Result<Workspace> {
    create(&call.server, actor, request.timezone).await
}

/// Under `--demo`, creates a sample unless there is one.
pub async fn create_for_demo(server: &Server, admin: Actor) -> Result<()> {
    let existing = workspaces::list(server.control.clone(), admin.clone(), ListWorkspaces {});
    if server.demo && !existing.await?.iter().any(|workspace| workspace.sample) {
        create(server, admin, None).await?;
    }
    Ok(())
}

async fn create(server: &Server, actor: Actor, timezone: Option<String>) -> Result<Workspace> {
    let (control, url) = (&server.control, SAMPLE_FILES_URL.to_owned());
    let workspace = create_empty(control, &actor, timezone).await?.name;
    let permit = actor.into_permit(control, &workspace, Permission::Manage).await?;
    for &env in Env::ALL {
        let request = AddConnection {
            workspace: workspace.clone(),
            env,
            name: SOURCE.into(),
            connection: Connection::HttpFile(HttpConnection {
                base_url: url.clone(),
                user: String::new(),
            }),
            credentials: Credentials::default(),
        };
        sources::add_connection(control.clone(), permit.clone(), request).await?;
    }
    let mut tables = Vec::new();
    for ddl in include_str!("tables.sql").trim_end().split_terminator(';') {
        tables.push(commit_everywhere(control, &permit, &workspace, ddl).await?);
    }
    rules::deploy(control, &permit, &workspace).await?;
    let page_views = CreateSavedQuery {
        workspace: workspace.clone(),
        path: "Page views by age".into(),
        sql: include_str!("page_views.sql").into(),
        shared: true,
    };
    saved_queries::create(control.clone(), permit.clone(), page_views).await?;
    let draft = workflow::draft(workspace.clone(), &tables);
    let workflow = workflows::create(control.clone(), permit.clone(), draft).await?.name;
    deploy(control, &permit, workspace, workflow).await?;
    workspaces::mark_sample(control, &permit, &url).await
}

/// Takes the first free name of `sample`, `sample_2` and so on.
async fn create_empty(
    control: &Control,
    actor: &Actor,
    timezone: Option<String>,
) -> Result<Workspace> {
    for number in 1..=MAX_SAMPLES {
        let name = if number == 1 { "sample".into() } else { format!("sample_{number}") };
        let description = "A deployed daily workflow, on generated data.".into();
        let request = CreateWorkspace { name, description, timezone: timezone.clone() };
        match workspaces::create(control.clone(), actor.clone(), request).await {
            Err(Problem { kind: ProblemKind::Conflict, .. }) => {}
            outcome => return outcome,
        }
    }
    Err(Problem::conflict(format!("There are {MAX_SAMPLES} sample workspaces."))
        .fix("Delete some."))
}

async fn commit_everywhere(
    control: &Control,
    permit: &Permit,
    workspace: &str,
    ddl: &str,
) -> Result<TableDefinition> {
    let definition = parse_create_table(ddl)?;
    let to_dev = CommitTable {
        workspace: workspace.into(),
        definition: definition.clone(),
        fingerprint: None,
        confirm: false,
    };
    commit::commit_dev(control.clone(), permit.clone(), to_dev).await?;
    let to_prod = PromoteTable {
        workspace: workspace.into(),
        table: definition.name.clone(),
        fingerprint: None,
        confirm: false,
    };
    commit::commit_prod(control.clone(), permit.clone(), to_prod).await?;
    Ok(definition)
}

async fn deploy(
    control: &Control,
    permit: &Permit,
    workspace: String,
    workflow: String,
) -> Result<()> {
    let message = "Build the user profiles each night".to_owned();
    let commit = CommitWorkflow {
        workspace: workspace.clone(),
        workflow: workflow.clone(),
        revision: None,
        message: message.clone(),
    };
    let version =
        workflows::versions::commit(control.clone(), permit.clone(), commit).await?.number;
    let request = DeployWorkflow { workspace, workflow, version, message, basis: None };
    deployments::deploy(control.clone(), permit.clone(), request).await.map(drop)
}
