//! Turning the shards' changes into those of their groups.

use std::collections::BTreeMap;

use headrace_api::{Problem, Result, Uuid, job::LogEntry};

use super::Reader;
use crate::{
    changes::{Change, Reshape, Transaction},
    shards::{
        in_shard,
        stream::{
            gather,
            logs::{Round, Run},
        },
    },
};

impl Reader {
    pub(super) fn route(&mut self, Round { changes, runs, notes }: Round) -> Result<()> {
        self.portion.notes.extend(notes);
        let owner = |id| self.followed.get(id).map(|(group, _)| *group);
        let owners = Vec::from_iter(changes.iter().map(|(id, _)| owner(id)));
        // Each group's rows since its last other change.
        let mut gathered = BTreeMap::<Uuid, Vec<Run>>::new();
        for mut run in runs {
            let (Some(table), (id, change)) = (owners[run.change], &changes[run.change]) else {
                continue;
            };
            if let Some(join) = self.joins.front_mut().filter(|join| join.id == *id) {
                join.take(change, &run);
            }
            if !self.groups.get(&table).is_some_and(|group| group.members.contains_key(id)) {
                continue;
            }
            let copying = self.copies.get(&table);
            run.transaction.in_copy |= copying.is_some_and(|it| it.uncopied.contains(id));
            if let Change::Rows(_) = change {
                gathered.entry(table).or_default().push(run);
            } else {
                self.give_rows(table, &changes, &gathered.remove(&table).unwrap_or_default())?;
                self.give_other(table, *id, change, run.transaction);
            }
        }
        for (table, runs) in gathered {
            self.give_rows(table, &changes, &runs)?;
        }
        let whole = changes.into_iter().zip(owners).filter(|(_, owner)| owner.is_none());
        self.portion.changes.extend(whole.map(|(change, _)| change));
        Ok(())
    }

    pub(super) fn stop(&mut self, table: Uuid, transaction: Transaction, problem: Problem) {
        self.release(table);
        self.portion.changes.push((table, Change::Stop(transaction, problem)));
    }

    fn give_rows(&mut self, table: Uuid, changes: &[(Uuid, Change)], runs: &[Run]) -> Result<()> {
        let rows = gather::in_order(&self.groups[&table], changes, runs)?;
        self.portion.changes.extend(rows.into_iter().map(|rows| (table, Change::Rows(rows))));
        Ok(())
    }

    fn give_other(&mut self, table: Uuid, id: Uuid, change: &Change, transaction: Transaction) {
        let Some(group) = self.groups.get_mut(&table) else { return };
        let shard = group.members[&id].shard.clone();
        match change {
            Change::Rows(_) | Change::Clear(..) => {}
            Change::Truncate(_) => {
                self.portion.changes.push((table, Change::Clear(transaction, shard)));
            }
            Change::Stop(_, problem) => {
                let fix =
                    "Resync the table. It then has the shards that exist, and their rows only.";
                self.stop(table, transaction, in_shard(&shard, problem.clone()).fix(fix));
            }
            Change::Reshape(reshape) => {
                let had_one_shape = group.has_one_shape();
                let merged = match group.reshape(id, reshape) {
                    Ok(merged) => merged,
                    Err(problem) => return self.stop(table, transaction, problem),
                };
                self.logs.has_new_schemas = true;
                if had_one_shape && !group.has_one_shape() {
                    self.portion.notes.push(LogEntry::warn(format!(
                        "The shard `{shard}` has another shape than the other shards of `{}`, which \
                         keeps the columns of all until they are alike again.",
                        group.target
                    )));
                }
                if let Some(merged) = merged {
                    self.copies.remove(&table);
                    let merged = Reshape { transaction, ..merged };
                    self.portion.changes.push((table, Change::Reshape(merged)));
                }
            }
        }
    }
}
