//! What a bookmark's texts hold.

use headrace_api::{Problem, Result, Timestamp, job::Bookmark, problem::OrInternal};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{RESYNC_STREAM, moment::Lsn, table::Table};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Position {
    /// The identifier of the server, which its standbys share.
    pub system: u64,
    /// Every transaction that has its commit before this has been read.
    pub lsn: Lsn,
    /// No later transaction is given an earlier time.
    pub at: Timestamp,
}

impl Position {
    pub fn of(bookmark: &Bookmark) -> Result<Self> {
        parse(Some(&bookmark.position))
    }

    pub fn bookmark(&self, tables: Option<Vec<&Table>>) -> Result<Bookmark> {
        Ok(Bookmark {
            position: serde_json::to_string(self).or_internal()?,
            label: self.lsn.to_string(),
            schemas: tables.as_ref().map(serde_json::to_string).transpose().or_internal()?,
        })
    }
}

pub fn tables(bookmark: &Bookmark) -> Result<Vec<Table>> {
    parse(bookmark.schemas.as_deref())
}

fn parse<T: DeserializeOwned>(text: Option<&str>) -> Result<T> {
    text.and_then(|text| serde_json::from_str(text).ok()).ok_or_else(|| {
        Problem::conflict("The stream's position is not one in the log of a PostgreSQL server.")
            .fix(RESYNC_STREAM)
    })
}
