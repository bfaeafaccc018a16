//! A batch read of a topic: all that it has committed as the read begins.

mod rows;
mod split;
mod window;

use std::sync::Arc;

use async_trait::async_trait;
use headrace_api::{
    Problem, ProblemKind, Result,
    job::LogEntry,
    params::expand_text,
    source::{Check, PREVIEW_ROWS, TlsMode},
    sync::Reader,
    table::Column,
    words::{count, grouped},
};

pub use self::window::check;
use self::{
    rows::{Plan, Rows},
    split::{TopicSplit, share_out},
};
use super::{
    Kafka,
    client::{Bound, Cluster, Message, Span, SpanReader},
    settings::{Content, Login, check_topic},
};
use crate::{
    Extent, Parallelism, Sample, Scan, Source, Split,
    connector::Link,
    records::Survey,
    source::{failed, of_source, passed},
};

/// How many messages tell the types, and how many if they have to tell the columns too.
const SURVEYED: i64 = 2_000;
const SURVEYED_FOR_COLUMNS: i64 = 50_000;
const MOST_SURVEYED_BYTES: usize = 32 << 20;

const REACH: &str = "Reach the cluster";
const SIGN_IN: &str = "Sign in";
const REACH_ALL: &str = "Reach each broker";

#[async_trait]
impl Source for Link<Kafka> {
    async fn test(&self) -> Vec<Check> {
        let (mut cluster, address) = (self.cluster(), &self.address);
        let reached = passed(REACH, &address.brokers);
        let topics = match cluster.topic_names().await {
            Ok(topics) => count(topics.len() as u64, "topic"),
            Err(problem) if matches!(problem.field.as_deref(), Some("login" | "password")) => {
                return vec![reached, failed(SIGN_IN, problem)];
            }
            Err(problem) => return vec![failed(REACH, problem)],
        };
        let user = if address.login == Login::Nobody { "No login" } else { &address.user };
        let tls = if address.tls == TlsMode::Disabled { "without" } else { "with" };
        let brokers = match cluster.reach_all().await {
            Ok(all) => passed(REACH_ALL, format!("{}, {topics}", count(all as u64, "broker"))),
            Err(problem) => failed(REACH_ALL, problem),
        };
        vec![reached, passed(SIGN_IN, format!("{user}, {tls} TLS")), brokers]
    }

    async fn tables(&self) -> Result<Vec<String>> {
        self.cluster().topic_names().await.map_err(|it| of_source(&self.source.name, it))
    }

    async fn preview(&self, reader: &Reader, _propose: bool) -> Result<Sample> {
        let (mut cluster, spans, plan) = self.plan(reader, &[]).await?;
        let (mut rows, mut batches, mut shown) = (Rows::new(&plan), Vec::new(), 0);
        visit(&mut cluster, spans, |partition, message| {
            if shown < PREVIEW_ROWS && plan.times.contains(&message.time) {
                batches.extend(rows.enter(partition));
                rows.push(message);
                shown += 1;
            }
            shown < PREVIEW_ROWS
        })
        .await?;
        batches.extend(rows.take());
        Ok(Sample { columns: plan.columns.clone(), batches, ..Sample::default() })
    }

    async fn scan(&self, reader: &Reader, most: Parallelism, expected: &[Column]) -> Result<Scan> {
        let (cluster, spans, plan) = self.plan(reader, expected).await?;
        let (plan, messages) = (Arc::new(plan), spans.iter().map(Span::length).sum::<i64>() as u64);
        let note = format!(
            "Reading {} of `{}`, which hold up to {} messages.",
            count(spans.len() as u64, "partition"),
            plan.topic,
            grouped(messages)
        );
        let split = |spans| -> Box<dyn Split> {
            Box::new(TopicSplit { cluster: cluster.sibling(), spans, plan: plan.clone() })
        };
        Ok(Scan {
            columns: plan.columns.clone(),
            splits: share_out(spans, most.readers_for(messages)).into_iter().map(split).collect(),
            notes: vec![LogEntry::info(note)],
            extent: Extent::Rows(messages),
            ..Scan::default()
        })
    }
}

impl Link<Kafka> {
    async fn plan(
        &self,
        reader: &Reader,
        expected: &[Column],
    ) -> Result<(Cluster, Vec<Span>, Plan)> {
        let (reader, reading) = self.reading(reader)?;
        let times = window::times(&reading, &reader.params).map_err(|it| it.within("settings"))?;
        let name = expand_text(&reader.table, &reader.params)?;
        check_topic(&name).map_err(|problem| problem.field("table"))?;
        let mut cluster = self.cluster();
        let topic = cluster.topic(&name).await.map_err(|problem: Problem| match problem.kind {
            ProblemKind::NotFound => problem.field("table"),
            _ => of_source(&self.source.name, problem),
        })?;
        let mut spans = cluster.spans(&topic, Bound::Stable).await?;
        if times.start > 0 {
            cluster.skip_until(&mut spans, times.start).await?;
        }
        let mut survey = Survey::default();
        if reading.format == Content::Json {
            let takes_all = reader.columns.is_empty() && expected.is_empty();
            let messages = if takes_all { SURVEYED_FOR_COLUMNS } else { SURVEYED };
            for some in both_ends(&spans, messages) {
                let mut bytes = 0;
                visit(&mut cluster, some, |_, message| {
                    let value = message.value.unwrap_or_default();
                    str::from_utf8(value).into_iter().for_each(|json| survey.add(json));
                    bytes += value.len();
                    bytes < MOST_SURVEYED_BYTES
                })
                .await?;
            }
        }
        let plan = Plan::new(name, reading.format, times, survey, &reader.columns, expected)?;
        Ok((cluster, spans, plan))
    }
}

/// About so many messages from the starts of the spans, and as many from their ends.
pub fn both_ends(spans: &[Span], messages: i64) -> [Vec<Span>; 2] {
    // A transaction's marker takes an offset too.
    let each = (messages / spans.len().max(1) as i64).max(8);
    let (mut heads, mut tails) = (spans.to_vec(), spans.to_vec());
    for (head, tail) in heads.iter_mut().zip(&mut tails) {
        head.offsets.end = head.offsets.end.min(head.offsets.start + each);
        tail.offsets.start = head.offsets.end.max(tail.offsets.end - each);
    }
    [heads, tails]
}

/// Shows messages with their partition's number, for as long as `go_on` wants more.
pub async fn visit(
    cluster: &mut Cluster,
    spans: Vec<Span>,
    mut go_on: impl FnMut(i32, Message) -> bool,
) -> Result<()> {
    let mut reader = SpanReader::new(spans);
    while let Some(batches) = reader.next(cluster).await? {
        for (span, batch) in batches {
            if !batch.open(span.offsets)?.iter().all(|it| go_on(span.partition.index, it)) {
                return Ok(());
            }
        }
    }
    Ok(())
}
