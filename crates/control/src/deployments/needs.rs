//! Whether production has the tables, functions, connections and files that a version needs.

use std::{
    cell::LazyCell,
    collections::{BTreeMap, HashMap, HashSet},
    slice,
};

use headrace_api::{
    Env, Problem, ProblemKind, Result,
    database_sync::DatabaseSync,
    group,
    job::Place,
    params::Params,
    sync::{Reader, Target},
    words::either,
    workflow::{Finding, Node},
};

use crate::{
    Control,
    access::Permit,
    catalog, database_sync,
    store::Db,
    sync::Setting,
    workflows::{
        findings::{Review, blocking, warning},
        stored,
        study::Study,
    },
};

/// Names that are needed, each with the first node that needs it.
type Needs<'a> = BTreeMap<&'a str, &'a str>;

/// Adds the findings, and gives the tables that only development has. What an ancestor makes
/// counts as being there.
pub(super) async fn in_catalog(
    db: &mut Db,
    review: &Review<'_>,
    findings: &mut Vec<Finding>,
) -> Result<Vec<String>> {
    let mut deployed = stored::studies_in(db, review.scope, Env::Prod).await?;
    deployed.retain(|(workflow, _)| workflow != review.workflow);
    let graph = review.graph;
    let others = deployed
        .iter()
        .flat_map(|(workflow, studies)| graph.nodes_of(workflow).unwrap_or_default().zip(studies));
    let mut makers = HashMap::<&str, Vec<usize>>::new();
    for (node, Study { creates, defines, .. }) in others.chain(review.nodes()) {
        creates.iter().chain(defines).for_each(|name| makers.entry(name).or_default().push(node));
    }
    // A script's code can't be read, so it is taken to make what it declares.
    for node in review.nodes().map(|(node, _)| node).filter(|&it| graph.node(it).kind.is_script()) {
        let outputs = graph.node(node).outputs.iter();
        outputs.for_each(|port| makers.entry(&port.name).or_default().push(node));
    }
    findings.extend(crate::scripts::review::unmasked(db, review).await?);
    let (mut tables, mut functions) = (Needs::new(), Needs::new());
    let copied = database_sync::copied_tables(db, review.scope).await?;
    for (node, study) in review.nodes() {
        let ancestors = LazyCell::new(|| HashSet::<usize>::from_iter(graph.with_ancestors([node])));
        let is_needed = |name: &&String| {
            let is_before = |maker: &usize| *maker != node && ancestors.contains(maker);
            let is_copied = copied.contains(*name) && review.copier_of(node, name).is_some();
            let is_made = makers.get(name.as_str()).is_some_and(|it| it.iter().any(is_before));
            !is_copied && !is_made
        };
        // These include the tables under views.
        let inputs =
            graph.node(node).inputs.iter().filter(|port| !port.declared).map(|port| &port.name);
        let read = inputs.filter(|&table| !study.creates.contains(table));
        for table in
            read.chain(&study.needs).filter(is_needed).filter(|&it| !study.dated.contains(it))
        {
            tables.entry(table).or_insert(&study.node);
        }
        for function in study.calls.iter().filter(is_needed) {
            functions.entry(function).or_insert(&study.node);
        }
    }
    findings.extend(missing_functions(db, review, functions).await?);
    missing_tables(db, review, tables, findings).await
}

async fn missing_tables(
    db: &mut Db,
    review: &Review<'_>,
    mut needs: Needs<'_>,
    findings: &mut Vec<Finding>,
) -> Result<Vec<String>> {
    let full = |table: &str| format!("{}.{table}", review.scope.name);
    let mut entries = catalog::all(db, review.scope).await?;
    entries.retain(|entry| needs.contains_key(&*full(&entry.definition.name)));
    let mut to_commit = Vec::new();
    for pair in catalog::pair_up(entries) {
        let Some((table, node)) = needs.remove_entry(&*full(&pair.name)) else { continue };
        let fix = format!("Commit it, as with `headrace table commit {} --env prod`.", pair.name);
        if pair.prod.is_none() {
            let problem = Problem::invalid(format!("Production has no table `{table}`."));
            if pair.dev.is_some_and(|dev| dev.captured.is_some()) {
                findings.push(blocking(node, problem.fix("Deploy the stream that captures it.")));
            } else {
                findings.push(blocking(node, problem.fix(fix)));
                to_commit.push(pair.name);
            }
        } else if pair.differs {
            let problem = Problem::invalid(format!("`{table}` differs from development's."));
            findings.push(warning(node, problem.fix(fix)));
        }
    }
    // An input that is missing and that nobody produces has a finding already.
    for (input, _) in review.nodes().flat_map(|(node, _)| review.graph.unproduced(node)) {
        needs.remove(input);
    }
    for (table, node) in needs.into_iter().filter(|(table, _)| !review.is_foreign(table)) {
        let problem = Problem::invalid(format!("There is no table `{table}`."));
        let fix = "Create it in development and commit it to production, or have this node run after one that creates it.";
        findings.push(blocking(node, problem.fix(fix)));
    }
    Ok(to_commit)
}

