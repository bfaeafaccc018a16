//! Bringing a target up to one of the stream's commits.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use futures::{StreamExt, TryStreamExt};
use headrace_api::{
    Result,
    capture::{Facet, Shape},
    job::{CaptureFiles, CaptureMoment, DeliveredTable, DeliveryNews, Feed, LogEntry},
};
use headrace_connect::{
    Control,
    changes::RowKind,
    delivery::{self, ChangeSink, Parcel},
};
use headrace_warehouse::capture::Shaped;

use super::{masking::masked, parcels};
use crate::{Context, stream::PATIENCE};

/// How long it may take to notice that an idle table was dropped at the target.
const ASK_AGAIN: Duration = Duration::from_secs(30);

/// A sink, and how far its tables are.
pub struct Line {
    sink: Box<dyn ChangeSink>,
    /// The one for which the positions were asked.
    feed: Feed,
    asked: Option<Instant>,
    positions: Vec<Option<i64>>,
    /// The rows and changes that the target has taken.
    pub rows_sent: u64,
}

impl Line {
    pub fn open(context: &Context, feed: &Feed) -> Result<Self> {
        let control = Control { stop: context.stop.clone(), patience: PATIENCE };
        let sink = delivery::open(&feed.target, &feed.delivery, control)?;
        Ok(Self { sink, feed: feed.clone(), asked: None, positions: Vec::new(), rows_sent: 0 })
    }

    pub fn serves(&self, feed: &Feed) -> bool {
        (&self.feed.target, &self.feed.delivery) == (&feed.target, &feed.delivery)
    }

    /// After an error the line is spent.
    pub async fn round(&mut self, context: &Context, feed: &Feed) -> Result<()> {
        let is_new = (&self.feed.tables, self.feed.ticket) != (&feed.tables, feed.ticket);
        if is_new || self.asked.is_none_or(|at| at.elapsed() >= ASK_AGAIN) {
            self.positions = self.sink.positions(&feed.tables).await?;
            (self.feed, self.asked) = (feed.clone(), Some(Instant::now()));
        }
        self.realign(context, feed).await?;
        self.remask(context, feed).await?;
        // A base is older than the feed, so changes follow it.
        while self.pass_on(context, feed).await? {}
        Ok(())
    }

    /// Sends whole the tables of which the target has more than a restored backup had.
    async fn realign(&mut self, context: &Context, feed: &Feed) -> Result<()> {
        let round = Round { context, feed, keeps_history: self.sink.keeps_history() };
        for (index, table) in feed.tables.iter().enumerate() {
            let Some(restored_at) = table.restored_at else { continue };
            if let Some(from) = self.positions[index].filter(|from| *from > restored_at) {
                let cause =
                    "the warehouse was restored from a backup that lacks some of its changes";
                let load = round.afresh(table, from, feed.last_records[index], cause).await?;
                self.send(vec![(index, load)]).await?;
            }
            round.report(DeliveryNews::Realigned { capture: table.capture }).await?;
        }
        Ok(())
    }

    /// Replaces the rows that were masked in another way. A queue keeps what it has been sent.
    async fn remask(&mut self, context: &Context, feed: &Feed) -> Result<()> {
        let round = Round { context, feed, keeps_history: self.sink.keeps_history() };
        for (index, table) in feed.tables.iter().enumerate().filter(|(_, it)| it.is_remasked) {
            if let Some(from) = self.positions[index].filter(|_| !round.keeps_history) {
                let load = round.snapshot(table, Some(from), feed.last_records[index]).await?;
                self.send(vec![(index, load)]).await?;
            }
            let (capture, masking) = (table.capture, table.masking.clone());
            round.report(DeliveryNews::Remasked { capture, masking }).await?;
        }
        Ok(())
    }

