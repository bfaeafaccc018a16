//! A stream's changes out, as change records in Kafka's transactions.

mod encode;
mod partitioner;
mod positions;

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use futures::TryStreamExt;
use headrace_api::{
    Problem, Result,
    connector::FormValues,
    job::DeliveredTable,
    stream::{StreamCheck, Verdict},
    words::count,
};

use self::{
    encode::Encoder,
    partitioner::partition_of,
    positions::{Position, Positions, check_kept},
};
use super::{
    Kafka,
    client::Producer,
    settings::{Receiving, check_topic},
};
use crate::{
    connector::{Config, Link},
    delivery::{ChangeSink, Parcel},
    source::of_source,
};

/// A broker aborts a long transaction, so a large parcel takes several.
const COMMIT_EVERY: Duration = Duration::from_secs(10);
const TOPICS: &str = "Topics";

struct Sender {
    link: Link<Kafka>,
    receiving: Receiving,
    session: Option<Session>,
}

struct Session {
    producer: Producer,
    positions: Positions,
}

pub fn open(link: Link<Kafka>, settings: &FormValues) -> Result<Box<dyn ChangeSink>> {
    let receiving = Receiving::read(settings).map_err(|problem| problem.within("settings"))?;
    check_topic(&receiving.positions_topic).map_err(|it| it.field("settings.positions_topic"))?;
    check_topic(&receiving.topic.replace("{table}", "t"))
        .map_err(|it| it.field("settings.topic"))?;
    Ok(Box::new(Sender { link, receiving, session: None }))
}

impl Receiving {
    fn topic_of(&self, table: &DeliveredTable) -> Result<String> {
        let topic = self.topic.replace("{table}", &table.name);
        if topic == self.positions_topic {
            return Err(Problem::invalid(format!("`{topic}` is the topic for positions."))
                .fix("Choose another for one of the two."));
        }
        check_topic(&topic).map(|()| topic)
    }
}

fn position_key(table: &DeliveredTable, topic: &str) -> String {
    format!("{}/{topic}", table.capture)
}

#[async_trait]
impl ChangeSink for Sender {
    fn keeps_history(&self) -> bool {
        true
    }

    async fn precheck(&mut self, tables: &[DeliveredTable]) -> Result<Vec<StreamCheck>> {
        let mut cluster = self.link.cluster();
        let there = cluster.topic_names().await;
        let there = there.map_err(|problem| of_source(&self.link.source.name, problem))?;
        let failed = |Problem { message, fix, .. }| StreamCheck {
            fix,
            ..StreamCheck::new(Verdict::Failed, TOPICS, message)
        };
        let (mut checks, mut missing) = (Vec::new(), BTreeSet::new());
        for table in tables {
            match self.receiving.topic_of(table) {
                Ok(topic) => missing.extend((!there.contains(&topic)).then_some(topic)),
                Err(problem) => checks.push(failed(problem).of(&table.from)),
            }
        }
        if there.contains(&self.receiving.positions_topic) {
            let kept = check_kept(&mut cluster, &self.receiving.positions_topic).await;
            checks.extend(kept.err().map(failed));
        }
        if checks.is_empty() {
            let detail = match missing.len() as u64 {
                0 => "Each table's topic is there.".into(),
                some => format!("{} will be created.", count(some, "topic")),
            };
            checks.push(StreamCheck::new(Verdict::Passed, TOPICS, detail));
        }
        Ok(checks)
    }

    async fn positions(&mut self, tables: &[DeliveredTable]) -> Result<Vec<Option<i64>>> {
        let topics = tables.iter().map(|table| self.receiving.topic_of(table));
        let topics = topics.collect::<Result<Vec<_>>>()?;
        let Some(first) = tables.first() else { return Ok(Vec::new()) };
        let Session { producer, positions } = match &mut self.session {
            Some(session) => session,
            none => {
                // A stream may deliver to one cluster twice, through two data sources.
                let target = crc32fast::hash(self.link.source.name.as_bytes());
                let name = format!("headrace-{}-{target:08x}", first.stream);
                let mut producer = Producer::start(self.link.cluster(), &name).await?;
                let positions =
                    Positions::load(&mut producer.cluster, &self.receiving.positions_topic);
                none.insert(Session { positions: positions.await?, producer })
            }
        };
        let mut names = Vec::from_iter(topics.iter().map(String::as_str));
        names.sort_unstable();
        names.dedup();
        producer.cluster.look_up(&names).await?;
        let mut found = Vec::new();
        for (table, name) in tables.iter().zip(&topics) {
            let topic = producer.cluster.ensure_topic(name, false).await?;
            found.push(positions.get(&position_key(table, name), &topic).whole);
        }
        Ok(found)
    }

    async fn deliver(&mut self, parcels: Vec<Parcel>) -> Result<()> {
        let session = self.session.as_mut();
        let session =
            session.ok_or_else(|| Problem::internal("a parcel came before its position"))?;
        let mut began = Instant::now();
        for parcel in parcels {
            session.send(parcel, &self.receiving, &mut began).await?;
        }
        session.positions.commit(&mut session.producer).await
    }
}

impl Session {
    async fn send(
        &mut self,
        mut parcel: Parcel,
        receiving: &Receiving,
        began: &mut Instant,
    ) -> Result<()> {
        let Self { producer, positions } = self;
        let name = receiving.topic_of(&parcel.table)?;
        let topic = producer.cluster.ensure_topic(&name, false).await?;
        let (key, partitions) = (position_key(&parcel.table, &name), topic.partitions());
        let before = positions.get(&key, &topic);
        if before.whole != parcel.from || partitions.is_empty() {
            return Err(Problem::interrupted(format!("The topic `{name}` has been made anew.")));
        }
        let base_rows_there = if before.record == parcel.to { before.base_rows } else { 0 };
        let mut base_rows = 0;
        while let Some(rows) = parcel.rows.try_next().await? {
            let length = rows.kinds.len() as u64;
            let (there, position) = if parcel.is_snapshot {
                let there = base_rows_there.saturating_sub(base_rows).min(length) as usize;
                base_rows += length;
                (there, Position { record: parcel.to, base_rows, ..before.clone() })
            } else {
                let record = rows.records.last().copied().unwrap_or_default();
                let there = rows.records.partition_point(|record| *record <= before.record);
                (there, Position { record, ..before.clone() })
            };
            let shape = &parcel.shapes.0[rows.shape];
            let encoder = Encoder {
                envelope: receiving.format,
                table: &parcel.table,
                shape,
                is_snapshot: parcel.is_snapshot,
            };
            for message in encoder.messages(&rows, there)? {
                let partition = partition_of(message.key.as_deref(), partitions.len());
                producer.write(&partitions[partition], message).await?;
            }
            if (there as u64) < length && began.elapsed() >= COMMIT_EVERY {
                positions.set(&key, position);
                positions.commit(producer).await?;
                *began = Instant::now();
            }
        }
        let record = if parcel.is_snapshot { parcel.to } else { parcel.to.max(before.record) };
        positions.set(&key, Position { whole: Some(parcel.to), record, base_rows: 0, ..before });
        if began.elapsed() >= COMMIT_EVERY {
            positions.commit(producer).await?;
            *began = Instant::now();
        }
        Ok(())
    }
}
