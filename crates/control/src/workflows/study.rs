//! What a node's code reads, writes and needs, and what is wrong with it.

use std::collections::{BTreeSet, HashMap};

use chrono::{DateTime, TimeZone};
use chrono_tz::Tz;
use headrace_api::{
    Env, Problem,
    database_sync::DatabaseSync,
    params::{BIZDATE, Params},
    query::parameters_in,
    stream::TablePattern,
    sync::{FileMode, LoadMode, Reader, SyncJob, Target, WriteMode},
    workflow::{Definition, Node, Task, Usage, WorkflowSettings},
};
use headrace_schedule::params::{Moment, resolve, value_of};
use serde::{Deserialize, Serialize};

use super::fingerprints::fingerprint;
use crate::{Control, queries::Script, scripts};

type Names = BTreeSet<String>;

/// Stands in for a parameter that has no value, so that the rest of the code can be read.
const STAND_IN: &str = "0";

/// A [`Usage`] as it is stored. Tables are named `workspace.table`, in either environment.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Study {
    pub node: String,
    /// Of the code, the parameters and the parser's version, which are all that the rest depends on.
    fingerprint: String,
    pub reads: Names,
    pub writes: Names,
    pub needs: Names,
    pub creates: Names,
    /// The names of further tables, which a source's list of tables decides on.
    pub may_create: Vec<TablePattern>,
    /// The tables whose names change with the scheduled time.
    pub dated: Names,
    /// Those that it names besides production's.
    pub other_schemas: Names,
    pub calls: Names,
    pub defines: Names,
    pub appends: bool,
    pub remarks: Vec<(String, String)>,
    pub problem: Option<Problem>,
}

/// Two fixed times that differ in every part. Code is read as of the first, so that nodes agree on
/// a table's name whenever they were saved. The second shows which names change.
pub(super) fn sample_times() -> [DateTime<Tz>; 2] {
    [981_263_160, 1_353_692_880].map(|seconds| Tz::UTC.timestamp_nanos(seconds * 1_000_000_000))
}

/// A table's name as nodes of both environments know it.
pub(super) fn shared_name(workspace: &str, table: &str) -> String {
    match table.split_once('.') {
        Some((schema, _)) if schema != Env::Dev.schema(workspace) => table.into(),
        Some((_, bare)) => format!("{workspace}.{bare}"),
        None => format!("{workspace}.{table}"),
    }
}

/// A study for each node. Only code that `known` doesn't cover is parsed, which may take a while.
pub(super) fn study(
    control: &Control,
    workspace: &str,
    definition: &Definition,
    known: &[Study],
) -> Vec<Study> {
    let known: HashMap<_, _> = known.iter().map(|study| (&study.fingerprint, study)).collect();
    let moments = sample_times().map(Moment::at);
    let shared = moments.map(|moment| {
        let built_in = resolve([], &moment).unwrap_or_default();
        with_values(built_in, &definition.settings.params, &moment)
    });
    let of_shared = fingerprint(&(&definition.settings.params, env!("CARGO_PKG_VERSION")));
    let of_node = |Node { name, task, settings, .. }: &Node| {
        let fingerprint = match task.kind().is_script() {
            true => fingerprint(&(task, &settings.params, &of_shared, &settings.args)),
            false => fingerprint(&(task, &settings.params, &of_shared)),
        };
        let study = known.get(&fingerprint).map(|&study| study.clone()).unwrap_or_else(|| {
            let [first, second] = [0, 1].map(|time| {
                let params = with_values(shared[time].clone(), &settings.params, &moments[time]);
                match task {
                    Task::ZeroLoad => Usage::default(),
                    Task::Sql { code } => of_script(control, workspace, code, params),
                    Task::Shell { code } | Task::Python { code } => {
                        scripts::review::usage(code, settings, &params)
                    }
                    Task::DatabaseSync { sync } => of_database(workspace, sync, &params),
                    Task::Sync { job } => of_sync(workspace, job, &params),
                }
            });
            Study::new(workspace, first, &second)
        });
        let may_create = task.database_sync().map_or(Vec::new(), DatabaseSync::open_targets);
        Study { node: name.clone(), fingerprint, may_create, ..study }
    };
    definition.nodes.iter().map(of_node).collect()
}

impl Study {
    /// `table` is named `workspace.table`.
    pub fn may_copy(&self, table: &str) -> bool {
        let bare = table.split_once('.').map_or(table, |(_, bare)| bare);
        self.may_create.iter().any(|pattern| pattern.matches(bare))
    }

