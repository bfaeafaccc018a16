//! Noticing new shards, and seeing each through its join.

use std::collections::HashSet;

use headrace_api::{Problem, ProblemKind, Result, Timestamp, job::LogEntry};

use super::Reader;
use crate::{
    changes::Change,
    shards::stream::{copy::ends_reader, join::Join, member_id},
};

impl Reader {
    /// Goes by the catalogs as someone last asked for them.
    pub(super) fn notice_new_shards(&mut self) {
        let Some(servers) = self.sources.servers.get() else { return };
        if !self.catalogs.has_changed().unwrap_or_default() {
            return;
        }
        let catalogs = self.catalogs.borrow_and_update().clone();
        let mut overgrown = Vec::new();
        for (&table, group) in self.groups.iter().filter(|_| !catalogs.is_empty()) {
            let found = servers.resolve(&group.sets, &catalogs);
            let Ok(found) = found.map_err(|problem| overgrown.push((table, problem))) else {
                continue;
            };
            // A table stays with the data source that showed it first.
            let joining = self.joins.iter().filter(|it| it.group == table).map(|it| &it.shard);
            let known = group.members.values().map(|member| &member.shard).chain(joining);
            let known: HashSet<_> = known.map(|shard| servers.table(shard)).collect();
            for shard in found.shards.into_keys() {
                if !known.contains(&servers.table(&shard)) {
                    let id = member_id(table, &shard);
                    self.joins_begun += 1;
                    self.followed.insert(id, (table, shard.source.clone()));
                    self.joins.push_back(Join::new(self.joins_begun, table, id, shard));
                }
            }
        }
        for (table, problem) in overgrown {
            let transaction = self.clock.transaction(Timestamp::UNIX_EPOCH);
            self.stop(table, transaction, problem);
        }
    }

    pub(super) async fn advance_join(&mut self) -> Result<()> {
        let Some(join) = self.joins.front_mut() else { return Ok(()) };
        let (table, clock) = (join.group, &mut self.clock);
        let transaction = |at| clock.transaction(at);
        match join.advance(&self.groups[&table], &mut self.logs, transaction).await {
            Ok(intake) => self.intake = intake,
            Err(problem) if ends_reader(&problem) => return Err(problem),
            // It was dropped again before any of its rows was seen.
            Err(problem) if problem.kind == ProblemKind::NotFound => {
                self.followed.remove(&join.id);
                self.leaving.push((join.id, join.shard.source.clone()));
                self.joins.pop_front();
            }
            Err(problem) => {
                let transaction = self.clock.transaction(Timestamp::UNIX_EPOCH);
                self.stop(table, transaction, then_resync(problem));
            }
        }
        Ok(())
    }

    /// Gives the next rows of the shard that joins, and after the last makes it a member.
    pub(super) async fn take_in(&mut self) -> Result<()> {
        let (Some(mut intake), Some(join)) = (self.intake.take(), self.joins.front()) else {
            return Ok(());
        };
        let (table, id) = (join.group, join.id);
        let (rows, is_last) = match intake.next().await {
            Ok(next) => next,
            Err(problem) if ends_reader(&problem) => return Err(problem),
            Err(problem) => {
                self.stop(table, intake.transaction, then_resync(problem));
                return Ok(());
            }
        };
        self.portion.changes.extend(rows.into_iter().map(|rows| (table, Change::Rows(rows))));
        let Some(group) = self.groups.get_mut(&table).filter(|_| is_last) else {
            self.intake = Some(intake);
            return Ok(());
        };
        let note = format!("The shard `{}` has joined `{}`.", intake.member.shard, group.target);
        self.portion.notes.push(LogEntry::info(note));
        group.members.insert(id, intake.member);
        self.logs.has_new_schemas = true;
        self.joins.pop_front();
        Ok(())
    }
}

fn then_resync(problem: Problem) -> Problem {
    let fix = problem.fix.clone().unwrap_or_default();
    if fix.to_lowercase().contains("resync") {
        return problem;
    }
    problem.fix(format!("{fix} Then resync the table.").trim())
}
