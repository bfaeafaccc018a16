//! Places in the binary log, and whether a stream can go on from one.

use headrace_api::{Problem, Result, Timestamp, job::Bookmark};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    gtids::Gtids,
    link::Link,
    log::{Dump, passing_id},
};

/// Where a file's first event starts.
pub const FIRST_EVENT: u64 = 4;
pub const RESYNC_STREAM: &str = "Resync the stream.";

/// It means nothing on another server.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    /// The number that ends the file's name.
    pub file: u32,
    pub offset: u64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Spot {
    pub file: String,
    pub place: Place,
    /// When the file was begun, which tells it from another of its name.
    pub begun: Option<u32>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Position {
    pub server: String,
    pub spot: Spot,
    /// All transactions so far, if each has an id. These then count, and not the spot.
    pub gtids: Option<Gtids>,
    /// No later transaction is dated before this.
    pub at: Timestamp,
}

impl Spot {
    pub fn new(file: &str, offset: u64) -> Option<Self> {
        let place = Place { file: file.rsplit_once('.')?.1.parse().ok()?, offset };
        Some(Self { file: file.into(), place, begun: None })
    }

    /// A request for the log has 32 bits for the offset.
    pub fn can_be_asked_for(&self) -> bool {
        u32::try_from(self.place.offset).is_ok()
    }
}

impl Position {
    pub async fn present(link: &mut Link) -> Result<Self> {
        let at = link.clock().await?;
        let gtids = if link.host.has_gtids() { Some(link.gtids().await?) } else { None };
        Ok(Self { server: link.host.identity.clone(), spot: link.end().await?.spot, gtids, at })
    }

    pub fn bookmark(&self, schemas: Option<String>) -> Result<Bookmark> {
        let label = format!("{}:{}", self.spot.file, self.spot.place.offset);
        Ok(Bookmark { position: written(self)?, label, schemas })
    }

    /// Fails unless the server's log is the one that this is a position in.
    pub async fn check(&mut self, link: &mut Link) -> Result<()> {
        let identity = link.host.identity.clone();
        if self.gtids.is_some() && !link.host.has_gtids() {
            return Err(lost("The stream stands at a set of GTIDs, and gtid_mode is no longer ON"));
        }
        if self.server != identity {
            let cause = match &self.gtids {
                Some(read) if link.gtids().await?.includes(read) => {
                    self.server = identity;
                    return Ok(());
                }
                Some(_) => "it lacks transactions that the stream has read",
                None => "without GTIDs its binary log can't be matched to the old one's",
            };
            return Err(lost(&format!("Another server answers at the address, and {cause}")));
        }
        let (files, Spot { file, place, begun }) = (link.files().await?, &self.spot);
        let is_reset = match files.iter().find(|listed| listed.file == *file) {
            Some(listed) => {
                let first =
                    Spot { place: Place { offset: FIRST_EVENT, ..*place }, ..listed.clone() };
                let found = Dump::open(link.another().await?, passing_id(), &first, None).await?;
                listed.place < *place || (begun.is_some() && *begun != found.spot.begun)
            }
            None if files.iter().all(|listed| listed.place < *place) => true,
            // The server tells whether it has all the transactions that are wanted.
            None if self.gtids.is_some() => false,
            None => {
                return Err(lost(&format!("The source has purged its binary log `{file}`")));
            }
        };
        match is_reset {
            true => {
                Err(lost(&format!("The source's binary log was reset: `{file}` is not the same")))
            }
            false => Ok(()),
        }
    }

    /// The bytes of log from here on.
    pub async fn retained(&self, link: &mut Link) -> Result<Option<u64>> {
        let (files, from) = (link.files().await?, self.spot.place);
        let later = files.iter().filter(|it| it.place.file >= from.file).map(|it| it.place.offset);
        let is_there = files.iter().any(|listed| listed.file == self.spot.file);
        let bytes = later.sum::<u64>().checked_sub(from.offset);
        Ok(bytes.filter(|_| is_there && self.server == link.host.identity))
    }
}

pub fn lost(cause: &str) -> Problem {
    Problem::conflict(format!("{cause}. Changes since the stream's position would be missed."))
        .fix(RESYNC_STREAM)
}

pub fn written(part: &impl Serialize) -> Result<String> {
    serde_json::to_string(part).map_err(Problem::internal)
}

/// Reads one of a bookmark's texts.
pub fn parsed<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|_| lost("The stream's position is not one in a binary log"))
}
