//! Looking at a data source: connection tests, its tables and previews. A runner does the looking.

use headrace_api::{
    Env, Problem, Result,
    job::{OpenSource, Output, Work},
    source::{Check, ListSourceTables, Preview, PreviewSource, TestConnection, TestSource},
};

use crate::{Control, access::Permit, jobs, sync::Setting};

pub async fn test_connection(
    control: Control,
    permit: Permit,
    request: TestConnection,
) -> Result<Vec<Check>> {
    let TestConnection { env, connection, credentials, source, group, .. } = request;
    let connection = (control.settings.connectors.check)(connection, credentials.as_ref())?;
    let credentials = match (credentials, &source) {
        (None, Some(name)) => {
            let db = &mut *control.store.read().await?;
            super::saved_credentials_for(&control, db, &permit.workspace, env, name, &connection)
                .await?
        }
        (entered, _) => entered.unwrap_or_default(),
    };
    let name = source.unwrap_or_else(|| "new connection".into());
    let source = OpenSource::new(name, connection, credentials);
    test(&control, &permit, env, group.as_deref(), source).await
}

pub async fn test_source(
    control: Control,
    permit: Permit,
    request: TestSource,
) -> Result<Vec<Check>> {
    let source = open(&control, &permit, request.env, &request.source).await?;
    test(&control, &permit, request.env, request.group.as_deref(), source).await
}

async fn test(
    control: &Control,
    permit: &Permit,
    env: Env,
    group: Option<&str>,
    source: OpenSource,
) -> Result<Vec<Check>> {
    let mut db = control.store.write().await?;
    permit
        .did("source.test", &source.name)
        .env(env)
        .detail(source.connection.to_string())
        .record(&mut db)
        .await?;
    db.commit().await?;
    match jobs::ask_in(control, permit, env, group, &Work::TestConnection { source }).await? {
        Output::Checks(checks) => Ok(checks),
        _ => Err(wrong_answer()),
    }
}

pub async fn list_tables(
    control: Control,
    permit: Permit,
    request: ListSourceTables,
) -> Result<Vec<String>> {
    let source = open(&control, &permit, request.env, &request.source).await?;
    let (group, work) = (request.group.as_deref(), Work::ListSourceTables { source });
    match jobs::ask_in(&control, &permit, request.env, group, &work).await? {
        Output::SourceTables(names) => Ok(names),
        _ => Err(wrong_answer()),
    }
}

pub async fn preview(control: Control, permit: Permit, request: PreviewSource) -> Result<Preview> {
    let PreviewSource { env, reader, propose, params, group, .. } = request;
    let scope = &permit.workspace;
    reader.check().map_err(|problem| problem.within("reader"))?;
    let reader = reader.expand(&scope.with_defaults(params))?;
    let setting = Setting::new(&control, &permit, env);
    let from = setting.place_to_read(&mut *control.store.read().await?, &reader).await?;
    let work = Work::Preview { from, reader, propose };
    match jobs::ask_in(&control, &permit, env, group.as_deref(), &work).await? {
        Output::Preview(preview) => Ok(preview),
        _ => Err(wrong_answer()),
    }
}

async fn open(control: &Control, permit: &Permit, env: Env, name: &str) -> Result<OpenSource> {
    super::open(control, &mut *control.store.read().await?, &permit.workspace, env, name).await
}

pub(crate) fn wrong_answer() -> Problem {
    Problem::internal("the runner answered another question")
}