async fn missing_functions(
    db: &mut Db,
    review: &Review<'_>,
    needs: Needs<'_>,
) -> Result<Vec<Finding>> {
    let stored =
        sql!("SELECT env, name FROM sql_functions WHERE workspace_id = $1", review.scope.id)
            .all(db, |row| Ok((row.get::<Env>("env")?, row.get::<String>("name")?)))
            .await?;
    let stored: HashSet<_> = stored.iter().map(|(env, name)| (*env, name.as_str())).collect();
    let missing = |(function, node): (&str, &str)| {
        let fix = match stored.contains(&(Env::Dev, function)) {
            true => format!("Commit it, as with `headrace function promote {function}`."),
            false => "The SQL reference lists the built-in ones.".into(),
        };
        let problem = Problem::invalid(format!("Production has no function `{function}`."));
        blocking(node, problem.fix(fix))
    };
    let needs = needs.into_iter().filter(|&(function, _)| !stored.contains(&(Env::Prod, function)));
    Ok(needs.map(missing).collect())
}

/// Connections, folders and uploaded files. Nothing is connected to.
pub(super) async fn of_syncs(
    control: &Control,
    db: &mut Db,
    permit: &Permit,
    nodes: &[Node],
) -> Result<Vec<Finding>> {
    let setting = Setting::new(control, permit, Env::Prod);
    let mut findings = Vec::new();
    for node in nodes {
        if let Some(sync) = node.task.database_sync() {
            // The node's study has checked its partition, with the parameters.
            let sync = DatabaseSync { partition: Vec::new(), ..sync.clone() };
            if let Ok(sync) = sync.checked() {
                let (scope, none) = (&permit.workspace, Params::new());
                let work = database_sync::prepare(control, db, scope, Env::Prod, sync, &none).await;
                findings.extend(work.err().map(|problem| blocking(&node.name, problem)));
            }
        }
        let Some(job) = node.task.sync_job().filter(|job| job.check().is_ok()) else { continue };
        let mut reader = job.reader.clone();
        if let Reader::File(file) = &mut reader {
            // A later day's file can't be there yet.
            file.paths.retain(|path| !path.contains("${"));
        }
        let from = setting.place_to_read(db, &reader).await;
        let to = setting.place_to_write(db, &job.writer.target).await;
        // A worker has folders of its own, which only its jobs find out.
        let is_on_server = group::chosen(node.settings.group.as_deref()) == group::DEFAULT_GROUP;
        let from = from.and_then(|place| match &job.reader {
            Reader::File(file) if is_on_server => check_folders(&place, &file.paths, "read"),
            _ => Ok(()),
        });
        let to = to.and_then(|place| match &job.writer.target {
            Target::File(file) if is_on_server => {
                check_folders(&place, slice::from_ref(&file.path), "write")
            }
            _ => Ok(()),
        });
        for problem in [from, to].into_iter().filter_map(Result::err) {
            if problem.kind == ProblemKind::Internal {
                return Err(problem);
            }
            findings.push(blocking(&node.name, problem));
        }
    }
    Ok(findings)
}

/// Where a full path leads depends on links, so only the job can tell whether it is allowed.
fn check_folders(place: &Place, paths: &[String], verb: &str) -> Result<()> {
    let Place::Folders(allowed) = place else { return Ok(()) };
    if allowed.is_empty() {
        return Err(Problem::invalid(format!(
            "It names a path on the server, which lets jobs {verb} none of its folders."
        ))
        .fix(format!(
            "Use S3, or read a file from `headrace file add`. Or an operator can start the server \
             with `serve --allow-{verb} DIR`."
        )));
    }
    // A parameter may stand for the start of a full path.
    let Some(path) = paths.iter().find(|path| !path.starts_with(['/', '$'])) else { return Ok(()) };
    let allowed = either(allowed.iter().map(|folder| format!("`{}`", folder.display())));
    Err(Problem::invalid(format!("`{path}` is not a full path on the server."))
        .fix(format!("Use one inside {allowed}.")))
}
