//! Follows topics from the offsets in a stream's own bookmark.

use std::{
    collections::{BTreeMap, HashMap},
    mem::take,
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use chrono::Utc;
use headrace_api::{
    Problem, Result, Uuid,
    job::Bookmark,
    problem::OrInternal,
    source::SourceColumn,
    stream::Selection,
    words::{count, grouped},
};

use super::{
    feed::Feed,
    pump::Lane,
    subject::{self, Found, Subject},
    table::Table,
};
use crate::{
    Control, Parallelism, Scan,
    changes::{ChangeReader, Followed, Portion, Probe},
    database::{clock::CommitClock, portion::PortionBuilder},
    kafka::{
        client::{Bound, Cluster},
        settings::Following,
    },
};

/// For a replay that has come to an open transaction.
const REPLAY_WAIT: Duration = Duration::from_millis(5);

/// Where each table's partitions ended, by the table's turn.
type Ends = HashMap<u64, Vec<i64>>;

pub struct TopicReader {
    pub(super) cluster: Cluster,
    pub(super) control: Control,
    pub(super) tables: BTreeMap<Uuid, Table>,
    pub(super) clock: CommitClock<Ends>,
    pub(super) portion: PortionBuilder,
    following: Arc<Following>,
    recalled: HashMap<Uuid, Vec<SourceColumn>>,
    turns: u64,
    has_saved: bool,
    is_probed: bool,
}

impl TopicReader {
    pub async fn open(
        cluster: Cluster,
        control: Control,
        following: Arc<Following>,
        from: Option<&Bookmark>,
        keep: &[Uuid],
    ) -> Result<Self> {
        let (tables, clock, portion, recalled) = Default::default();
        let mut reader = Self {
            cluster,
            control,
            tables,
            clock,
            portion,
            following,
            recalled,
            turns: 0,
            has_saved: false,
            is_probed: false,
        };
        let Some(from) = from else { return Ok(reader) };
        let mut offsets: HashMap<Uuid, Vec<i64>> =
            serde_json::from_str(&from.position).or_internal()?;
        let mut subjects: HashMap<Uuid, Subject> =
            serde_json::from_str(from.schemas.as_deref().unwrap_or("{}")).or_internal()?;
        for id in keep {
            let (Some(offsets), Some(mut subject)) = (offsets.remove(id), subjects.remove(id))
            else {
                return Err(Problem::internal("a live table is missing from its bookmark"));
            };
            let is_read_alike = subject.reading == reader.following.reading();
            subject.layout = take(&mut subject.layout).indexed();
            reader.add(*id, subject, offsets);
            if !is_read_alike {
                let problem = Problem::conflict("The stream's `format` or `key` has changed.");
                reader.stop(*id, problem.fix("Resync the table."))?;
            }
        }
        reader.renew().await.map(|()| reader)
    }

    fn add(&mut self, id: Uuid, subject: Subject, offsets: Vec<i64>) {
        self.turns += 1;
        let feed = Feed::new(id, self.turns, subject, self.following.clone());
        self.tables.insert(id, Table::new(feed, offsets));
    }

    /// Takes up new partitions, and stops the tables whose topics are gone.
    async fn renew(&mut self) -> Result<()> {
        let mut names = Vec::from_iter(self.tables.values().map(|it| &*it.feed.subject.topic));
        names.sort_unstable();
        names.dedup();
        self.cluster.look_up(&names).await?;
        let mut gone = Vec::new();
        for (id, table) in &mut self.tables {
            let Subject { topic: name, topic_id, .. } = &table.feed.subject;
            match self.cluster.known(name).filter(|topic| topic.is(*topic_id)) {
                Some(topic) => {
                    (table.cursors.len()..topic.partitions().len())
                        .for_each(|_| table.add_partition(0));
                }
                None => gone.push((*id, format!("The topic `{name}` has been deleted."))),
            }
        }
        let fix = "Once there is a topic of that name, resync the table. It keeps its rows.";
        gone.into_iter()
            .try_for_each(|(id, cause)| self.stop(id, Problem::conflict(cause).fix(fix)))
    }

    fn bookmark(&mut self) -> Result<Bookmark> {
        let offsets: BTreeMap<_, _> =
            self.tables.iter().map(|(id, it)| (id, it.positions())).collect();
        let all = || offsets.values().flatten();
        let partitions = count(all().count() as u64, "partition");
        let label =
            format!("{partitions}, whose offsets add up to {}", grouped(all().sum::<i64>() as u64));
        let position = serde_json::to_string(&offsets).or_internal()?;
        let mut is_unsaved = !std::mem::replace(&mut self.has_saved, true);
        self.tables.values_mut().for_each(|table| is_unsaved |= take(&mut table.feed.is_unsaved));
        let subjects =
            || BTreeMap::from_iter(self.tables.iter().map(|(id, it)| (id, &it.feed.subject)));
        let schemas =
            is_unsaved.then(|| serde_json::to_string(&subjects())).transpose().or_internal()?;
        Ok(Bookmark { position, label, schemas })
    }
}

#[async_trait]
impl ChangeReader for TopicReader {
    async fn read(&mut self, until: Instant) -> Result<Portion> {
        loop {
            let is_replaying = self.tables.values().any(|table| table.feed.replay.is_some());
            // The round after a probe waits for nothing, so that idle topics pass it at once.
            let wait = match take(&mut self.is_probed) || is_replaying {
                true => Duration::ZERO,
                false => until.saturating_duration_since(Instant::now()),
            };
            self.fetch(Lane::Live, wait).await?;
            self.drain(Lane::Live)?;
            if is_replaying {
                self.fetch(Lane::Replay, REPLAY_WAIT).await?;
                self.drain(Lane::Replay)?;
            }
            let has_passed = self.clock.pass(|ends| has_reached(&self.tables, ends));
            if has_passed || self.portion.is_full() || Instant::now() >= until {
                break;
            }
        }
        self.tables.values_mut().try_for_each(|table| table.feed.flush(&mut self.portion))?;
        let bookmark = self.bookmark()?;
        Ok(self.portion.finish(Some(self.clock.boundary(bookmark))))
    }

    async fn probe(&mut self) -> Result<Probe> {
        let at = Utc::now();
        self.renew().await?;
        let cursors = self.tables.values().flat_map(|table| &table.cursors);
        let mut partitions = Vec::from_iter(cursors.map(|cursor| cursor.partition.clone()));
        partitions.sort();
        partitions.dedup();
        // Beyond open transactions, since committed messages may wait behind them.
        let offsets = self.cluster.offsets(&partitions, Bound::End).await?;
        let by_partition: HashMap<_, _> = partitions.iter().zip(offsets).collect();
        let ends = self.tables.values().map(|table| {
            (table.feed.turn, table.cursors.iter().map(|it| by_partition[&it.partition]).collect())
        });
        self.is_probed = true;
        Ok(self.clock.probe(at, ends.collect()))
    }

    fn recall(&mut self, table: Uuid, columns: Vec<SourceColumn>) {
        self.recalled.insert(table, columns);
    }

    async fn follow(&mut self, table: Uuid, selection: &Selection) -> Result<Followed> {
        let stored = self.recalled.get(&table).cloned().unwrap_or_default();
        let found = subject::find(&mut self.cluster, &self.following, selection, stored).await?;
        let Found { subject, spans } = found;
        let followed = Followed { columns: subject.layout.columns.clone(), at: Utc::now() };
        self.add(table, subject, spans.iter().map(|span| span.offsets.end).collect());
        Ok(followed)
    }

    async fn copy(&mut self, table: Uuid, _most: Parallelism) -> Result<Scan> {
        let table = self.tables.get_mut(&table);
        let table = table.ok_or_else(|| Problem::conflict("The table is no longer followed."))?;
        let topic = self.cluster.topic(&table.feed.subject.topic).await?;
        let spans = self.cluster.spans(&topic, Bound::End).await?;
        let (starts, ends) = spans.iter().map(|it| (it.offsets.start, it.offsets.end)).unzip();
        table.begin_replay(starts, ends);
        Ok(Scan { columns: table.feed.told.clone(), ..Scan::default() })
    }

    async fn leave(&mut self, table: Uuid) -> Result<()> {
        self.tables.remove(&table);
        self.recalled.remove(&table);
        Ok(())
    }

    /// Kafka keeps its messages for a time, whoever has read them.
    async fn acknowledge(&mut self, _stored: &Bookmark) -> Result<()> {
        Ok(())
    }
}

fn has_reached(tables: &BTreeMap<Uuid, Table>, ends: &Ends) -> bool {
    tables.values().all(|table| ends.get(&table.feed.turn).is_none_or(|it| table.has_reached(it)))
}
