//! One reader's share of a topic.

use std::sync::Arc;

use headrace_api::{Problem, Result, job::LogEntry};
use tokio::{runtime::Handle, sync::mpsc};
use tokio_util::task::AbortOnDropHandle;

use super::rows::{Plan, Rows};
use crate::{
    Sink, Split,
    kafka::client::{Cluster, Span, SpanReader},
};

pub struct TopicSplit {
    pub cluster: Cluster,
    pub spans: Vec<Span>,
    pub plan: Arc<Plan>,
}

impl Split for TopicSplit {
    fn read(self: Box<Self>, sink: Sink) -> Result<Vec<LogEntry>> {
        let Self { mut cluster, spans, plan } = *self;
        // The next messages are fetched while these are decoded.
        let (send, mut fetched) = mpsc::channel(1);
        let fetching = AbortOnDropHandle::new(tokio::spawn(async move {
            let mut reader = SpanReader::new(spans);
            while let Ok(room) = send.reserve().await
                && let Some(batches) = reader.next(&mut cluster).await?
            {
                room.send(batches);
            }
            Ok::<_, Problem>(())
        }));
        let mut rows = Rows::new(&plan);
        while let Some(batches) = fetched.blocking_recv() {
            for (span, batch) in batches {
                let messages = batch.open(span.offsets).map_err(|problem| {
                    let message = format!("{} It is in {}.", problem.message, span.partition);
                    Problem { message, ..problem }
                })?;
                rows.enter(span.partition.index).map_or(Ok(()), &mut *sink)?;
                for message in messages.iter().filter(|it| plan.times.contains(&it.time)) {
                    rows.push(message);
                    if rows.is_full() {
                        rows.take().map_or(Ok(()), &mut *sink)?;
                    }
                }
                rows.check_nothing_left_out()?;
            }
        }
        Handle::current().block_on(fetching).map_err(Problem::internal)??;
        rows.take().map_or(Ok(()), sink)?;
        Ok(rows.notes())
    }
}

/// Cuts spans into at most so many shares of one size, so that even one partition has several.
pub fn share_out(spans: Vec<Span>, readers: usize) -> Vec<Vec<Span>> {
    let total = spans.iter().map(Span::length).sum::<i64>() as u64;
    let size = total.div_ceil(readers as u64) as i64;
    let (mut shares, mut share, mut room) = (Vec::new(), Vec::new(), size);
    for mut span in spans {
        while span.length() > 0 {
            let (start, taken) = (span.offsets.start, span.length().min(room));
            share.push(Span { offsets: start..start + taken, ..span.clone() });
            (span.offsets.start, room) = (start + taken, room - taken);
            if room == 0 {
                shares.push(std::mem::take(&mut share));
                room = size;
            }
        }
    }
    shares.extend((!share.is_empty()).then_some(share));
    shares
}
