//! The followed tables, and the portion that their changes go into.

use std::{
    collections::{BTreeMap, HashMap},
    time::{Duration, Instant},
};

use headrace_api::{Problem, Result, Timestamp, Uuid, job::LogEntry, stream::SourceTable};

use super::{
    charset::Charsets,
    group::Held,
    link::Link,
    position::Place,
    rows::RowDecoder,
    schema::{Effect, Tracked},
};
use crate::{
    changes::{Change, ColumnOrigin, Reshape, RowKind, Transaction},
    database::portion::PortionBuilder,
};

const IMAGES: [&[RowKind]; 3] =
    [&[RowKind::Insert], &[RowKind::Before, RowKind::After], &[RowKind::Delete]];

/// A doubt costs a copy and spoils one that is under way, so they come ever further apart.
const FIRST_RESPITE: Duration = Duration::from_secs(600);
const LONGEST_RESPITE: Duration = Duration::from_secs(86_400);

#[derive(Default)]
pub struct Tables {
    all: BTreeMap<Uuid, Table>,
    /// Those whose start the reader has reached.
    by_name: HashMap<SourceTable, Vec<Uuid>>,
    /// The others, by their start.
    ahead: BTreeMap<(Place, Uuid), Timestamp>,
    pub portion: PortionBuilder,
    /// Whether the next bookmark has to have the schemas.
    pub have_changed: bool,
}

pub struct Table {
    pub tracked: Tracked,
    decoder: Option<RowDecoder>,
    /// Its latest copy has all that is before this.
    copied: Place,
    doubts: Doubts,
}

#[derive(Default)]
struct Doubts {
    /// Until the table is next copied, the last one covers any others.
    is_open: bool,
    is_owed: bool,
    /// When the last one was raised, and how long the next has to wait.
    last: Option<(Instant, Duration)>,
}

/// A transaction, and a place inside it.
#[derive(Clone, Copy)]
pub struct Moment {
    pub transaction: Transaction,
    pub place: Place,
}

impl Table {
    fn transaction(&self, moment: Moment) -> Transaction {
        Transaction { in_copy: moment.place < self.copied, ..moment.transaction }
    }

    pub fn note_copy(&mut self, place: Place) {
        (self.copied, self.doubts.is_open) = (place, false);
    }
}

impl Tables {
    pub fn add(&mut self, tracked: Tracked) {
        let id = tracked.id;
        self.remove(id);
        match tracked.since {
            Some(since) => drop(self.ahead.insert((since.place, id), since.at)),
            None => self.by_name.entry(tracked.name.clone()).or_default().push(id),
        }
        let table =
            Table { tracked, decoder: None, copied: Place::default(), doubts: Doubts::default() };
        self.all.insert(id, table);
        self.have_changed = true;
    }

    pub fn remove(&mut self, id: Uuid) -> Option<Table> {
        let table = self.all.remove(&id)?;
        if let Some(since) = table.tracked.since {
            self.ahead.remove(&(since.place, id));
        } else if let Some(ids) = self.by_name.get_mut(&table.tracked.name) {
            ids.retain(|other| *other != id);
        }
        self.have_changed = true;
        Some(table)
    }

    pub fn get(&mut self, id: Uuid) -> Option<&mut Table> {
        self.all.get_mut(&id)
    }

    pub fn tracked(&self) -> impl Iterator<Item = &Tracked> {
        self.all.values().map(|table| &table.tracked)
    }

    /// The started ones that meet a condition.
    pub fn those(&self, meets: impl Fn(&Tracked) -> bool) -> Vec<Uuid> {
        self.tracked().filter(|it| it.since.is_none() && meets(it)).map(|it| it.id).collect()
    }

    pub fn named(&self, name: &SourceTable) -> &[Uuid] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    /// Starts those that start here or before, and gives the time that this place is not before.
    pub fn reach(&mut self, place: Place) -> Option<Timestamp> {
        let mut latest = None;
        while let Some(first) = self.ahead.first_entry().filter(|first| first.key().0 <= place) {
            let ((_, id), at) = first.remove_entry();
            if let Some(Table { tracked, .. }) = self.all.get_mut(&id) {
                self.by_name.entry(tracked.name.clone()).or_default().push(id);
                (tracked.since, self.have_changed) = (None, true);
            }
            latest = latest.max(Some(at));
        }
        latest
    }

