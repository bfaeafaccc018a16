//! One entry of a change stream.

use headrace_api::{Result, Timestamp as Time};
use mongodb::bson::{RawDocument, RawDocumentBuf, Timestamp};

use crate::mongo::errors::malformed;

pub struct Event {
    pub position: Timestamp,
    pub at: Time,
    /// Empty if it is about the whole database.
    pub collection: String,
    pub action: Action,
}

/// A key is a document of `_id` alone.
pub enum Action {
    Insert(RawDocumentBuf),
    Replace {
        key: RawDocumentBuf,
        document: RawDocumentBuf,
    },
    /// An update of which only the server's `updateDescription` is known.
    Amend {
        key: RawDocumentBuf,
        description: RawDocumentBuf,
    },
    Delete {
        key: RawDocumentBuf,
    },
    Drop,
    Rename {
        to: Option<String>,
    },
    /// The cursor ends, as the database is gone.
    Invalidate,
    Nothing,
}

impl Event {
    pub fn of(event: &RawDocument, database: &str) -> Result<Self> {
        let part = |name: &str| event.get_document(name).map(ToOwned::to_owned).map_err(malformed);
        let collection = |name: &str| {
            let namespace = event.get_document(name).ok()?;
            let is_ours = namespace.get_str("db").is_ok_and(|it| it == database);
            namespace.get_str("coll").ok().filter(|_| is_ours).map(String::from)
        };
        let action = match event.get_str("operationType").map_err(malformed)? {
            "insert" => Action::Insert(part("fullDocument")?),
            "update" | "replace" => match (part("documentKey")?, part("fullDocument")) {
                (key, Ok(document)) => Action::Replace { key, document },
                (key, Err(_)) => Action::Amend { key, description: part("updateDescription")? },
            },
            "delete" => Action::Delete { key: part("documentKey")? },
            "drop" => Action::Drop,
            "rename" => Action::Rename { to: collection("to") },
            "invalidate" => Action::Invalidate,
            _ => Action::Nothing,
        };
        let millis = event.get_datetime("wallTime").map_or(0, |it| it.timestamp_millis());
        Ok(Self {
            position: event.get_timestamp("clusterTime").map_err(malformed)?,
            at: Time::from_timestamp_millis(millis).unwrap_or_default(),
            collection: collection("ns").unwrap_or_default(),
            action,
        })
    }

    /// The fields whose values it sets.
    pub fn values(&self) -> Option<&RawDocument> {
        match &self.action {
            Action::Insert(document) | Action::Replace { document, .. } => Some(document),
            Action::Amend { description, .. } => description.get_document("updatedFields").ok(),
            _ => None,
        }
    }
}

/// The cluster time in a resume token, whose hexadecimal text starts with it, after a type's byte.
pub fn position_of(token: &RawDocument) -> Option<Timestamp> {
    let digits = token.get_str("_data").ok()?.strip_prefix("82")?;
    let number = |digits: Option<&str>| u32::from_str_radix(digits?, 16).ok();
    Some(Timestamp { time: number(digits.get(..8))?, increment: number(digits.get(8..16))? })
}
