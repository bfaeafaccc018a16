//! The transaction that is being read.
//!
//! The log has rows that are later rolled back, or only prepared. So a transaction's events are
//! held until it commits, unless they are too many.

use std::collections::{BTreeSet, HashMap};

use base64::{Engine, prelude::BASE64_STANDARD};
use headrace_api::{Uuid, stream::SourceTable};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use super::log::Begin;
use crate::changes::PORTION_BYTES;

#[derive(Default)]
pub struct Group {
    pub begin: Begin,
    /// The numbers that the log has given to followed tables.
    pub mapped: Vec<(u64, Uuid)>,
    /// An XA transaction's id, and every table that it has changed.
    pub xid: String,
    pub touched: BTreeSet<SourceTable>,
    held: Vec<Held>,
    held_bytes: usize,
    /// How many events have been let go, in all and up to each table's last.
    released: usize,
    released_by_table: HashMap<Uuid, usize>,
    /// How many events came before each.
    savepoints: HashMap<String, usize>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Held {
    pub table: Uuid,
    /// That of a row event. A table map has none.
    pub operation: Option<u8>,
    #[serde(serialize_with = "encode", deserialize_with = "decode")]
    pub bytes: Vec<u8>,
}

/// An XA transaction whose fate a later event tells.
#[derive(Clone, Serialize, Deserialize)]
pub struct Prepared {
    pub xid: String,
    pub touched: BTreeSet<SourceTable>,
    /// All the events of some of the followed tables.
    pub held: Vec<Held>,
}

impl Group {
    pub fn new(begin: Begin) -> Self {
        Self { begin, ..Self::default() }
    }

    /// Gives the events that can't be held any longer.
    pub fn hold(&mut self, event: Held) -> Vec<Held> {
        self.held_bytes += event.bytes.len() + size_of::<Held>();
        self.held.push(event);
        if self.held_bytes < PORTION_BYTES {
            return Vec::new();
        }
        for event in &self.held {
            self.released += 1;
            self.released_by_table.insert(event.table, self.released);
        }
        self.take()
    }

    pub fn take(&mut self) -> Vec<Held> {
        self.held_bytes = 0;
        std::mem::take(&mut self.held)
    }

    pub fn save(&mut self, savepoint: &str) {
        self.savepoints.insert(savepoint.to_lowercase(), self.released + self.held.len());
    }

    /// Rolls back to a savepoint or altogether, and gives the tables for which that is too late.
    pub fn roll_back(&mut self, savepoint: Option<&str>) -> Vec<Uuid> {
        let kept =
            savepoint.map_or(Some(0), |name| self.savepoints.get(&name.to_lowercase()).copied());
        let mut spoiled = self.released_after(kept.unwrap_or(0));
        match kept {
            Some(kept) => {
                let from = kept.saturating_sub(self.released).min(self.held.len());
                let dropped = self.held.drain(from..).map(|it| it.bytes.len() + size_of::<Held>());
                self.held_bytes -= dropped.sum::<usize>();
            }
            None => spoiled.extend(self.held.iter().map(|event| event.table)),
        }
        spoiled
    }

    pub fn released_after(&self, events: usize) -> Vec<Uuid> {
        let later = self.released_by_table.iter().filter(|(_, last)| **last > events);
        later.map(|(table, _)| *table).collect()
    }
}

fn encode<S: Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(&BASE64_STANDARD.encode(bytes))
}

fn decode<'a, D: Deserializer<'a>>(from: D) -> Result<Vec<u8>, D::Error> {
    BASE64_STANDARD.decode(String::deserialize(from)?).map_err(D::Error::custom)
}
