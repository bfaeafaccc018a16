//! What a write goes through before its commit.
//!
//! From its plan until its commit, a job has the turn for the partitions that it writes. So of two
//! appends that would collide, the second is measured with the rows of the first.

use std::{collections::BTreeMap, time::Duration};

use headrace_api::{
    Done, Env, Problem, Result, Uuid,
    access::Activity::WriteData,
    job::{
        CatalogChange, CheckOrder, CheckPlan, LogEntry, PlanChecks, Replace, ReportChecks,
        TableWrite,
    },
    problem::OrInternal,
    quality::{CheckState, Rule, Writer},
    words::count,
};

use super::{
    authors, earlier, holding,
    orders::{self, changes_no_row, is_checked, is_exempt},
    record::{CHECKS, CLEARED, MEASURING, OPEN, Record, Terms},
    stored::in_force,
    viewer::failures,
};
use crate::{
    Control,
    access::Permit,
    alerts,
    catalog::{self, Entry, writes},
    jobs::{Job, Lease, log},
    lineage, masks,
    store::{Db, Row},
    vault::digest,
};

/// How long a request waits for its turn, before the job is told to ask again.
const PATIENCE: Duration = Duration::from_secs(5);

/// A table that has rules, and a commit's writes to it.
struct Gated<'a> {
    table: Entry,
    rules: Vec<Rule>,
    writes: Vec<&'a TableWrite>,
}

async fn gated<'a>(
    db: &mut Db,
    permit: &Permit,
    changes: &'a [CatalogChange],
) -> Result<Vec<Gated<'a>>> {
    let mut by_table = BTreeMap::<_, Vec<_>>::new();
    for write in changes.iter().filter_map(CatalogChange::write).filter(|it| !is_exempt(it)) {
        by_table.entry(write.table).or_default().push(write);
    }
    by_table.retain(|_, writes| writes.iter().any(|write| is_checked(write)));
    let mut gated = Vec::new();
    for (id, writes) in by_table {
        let table = catalog::by_id(db, &permit.workspace, id).await?;
        let rules = in_force(db, &table).await?;
        gated.extend((!rules.is_empty()).then_some(Gated { table, rules, writes }));
    }
    Ok(gated)
}

pub async fn plan(control: Control, lease: Lease, request: PlanChecks) -> Result<CheckPlan> {
    let mut db = control.store.read().await?;
    let permit = lease.permit(&mut db).await?;
    if gated(&mut db, &permit, &request.changes).await?.is_empty() {
        return Ok(CheckPlan::Ready(Vec::new()));
    }
    drop(db);
    let (mut commits, until) = (control.store.commits(), tokio::time::Instant::now() + PATIENCE);
    loop {
        let mut db = control.store.write_unsynced().await?;
        if let Some(orders) = take_turns(&control, &mut db, lease, &request.changes).await? {
            return db.commit().await.map(|()| CheckPlan::Ready(orders));
        }
        drop(db);
        if tokio::time::timeout_at(until, commits.changed()).await.is_err() {
            return Ok(CheckPlan::Wait);
        }
    }
}

/// Takes all of a commit's turns or none, so that no two jobs wait for each other.
async fn take_turns(
    control: &Control,
    db: &mut Db,
    lease: Lease,
    changes: &[CatalogChange],
) -> Result<Option<Vec<CheckOrder>>> {
    let job = lease.running_job(db).await?;
    let (permit, mut orders) = (job.permit(db).await?, Vec::new());
    for Gated { table, rules, writes } in gated(db, &permit, changes).await? {
        permit.require(WriteData.permission(table.env))?;
        writes.iter().try_for_each(|write| writes::check(&table, job.id, write))?;
        let mut contents = orders::after(db, &table, &writes).await?;
        for change in changes {
            if let CatalogChange::DropPartitions { table: of, partitions, .. } = change {
                contents.retain(|values, _| *of != table.id || !partitions.contains(values));
            }
        }
        let terms = Terms {
            rules: rules.clone(),
            version: table.latest_version(),
            parts: contents.keys().cloned().collect(),
            is_whole: writes.iter().any(|write| write.replace == Replace::Table),
            keeps_rows: writes
                .iter()
                .any(|it| matches!(it.replace, Replace::Nothing | Replace::Files)),
            writes: writes.iter().map(|write| fingerprint(write)).collect::<Result<_>>()?,
            readings: Vec::new(),
        };
        if is_taken(db, &table, job.id, &terms).await? {
            return Ok(None);
        }
        give_up(db, job.id, &table.definition.name).await?;
        let order = orders::order(control, db, &permit, &table, rules, contents).await?;
        let by = Some((job.id, writer(db, &job).await?));
        Record::add(db, &table, &order, by, Some(&terms)).await?;
        orders.push(order);
    }
    Ok(Some(orders))
}

async fn is_taken(db: &mut Db, table: &Entry, job: Uuid, wanted: &Terms) -> Result<bool> {
    let others = sql!(
        "SELECT terms FROM quality_checks JOIN jobs ON jobs.id = job_id
         WHERE {OPEN} AND table_id = $1 AND job_id <> $2 AND jobs.state = 'running'",
        table.id,
        job
    );
    let others: Vec<Terms> = others.all(db, |row| row.json("terms")).await?;
    Ok(others.iter().any(|it| it.is_whole || it.parts.iter().any(|part| wanted.covers(part))))
}

/// Ends a job's turn for a table without a commit.
pub(crate) async fn give_up(db: &mut Db, job: Uuid, table: &str) -> Result<()> {
    sql!("DELETE FROM quality_checks WHERE {OPEN} AND job_id = $1 AND table_name = $2", job, table)
        .run(db)
        .await
        .map(drop)
}

