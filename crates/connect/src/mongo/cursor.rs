//! A command's results, in the batches in which the server sends them.

use std::sync::Arc;

use futures::StreamExt;
use headrace_api::Result;
use mongodb::{
    bson::{Document, RawDocument},
    raw_batch_cursor::{RawBatch, RawBatchCursor},
};

use super::{errors, server::Server};
use crate::BATCH_ROWS;

/// Dropping it ends it at the server.
pub struct Cursor {
    batches: RawBatchCursor,
    server: Arc<Server>,
    object: String,
}

impl Cursor {
    /// `object` is what the command reads, for messages.
    pub async fn open(server: &Arc<Server>, command: Document, object: &str) -> Result<Self> {
        let opening = server.database().await?.run_cursor_command(command);
        let batches = server.wait(opening.batch_size(BATCH_ROWS as u32).batch()).await?;
        let batches = batches.map_err(|error| errors::reading(&error, object))?;
        Ok(Self::of(server, batches, object))
    }

    pub fn of(server: &Arc<Server>, batches: RawBatchCursor, object: &str) -> Self {
        Self { batches, server: server.clone(), object: object.into() }
    }

    /// `None` once the server has confirmed the end.
    pub async fn next(&mut self) -> Result<Option<RawBatch>> {
        let batch = self.server.wait(self.batches.next()).await?.transpose();
        batch.map_err(|error| errors::reading(&error, &self.object))
    }
}

pub fn documents(batch: &RawBatch) -> Result<impl Iterator<Item = Result<&RawDocument>>> {
    let items = batch.doc_slices().map_err(errors::malformed)?.into_iter();
    Ok(items
        .map(|item| item.ok().and_then(|it| it.as_document()).ok_or_else(|| errors::malformed(()))))
}
