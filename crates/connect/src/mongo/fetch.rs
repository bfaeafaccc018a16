//! Fetches each document of a query once, also if that takes longer than the server keeps the
//! moment as of which it is read. A second cursor then gives the others, as they are by then.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    mem::take,
    sync::Arc,
};

use headrace_api::Result;
use mongodb::{
    bson::{Bson, Document, RawBsonRef, RawDocument, doc, rawdoc},
    raw_batch_cursor::RawBatch,
};

use super::{
    cursor::{Cursor, documents},
    errors::{self, malformed},
    layout::KEY,
    server::Server,
};

/// How a second cursor can tell which documents the first has given.
#[derive(Clone, Default)]
pub enum Given {
    /// It can't, or won't have to.
    #[default]
    Unknown,
    /// The digests of their keys, which lets them come in the server's fastest order.
    Keys(Vec<u128>),
    /// They come in the order of their keys, and this is the latest.
    UpTo(Option<Bson>),
}

pub struct Fetch {
    server: Arc<Server>,
    find: Document,
    object: String,
    cursor: Cursor,
    given: Given,
    /// Set for the second cursor: the digests of the keys to leave out, in order.
    repeats: Option<Arc<Vec<u128>>>,
}

pub struct Reply {
    batch: RawBatch,
    repeats: Option<Arc<Vec<u128>>>,
}

impl Fetch {
    pub async fn open(
        server: &Arc<Server>,
        mut find: Document,
        object: &str,
        given: Given,
    ) -> Result<Self> {
        if matches!(given, Given::UpTo(_)) {
            find.extend(doc! { "sort": { KEY: 1 }, "allowDiskUse": true });
        }
        let (server, object) = (server.clone(), object.to_owned());
        match Cursor::open(&server, find.clone(), &object).await {
            Ok(cursor) => Ok(Self { server, find, object, cursor, given, repeats: None }),
            Err(problem) if errors::has_lost_moment(&problem) && given.is_known() => {
                Self::go_on(server, find, object, given).await
            }
            Err(problem) => Err(problem),
        }
    }

    /// `None` once the server has confirmed the end.
    pub async fn next(&mut self) -> Result<Option<Reply>> {
        let batch = match self.cursor.next().await {
            Err(problem) if errors::has_lost_moment(&problem) && self.given.is_known() => {
                let (find, object) = (take(&mut self.find), take(&mut self.object));
                *self =
                    Self::go_on(self.server.clone(), find, object, take(&mut self.given)).await?;
                self.cursor.next().await?
            }
            outcome => outcome?,
        };
        let Some(batch) = batch else { return Ok(None) };
        self.given.add(&batch)?;
        Ok(Some(Reply { batch, repeats: self.repeats.clone() }))
    }

    async fn go_on(
        server: Arc<Server>,
        mut find: Document,
        object: String,
        given: Given,
    ) -> Result<Self> {
        find.remove("readConcern");
        walk_keys(&mut find);
        let mut repeats = Vec::new();
        match given {
            Given::Keys(keys) => repeats = keys,
            Given::UpTo(Some(last)) => {
                // Outside `$expr`, only keys of the same type would be greater.
                let later = doc! { "$expr": { "$gt": ["$_id", { "$literal": last }] } };
                let filter = find.remove("filter").unwrap_or_else(|| Document::new().into());
                find.insert("filter", doc! { "$and": [filter, later] });
            }
            Given::UpTo(None) | Given::Unknown => {}
        }
        repeats.sort_unstable();
        let cursor = Cursor::open(&server, find.clone(), &object).await?;
        let (given, repeats) = (Given::Unknown, Some(Arc::new(repeats)));
        Ok(Self { server, find, object, cursor, given, repeats })
    }
}

/// Has a query that is not of one moment follow the index of the keys. In the collection's own
/// order or another index's, a document that moves meanwhile may come twice, or never.
pub fn walk_keys(find: &mut Document) {
    find.extend(doc! { "sort": { KEY: 1 }, "allowDiskUse": true });
    // A text search takes no other index than its own.
    if !find.get_document("filter").is_ok_and(|filter| filter.contains_key("$text")) {
        find.insert("hint", doc! { KEY: 1 });
    }
}

impl Given {
    fn is_known(&self) -> bool {
        !matches!(self, Self::Unknown)
    }

    fn add(&mut self, batch: &RawBatch) -> Result<()> {
        match self {
            Self::Unknown => {}
            Self::Keys(keys) => {
                for document in documents(batch)? {
                    keys.push(key_digest(document?)?);
                }
            }
            Self::UpTo(last) => {
                if let Some(document) = documents(batch)?.last() {
                    let key = document?.get(KEY).ok().flatten().ok_or_else(|| malformed(()))?;
                    *last = Some(Bson::try_from(key).map_err(malformed)?);
                }
            }
        }
        Ok(())
    }
}

impl Reply {
    /// Whether it is from after the moment was lost.
    pub fn is_late(&self) -> bool {
        self.repeats.is_some()
    }

    pub fn documents(&self) -> Result<impl Iterator<Item = Result<&RawDocument>>> {
        let repeats = self.repeats.as_ref().filter(|keys| !keys.is_empty());
        Ok(documents(&self.batch)?.filter_map(move |document| {
            let (Ok(found), Some(repeats)) = (&document, repeats) else { return Some(document) };
            match key_digest(found) {
                Ok(digest) => repeats.binary_search(&digest).is_err().then_some(document),
                Err(problem) => Some(Err(problem)),
            }
        }))
    }
}

/// Wide enough that no two keys share one.
fn key_digest(document: &RawDocument) -> Result<u128> {
    let mut elements = document.iter_elements().flatten();
    let key = elements.find(|it| it.key().as_str() == KEY).ok_or_else(|| malformed(()))?;
    let mut hasher = DefaultHasher::new();
    (key.element_type() as u8).hash(&mut hasher);
    match key.value().map_err(malformed)? {
        RawBsonRef::ObjectId(id) => hasher.write(&id.bytes()),
        RawBsonRef::Int32(number) => hasher.write_i32(number),
        RawBsonRef::Int64(number) => hasher.write_i64(number),
        RawBsonRef::String(text) => hasher.write(text.as_bytes()),
        other => hasher.write(rawdoc! { "": other }.as_bytes()),
    }
    let low = hasher.finish();
    hasher.write_u8(1);
    Ok(u128::from(hasher.finish()) << 64 | u128::from(low))
}