    fn new(workspace: &str, mut usage: Usage, later: &Usage) -> Self {
        let shared = |tables: &Names| -> Names {
            tables.iter().map(|table| shared_name(workspace, table)).collect()
        };
        usage.schemas.remove(workspace);
        Self {
            reads: shared(&usage.reads),
            writes: shared(&usage.writes),
            needs: shared(&usage.needs),
            creates: shared(&usage.creates),
            dated: shared(&(&usage.needs - &later.needs)),
            other_schemas: usage.schemas,
            calls: usage.calls,
            defines: usage.defines,
            appends: !usage.appends.is_empty(),
            remarks: usage.remarks,
            problem: usage.problem,
            ..Self::default()
        }
    }
}

/// Gives the parameters with which each of a workflow's nodes is read.
pub(crate) fn sample_params(settings: &WorkflowSettings) -> impl Fn(&Node) -> Params {
    let moment = Moment::at(sample_times()[0]);
    let shared = with_values(resolve([], &moment).unwrap_or_default(), &settings.params, &moment);
    move |node| with_values(shared.clone(), &node.settings.params, &moment)
}

/// A table's name as code spells it, if it holds the business date with which code is read.
pub(crate) fn undated(table: &str) -> String {
    let params = resolve([], &Moment::at(sample_times()[0])).unwrap_or_default();
    params.get(BIZDATE).map_or_else(|| table.into(), |date| table.replace(date, "${bizdate}"))
}

/// A bad expression is a finding of its own.
fn with_values(mut values: Params, declared: &Params, moment: &Moment) -> Params {
    for (name, expression) in declared {
        let value = value_of(name, expression, moment).unwrap_or_else(|_| STAND_IN.into());
        values.insert(name.clone(), value);
    }
    values
}

fn of_script(control: &Control, workspace: &str, code: &str, params: Params) -> Usage {
    let usage_of = |sql: &str| (control.settings.sql_usage)(sql, workspace);
    let mut script = Script { typed: code.into(), params };
    match script.expanded() {
        Ok(sql) => {
            let usage = usage_of(&sql);
            Usage { problem: usage.problem.map(|problem| script.as_typed(problem)), ..usage }
        }
        Err(problem) => {
            let problem = Some(for_a_node(problem, code, &script.params));
            for (name, _) in parameters_in(code) {
                script.params.entry(name.into()).or_insert_with(|| STAND_IN.into());
            }
            Usage { problem, ..usage_of(script.expanded().as_deref().unwrap_or(code)) }
        }
    }
}

fn of_sync(workspace: &str, typed: &SyncJob, params: &Params) -> Usage {
    let expanded = typed.clone().expand(params).map_err(|problem| {
        for_a_node(problem, &serde_json::to_string(typed).unwrap_or_default(), params)
    });
    let job = expanded.as_ref().unwrap_or(typed);
    let mut usage = Usage::default();
    let mut named = |table: &str| {
        let table = table.trim().to_lowercase();
        let (schema, bare) = table.split_once('.').unwrap_or((workspace, &table));
        usage.schemas.insert(schema.into());
        (!bare.is_empty()).then(|| format!("{schema}.{bare}"))
    };
    if let Reader::Warehouse(reader) = &job.reader {
        usage.reads.extend(named(&reader.table));
    }
    usage.writes.extend(job.writer.target.warehouse().and_then(|target| named(&target.table)));
    usage.needs = &usage.reads | &usage.writes;
    let appends = match &job.writer.target {
        Target::Warehouse(target) => target.mode == WriteMode::Append && job.repeats_rows(),
        Target::Mysql(target) | Target::Postgres(target) => {
            target.mode == LoadMode::Insert && target.pre_sql.is_empty()
        }
        Target::File(target) => target.mode == FileMode::Append,
        Target::Stream(_) => false,
    };
    usage.appends.extend(appends.then(|| job.writer.target.object().into()));
    Usage { problem: typed.check().err().or(expanded.err()), ..usage }
}

fn of_database(workspace: &str, typed: &DatabaseSync, params: &Params) -> Usage {
    let expanded = typed.clone().expand(params);
    let expanded = expanded.map_err(|problem| for_a_node(problem, &typed.to_json(), params));
    let checked = expanded.and_then(DatabaseSync::checked);
    let targets = checked.as_ref().unwrap_or(typed).named_targets();
    let creates: Names = targets.map(|table| format!("{workspace}.{table}")).collect();
    Usage { writes: creates.clone(), creates, problem: checked.err(), ..Usage::default() }
}

/// A node gets a missing value from its settings, not from the command line.
fn for_a_node(problem: Problem, code: &str, params: &Params) -> Problem {
    let is_meant =
        |name: &str| !params.contains_key(name) && problem.message.contains(&format!("{{{name}}}"));
    match parameters_in(code).find(|(name, _)| is_meant(name)) {
        Some((name, _)) => problem
            .fix("Add it to the parameters of the node or of the workflow.")
            .suggest(name, params.keys().map(String::as_str)),
        None => problem,
    }
}
