//! Summing up use by day and by consumer.

use std::collections::{BTreeMap, HashMap};

use chrono::{Days, NaiveDate};
use headrace_api::{
    Env, Problem, ProblemKind, Result, Timestamp, Uuid,
    params::parse_bizdate,
    usage::{
        Amounts, Consumer, ConsumerKind, DEFAULT_DAYS, GetUsage, GetWorkspaceUsage, MAX_DAYS,
        UsageDay, UsageReport,
    },
    words::grouped,
};

use super::{day_of, storage};
use crate::{
    Control,
    access::{Admin, Permit, Scope},
    store::{Db, Row, now},
};

const SUMS: &str = "CAST(SUM(jobs) AS BIGINT) AS jobs, CAST(SUM(run_ms) AS BIGINT) AS run_ms,
    CAST(SUM(rows_read) AS BIGINT) AS rows_read, CAST(SUM(rows_written) AS BIGINT) AS rows_written,
    CAST(SUM(bytes_read) AS BIGINT) AS bytes_read, CAST(SUM(bytes_written) AS BIGINT) AS bytes_written";

/// Which use a report is about.
struct Selection {
    first: NaiveDate,
    last: NaiveDate,
    env: Option<Env>,
    consumer: Option<String>,
}

impl Selection {
    /// Days that have not come are left out.
    fn new(GetUsage { from, days, to, env }: GetUsage, today: NaiveDate) -> Result<Self> {
        let day = |text: &str, field: &str| {
            parse_bizdate(text).map_err(|_| {
                let problem = Problem::invalid(format!("`{text}` is not a day."));
                problem.fix("Write it as 2027-01-31.").field(field)
            })
        };
        let last = to.map_or(Ok(today), |to| day(&to, "to"))?.min(today);
        let days = Days::new(days.unwrap_or(DEFAULT_DAYS).min(MAX_DAYS + 1));
        let first = from.map_or(Ok(last + Days::new(1) - days), |from| day(&from, "from"))?;
        if first > last {
            let problem = Problem::invalid(format!("{first} is after the last day, {last}."));
            return Err(problem.fix("Start earlier.").field("from"));
        }
        if first + Days::new(MAX_DAYS) <= last {
            let message = format!("A report has at most {} days.", grouped(MAX_DAYS));
            return Err(Problem::new(ProblemKind::TooLarge, message)
                .fix("Start later.")
                .field("from"));
        }
        Ok(Self { first, last, env, consumer: None })
    }

    fn blank_days(&self) -> Vec<UsageDay> {
        let days = self.first.iter_days().take_while(|day| *day <= self.last);
        days.map(|day| UsageDay { day, amounts: Amounts::default(), stored_bytes: 0 }).collect()
    }

    async fn sums<K>(
        &self,
        db: &mut Db,
        workspace: Uuid,
        by: &str,
        key: fn(&Row) -> Result<K>,
    ) -> Result<Vec<(K, Amounts)>> {
        sql!(
            "SELECT {by}, {SUMS} FROM usage_days
             WHERE workspace_id = $1 AND day >= $2 AND day <= $3
               AND ($4 IS NULL OR env = $4) AND ($5 IS NULL OR consumer = $5)
             GROUP BY {by}",
            workspace,
            self.first.to_string(),
            self.last.to_string(),
            self.env,
            self.consumer,
        )
        .all(db, |row| Ok((key(row)?, amounts(row)?)))
        .await
    }

    /// A workspace's days, and what each consumer holds on the last. From the day `settled` on it
    /// holds what it does now.
    async fn days(
        &self,
        db: &mut Db,
        workspace: Uuid,
        settled: NaiveDate,
    ) -> Result<(Vec<UsageDay>, HashMap<String, u64>)> {
        let used = HashMap::<_, _>::from_iter(self.sums(db, workspace, "day", day_of).await?);
        let mut changes = storage::past(db, workspace, self.first, self.last).await?;
        changes.retain(|day, _| *day < settled);
        changes.insert(settled, storage::present(db, workspace).await?);
        for holdings in changes.values_mut() {
            holdings.retain(|(env, consumer), _| {
                self.env.is_none_or(|it| it == *env)
                    && self.consumer.as_ref().is_none_or(|it| it == consumer)
            });
        }
        let held_on = |day| changes.range(..=day).next_back().into_iter().flat_map(|it| it.1);
        let mut days = self.blank_days();
        for day in &mut days {
            day.amounts = used.get(&day.day).copied().unwrap_or_default();
            day.stored_bytes = held_on(day.day).map(|(_, bytes)| bytes).sum();
        }
        let mut held = HashMap::new();
        for ((_, consumer), bytes) in held_on(self.last) {
            *held.entry(consumer.clone()).or_default() += bytes;
        }
        Ok((days, held))
    }
}

fn amounts(row: &Row) -> Result<Amounts> {
    Ok(Amounts {
        jobs: row.get("jobs")?,
        run_ms: row.get("run_ms")?,
        rows_read: row.get("rows_read")?,
        rows_written: row.get("rows_written")?,
        bytes_read: row.get("bytes_read")?,
        bytes_written: row.get("bytes_written")?,
    })
}

fn total(days: &[UsageDay]) -> Amounts {
    let mut total = Amounts::default();
    days.iter().for_each(|day| total += day.amounts);
    total
}

