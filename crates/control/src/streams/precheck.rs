//! Finding out whether a stream can start. A runner asks the source, and the names are checked here.

use std::collections::{HashMap, HashSet};

use headrace_api::{
    Env, Problem, Result, Uuid,
    capture::Facet,
    job::{Output, Work},
    names,
    stream::{
        BrowseSource, MAX_STREAM_TABLES, Precheck, PrecheckStream, Selection, SourceCatalog,
        StreamCheck, StreamDefinition, TablePhase, Verdict,
    },
    words::{count, grouped},
};

use super::{Capture, StoredStream, Subscribed, daily, deliveries::precheck::Candidate, orders};
use crate::{
    Control,
    access::{Permit, Scope},
    catalog::{self, Entry},
    jobs,
    sources::{self, inspect::wrong_answer},
    store::Db,
};

const NAMES: &str = "Table names";
const RENAME_TARGET: &str = "Give the captured table another name in the warehouse";

pub async fn browse(
    control: Control,
    permit: Permit,
    request: BrowseSource,
) -> Result<SourceCatalog> {
    let BrowseSource { env, source, settings, group, .. } = request;
    let mut db = control.store.read().await?;
    let source = sources::open(&control, &mut db, &permit.workspace, env, &source).await?;
    drop(db);
    let work = Work::BrowseSource { source, settings };
    match jobs::ask_in(&control, &permit, env, group.as_deref(), &work).await? {
        Output::SourceCatalog(catalog) => Ok(catalog),
        _ => Err(wrong_answer()),
    }
}

pub async fn check(control: Control, permit: Permit, request: PrecheckStream) -> Result<Precheck> {
    let PrecheckStream { env, definition, stream, .. } = request;
    let name = stream.map(|name| name.trim().to_lowercase());
    run(&control, &permit, env, &definition.checked()?, name.as_deref()).await
}

/// `name` is that of the stream that the definition is for, which need not exist yet.
pub(crate) async fn run(
    control: &Control,
    permit: &Permit,
    env: Env,
    definition: &StreamDefinition,
    name: Option<&str>,
) -> Result<Precheck> {
    let scope = &permit.workspace;
    let mut db = control.store.read().await?;
    let stored = StoredStream::lookup(&mut db, scope, name.unwrap_or_default()).await?;
    let stream = stored.map(|stream| stream.id);
    let running = match stream {
        Some(stream) => Subscribed::lookup(&mut db, stream, env).await?,
        None => None,
    };
    running.iter().try_for_each(|running| running.check_source(definition))?;
    let source = sources::open(control, &mut db, scope, env, &definition.source).await;
    let source = source.map_err(|problem| problem.field("source"))?;
    let names = definition.shard_sources();
    let shard_sources = sources::shards::open_all(control, &mut db, scope, env, &names).await;
    let shard_sources = shard_sources.map_err(|problem| problem.field("shards"))?;
    drop(db);
    let subscription = running.as_ref().map(|running| running.id);
    let work = Work::PrecheckStream {
        source,
        shard_sources,
        definition: definition.clone().into(),
        subscription,
    };
    let answer = jobs::ask_in(control, permit, env, definition.group.as_deref(), &work).await;
    let Output::Precheck(mut precheck) = answer.map_err(|it| jobs::as_seen_by(permit, env, it))?
    else {
        return Err(wrong_answer());
    };
    let candidate =
        Candidate { control, permit, env, stream, definition, tables: &precheck.tables };
    let delivering = running.map(|it| it.definition.deliveries).unwrap_or_default();
    let of_deliveries = candidate.checks(&delivering).await?;
    let db = &mut *control.store.read().await?;
    if let Some(subscription) = subscription {
        excuse_stopped(&mut precheck.checks, &Capture::all(db, subscription).await?);
    }
    let selections: Vec<_> = precheck.tables.iter().map(|table| &table.selection).collect();
    precheck
        .checks
        .extend(check_names(db, scope, env, subscription, definition, &selections).await?);
    precheck
        .checks
        .extend(daily::checks(db, scope, env, name, definition, &precheck.tables).await?);
    precheck.checks.extend(of_deliveries);
    Ok(precheck)
}

/// A table that has stopped already is no reason to refuse a change of the others.
fn excuse_stopped(checks: &mut [StreamCheck], own: &[Capture]) {
    let stopped = own.iter().filter(|capture| capture.phase == TablePhase::Stopped);
    let stopped: HashSet<_> = stopped.map(|capture| &capture.selection.from).collect();
    for check in checks.iter_mut().filter(|check| check.verdict == Verdict::Failed) {
        if check.table.as_ref().is_some_and(|table| stopped.contains(table)) {
            check.verdict = Verdict::Warning;
            check.detail += " It stays stopped until it is mended, or removed from the stream.";
        }
    }
}

