//! A subscription's reader.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use futures::FutureExt;
use headrace_api::{Problem, Result, Uuid, job::Bookmark, stream::Selection};
use serde::{Deserialize, Serialize};
use tokio::{task::coop::consume_budget, time::timeout};

use super::{
    copy, describe,
    group::Prepared,
    interpreter::Interpreter,
    link::Link,
    log::{Dump, standing_id},
    position::{self, Position},
    schema::Tracked,
};
use crate::{
    Parallelism, Scan,
    changes::{ChangeReader, Followed, Portion, Probe},
    mysql::server::Server,
};

pub struct Reader {
    dump: Dump,
    interpreter: Interpreter,
    /// How long it has waited since the last event.
    quiet: Duration,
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
        Ok(Self { dump, interpreter, quiet: Duration::ZERO })
    }

    /// A file that has grown too large for its offsets ends with the transactions that did it.
    fn is_at_boundary(&self) -> bool {
        self.interpreter.is_between_transactions()
            && !self.dump.is_unpacking()
            && (self.interpreter.gtids.is_some() || self.dump.spot.can_be_asked_for())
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
            spot: self.dump.spot.clone(),
            gtids: gtids.clone(),
            at: clock.latest().unwrap_or_default().max(*floor),
        };
        Ok(tables.portion.finish(Some(clock.boundary(position.bookmark(schemas.transpose()?)?))))
    }
}

#[async_trait]
impl ChangeReader for Reader {
    async fn read(&mut self, until: Instant) -> Result<Portion> {
        // Even a call that comes late takes a step.
        let mut has_tried = false;
        loop {
            let (is_boundary, place) = (self.is_at_boundary(), self.dump.spot.place);
            let interpreter = &mut self.interpreter;
            if is_boundary {
                interpreter.reach(place);
                let has_passed = interpreter.clock.pass(|end| *end <= place);
                let is_late = has_tried && Instant::now() >= until;
                if has_passed || is_late || interpreter.tables.portion.is_full() {
                    interpreter.doubt(place)?;
                    return self.portion(true);
                }
            } else if interpreter.tables.portion.is_overfull() {
                return self.portion(false);
            }
            has_tried = true;
            if !interpreter.decode().await? && self.advance(is_boundary.then_some(until)).await? {
                let (event, end) = (self.dump.event(), self.dump.spot.place);
                self.interpreter.take(event, end).await?;
            }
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
        let Interpreter { link, tables, .. } = &mut self.interpreter;
        let table = tables.get(table).ok_or_else(|| Problem::internal("a copy of no table"))?;
        let (scan, place) = copy::prepare(link, &table.tracked, most).await?;
        table.note_copy(place);
        Ok(scan)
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
