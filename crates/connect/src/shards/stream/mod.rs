//! Following shards, in one log or several, so that each group is one table to the caller.
//!
//! `logs` merges the logs by commit time. `reader` hands a shard's changes to its `group`, which
//! keeps the merged columns, and `gather` puts their rows in order. `copy` reads a group's rows, and
//! `join` takes in a new shard. A table that is no shard passes through.

mod bookmark;
mod copy;
mod fill;
mod gather;
mod group;
mod join;
mod logs;
mod overlap;
mod precheck;
mod reader;

use std::sync::Arc;

use async_trait::async_trait;
use aws_lc_rs::digest::{SHA256, digest};
use futures::future::try_join_all;
use headrace_api::{
    Problem, Result, Uuid,
    connector::FormValues,
    job::{Bookmark, LogEntry, OpenSource},
    shards::{Catalogs, Resolved, Shard, ShardSet},
    stream::{Precheck, Selection, SourceCatalog},
};
use tokio::sync::{OnceCell, watch};

use self::{
    bookmark::Stored,
    logs::{Log, Logs},
    reader::Reader,
};
use super::servers::Servers;
use crate::{
    Control, Source,
    changes::{self, ChangeReader, ChangeSource},
};

/// Its catalog is that of its own data source. Each call for it also looks for new shards.
#[derive(Clone)]
pub struct ShardedLogs(Arc<Sources>);

struct Sources {
    /// The stream's own comes first.
    described: Vec<OpenSource>,
    /// One for each of those.
    opened: Vec<Box<dyn ChangeSource>>,
    former: Vec<(String, Box<dyn ChangeSource>)>,
    control: Control,
    /// Known before any catalog is.
    servers: OnceCell<Servers>,
    /// As they were last seen.
    catalogs: watch::Sender<Arc<Catalogs>>,
}

impl ShardedLogs {
    /// The stream's own data source comes first. It lets go of the `former`. Nothing is contacted yet.
    pub fn new(sources: &[OpenSource], former: &[OpenSource], control: &Control) -> Result<Self> {
        super::common_kind(sources)?;
        let open = |source: &OpenSource| changes::open(source, &FormValues::new(), control.clone());
        let former = former.iter().filter_map(|it| Some((it.name.clone(), open(it).ok()?)));
        Ok(Self(Arc::new(Sources {
            described: sources.to_vec(),
            opened: sources.iter().map(open).collect::<Result<_>>()?,
            former: former.collect(),
            control: control.clone(),
            servers: OnceCell::new(),
            catalogs: watch::Sender::new(Vec::new().into()),
        })))
    }
}

impl Sources {
    async fn look(&self) -> Result<Arc<Catalogs>> {
        let catalogs = try_join_all(self.opened.iter().map(|source| source.catalog())).await?;
        self.servers.get_or_try_init(|| self.identify()).await?;
        let names = self.described.iter().map(|source| source.name.clone());
        let catalogs: Arc<Catalogs> = names.zip(catalogs).collect();
        self.catalogs.send_replace(catalogs.clone());
        Ok(catalogs)
    }

    async fn identify(&self) -> Result<Servers> {
        let mut opened = Vec::<Arc<dyn Source>>::new();
        for source in &self.described {
            opened.push(crate::open(&source.clone().into(), self.control.clone())?.into());
        }
        Servers::identify(&self.described, &opened).await
    }

    fn resolve(&self, sets: &[ShardSet], catalogs: &Catalogs) -> Result<Resolved> {
        let servers = self.servers.get().ok_or_else(|| Problem::internal("no catalog was seen"))?;
        servers.resolve(sets, catalogs)
    }

    /// The own one keeps the stream's id, and with it the slot that it may have had before.
    fn subscription(&self, stream: Uuid, nth: usize) -> Uuid {
        if nth == 0 { stream } else { subscription_at(stream, &self.described[nth].name) }
    }