    pub async fn decode(
        &mut self,
        event: Held,
        moment: Moment,
        charsets: &mut Charsets,
        link: &mut Link,
    ) -> Result<()> {
        let Held { table: id, operation, bytes } = event;
        let Some(table) = self.all.get_mut(&id).filter(|it| it.tracked.since.is_none()) else {
            return Ok(());
        };
        let transaction = table.transaction(moment);
        let outcome = match (operation, &mut table.decoder) {
            (Some(operation), Some(decoder)) => {
                let pushed = decoder.push(&bytes, IMAGES[usize::from(operation) % 3], transaction);
                pushed.map(|bytes| self.portion.count(bytes))
            }
            (Some(_), None) => Err("its rows came without a description".into()),
            (None, Some(decoder)) if decoder.map == bytes => Ok(()),
            (None, _) => {
                flush(table, &mut self.portion)?;
                let definition = &table.tracked.definition;
                for field in definition.fields.iter().filter(|field| !field.is_excluded) {
                    if !field.charset.is_empty() {
                        charsets.load(link, &field.charset).await?;
                    }
                }
                let made = RowDecoder::new(&bytes, definition, charsets, link.host.is_mariadb);
                made.map(|decoder| table.decoder = Some(decoder))
            }
        };
        outcome.or_else(|cause| self.stop(id, moment, &cause))
    }

    /// Tells what a statement has done to a table, whose `tracked` has taken it in.
    pub fn report(&mut self, id: Uuid, moment: Moment, effect: Effect) -> Result<()> {
        let Some(table) = self.all.get_mut(&id) else { return Ok(()) };
        flush(table, &mut self.portion)?;
        let transaction = table.transaction(moment);
        (table.decoder, self.have_changed) = (None, true);
        match effect {
            Effect::None => {}
            Effect::Truncate => self.portion.push(id, Change::Truncate(transaction)),
            Effect::Reshape { origins, is_doubtful } => {
                let columns = table.tracked.definition.columns();
                let reshape = Reshape { transaction, columns, origins, is_doubtful };
                self.portion.push(id, Change::Reshape(reshape));
            }
        }
        Ok(())
    }

    /// Notes that a statement on another table may have changed this one's rows.
    pub fn suspect(&mut self, id: Uuid) {
        if let Some(Table { doubts, .. }) = self.all.get_mut(&id) {
            doubts.is_owed |= !doubts.is_open;
        }
    }

    /// The suspected tables whose respite is over.
    pub fn doubtful(&self) -> Vec<Uuid> {
        let is_due =
            |it: &Doubts| it.is_owed && it.last.is_none_or(|(at, wait)| at.elapsed() > wait);
        self.all.iter().filter(|(_, table)| is_due(&table.doubts)).map(|(id, _)| *id).collect()
    }

    /// Has a table compared with the source.
    pub fn doubt(&mut self, id: Uuid, moment: Moment) -> Result<()> {
        let Some(table) = self.all.get_mut(&id) else { return Ok(()) };
        flush(table, &mut self.portion)?;
        let wait =
            table.doubts.last.map_or(FIRST_RESPITE, |(_, wait)| LONGEST_RESPITE.min(wait * 2));
        table.doubts = Doubts { is_open: true, is_owed: false, last: Some((Instant::now(), wait)) };
        let (name, columns) = (&table.tracked.name, table.tracked.definition.columns());
        self.portion.note(LogEntry::warn(format!(
            "`{name}` may have changed unseen: a change of another table in its database was \
             logged as a statement, which hides what triggers, views and functions do."
        )));
        let origins = (0..columns.len()).map(ColumnOrigin::Kept).collect();
        let transaction = table.transaction(moment);
        let reshape = Reshape { transaction, columns, origins, is_doubtful: true };
        self.portion.push(id, Change::Reshape(reshape));
        Ok(())
    }

    pub fn stop(&mut self, id: Uuid, moment: Moment, cause: &str) -> Result<()> {
        let Some(mut table) = self.remove(id) else { return Ok(()) };
        flush(&mut table, &mut self.portion)?;
        let fix = match cause {
            _ if cause.contains("binlog_") => {
                "Have every session keep the server's binlog settings, then resync the table."
            }
            _ if cause.ends_with("dropped") || cause.starts_with("it was renamed") => {
                "Remove it from the stream, or resync it once there is a table of that name again."
            }
            _ => "Resync the table. If one of its columns can't be captured, leave that out first.",
        };
        let problem = format!("`{}` can't be followed any further: {cause}.", table.tracked.name);
        let problem = Problem::conflict(problem).fix(fix);
        self.portion.push(id, Change::Stop(table.transaction(moment), problem));
        Ok(())
    }

    /// Moves all rows into the portion. Between transactions, an idle table gives up its buffers.
    pub fn flush(&mut self, is_boundary: bool) -> Result<()> {
        for table in self.all.values_mut() {
            if !flush(table, &mut self.portion)? && is_boundary {
                table.decoder = None;
            }
        }
        Ok(())
    }
}

/// Tells whether there were rows.
fn flush(table: &mut Table, portion: &mut PortionBuilder) -> Result<bool> {
    let rows = table.decoder.as_mut().map(RowDecoder::finish).transpose()?.flatten();
    Ok(rows.map(|rows| portion.push(table.tracked.id, Change::Rows(rows))).is_some())
}
