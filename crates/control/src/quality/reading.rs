//! Past checks: their results, each measure's trend, and the rows that offended.

use std::collections::BTreeMap;

use headrace_api::{
    Env, Problem, Result, Uuid,
    quality::{
        Check, GetOffenders, HELD_DAYS, ListChecks, ListTrends, Offenders, PAGE_SIZE, Trend,
        TrendPoint,
    },
};

use super::{
    record::{CHECKS, OPEN, Record, Sample},
    stored::{InForce, OF_TABLE},
    viewer::Viewer,
};
use crate::{Control, access::Permit, store::Db};

const TREND_CHECKS: usize = 200;

async fn latest(
    db: &mut Db,
    permit: &Permit,
    env: Env,
    table: &str,
    before: Option<Uuid>,
    most: usize,
) -> Result<Vec<Record>> {
    sql!(
        "{CHECKS} WHERE {OF_TABLE} AND id < $4 AND NOT {OPEN} ORDER BY id DESC LIMIT {most}",
        permit.workspace.id,
        env,
        table,
        before.unwrap_or(Uuid::max()),
    )
    .all(db, Record::from_row)
    .await
}

pub async fn list(control: Control, permit: Permit, request: ListChecks) -> Result<Vec<Check>> {
    let (db, table) = (&mut *control.store.read().await?, request.table.to_lowercase());
    let (mut viewer, mut checks) = (Viewer::new(&permit), Vec::new());
    for record in latest(db, &permit, request.env, &table, request.before, PAGE_SIZE).await? {
        viewer.meet(db, &record).await?;
        checks.push(viewer.check(&record)?);
    }
    Ok(checks)
}

pub async fn trends(control: Control, permit: Permit, request: ListTrends) -> Result<Vec<Trend>> {
    let (db, table) = (&mut *control.store.read().await?, request.table.to_lowercase());
    let rules = InForce::load(db, permit.workspace.id, request.env, &table).await?.rules;
    let mut trends =
        Vec::from_iter(rules.into_iter().map(|rule| Trend { rule, points: Vec::new() }));
    let mut viewer = Viewer::new(&permit);
    for record in
        latest(db, &permit, request.env, &table, None, TREND_CHECKS).await?.into_iter().rev()
    {
        viewer.meet(db, &record).await?;
        for found in &record.results {
            let result = viewer.result(&record, found);
            let continues = |Trend { rule, .. }: &&mut Trend| {
                rule.name == result.rule.name && rule.test.unit() == result.rule.test.unit()
            };
            if let Some((trend, value)) = trends.iter_mut().find(continues).zip(result.value) {
                let (check, at, verdict) = (record.id, record.at, result.verdict);
                trend.points.push(TrendPoint { check, at, value, verdict });
            }
        }
    }
    Ok(trends)
}

pub async fn offenders(
    control: Control,
    permit: Permit,
    request: GetOffenders,
) -> Result<Offenders> {
    let GetOffenders { env, check, rule, .. } = request;
    let db = &mut *control.store.read().await?;
    let record = sql!(
        "{CHECKS} WHERE workspace_id = $1 AND env = $2 AND id = $3 AND NOT {OPEN}",
        permit.workspace.id,
        env,
        check
    );
    let record = record.first(db, Record::from_row).await?;
    let record = record.ok_or_else(|| Problem::not_found_in(env, "check", check))?;
    let found =
        record.results.iter().find(|found| found.result.rule.name == rule).ok_or_else(|| {
            let names = record.results.iter().map(|found| found.result.rule.name.as_str());
            Problem::not_found("rule", &rule).suggest(&rule, names)
        })?;
    let sealed = sql!("SELECT sealed_offenders FROM quality_checks WHERE id = $1", check);
    let sealed: Option<String> = sealed.value(db).await?.flatten();
    if sealed.is_none() && found.result.has_offenders {
        let why = format!("Offending rows are kept for {HELD_DAYS} days.");
        return Ok(Offenders { withheld: Some(why), ..Offenders::default() });
    }
    let samples = sealed.map(|sealed| control.vault.open(&sealed)).transpose()?;
    let mut samples: BTreeMap<String, Sample> = samples.unwrap_or_default();
    let mut viewer = Viewer::new(&permit);
    viewer.meet(db, &record).await?;
    Ok(viewer.offenders(&record, found, samples.remove(&rule).unwrap_or_default()))
}
