//! Finding the instance that holds another up: a parent, a rival, or the root of a block.

use std::collections::{BTreeSet, HashMap};

use headrace_api::{Result, Uuid, group::DEFAULT_GROUP, run::State};

use super::{
    brief::{self, Brief, Reason},
    record::{Among, Record},
    waiting::Wording,
};
use crate::{
    access::Permit,
    jobs::lane,
    store::{Db, Statement, now},
    workers::{self, Member},
};

/// Each instance leads to at most one other.
pub(super) type Links = HashMap<Uuid, Uuid>;

/// From instance `i` to its parents `p`.
pub(super) const PARENTS: &str =
    "instance_edges CROSS JOIN instances p WHERE child_id = i.id AND p.id = parent_id";

/// For each record, why it is waiting, blocked, frozen or skipped.
pub(super) async fn explain(
    db: &mut Db,
    permit: &Permit,
    among: Among,
    records: &[Record],
) -> Result<Vec<Option<String>>> {
    let briefs = || records.iter().map(|record| &record.brief);
    let any =
        |state, reason| briefs().any(|it| it.reference.state == state && it.reason == Some(reason));
    let mut causes = Links::new();
    for (reason, select) in [
        (Reason::Parents, last_parents(among)),
        (Reason::Turn, heads_of_lines(among)),
        (Reason::Slot, rivals(among)),
    ] {
        if any(State::Waiting, reason) {
            causes.extend(links(db, select).await?);
        }
    }
    if any(State::Blocked, Reason::Parents) {
        causes.extend(roots(db, among).await?);
    }

    let mut known: HashMap<Uuid, &Brief> = briefs().map(|it| (it.reference.id, it)).collect();
    let outside: BTreeSet<_> =
        causes.values().filter(|id| !known.contains_key(id)).copied().collect();
    let outside = brief::load(db, permit, &Vec::from_iter(outside)).await?;
    known.extend(outside.iter().map(|(id, brief)| (*id, brief)));
    let wording = Wording::new(now(), permit.workspace.timezone);
    let cause_of = |record: &Record| known.get(causes.get(&record.brief.reference.id)?).copied();
    let mut in_groups = match any(State::Waiting, Reason::Slot) {
        true => waits_for_workers(db, among).await?,
        false => HashMap::new(),
    };
    let sentence = |record: &Record| match cause_of(record) {
        None if let Some(wait) = in_groups.remove(&record.brief.reference.id) => Some(wait),
        cause => wording.sentence(record, cause),
    };
    Ok(records.iter().map(sentence).collect())
}

/// What each instance waits for that is queued where no server's own runner takes it.
async fn waits_for_workers(db: &mut Db, among: Among) -> Result<HashMap<Uuid, String>> {
    let ((column, id), members) = (among.key(), Member::all(db).await?);
    let queued = sql!(
        "SELECT i.id, jobs.group_name, lane FROM instances i CROSS JOIN jobs
         WHERE i.{column} = $1 AND i.reason = 'slot' AND jobs.id = i.job_id
           AND (jobs.group_name <> $2 OR lane = $3)",
        id,
        DEFAULT_GROUP,
        lane::SCRIPT,
    );
    let waits = queued.all(db, |row| {
        let (group, lane): (String, String) = (row.get("group_name")?, row.get("lane")?);
        let for_slot = || format!("Waits for a free slot in the group `{group}`.");
        Ok((row.get("id")?, workers::lack(&members, &group, &lane).unwrap_or_else(for_slot)))
    });
    waits.await.map(HashMap::from_iter)
}

/// Of the parents that each waits for, the one that is due last.
fn last_parents(among: Among) -> Statement {
    let (column, id) = among.key();
    sql!(
        "SELECT i.id, (SELECT p.id FROM {PARENTS} AND p.state <> 'succeeded'
           ORDER BY p.scheduled_at DESC, p.place, p.id LIMIT 1) AS next
         FROM instances i WHERE i.{column} = $1 AND i.state = 'waiting' AND i.reason = 'parents'",
        id
    )
}

