//! The bookmark of a stream that follows several logs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::job::Bookmark;

/// Each data source's own position, by its name in lower case.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Positions {
    #[serde(rename = "shard_sources")]
    pub of: BTreeMap<String, String>,
}

impl Positions {
    /// Nothing, if the bookmark is of one log.
    pub fn in_bookmark(bookmark: &Bookmark) -> Option<Self> {
        serde_json::from_str(&bookmark.position).ok()
    }
}
