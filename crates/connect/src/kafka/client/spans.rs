//! Reading stretches of partitions to their ends.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use headrace_api::{Problem, Result};

use super::{Bound, Cluster, Partition, RecordBatch, Topic, Wanted};

const PARTITION_BYTES: usize = 1 << 20;
const STALLED_WAIT: Duration = Duration::from_millis(100);

#[derive(Debug, Clone)]
pub struct Span {
    pub partition: Partition,
    pub offsets: Range<i64>,
}

impl Span {
    pub fn length(&self) -> i64 {
        (self.offsets.end - self.offsets.start).max(0)
    }
}

impl Cluster {
    /// One for each partition, from its start.
    pub async fn spans(&mut self, topic: &Topic, end: Bound) -> Result<Vec<Span>> {
        let partitions = topic.partitions();
        let starts = self.offsets(&partitions, Bound::Start).await?;
        let ends = self.offsets(&partitions, end).await?;
        let spans = partitions.into_iter().zip(starts.into_iter().zip(ends));
        Ok(spans.map(|(partition, (start, end))| Span { partition, offsets: start..end }).collect())
    }

    /// Moves each span's start up to its first message of this time or later.
    pub async fn skip_until(&mut self, spans: &mut [Span], time: i64) -> Result<()> {
        let partitions = Vec::from_iter(spans.iter().map(|span| span.partition.clone()));
        let firsts = self.offsets(&partitions, Bound::Time(time)).await?;
        // -1 means that all are earlier, unless the broker can't seek by time at all.
        let oldest = self.offsets(&partitions, Bound::Time(0)).await?;
        for (Span { offsets, .. }, found) in spans.iter_mut().zip(firsts.into_iter().zip(oldest)) {
            offsets.start = offsets.start.max(match found {
                (..0, 0..) => offsets.end,
                (first, _) => first,
            });
        }
        Ok(())
    }
}

/// No two of its spans are of one partition.
pub struct SpanReader {
    left: Vec<Span>,
}

impl SpanReader {
    pub fn new(left: Vec<Span>) -> Self {
        Self { left }
    }

    /// The next batches, each with the span to open it for. `None` once all spans are read.
    pub async fn next(
        &mut self,
        cluster: &mut Cluster,
    ) -> Result<Option<Vec<(Span, RecordBatch)>>> {
        let (began, mut wait) = (Instant::now(), Duration::ZERO);
        self.left.retain(|span| span.length() > 0);
        while !self.left.is_empty() {
            let want =
                |it: &Span| Wanted { partition: it.partition.clone(), offset: it.offsets.start };
            let wanted = Vec::from_iter(self.left.iter().map(want));
            let fetched = cluster.fetch(&wanted, PARTITION_BYTES, wait).await?;
            let (mut batches, mut has_moved) = (Vec::new(), false);
            for (span, fetched) in self.left.iter_mut().zip(fetched) {
                if fetched.is_out_of_range {
                    let Span { partition, offsets } = span;
                    let message = format!(
                        "Kafka removed offset {} of {partition} before it was read.",
                        offsets.start
                    );
                    return Err(Problem::interrupted(message)
                        .fix("Raise the topic's retention, and try again."));
                }
                fetched.damage.map_or(Ok(()), Err)?;
                batches.extend(fetched.batches.into_iter().map(|batch| (span.clone(), batch)));
                has_moved |= fetched.next > span.offsets.start;
                span.offsets.start = fetched.next;
            }
            if has_moved {
                return Ok(Some(batches));
            }
            if began.elapsed() > cluster.control.patience {
                return Err(self.left[0].partition.stalled());
            }
            wait = STALLED_WAIT;
        }
        Ok(None)
    }
}

impl Partition {
    pub fn stalled(&self) -> Problem {
        Problem::interrupted(format!("Kafka gives no more of {self}, although it has more."))
            .fix("Check the account's quota, and look for a producer's hanging transaction.")
    }
}