/// The instance that has the turn for which each waits.
fn heads_of_lines(among: Among) -> Statement {
    let (column, id) = among.key();
    sql!(
        "WITH heads AS MATERIALIZED (
           SELECT id, line FROM instances WHERE COALESCE(reason, '') <> 'turn'
           AND line IN (SELECT line FROM instances WHERE {column} = $1 AND reason = 'turn'))
         SELECT i.id, (SELECT MIN(id) FROM heads WHERE heads.line = i.line) AS next
         FROM instances i WHERE i.{column} = $1 AND i.reason = 'turn'",
        id
    )
}

/// The instance of another run that is running the same node for the same date.
fn rivals(among: Among) -> Statement {
    let (column, id) = among.key();
    sql!(
        "WITH rivals AS MATERIALIZED (SELECT instance_id, exclusion FROM jobs WHERE state = 'running')
         SELECT i.id, rivals.instance_id AS next FROM instances i CROSS JOIN jobs CROSS JOIN rivals
         WHERE i.{column} = $1 AND i.reason = 'slot' AND jobs.id = i.job_id
           AND rivals.exclusion = jobs.exclusion",
        id
    )
}

/// For each blocked instance, an ancestor that is held for a reason of its own.
async fn roots(db: &mut Db, among: Among) -> Result<Links> {
    let (column, id) = among.key();
    let holder = format!(
        "CASE WHEN i.state = 'blocked' AND i.reason = 'parents' THEN (
           SELECT p.id FROM {PARENTS} AND p.state NOT IN ('waiting', 'running', 'succeeded')
           ORDER BY p.state <> 'failed', p.state = 'blocked', p.scheduled_at, p.id LIMIT 1) END"
    );
    let starts = format!("i.{column} = $1 AND i.state = 'blocked'");
    Ok(ends(follow(db, &starts, id, &holder).await?))
}

/// The links that are met on the way from the instances `i` for which `starts` holds, with `id` as
/// its `$1`. `step` gives the id that comes after `i`.
pub(super) async fn follow(db: &mut Db, starts: &str, id: Uuid, step: &str) -> Result<Links> {
    let select = sql!(
        "WITH RECURSIVE chain (id, next) AS (
           SELECT i.id, {step} FROM instances i WHERE {starts}
           UNION SELECT i.id, {step} FROM chain CROSS JOIN instances i WHERE i.id = chain.next)
         SELECT id, next FROM chain",
        id
    );
    links(db, select).await
}

async fn links(db: &mut Db, select: Statement) -> Result<Links> {
    let found = select.all(db, |row| Ok((row.get("id")?, row.get::<Option<_>>("next")?))).await?;
    Ok(found.into_iter().filter_map(|(id, next)| Some((id, next?))).collect())
}

/// Where each link's chain ends. No link is followed twice.
fn ends(mut links: Links) -> Links {
    let mut ends = Links::new();
    for start in links.keys().copied().collect::<Vec<_>>() {
        let (mut at, mut passed) = (start, Vec::new());
        while let Some(next) = links.remove(&at) {
            passed.push(at);
            at = next;
        }
        let end = ends.get(&at).copied().unwrap_or(at);
        ends.extend(passed.into_iter().map(|id| (id, end)));
    }
    ends
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chains_that_join_share_their_end() {
        let links = |pairs: &[(u128, u128)]| -> Links {
            pairs.iter().map(|&(from, to)| (Uuid::from_u128(from), Uuid::from_u128(to))).collect()
        };
        assert_eq!(
            ends(links(&[(1, 2), (2, 3), (3, 4), (5, 3), (6, 5), (7, 8)])),
            links(&[(1, 4), (2, 4), (3, 4), (5, 4), (6, 4), (7, 8)])
        );
    }
}
