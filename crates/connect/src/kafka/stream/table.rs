//! One followed table, and where it stands in its topic.

use headrace_api::{Problem, Result};

use super::{
    cursor::Cursor,
    feed::{Feed, Place},
};
use crate::{
    changes::{Change, Transaction},
    database::portion::PortionBuilder,
    kafka::client::Partition,
};

pub struct Table {
    pub cursors: Vec<Cursor>,
    pub feed: Feed,
}

impl Table {
    pub fn new(feed: Feed, offsets: impl IntoIterator<Item = i64>) -> Self {
        let mut table = Self { cursors: Vec::new(), feed };
        table.seek(offsets);
        table
    }

    /// Puts a cursor at each of these offsets.
    fn seek(&mut self, offsets: impl IntoIterator<Item = i64>) {
        self.cursors.clear();
        offsets.into_iter().for_each(|offset| self.add_partition(offset));
    }

    pub fn add_partition(&mut self, offset: i64) {
        let (topic, index) = (self.feed.subject.topic.as_str().into(), self.cursors.len() as i32);
        self.cursors.push(Cursor::new(Partition { topic, index }, offset));
    }

    pub fn positions(&self) -> Vec<i64> {
        self.cursors.iter().map(|cursor| cursor.position).collect()
    }

    pub fn has_reached(&self, ends: &[i64]) -> bool {
        self.cursors.iter().zip(ends).all(|(cursor, end)| cursor.position >= *end)
    }

    pub fn begin_replay(&mut self, starts: Vec<i64>, ends: Vec<i64>) {
        let floors = self.feed.floors.clone().into_iter().chain(std::iter::repeat(0));
        self.seek(starts.into_iter().zip(floors).map(|(start, floor)| start.max(floor)));
        // What came before its first messages is gone.
        self.cursors.iter_mut().for_each(|cursor| cursor.unbroken_to = 0);
        self.feed.replay.get_or_insert_default().ends = ends;
    }

    pub fn end_replay(
        &mut self,
        transaction: Transaction,
        portion: &mut PortionBuilder,
    ) -> Result<()> {
        self.feed.flush(portion)?;
        if self.feed.replay.take().is_some_and(|replay| replay.has_truncation) {
            portion.push(self.feed.id, Change::Truncate(transaction));
        }
        self.feed.tell_columns(transaction, portion);
        Ok(())
    }

    /// Takes a cursor's next message. A problem stops the table.
    pub fn take(
        &mut self,
        cursor: usize,
        transaction: Transaction,
        portion: &mut PortionBuilder,
    ) -> Result<()> {
        let Self { cursors, feed } = self;
        let Some((message, follows_gap)) = cursors[cursor].take() else { return Ok(()) };
        let at = Place { partition: cursor as i32, message, transaction };
        if !feed.take(&at, follows_gap, portion)? {
            return Ok(());
        }
        feed.flush(portion)?;
        match &mut feed.replay {
            Some(replay) => {
                (replay.is_spoiled, replay.has_truncation) = (true, true);
                feed.floors = cursors.iter().map(|cursor| cursor.position).collect();
            }
            None if cursors.len() == 1 => portion.push(feed.id, Change::Truncate(transaction)),
            None => {
                let topic = &feed.subject.topic;
                return Err(Problem::conflict(format!(
                    "`{topic}` has a TRUNCATE, and its partitions don't tell which changes came first."
                ))
                .fix("Resync the table, which orders them by their timestamps."));
            }
        }
        Ok(())
    }
}
