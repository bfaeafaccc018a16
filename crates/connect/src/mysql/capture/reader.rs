//! A subscription's reader.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use futures::FutureExt;
use headrace_api::{Problem, Result, Timestamp, Uuid, job::Bookmark, stream::Selection};
use serde::{Deserialize, Serialize};
use tokio::{task::coop::consume_budget, time::timeout};

use super::{
    copy, describe,
    group::Prepared,
    interpreter::Interpreter,
    link::Link,
    log::{Dump, Meaning, standing_id},
    position::{self, Position, Spot},
    schema::Tracked,
};
use crate::{
    Parallelism, Scan,
    changes::{ChangeReader, Followed, Portion, Probe},
    mysql::{read::Sharing, server::Server},
};

pub struct Reader {
    dump: Dump,
    interpreter: Interpreter,
    /// How long it has waited since the last event.
    quiet: Duration,
    /// The dump's event begins a transaction that is not to be read yet: the spot before it, and its time.
    withheld: Option<(Spot, Timestamp)>,
}

/// What a bookmark has beside the position.
#[derive(Serialize, Deserialize)]
struct Schemas<T> {
    tables: Vec<T>,
    prepared: Vec<Prepared>,
}

impl Reader {
    pub async fn open(
        server: &Arc<Server>,
        subscription: Uuid,
        from: Option<&Bookmark>,
        keep: &[Uuid],
    ) -> Result<Self> {
        let mut link = Link::open(server).await?;
        let (position, has_moved) = match from {
            Some(bookmark) => {
                let mut position: Position = position::parsed(&bookmark.position)?;
                link.clock().await?;
                let has_moved = position.server != link.host.identity;
                position.check(&mut link).await?;
                (position, has_moved)
            }
            None => (Position::present(&mut link).await?, false),
        };
        let (id, Position { spot, gtids, at, .. }) = (standing_id(subscription), position);
        let dump = Dump::open(link.another().await?, id, &spot, gtids.as_ref()).await?;
        let mut interpreter = Interpreter::new(link, gtids, at);
        if let Some(schemas) = from.and_then(|bookmark| bookmark.schemas.as_deref()) {
            let Schemas::<Tracked> { tables, prepared } = position::parsed(schemas)?;
            let kept = tables.into_iter().filter(|table| keep.contains(&table.id));
            kept.for_each(|table| interpreter.tables.add(table));
            interpreter.prepared = prepared;
        }
        if has_moved {
            interpreter.strand()?;
        }
        interpreter.tables.have_changed = true;
        Ok(Self { dump, interpreter, quiet: Duration::ZERO, withheld: None })
    }

    /// A file that has grown too large for its offsets ends with the transactions that did it.
    fn is_at_boundary(&self) -> bool {
        self.interpreter.is_between_transactions()
            && !self.dump.is_unpacking()
            && (self.interpreter.gtids.is_some() || self.spot().can_be_asked_for())
    }

    /// Where the last event that was taken ends.
    fn spot(&self) -> &Spot {
        self.withheld.as_ref().map_or(&self.dump.spot, |(before, _)| before)
    }

    /// The time of the transaction that the dump's event begins, if it does.
    fn beginning(&self) -> Result<Option<Timestamp>> {
        let event = self.dump.event();
        let stamp = Timestamp::from_timestamp_secs(event.header.seconds.into());
        Ok(if let Meaning::Begin(begin) = event.meaning()? {
            begin.committed.or(stamp)
        } else {
            None
        })
    }

    async fn prepare_copy(
        &mut self,
        table: Uuid,
        most: Parallelism,
        sharing: Sharing,
    ) -> Result<Scan> {
        let Interpreter { link, tables, .. } = &mut self.interpreter;
        let table = tables.get(table).ok_or_else(|| Problem::internal("a copy of no table"))?;
        let (scan, place) = copy::prepare(link, &table.tracked, most, sharing).await?;
        table.note_copy(place);
        Ok(scan)
    }

    /// Waits for the next event, and tells whether it came in time.
    async fn advance(&mut self, until: Option<Instant>) -> Result<bool> {
        let Server { name, control, .. } = &*self.interpreter.link.server;
        consume_budget().await;
        let mut outcome = self.dump.advance().now_or_never();
        if outcome.is_none() {
            let (start, patience) = (Instant::now(), control.patience.saturating_sub(self.quiet));
            let wait =
                until.map_or(patience, |it| it.saturating_duration_since(start).min(patience));
            let waited = control.stop.run_until_cancelled(timeout(wait, self.dump.advance())).await;
            outcome = waited.and_then(Result::ok);
            self.quiet += start.elapsed();
        }
        match outcome {
            _ if control.stop.is_cancelled() => Err(Problem::cancelled()),
            Some(outcome) => {
                self.quiet = Duration::ZERO;
                outcome.map(|()| true)
            }
            None if self.quiet >= control.patience => Err(control.silence(name)),
            None => Ok(false),
        }
    }