    /// Tells of each that can't be reached.
    async fn release_former(&self, stream: Uuid) -> Vec<LogEntry> {
        let mut notes = Vec::new();
        for (name, source) in &self.former {
            if let Err(problem) = source.unsubscribe(subscription_at(stream, name)).await {
                notes.push(LogEntry::warn(format!(
                    "`{name}` holds no shard any more, and the stream can't let go of it. {} On \
                     PostgreSQL, drop the stream's slot and publication there yourself.",
                    problem.message
                )));
            }
        }
        notes
    }
}

/// Two data sources may be on one server, where each needs a slot or a server id of its own.
fn subscription_at(stream: Uuid, source: &str) -> Uuid {
    derived(stream, &[&source.to_lowercase()])
}

/// The id by which a shard of a group is known to its log's reader.
fn member_id(group: Uuid, shard: &Shard) -> Uuid {
    derived(group, &shard.origin())
}

fn derived(from: Uuid, names: &[&str]) -> Uuid {
    let hash = digest(&SHA256, format!("{from}\0{}", names.join("\0")).as_bytes());
    Uuid::from_bytes(std::array::from_fn(|index| hash.as_ref()[index]))
}

fn alone(shard: &Shard) -> Selection {
    let (from, target) = (shard.name(), shard.table.clone());
    Selection { from, target, exclude: Vec::new(), shards: Vec::new() }
}

#[async_trait]
impl ChangeSource for ShardedLogs {
    async fn catalog(&self) -> Result<SourceCatalog> {
        Ok(self.0.look().await?[0].1.clone())
    }

    async fn precheck(&self, tables: &[Selection], subscription: Option<Uuid>) -> Result<Precheck> {
        precheck::run(&self.0, tables, subscription).await
    }

    async fn subscribe(
        &self,
        subscription: Uuid,
        from: Option<&Bookmark>,
        keep: &[Uuid],
    ) -> Result<Box<dyn ChangeReader>> {
        let sources = &self.0;
        let mut stored = Stored::of(from, &sources.described[0].name)?;
        stored.groups.retain(|id, _| keep.contains(id));
        let mut logs = Vec::new();
        for (nth, OpenSource { name, .. }) in sources.described.iter().enumerate() {
            let members = stored.groups.values().flat_map(|group| &group.members);
            let members = members.filter(|(_, member)| member.shard.source == *name);
            let mut kept = Vec::from_iter(members.map(|(id, _)| *id));
            // Where nothing is live, no past is needed, and a log that has lost its own is no obstacle.
            let from = stored.bookmark(name).filter(|_| nth == 0 || !kept.is_empty());
            kept.extend_from_slice(keep);
            let id = sources.subscription(subscription, nth);
            let reader = sources.opened[nth].subscribe(id, from.as_ref(), &kept).await;
            logs.push(Log::new(name, reader.map_err(|problem| logs::in_log(name, problem))?));
        }
        let notes = sources.release_former(subscription).await;
        Ok(Box::new(Reader::new(sources.clone(), Logs::new(logs), stored.groups, notes)))
    }

    /// The most that one data source keeps.
    async fn retained(&self, subscription: Uuid, at: &Bookmark) -> Result<Option<u64>> {
        let (sources, mut most) = (&self.0, None);
        let stored = Stored::positions(at, &sources.described[0].name);
        for (nth, source) in sources.opened.iter().enumerate() {
            if let Some(at) = stored.bookmark(&sources.described[nth].name) {
                most =
                    most.max(source.retained(sources.subscription(subscription, nth), &at).await?);
            }
        }
        Ok(most)
    }

    /// One that can't be reached keeps no other's slot alive.
    async fn unsubscribe(&self, subscription: Uuid) -> Result<()> {
        let mut outcome = Ok(());
        for (nth, source) in self.0.opened.iter().enumerate() {
            outcome = outcome.and(source.unsubscribe(self.0.subscription(subscription, nth)).await);
        }
        self.0.release_former(subscription).await;
        outcome
    }
}
