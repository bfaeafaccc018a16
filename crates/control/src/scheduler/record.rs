//! A row of `instances`.

use headrace_api::{Env, Problem, Result, Timestamp, Uuid, run::State, workflow::NodeKind};
use headrace_schedule::decide::{Freeze, Instance, Status, Terms, Wait, line_of};

use crate::store::{Db, Inserts, Row};

/// Where an instance belongs. This never changes.
#[derive(Debug, Clone)]
pub(super) struct Home {
    pub run: Uuid,
    pub workspace: Uuid,
    pub env: Env,
    /// None for a lone sync.
    pub workflow: Option<Uuid>,
    pub bizdate: String,
    pub node: String,
}

/// What it runs.
#[derive(Debug, Clone)]
pub(super) struct Content {
    pub spec: String,
    pub kind: NodeKind,
    pub version: Option<u32>,
    pub place: u32,
    pub utc_offset: i32,
    /// As JSON.
    pub params: String,
    pub user: Option<Uuid>,
    pub dry: bool,
    pub priority: u32,
    pub group: String,
    pub deadline_at: Option<Timestamp>,
    pub missing_parent: Option<String>,
}

/// What has happened to it.
#[derive(Debug, Clone, Default)]
pub(super) struct Trace {
    pub acted_by: Option<String>,
    pub rerun_by: Option<String>,
    pub note: Option<String>,
    pub job: Option<Uuid>,
    pub rows_written: u64,
    pub unresolved: bool,
}

/// All of a row that no decision depends on.
#[derive(Debug, Clone)]
pub(super) struct Record {
    pub home: Home,
    pub content: Content,
    pub trace: Trace,
}

pub(super) fn instance_of(row: &Row) -> Result<Instance> {
    let (kind, run) = (row.get("run_kind")?, row.get("run_id")?);
    let (workflow, node): (Option<Uuid>, String) = (row.get("workflow_id")?, row.get("node_name")?);
    Ok(Instance {
        id: row.get("id")?,
        kind,
        scheduled_at: row.get("scheduled_at")?,
        line: workflow.and_then(|workflow| line_of(kind, run, workflow, &node)),
        terms: Terms {
            is_instant: row.get("dry")? || row.get::<NodeKind>("node_kind")? == NodeKind::ZeroLoad,
            rerun: row.get("rerun_policy")?,
            retries: row.get("retries")?,
            retry_seconds: row.get("retry_seconds")?,
            catch_up: row.get("catch_up")?,
        },
        status: status_of(row)?,
        unmet_parents: row.get("unmet_parents")?,
        held_parents: row.get("held_parents")?,
        lacks_parent: row.get::<Option<String>>("missing_parent")?.is_some(),
        ignores_parents: row.get("ignores_parents")?,
        attempts: row.get("attempts")?,
        retries_used: row.get("retries_used")?,
        started_at: row.get("started_at")?,
        finished_at: row.get("finished_at")?,
    })
}

fn status_of(row: &Row) -> Result<Status> {
    let reason: Option<String> = row.get("reason")?;
    Ok(match (row.get("state")?, reason.as_deref()) {
        (State::Waiting, Some("parents")) => Status::Waiting(Wait::Parents),
        (State::Waiting, Some("time")) => Status::Waiting(Wait::Time),
        (State::Waiting, Some("turn")) => Status::Waiting(Wait::Turn),
        (State::Waiting, Some("slot")) => Status::Waiting(Wait::Slot),
        (State::Waiting, Some("retry")) => Status::Waiting(Wait::Retry(row.get("wake_at")?)),
        (State::Waiting, _) => return Err(Problem::internal("an instance waits for nothing")),
        (State::Running, _) => Status::Running,
        (State::Succeeded, Some(_)) => Status::SetToSuccess,
        (State::Succeeded, None) => Status::Succeeded,
        (State::Failed, _) => Status::Failed,
        (State::Stopped, _) => Status::Stopped,
        (State::Blocked, _) => Status::Blocked,
        (State::Frozen, Some("pause")) => Status::Frozen(Freeze::Pause),
        (State::Frozen, Some("mode")) => Status::Frozen(Freeze::Mode),
        (State::Frozen, Some("late")) => Status::Frozen(Freeze::Late),
        (State::Frozen, _) => Status::Frozen(Freeze::Operator),
        (State::Skipped, _) => Status::Skipped,
    })
}