    fn portion(&mut self, is_boundary: bool) -> Result<Portion> {
        let spot = self.spot().clone();
        let Interpreter { tables, clock, link, gtids, prepared, floor, .. } = &mut self.interpreter;
        tables.flush(is_boundary)?;
        if !is_boundary {
            return Ok(tables.portion.finish(None));
        }
        let schemas = std::mem::take(&mut tables.have_changed).then(|| {
            position::written(&Schemas {
                tables: tables.tracked().collect(),
                prepared: prepared.clone(),
            })
        });
        let position = Position {
            server: link.host.identity.clone(),
            spot,
            gtids: gtids.clone(),
            at: clock.latest().unwrap_or_default().max(*floor),
        };
        Ok(tables.portion.finish(Some(clock.boundary(position.bookmark(schemas.transpose()?)?))))
    }
}

#[async_trait]
impl ChangeReader for Reader {
    async fn read(&mut self, until: Instant) -> Result<Portion> {
        Ok(self.read_through(until, None).await?.0)
    }

    async fn read_through(
        &mut self,
        until: Instant,
        horizon: Option<Timestamp>,
    ) -> Result<(Portion, Option<Timestamp>)> {
        // Even a call that comes late takes a step.
        let mut has_tried = false;
        loop {
            let (is_boundary, place) = (self.is_at_boundary(), self.spot().place);
            let next = self.withheld.as_ref().map(|(_, at)| *at);
            let interpreter = &mut self.interpreter;
            if is_boundary {
                interpreter.reach(place);
                let has_passed = interpreter.clock.pass(|end| *end <= place);
                let is_late = has_tried && Instant::now() >= until;
                let is_beyond = next.zip(horizon).is_some_and(|(next, horizon)| next > horizon);
                if has_passed || is_late || is_beyond || interpreter.tables.portion.is_full() {
                    interpreter.doubt(place)?;
                    return Ok((self.portion(true)?, next));
                }
            } else if interpreter.tables.portion.is_overfull() {
                return Ok((self.portion(false)?, None));
            }
            has_tried = true;
            if interpreter.decode().await? {
                continue;
            }
            if self.withheld.take().is_none() {
                let before = horizon.filter(|_| is_boundary).map(|it| (self.dump.spot.clone(), it));
                if !self.advance(is_boundary.then_some(until)).await? {
                    continue;
                }
                if let Some((before, horizon)) = before
                    && let Some(at) = self.beginning()?.filter(|at| *at > horizon)
                {
                    self.withheld = Some((before, at));
                    continue;
                }
            }
            let (event, end) = (self.dump.event(), self.dump.spot.place);
            self.interpreter.take(event, end).await?;
        }
    }

    async fn probe(&mut self) -> Result<Probe> {
        let Interpreter { link, clock, .. } = &mut self.interpreter;
        let at = link.clock().await?;
        Ok(clock.probe(at, link.end().await?.spot.place))
    }

    async fn follow(&mut self, table: Uuid, selection: &Selection) -> Result<Followed> {
        let Interpreter { link, tables, .. } = &mut self.interpreter;
        tables.remove(table);
        let tracked = describe::enrol(link, table, selection).await?;
        let followed = Followed { columns: tracked.definition.columns(), at: link.clock().await? };
        tables.add(tracked);
        Ok(followed)
    }

    async fn copy(&mut self, table: Uuid, most: Parallelism) -> Result<Scan> {
        self.prepare_copy(table, most, Sharing::None).await
    }

    async fn snapshot(&mut self, table: Uuid) -> Result<(Scan, bool)> {
        let scan = self.prepare_copy(table, Parallelism::up_to(1), Sharing::Snapshot).await?;
        let is_exact = scan.columns.iter().all(|column| !column.primary_key);
        Ok((scan, is_exact))
    }

    async fn leave(&mut self, table: Uuid) -> Result<()> {
        self.interpreter.tables.remove(table);
        Ok(())
    }

    /// The server keeps its log by age alone, and waits for a reader as long as it takes.
    async fn acknowledge(&mut self, _: &Bookmark) -> Result<()> {
        Ok(())
    }
}
