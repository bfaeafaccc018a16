//! Turns a table's messages into changes.

use std::{mem::take, sync::Arc};

use arrow::array::{ArrayRef, StringArray};
use headrace_api::{Problem, Result, Uuid, job::LogEntry, source::SourceColumn};

use super::{layout::Placement, rows::RowBuilder, subject::Subject};
use crate::{
    Cells,
    changes::{Change, ColumnOrigin, Reshape, Transaction},
    database::portion::PortionBuilder,
    kafka::{
        client::Message,
        formats::{Decoder, Event, Record, Row, unreadable_row},
        settings::{Following, Format},
    },
};

/// A reading of all that the topic retains.
#[derive(Default)]
pub struct Replay {
    pub ends: Vec<i64>,
    /// New columns or a truncation make the stream start it again. So that this happens once,
    /// its rows are dropped from then on, and the stream is told at its end.
    pub is_spoiled: bool,
    pub has_truncation: bool,
}

pub struct Feed {
    pub id: Uuid,
    /// Tells it from an earlier table of its id.
    pub turn: u64,
    pub subject: Subject,
    /// Whether its subject has changed since it was last stored.
    pub is_unsaved: bool,
    pub replay: Option<Replay>,
    /// The offsets after the last truncation that a replay has met.
    pub floors: Vec<i64>,
    /// The columns that the stream knows.
    pub told: Vec<SourceColumn>,
    following: Arc<Following>,
    decoder: Decoder,
    rows: RowBuilder,
    has_warned: bool,
}

pub struct Place<'a> {
    pub partition: i32,
    pub message: Message<'a>,
    pub transaction: Transaction,
}

impl Feed {
    pub fn new(id: Uuid, turn: u64, subject: Subject, following: Arc<Following>) -> Self {
        Self {
            id,
            turn,
            is_unsaved: true,
            replay: None,
            floors: Vec::new(),
            told: subject.layout.columns.clone(),
            rows: RowBuilder::new(&subject.layout.columns),
            decoder: Decoder::new(following.format),
            has_warned: false,
            subject,
            following,
        }
    }

    pub fn flush(&mut self, portion: &mut PortionBuilder) -> Result<()> {
        if let Some(rows) = self.rows.finish()? {
            portion.push(self.id, Change::Rows(rows));
        }
        Ok(())
    }

    /// True for a truncation, which is left to the caller.
    pub fn take(
        &mut self,
        at: &Place,
        follows_gap: bool,
        portion: &mut PortionBuilder,
    ) -> Result<bool> {
        let record = match self.decoder.decode(at.partition, at.message, follows_gap) {
            Ok(record) if self.subject.takes(&record) => record,
            Ok(_) => return Ok(false),
            Err(reason) => return self.unreadable(at, &reason, portion).map(|()| false),
        };
        let is_own = record.origin.is_none() || record.origin == self.subject.origin;
        match &record.event {
            Event::Truncate => return Ok(is_own),
            Event::Ddl if is_own && self.replay.is_none() => portion.note(LogEntry::warn(format!(
                "The source has changed the table of `{}`. Rows that it hasn't sent since stay as \
                 they were.",
                self.subject.topic
            ))),
            Event::Nothing | Event::Ddl => {}
            Event::Rows(rows) => {
                self.check_identity(&record, is_own)?;
                match self.subject.layout.place(rows) {
                    Ok(placement) => self.add(rows, placement, at.transaction, portion)?,
                    Err(reason) => self.unreadable(at, &reason, portion)?,
                }
            }
        }
        Ok(false)
    }

    fn check_identity(&self, record: &Record, is_own: bool) -> Result<()> {
        if !is_own {
            return Err(self.subject.mixed(record.origin.as_deref().unwrap_or_default()));
        }
        let key = self.subject.layout.key();
        let is_same = || {
            key.clone().count() == record.key.len()
                && key.clone().all(|name| record.key.iter().any(|it| it == name))
        };
        if record.key.is_empty() || !self.following.key.is_empty() || is_same() {
            return Ok(());
        }
        Err(Problem::conflict(format!(
            "The records of `{}` name another key now.",
            self.subject.topic
        ))
        .fix("List columns that identify every row in the setting `key`, and resync the table."))
    }

    fn add(
        &mut self,
        rows: &[Row],
        placement: Placement,
        transaction: Transaction,
        portion: &mut PortionBuilder,
    ) -> Result<()> {
        if let Some(grown) = placement.grown {
            self.flush(portion)?;
            self.rows = RowBuilder::new(&grown.columns);
            (self.subject.layout, self.is_unsaved) = (grown, true);
            match &mut self.replay {
                Some(replay) => replay.is_spoiled |= self.told != self.subject.layout.columns,
                None => self.tell_columns(transaction, portion),
            }
        }
        if self.replay.as_ref().is_none_or(|replay| !replay.is_spoiled) {
            for (row, places) in rows.iter().zip(&placement.rows) {
                portion.count(self.rows.push(row, places, transaction));
            }
        }
        Ok(())
    }

    pub fn tell_columns(&mut self, transaction: Transaction, portion: &mut PortionBuilder) {
        let columns = self.subject.layout.columns.clone();
        if self.told == columns {
            return;
        }
        let kept = take(&mut self.told).len();
        let origin = |index| match index < kept {
            true => ColumnOrigin::Kept(index),
            false => {
                ColumnOrigin::Added(Cells::from(Arc::new(StringArray::new_null(1)) as ArrayRef))
            }
        };
        let origins = (0..columns.len()).map(origin).collect();
        self.told = columns.clone();
        let reshape = Reshape { transaction, columns, origins, is_doubtful: false };
        portion.push(self.id, Change::Reshape(reshape));
    }

    fn unreadable(&mut self, at: &Place, reason: &str, portion: &mut PortionBuilder) -> Result<()> {
        let (topic, Place { partition, message, .. }) = (&self.subject.topic, at);
        let cause = format!(
            "The message at offset {} of partition {partition} of `{topic}` can't be read. {reason}",
            message.offset
        );
        let outcome = match self.following.format {
            Format::Json => "Such messages are kept whole in the column `kafka_unreadable`.",
            _ if self.following.skip_unreadable => "Such messages are skipped.",
            _ => {
                let value = String::from_utf8_lossy(message.value.unwrap_or_default());
                return Err(Problem::invalid(cause)
                    .fix("To go on without such messages, set `skip_unreadable` and resync the table.")
                    .row_data(format!("{value:.200}")));
            }
        };
        if !std::mem::replace(&mut self.has_warned, true) {
            portion.note(LogEntry::warn(format!("{cause} {outcome}")));
        }
        if self.following.format == Format::Json
            && let Event::Rows(rows) = unreadable_row(*partition, *message).event
        {
            let placement = self.subject.layout.place(&rows).map_err(|_| {
                Problem::invalid(cause).fix("Leave some columns out, and resync the table.")
            })?;
            self.add(&rows, placement, at.transaction, portion)?;
        }
        Ok(())
    }
}
