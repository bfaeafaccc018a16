//! The collections of the data source's database.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use headrace_api::{Result, stream::SourceTable};
use mongodb::bson::{Document, RawDocument, doc};

use super::{
    cursor::{Cursor, documents},
    errors,
    server::{AT_ONCE, Server},
};
use crate::source::Listing;

const OBJECT: &str = "the list of collections";

#[derive(Debug, Clone)]
pub struct Collection {
    pub name: String,
    /// Not a view and not a time series, so it has a unique `_id` and its changes are logged.
    pub is_plain: bool,
    pub is_view: bool,
    pub is_capped: bool,
    /// Whether the server keeps each document as an update left it.
    pub has_images: bool,
    /// Another one of the same name has another.
    pub identity: Vec<u8>,
}

impl Collection {
    pub async fn find(server: &Arc<Server>, name: &str) -> Result<Self> {
        match list(server, doc! { "filter": { "name": name } }).await?.pop() {
            Some(found) => Ok(found),
            None => Err(errors::no_collection(name, &names(server).await?)),
        }
    }

    /// For messages.
    pub fn object(&self) -> String {
        format!("`{}`", self.name)
    }

    /// The server's estimate, where that costs nothing.
    pub async fn rows(&self, server: &Server) -> Result<Option<u64>> {
        if !self.is_plain {
            return Ok(None);
        }
        let reply = server.run(doc! { "count": &self.name }, &self.object()).await?;
        let rows = reply.get_i32("n").map(i64::from).or_else(|_| reply.get_i64("n"));
        Ok(rows.ok().and_then(|rows| rows.try_into().ok()))
    }

    fn of(entry: &RawDocument) -> Result<Self> {
        let options = entry.get_document("options").ok();
        let images = options.and_then(|it| it.get_document("changeStreamPreAndPostImages").ok());
        let identity = entry.get_document("info").and_then(|info| info.get_binary("uuid"));
        Ok(Self {
            name: entry.get_str("name").map_err(errors::malformed)?.into(),
            is_plain: entry.get_str("type").is_ok_and(|it| it == "collection"),
            is_view: entry.get_str("type").is_ok_and(|it| it == "view"),
            is_capped: options.is_some_and(|it| it.get_bool("capped").unwrap_or_default()),
            has_images: images.is_some_and(|it| it.get_bool("enabled").unwrap_or_default()),
            identity: identity.map(|it| it.bytes.into()).unwrap_or_default(),
        })
    }
}

/// In order, views among them.
pub async fn names(server: &Arc<Server>) -> Result<Vec<String>> {
    let found = list(server, doc! { "nameOnly": true, "authorizedCollections": true }).await?;
    Ok(found.into_iter().map(|collection| collection.name).collect())
}

/// Those that are `wanted`, each with an estimate of its documents.
pub async fn listing(server: &Arc<Server>, wanted: fn(&Collection) -> bool) -> Result<Listing> {
    let (own, mut counts) = (&server.link.address.database, Vec::new());
    for collection in all(server).await?.into_iter().filter(wanted) {
        counts.push(async move {
            let rows = collection.rows(server).await?;
            let name = SourceTable { database: own.clone(), table: collection.name };
            Result::<_>::Ok((name, rows, String::new()))
        });
    }
    let found: Vec<_> = stream::iter(counts).buffered(AT_ONCE).try_collect().await?;
    Ok(Listing::new(own.clone(), found.into_iter()))
}

pub async fn all(server: &Arc<Server>) -> Result<Vec<Collection>> {
    list(server, Document::new()).await
}

async fn list(server: &Arc<Server>, options: Document) -> Result<Vec<Collection>> {
    let mut command = doc! { "listCollections": 1 };
    command.extend(options);
    let (mut cursor, mut found) = (Cursor::open(server, command, OBJECT).await?, Vec::new());
    while let Some(batch) = cursor.next().await? {
        for entry in documents(&batch)? {
            found.push(Collection::of(entry?)?);
        }
    }
    found.retain(|collection| !collection.name.starts_with("system."));
    found.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(found)
}