async fn writer(db: &mut Db, job: &Job) -> Result<Option<Writer>> {
    let Some(attempt) = job.attempt else { return Ok(None) };
    let found = sql!(
        "SELECT run_id, title, node_name FROM instances JOIN runs ON runs.id = run_id
         WHERE instances.id = $1",
        attempt.instance
    );
    let writer = |row: &Row| {
        let (run, title, node) = (row.get("run_id")?, row.get("title")?, row.get("node_name")?);
        Ok(Writer { run, instance: attempt.instance, title, node })
    };
    found.first(db, writer).await
}

fn fingerprint(write: &TableWrite) -> Result<String> {
    let files = Vec::from_iter(write.files.iter().map(|file| (&file.name, &file.partition)));
    let effect = (write.replace, &write.removed, &write.partitions, files);
    Ok(digest(&serde_json::to_string(&effect).or_internal()?))
}

pub async fn report(control: Control, lease: Lease, request: ReportChecks) -> Result<Done> {
    let ReportChecks { changes, committer, checks } = request;
    // The commit that follows syncs this too, and a held batch that a power cut loses has failed.
    let mut db = control.store.write_unsynced().await?;
    if let Some(verdict) = lease.earlier_reply::<Result<Done>>(&mut db).await? {
        return verdict;
    }
    let job = lease.running_job(&mut db).await?;
    let (permit, mut records) = (job.permit(&mut db).await?, Vec::new());
    control.openings.write(&mut db, job.id).await?;
    // Verdicts and offending rows are shown under the masks that the columns would inherit.
    for write in changes.iter().filter_map(CatalogChange::write) {
        let table = catalog::by_id(&mut db, &permit.workspace, write.table).await?;
        masks::check_write(&mut db, &permit, write).await?;
        lineage::foresee(&mut db, table.id, job.id, write).await?;
        masks::follow_write(&mut db, &permit, &table, job.id, write).await?;
    }
    for mut found in checks {
        let open = sql!(
            "{CHECKS} WHERE id = $1 AND job_id = $2 AND state = $3",
            found.check,
            job.id,
            MEASURING
        );
        let unplanned = || Problem::internal("a job reported on a check that it was not given");
        let mut record = open.first(&mut db, Record::from_row).await?.ok_or_else(unplanned)?;
        let table = catalog::by_id(&mut db, &permit.workspace, record.table).await?;
        let terms = record.terms.as_mut().ok_or_else(unplanned)?;
        authors::censor(&mut db, &permit.workspace, &table, &terms.rules, &mut found.findings)
            .await?;
        terms.readings =
            earlier::readings(&permit.workspace, &terms.rules, &terms.parts, &found.findings);
        let rules = terms.rules.clone();
        record.note_findings(&control, &mut db, &table, rules, found.findings).await?;
        records.push(record);
    }
    if records.iter().flat_map(|record| &record.results).any(|found| found.result.blocks()) {
        let problem = holding::hold(&mut db, &permit, &job, records, changes, committer).await?;
        lease.keep_reply(&mut db, &Err::<Done, _>(&problem)).await?;
        db.commit().await?;
        return Err(problem);
    }
    for record in &mut records {
        record.move_to(&mut db, CLEARED).await?;
    }
    lease.keep_reply(&mut db, &Ok::<_, Problem>(Done {})).await?;
    db.commit().await.map(|()| Done {})
}

/// Refuses a write to a table that has rules, unless just this write has passed just these rules.
pub(crate) async fn admit(db: &mut Db, table: &Entry, job: Uuid, write: &TableWrite) -> Result<()> {
    let rules = if is_exempt(write) { Vec::new() } else { in_force(db, table).await? };
    if rules.is_empty() || holding::is_being_published(db, job).await? {
        return Ok(());
    }
    let name = &table.definition.name;
    let cleared = sql!(
        "{CHECKS} WHERE {OPEN} AND table_id = $1 AND job_id = $2 AND state = $3",
        table.id,
        job,
        CLEARED
    );
    let again =
        |message: String| Problem::conflict(message).fix("Nothing was written. Run it again.");
    let unchecked =
        || again(format!("The quality rules of `{name}` changed while it was being written."));
    let Some(mut record) = cleared.first(db, Record::from_row).await? else {
        return if changes_no_row(write) { Ok(()) } else { Err(unchecked()) };
    };
    let mut terms =
        record.terms.take().filter(|terms| terms.rules == rules).ok_or_else(unchecked)?;
    let own = fingerprint(write)?;
    let place = terms.writes.iter().position(|it| *it == own);
    terms
        .writes
        .remove(place.ok_or_else(|| Problem::internal("a job changed its write after its check"))?);
    if terms.keeps_rows && terms.is_overtaken(db, table.id, job).await? {
        return Err(again(format!("`{name}` was changed after this write's quality check.")));
    }
    if !terms.writes.is_empty() {
        record.terms = Some(terms);
        return record.move_to(db, CLEARED).await;
    }
    earlier::remember(db, table, &terms.readings).await?;
    record.move_to(db, CheckState::Published.as_str()).await?;
    announce(db, table, job, &record).await
}

async fn announce(db: &mut Db, table: &Entry, job: Uuid, record: &Record) -> Result<()> {
    let failed = failures(db, record, |_| true).await?;
    if failed.is_empty() {
        let rules = count(record.results.len() as u64, "quality rule");
        let note = format!("`{}` passes its {rules}.", record.table_name);
        return log::append(db, job, &LogEntry::info(note)).await;
    }
    for line in &failed {
        log::append(db, job, &LogEntry::warn(line)).await?;
    }
    if table.env == Env::Dev {
        return Ok(());
    }
    let instance = record.facts.writer.as_ref().map(|writer| writer.instance);
    alerts::note_quality(db, table.workspace, &record.table_name, instance, &failed.join(" ")).await
}