fn reason(instance: &Instance, trace: &Trace) -> Option<&'static str> {
    Some(match instance.status {
        Status::Blocked if instance.lacks_parent => "no-parent",
        Status::Waiting(Wait::Parents) | Status::Blocked => "parents",
        Status::Waiting(Wait::Time) => "time",
        Status::Waiting(Wait::Turn) => "turn",
        Status::Waiting(Wait::Slot) => "slot",
        Status::Waiting(Wait::Retry(_)) => "retry",
        Status::Frozen(Freeze::Pause) => "pause",
        Status::Frozen(Freeze::Mode) => "mode",
        Status::Frozen(Freeze::Late) => "late",
        Status::Frozen(Freeze::Operator) | Status::SetToSuccess => "operator",
        Status::Stopped if trace.acted_by.is_some() => "operator",
        _ => return None,
    })
}

impl Record {
    pub fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            home: Home {
                run: row.get("run_id")?,
                workspace: row.get("workspace_id")?,
                env: row.get("env")?,
                workflow: row.get("workflow_id")?,
                bizdate: row.get("bizdate")?,
                node: row.get("node_name")?,
            },
            content: Content {
                spec: row.get("spec_id")?,
                kind: row.get("node_kind")?,
                version: row.get("version")?,
                place: row.get("place")?,
                utc_offset: row.get("utc_offset")?,
                params: row.get("params")?,
                user: row.get("user_id")?,
                dry: row.get("dry")?,
                priority: row.get("priority")?,
                group: row.get("group_name")?,
                deadline_at: row.get("deadline_at")?,
                missing_parent: row.get("missing_parent")?,
            },
            trace: Trace {
                acted_by: row.get("acted_by")?,
                rerun_by: row.get("rerun_by")?,
                note: row.get("note")?,
                job: row.get("job_id")?,
                rows_written: row.get("rows_written")?,
                unresolved: row.get("unresolved")?,
            },
        })
    }
}

/// Declares [`Rows`] from each column's value, for those that never change and for the others.
macro_rules! columns {
    (|$instance:ident, $home:ident, $content:ident, $trace:ident|
     fixed { $($fixed:ident: $fixed_value:expr,)+ }
     changing { $first:ident: $first_value:expr, $($column:ident: $value:expr,)+ }) => {
        /// New and changed instances, to be written in few statements.
        pub(super) struct Rows(Inserts);

        impl Rows {
            pub fn new() -> Self {
                Self(Inserts::new(concat!(
                    "instances (", $(stringify!($fixed), ",",)+ stringify!($first),
                    $(",", stringify!($column),)+ ")"
                )))
            }

            pub fn push(&mut self, $instance: &Instance, record: &Record) {
                let Record { $home, $content, $trace } = record;
                self.0.row()$(.bind(&$fixed_value))+.bind(&$first_value)$(.bind(&$value))+;
            }

            pub async fn write(self, db: &mut Db) -> Result<()> {
                let update = concat!(
                    "ON CONFLICT (id) DO UPDATE SET ",
                    stringify!($first), " = excluded.", stringify!($first),
                    $(",", stringify!($column), " = excluded.", stringify!($column),)+
                );
                self.0.run(db, update).await
            }
        }
    };
}

columns! {
    |instance, home, content, trace|
    fixed {
        id: instance.id,
        run_id: home.run,
        workspace_id: home.workspace,
        env: home.env,
        workflow_id: home.workflow,
        run_kind: instance.kind,
        bizdate: home.bizdate,
        node_name: home.node,
    }
    changing {
        node_kind: content.kind,
        spec_id: content.spec,
        version: content.version,
        place: content.place,
        scheduled_at: instance.scheduled_at,
        utc_offset: content.utc_offset,
        params: content.params,
        user_id: content.user,
        dry: content.dry,
        priority: content.priority,
        group_name: content.group,
        rerun_policy: instance.terms.rerun,
        retries: instance.terms.retries,
        retry_seconds: instance.terms.retry_seconds,
        retries_used: instance.retries_used,
        catch_up: instance.terms.catch_up,
        deadline_at: content.deadline_at,
        state: instance.status.state(),
        reason: reason(instance, trace),
        wake_at: instance.wake_at(),
        line: instance.line.as_ref().filter(|_| instance.status.is_in_line()),
        unmet_parents: instance.unmet_parents,
        held_parents: instance.held_parents,
        missing_parent: content.missing_parent,
        ignores_parents: instance.ignores_parents,
        acted_by: trace.acted_by,
        rerun_by: trace.rerun_by,
        note: trace.note,
        attempts: instance.attempts,
        job_id: trace.job,
        rows_written: trace.rows_written,
        unresolved: trace.unresolved,
        started_at: instance.started_at,
        finished_at: instance.finished_at,
    }
}