    /// The tables that the target has move together. New ones then follow one by one, so that a
    /// failure costs no more than one load. Tells whether there was anything to do.
    async fn pass_on(&mut self, context: &Context, feed: &Feed) -> Result<bool> {
        let round = Round { context, feed, keeps_history: self.sink.keeps_history() };
        let (mut together, mut new) = (Vec::new(), Vec::new());
        for (index, position) in self.positions.clone().into_iter().enumerate() {
            let (table, last) = (&feed.tables[index], feed.last_records[index]);
            match position {
                None => new.push(index),
                Some(from) if from == last => {}
                Some(from) if from > last => return Err(delivery::is_ahead(&table.name)),
                Some(from) => together.push((index, round.sequel(table, from, last).await?)),
            }
        }
        let is_busy = !together.is_empty() || !new.is_empty();
        if !together.is_empty() {
            self.send(together).await?;
        }
        for index in new {
            let load = round.snapshot(&feed.tables[index], None, feed.last_records[index]).await?;
            self.send(vec![(index, load)]).await?;
        }
        Ok(is_busy)
    }

    async fn send(&mut self, parcels: Vec<(usize, Parcel)>) -> Result<()> {
        parcels.iter().for_each(|(index, parcel)| self.positions[*index] = Some(parcel.to));
        let rows = Arc::new(AtomicU64::new(0));
        let parcels = parcels.into_iter().map(|(_, parcel)| masked(counted(parcel, rows.clone())));
        let parcels = parcels.collect::<Result<_>>()?;
        self.sink.deliver(parcels).await?;
        self.rows_sent += rows.load(Relaxed);
        Ok(())
    }
}

/// An update's two rows are one change.
fn counted(parcel: Parcel, total: Arc<AtomicU64>) -> Parcel {
    let rows = parcel.rows.inspect_ok(move |rows| {
        let changes = rows.kinds.iter().filter(|kind| !matches!(kind, RowKind::Before));
        total.fetch_add(changes.count() as u64, Relaxed);
    });
    Parcel { rows: rows.boxed(), ..parcel }
}

struct Round<'a> {
    context: &'a Context,
    feed: &'a Feed,
    keeps_history: bool,
}

impl Round<'_> {
    /// A table's changes, or its whole state where they won't do.
    async fn sequel(&self, table: &DeliveredTable, from: i64, last: i64) -> Result<Parcel> {
        let files = self.context.host.read_changes(table.capture, from, last).await?;
        let Some(cause) = self.break_in(&files, from) else {
            let shaped = if self.keeps_history { Shaped::AsWritten } else { Shaped::AsLast };
            return parcels::changes(self.context, table, files, from, shaped);
        };
        self.afresh(table, from, last, cause).await
    }

    /// A table's whole state, in place of what the target has.
    async fn afresh(
        &self,
        table: &DeliveredTable,
        from: i64,
        last: i64,
        cause: &str,
    ) -> Result<Parcel> {
        let (name, target) = (&table.name, &self.feed.delivery.target);
        let note = LogEntry::warn(format!("`{name}` is sent whole to `{target}`, since {cause}."));
        self.report(DeliveryNews::Note(note)).await?;
        self.snapshot(table, Some(from), last).await
    }

    /// Why the changes after `from` can't be applied to what the target has.
    fn break_in(&self, files: &CaptureFiles, from: i64) -> Option<&'static str> {
        let shapes = &files.shapes.0[files.shapes.index_at(from)..];
        let key = shapes[0].key_numbers();
        match shapes {
            _ if from < files.start.record => Some("the changes that it lacks are no longer kept"),
            _ if self.keeps_history => None,
            [_] => None,
            _ if shapes.iter().map(Shape::key_numbers).any(|it| it != key) => {
                Some("its key has changed")
            }
            _ => key.is_empty().then_some("it has no key, and its columns have changed"),
        }
    }

    async fn snapshot(
        &self,
        table: &DeliveredTable,
        from: Option<i64>,
        last: i64,
    ) -> Result<Parcel> {
        self.report(DeliveryNews::Loading(table.name.clone())).await?;
        let facet = if self.keeps_history { Facet::Base } else { Facet::State };
        let moment = CaptureMoment::Record(last);
        let mut files = self.context.host.read_capture(table.capture, facet, moment).await?;
        if self.keeps_history {
            files.last_record = files.start.record;
            files.shapes.0.truncate(files.start.shape + 1);
        }
        Ok(parcels::snapshot(self.context, table, files, from))
    }

    async fn report(&self, news: DeliveryNews) -> Result<()> {
        self.context.host.report_delivery(&self.feed.delivery.target, news).await
    }
}