fn idle(kind: ConsumerKind, name: Option<String>, deleted: bool) -> Consumer {
    Consumer { kind, name, deleted, amounts: Amounts::default(), stored_bytes: 0, quota: None }
}

fn report(days: Vec<UsageDay>, mut consumers: Vec<Consumer>) -> UsageReport {
    consumers.sort_by(|a, b| {
        let weight = |it: &Consumer| (it.amounts.run_ms, it.stored_bytes);
        weight(b).cmp(&weight(a)).then_with(|| (a.kind, &a.name).cmp(&(b.kind, &b.name)))
    });
    UsageReport { total: total(&days), days, consumers }
}

pub async fn of_workspace(
    control: Control,
    permit: Permit,
    request: GetWorkspaceUsage,
) -> Result<UsageReport> {
    let GetWorkspaceUsage { from, days, to, env, workflow, .. } = request;
    let scope = &permit.workspace;
    let mut selection = Selection::new(GetUsage { from, days, to, env }, scope.usage_day())?;
    let db = &mut *control.store.read().await?;
    let mut named = named_consumers(db, scope.id).await?;
    selection.consumer = workflow.map(|name| find_workflow(&named, &name)).transpose()?;
    let (days, held) = selection.days(db, scope.id, scope.usage_day()).await?;
    let mut figures = BTreeMap::<String, (Amounts, u64)>::new();
    for (key, amounts) in selection.sums(db, scope.id, "consumer", |it| it.get("consumer")).await? {
        figures.entry(key).or_default().0 = amounts;
    }
    for (key, bytes) in held {
        figures.entry(key).or_default().1 = bytes;
    }
    let consumer = |(key, (amounts, stored_bytes)): (String, _)| {
        let unnamed = || idle(key.parse().unwrap_or(ConsumerKind::Other), None, false);
        Consumer { amounts, stored_bytes, ..named.remove(&key).unwrap_or_else(unnamed) }
    };
    Ok(report(days, figures.into_iter().map(consumer).collect()))
}

/// A workspace's workflows and streams, deleted ones too, by id.
async fn named_consumers(db: &mut Db, workspace: Uuid) -> Result<BTreeMap<String, Consumer>> {
    // One that is still there comes later, and so takes the place of its last known name.
    let named = sql!(
        "SELECT consumer, kind, name, CAST(1 AS BIGINT) AS deleted
         FROM consumer_names WHERE workspace_id = $1
         UNION ALL SELECT id, 'workflow', name, 0 FROM workflows WHERE workspace_id = $1
         UNION ALL SELECT id, 'stream', name, 0 FROM streams WHERE workspace_id = $1
         ORDER BY deleted DESC",
        workspace
    );
    let consumer = |row: &Row| {
        let kind = row.get::<String>("kind")?.parse()?;
        Ok((row.get("consumer")?, idle(kind, row.get("name")?, row.get("deleted")?)))
    };
    let mut all = BTreeMap::new();
    for (id, consumer) in named.all(db, consumer).await? {
        all.insert(id, consumer);
    }
    Ok(all)
}

/// The workflow that has this name, or else the latest that had it.
fn find_workflow(named: &BTreeMap<String, Consumer>, name: &str) -> Result<String> {
    let workflows = || named.iter().filter(|(_, it)| it.kind == ConsumerKind::Workflow);
    let found = workflows().filter(|(_, it)| it.name.as_deref() == Some(name));
    found.max_by_key(|(_, it)| !it.deleted).map(|(id, _)| id.clone()).ok_or_else(|| {
        let names = workflows().filter_map(|(_, it)| it.name.as_deref());
        Problem::not_found("workflow", name).suggest(name, names).field("workflow")
    })
}

pub async fn of_installation(control: Control, _: Admin, request: GetUsage) -> Result<UsageReport> {
    let db = &mut *control.store.read().await?;
    let live = |row: &Row| {
        let (scope, quota) = (Scope::from_row(row)?, row.get("storage_quota")?);
        let today = scope.usage_day();
        let consumer = Consumer { quota, ..idle(ConsumerKind::Workspace, Some(scope.name), false) };
        Ok((scope.id, today, consumer))
    };
    let mut workspaces = sql!("SELECT * FROM workspaces").all(db, live).await?;
    let today = workspaces.iter().map(|it| it.1).fold(now().date_naive(), Ord::max);
    let selection = Selection::new(request, today)?;
    let deleted = |row: &Row| {
        let consumer = idle(ConsumerKind::Workspace, row.get("workspace_name")?, true);
        Ok((row.get("workspace_id")?, row.get::<Timestamp>("happened_at")?.date_naive(), consumer))
    };
    let deletions = sql!("SELECT * FROM audit WHERE action = 'workspace.delete'");
    workspaces.extend(deletions.all(db, deleted).await?);
    let (mut days, mut consumers) = (selection.blank_days(), Vec::new());
    for (id, settled, consumer) in workspaces {
        let (own, held) = selection.days(db, id, settled).await?;
        for (day, own) in days.iter_mut().zip(&own) {
            day.amounts += own.amounts;
            day.stored_bytes += own.stored_bytes;
        }
        let (amounts, stored_bytes) = (total(&own), held.values().sum());
        if !consumer.deleted || amounts != Amounts::default() || stored_bytes > 0 {
            consumers.push(Consumer { amounts, stored_bytes, ..consumer });
        }
    }
    Ok(report(days, consumers))
}