/// Refuses with every failed check.
pub(crate) fn require_passed(precheck: &Precheck) -> Result<()> {
    let failures = precheck.failures().count() as u64;
    if failures == 0 {
        return Ok(());
    }
    let mut message = format!("The stream fails {}:", count(failures, "check"));
    for StreamCheck { name, table, detail, fix, statement, .. } in precheck.failures() {
        let table = table.as_ref().map(|table| format!(" of `{table}`")).unwrap_or_default();
        message += &format!("\n- {name}{table}: {detail}");
        message.extend(fix.iter().map(|fix| format!(" {fix}")));
        let lines = statement.iter().flat_map(|statement| statement.lines());
        message.extend(lines.map(|line| format!("\n    {line}")));
    }
    Err(Problem::invalid(message))
}

async fn check_names(
    db: &mut Db,
    scope: &Scope,
    env: Env,
    subscription: Option<Uuid>,
    definition: &StreamDefinition,
    selections: &[&Selection],
) -> Result<Vec<StreamCheck>> {
    let own = match subscription {
        Some(subscription) => Capture::all(db, subscription).await?,
        None => Vec::new(),
    };
    let tables = catalog::all(db, scope).await?;
    let tables = tables.iter().filter(|table| table.env == env);
    let tables: HashMap<_, _> = tables.map(|table| (&table.definition.name, table)).collect();
    let (mut checks, mut wanted) = (Vec::new(), HashMap::new());
    for &selection in selections {
        let names = Facet::ALL.iter().map(|facet| facet.name(&selection.target));
        let findings = names.filter_map(|name| {
            if let Err(problem) = names::check_table(&name) {
                return Some(failed(problem.message).fix(format!("{RENAME_TARGET}.")));
            }
            if let Some(other) = wanted.insert(name.clone(), &selection.from) {
                let detail = format!("`{name}` is also a name of the captured table `{other}`.");
                return Some(failed(detail).fix(format!("{RENAME_TARGET}.")));
            }
            meeting(scope, definition, selection, tables.get(&name)?, &own)
        });
        let mut findings: Vec<_> = findings.map(|check| check.of(&selection.from)).collect();
        // Two captured tables of one name clash four times.
        findings.dedup_by(|a, b| (&a.fix, &a.statement) == (&b.fix, &b.statement));
        checks.extend(findings);
    }
    if selections.len() > MAX_STREAM_TABLES {
        checks.push(failed(too_many_tables().message).fix("Share them out among several streams."));
    }
    if checks.is_empty() && !selections.is_empty() {
        checks.push(StreamCheck::new(Verdict::Passed, NAMES, "No other table has these names."));
    }
    Ok(checks)
}

pub(super) fn too_many_tables() -> Problem {
    let most = grouped(MAX_STREAM_TABLES as u64);
    Problem::invalid(format!("A stream captures at most {most} tables."))
}

fn failed(detail: String) -> StreamCheck {
    StreamCheck::new(Verdict::Failed, NAMES, detail)
}

/// What it means that the warehouse has a table with one of a selection's four names.
fn meeting(
    scope: &Scope,
    definition: &StreamDefinition,
    selection: &Selection,
    table: &Entry,
    own: &[Capture],
) -> Option<StreamCheck> {
    let (schema, name) = (scope.schema(table.env), &table.definition.name);
    let taken = |fix: &str| {
        failed(format!("There is already a table `{schema}.{name}`."))
            .fix(format!("{RENAME_TARGET}, or {fix}."))
    };
    let Some(captured) = &table.captured else {
        let kind = if table.is_view() { "VIEW" } else { "TABLE" };
        let rename = format!("ALTER {kind} `{schema}`.`{name}` RENAME TO `{name}_old`;");
        return Some(taken("rename the one that is there").statement(rename));
    };
    let (target, is_removed) = (&captured.target, captured.phase == TablePhase::Removed);
    if *target != selection.target && is_removed {
        let drop = format!("DROP TABLE `{schema}`.`{target}`;");
        return Some(taken(&format!("drop `{target}` with its history")).statement(drop));
    }
    let is_own = own.iter().any(|it| it.id == captured.id);
    if *target != selection.target || !(is_removed || is_own) {
        let stream = captured.stream.as_deref().unwrap_or_default();
        return Some(taken(&format!("remove `{target}` from the stream `{stream}` first")));
    }
    if !(is_own && captured.from == selection.from || orders::is_named(definition, selection)) {
        return Some(taken("choose the table by name, to go on with that one's history"));
    }
    (is_removed || captured.from != selection.from).then(|| {
        let detail = format!(
            "`{target}` has the history of `{}`, which goes on after a gap.",
            captured.from
        );
        StreamCheck::new(Verdict::Warning, NAMES, detail)
            .fix(format!("To start a new history, choose another name than `{target}`."))
    })
}
