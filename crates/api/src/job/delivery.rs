//! What a stream's job and the server say to each other about a delivery.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{CaptureFiles, LogEntry, OpenSource};
use crate::{
    Done, Problem, Timestamp, Uuid,
    access::Access::Lease,
    mask::Masking,
    stream::{Delivery, SourceTable},
};

/// A captured table that a delivery takes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DeliveredTable {
    /// Of the stream in one environment, and nil in a precheck.
    pub stream: Uuid,
    /// Stays the same for as long as the table's record ids go on.
    pub capture: Uuid,
    /// At the target: the delivery's prefix, and its name in the warehouse.
    pub name: String,
    pub from: SourceTable,
    /// The columns that the target gets masked, by their ids, since each shape has its own names.
    #[serde(default)]
    pub masking: Masking,
    /// Whether the rows that the target has, if any, were masked in another way.
    #[serde(default)]
    pub is_remasked: bool,
    /// Its last record id in the backup that it was restored from, until the target is checked.
    /// What the target has above that may not be what the warehouse has under the same ids.
    #[serde(default)]
    pub restored_at: Option<i64>,
}

/// What the warehouse has for a delivery, as of one of the stream's commits.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Feed {
    pub delivery: Delivery,
    pub target: OpenSource,
    pub tables: Vec<DeliveredTable>,
    /// Each table's greatest record id.
    pub last_records: Vec<i64>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub watermark: Option<Timestamp>,
    /// The greatest that the stream has reached.
    pub ticket: u64,
    /// Whether none of its tables is yet to be copied or repaired.
    pub is_settled: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum DeliveryNews {
    /// The table of this name is about to be written whole.
    Loading(String),
    /// The target has a table under this masking.
    Remasked {
        capture: Uuid,
        masking: Masking,
    },
    /// The target has nothing of a table that a restore has taken from the warehouse.
    Realigned {
        capture: Uuid,
    },
    /// The target has all of a feed.
    Delivered {
        tables: u64,
        #[schema(value_type = Option<String>, format = DateTime)]
        watermark: Option<Timestamp>,
        /// The feed's if it was settled, and otherwise 0.
        ticket: u64,
        /// How many rows and changes it has taken since this was last told.
        rows: u64,
    },
    /// With the feed's ticket, if there was a feed.
    Failed {
        ticket: Option<u64>,
        problem: Problem,
    },
    Note(LogEntry),
}

endpoints! {
    /// Tells how far the tables of one of the stream's deliveries go, and how to reach its target.
    Post "/runner/stream/feed" for Lease;
    ReadFeed { target: String } -> Feed;

    /// Gives the base of one of the stream's tables, and the files of its log that have changes
    /// between two record ids.
    Post "/runner/stream/changes" for Lease;
    ReadChanges { capture: Uuid, after: i64, up_to: i64 } -> CaptureFiles;

    /// Notes how a delivery is doing. Its position is kept by its target.
    Post "/runner/stream/delivery" for Lease;
    ReportDelivery { target: String, news: DeliveryNews } -> Done;
}
