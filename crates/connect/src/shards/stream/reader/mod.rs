//! The `ChangeReader` over all the logs.

mod joining;
mod routing;

use std::{
    collections::{HashMap, VecDeque},
    mem::take,
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use headrace_api::{
    ProblemKind, Result, Timestamp, Uuid,
    job::{Bookmark, LogEntry},
    shards::Catalogs,
    stream::Selection,
};
use tokio::sync::watch;

use super::{
    Sources, alone,
    bookmark::{self, Groups, Stored},
    copy::Copying,
    group::Group,
    join::{Intake, Join},
    logs::{Logs, Probes},
    member_id,
};
use crate::{
    Extent, Parallelism, Scan,
    changes::{ChangeReader, Followed, Portion, Probe},
    database::clock::CommitClock,
    shards::in_shard,
};

/// How long a read waits while a split or a new shard may be waiting for the next boundary.
const HURRIED: Duration = Duration::from_millis(5);

pub struct Reader {
    sources: Arc<Sources>,
    catalogs: watch::Receiver<Arc<Catalogs>>,
    logs: Logs,
    /// A probe is passed after those of the logs, and after the joins up to that number.
    clock: CommitClock<(Probes, u64)>,
    groups: Groups,
    /// The group and the data source of each shard that a log may follow, a member or not.
    followed: HashMap<Uuid, (Uuid, String)>,
    /// Shards that their logs are to leave at the next boundary, each with its data source.
    leaving: Vec<(Uuid, String)>,
    copies: HashMap<Uuid, Copying>,
    /// They join one at a time. The first stays here until its intake has ended.
    joins: VecDeque<Join>,
    joins_begun: u64,
    intake: Option<Intake>,
    /// What the next read gives.
    portion: Portion,
}

impl Reader {
    pub(super) fn new(
        sources: Arc<Sources>,
        logs: Logs,
        groups: Groups,
        notes: Vec<LogEntry>,
    ) -> Self {
        let mut catalogs = sources.catalogs.subscribe();
        catalogs.mark_changed();
        let followed = groups.iter().flat_map(|(table, group)| {
            group.members.iter().map(|(id, member)| (*id, (*table, member.shard.source.clone())))
        });
        Self {
            followed: followed.collect(),
            sources,
            catalogs,
            logs,
            clock: CommitClock::default(),
            groups,
            leaving: Vec::new(),
            copies: HashMap::new(),
            joins: VecDeque::new(),
            joins_begun: 0,
            intake: None,
            portion: Portion { notes, ..Portion::default() },
        }
    }

    fn own(&mut self) -> &mut dyn ChangeReader {
        self.logs.all[0].reader()
    }

    fn is_at_boundary(&self) -> bool {
        self.intake.is_none() && self.logs.is_at_boundary()
    }

    /// Drops what it knows of a group. Its shards stay followed.
    fn forget(&mut self, table: Uuid) {
        self.logs.has_new_schemas |= self.groups.remove(&table).is_some();
        self.copies.remove(&table);
        self.joins.retain(|join| join.group != table);
    }

    fn release(&mut self, table: Uuid) {
        self.forget(table);
        let shards = self.followed.extract_if(|_, (group, _)| *group == table);
        self.leaving.extend(shards.map(|(id, (_, source))| (id, source)));
    }

    async fn leave_released(&mut self) -> Result<()> {
        for (id, source) in take(&mut self.leaving) {
            self.logs.of(&source)?.leave(id).await?;
        }
        Ok(())
    }

    async fn follow_group(&mut self, table: Uuid, selection: &Selection) -> Result<Followed> {
        let Selection { target, shards: sets, .. } = selection;
        let catalogs = self.sources.look().await?;
        let (mut shards, mut at, mut not_yet) = (Vec::new(), Timestamp::UNIX_EPOCH, None);
        for shard in self.sources.resolve(sets, &catalogs)?.shards.into_keys() {
            let id = member_id(table, &shard);
            self.followed.insert(id, (table, shard.source.clone()));
            match self.logs.of(&shard.source)?.follow(id, &alone(&shard)).await {
                Ok(followed) => {
                    at = at.max(followed.at);
                    shards.push((id, shard, followed.columns));
                }
                // The others are asked all the same, so that they wait side by side.
                Err(problem) if problem.kind == ProblemKind::Throttled => not_yet = Some(problem),
                Err(problem) => return Err(in_shard(&shard, problem)),
            }
        }
        let group = not_yet.map_or_else(|| Group::new(target, sets, shards), Err)?;
        let columns = group.columns();
        self.groups.insert(table, group);
        self.logs.has_new_schemas = true;
        Ok(Followed { columns, at })
    }

    /// Does what has waited for a boundary.
    async fn serve(&mut self) -> Result<()> {
        self.leave_released().await?;
        for (table, copying) in &mut self.copies {
            copying.serve(&self.groups[table], &mut self.logs).await?;
        }
        self.copies.retain(|_, copying| !copying.is_over());
        self.advance_join().await
    }

    fn finish(&mut self) -> Result<Portion> {
        if self.is_at_boundary() {
            let Self { clock, logs, joins, groups, .. } = self;
            let has_joined = |last: u64| joins.front().is_none_or(|join| join.number > last);
            clock.pass(|(probes, last_join)| logs.has_passed(probes) && has_joined(*last_join));
            let groups = take(&mut logs.has_new_schemas).then_some(&*groups);
            self.portion.boundary = Some(clock.boundary(bookmark::written(&logs.all, groups)?));
        }
        Ok(take(&mut self.portion))
    }
}

#[async_trait]
impl ChangeReader for Reader {
    async fn read(&mut self, mut until: Instant) -> Result<Portion> {
        if self.is_at_boundary() {
            self.serve().await?;
        }
        if !self.copies.is_empty() || !self.joins.is_empty() {
            until = until.min(Instant::now() + HURRIED);
        }
        if self.intake.is_some() {
            self.take_in().await?;
        } else {
            let round = self.logs.read(until, &mut self.clock).await?;
            self.route(round)?;
        }
        self.finish()
    }

    async fn probe(&mut self) -> Result<Probe> {
        self.notice_new_shards();
        let (probes, at) = self.logs.probe().await?;
        Ok(self.clock.probe(at, (probes, self.joins_begun)))
    }

    async fn follow(&mut self, table: Uuid, selection: &Selection) -> Result<Followed> {
        self.forget(table);
        self.leave_released().await?;
        if selection.shards.is_empty() {
            return self.own().follow(table, selection).await;
        }
        let followed = self.follow_group(table, selection).await;
        if followed.as_ref().is_err_and(|problem| problem.kind != ProblemKind::Throttled) {
            self.release(table);
        }
        followed
    }

    async fn copy(&mut self, table: Uuid, most: Parallelism) -> Result<Scan> {
        let Some(group) = self.groups.get(&table) else {
            return self.own().copy(table, most).await;
        };
        let catalogs = self.catalogs.borrow().clone();
        let found = self.sources.resolve(&group.sets, &catalogs).unwrap_or_default();
        let rows = found.shards.into_values().flatten().reduce(|a, b| a + b);
        let (copying, splits) = Copying::start(group, most);
        self.copies.insert(table, copying);
        let extent = rows.map_or(Extent::Unknown, Extent::Rows);
        Ok(Scan { columns: group.columns(), splits, extent, ..Scan::default() })
    }

    async fn leave(&mut self, table: Uuid) -> Result<()> {
        self.release(table);
        self.leave_released().await?;
        self.own().leave(table).await
    }

    async fn acknowledge(&mut self, stored: &Bookmark) -> Result<()> {
        let stored = Stored::positions(stored, &self.logs.all[0].name);
        for log in &mut self.logs.all {
            if let Some(bookmark) = stored.bookmark(&log.name) {
                log.acknowledge(&bookmark).await?;
            }
        }
        Ok(())
    }
}
