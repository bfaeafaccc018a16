//! The document that an update has left, where the server doesn't keep it with the change.

use headrace_api::Result;
use mongodb::bson::{RawDocumentBuf, rawdoc};

use super::event::{Action, Event};
use crate::mongo::{
    errors::{self, malformed},
    layout::KEY,
    server::Server,
};

/// Reads it as of the update's own commit. Its value of now may hold later changes, which would
/// put them in the past. If that moment is too long ago, the event stays as it is.
pub async fn complete(server: &Server, mut event: Event) -> Result<Event> {
    let Action::Amend { key, .. } = &event.action else { return Ok(event) };
    let id = key.get(KEY).ok().flatten().ok_or_else(|| malformed(()))?;
    let find = rawdoc! {
        "find": event.collection.as_str(),
        "filter": { "_id": { "$eq": id } },
        "singleBatch": true,
        "readConcern": { "level": "snapshot", "atClusterTime": event.position },
    };
    let reply = match server.wait(server.database().await?.run_raw_command(find).as_raw()).await? {
        Ok(reply) => reply,
        Err(error) if errors::is_too_old(&error) => return Ok(event),
        Err(error) => return Err(errors::reading(&error, &format!("`{}`", event.collection))),
    };
    event.action = match first_document(&reply)? {
        Some(document) => Action::Replace { key: key.clone(), document },
        // The same transaction has deleted it, which is an event of its own.
        None => Action::Nothing,
    };
    Ok(event)
}

fn first_document(reply: &RawDocumentBuf) -> Result<Option<RawDocumentBuf>> {
    let found = reply.get_document("cursor").and_then(|it| it.get_array("firstBatch"));
    let first = found.map_err(malformed)?.get(0).map_err(malformed)?;
    Ok(first.and_then(|it| it.as_document()).map(ToOwned::to_owned))
}
