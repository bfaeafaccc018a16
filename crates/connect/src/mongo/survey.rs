//! Learning a collection's fields from its documents.

use std::sync::Arc;

use headrace_api::Result;
use mongodb::bson::{Document, RawDocument, doc};

use super::{
    catalog::Collection,
    cursor::{Cursor, documents},
    errors::malformed,
    kind::Sorts,
    layout::{EXTRA, KEY, Names},
    server::Server,
};

/// How much is read from each end of a collection.
const MOST_SAMPLE_BYTES: usize = 32 << 20;
/// Where names are data, there is no end to them.
const MOST_NAMES: usize = 10_000;

/// The fields in the order in which they were first seen, each with the sorts of its values.
#[derive(Default)]
pub struct Survey {
    names: Names,
    sorts: Vec<Sorts>,
    pub documents: u64,
    /// Whether it has seen every document.
    pub is_whole: bool,
}

impl Survey {
    /// The first and the last documents by `_id`, so that the same collection gives the same columns.
    pub async fn of_ends(server: &Arc<Server>, from: &Collection, each: u32) -> Result<Self> {
        let mut survey = Self::default();
        for direction in if from.is_plain { &[1, -1][..] } else { &[1] } {
            let mut find = doc! { "find": &from.name, "limit": each };
            find.extend(from.is_plain.then(|| ("sort".into(), doc! { KEY: direction }.into())));
            let has_ended =
                survey.read(server, from, find, |_, it| it >= MOST_SAMPLE_BYTES).await?;
            if *direction == 1 && has_ended && survey.documents < each.into() {
                survey.is_whole = true;
                break;
            }
        }
        Ok(survey)
    }

    /// Reads what `find` gives until `is_enough`, by the bytes so far. True if it came to the end.
    pub async fn read(
        &mut self,
        server: &Arc<Server>,
        from: &Collection,
        find: Document,
        is_enough: impl Fn(&Self, usize) -> bool,
    ) -> Result<bool> {
        let (mut cursor, mut bytes) = (Cursor::open(server, find, &from.object()).await?, 0);
        while let Some(batch) = cursor.next().await? {
            documents(&batch)?.try_for_each(|document| self.add(document?))?;
            bytes += batch.as_raw_document().as_bytes().len();
            if is_enough(self, bytes) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn add(&mut self, document: &RawDocument) -> Result<()> {
        self.documents += 1;
        let mut guess = 0;
        for field in document {
            let (name, value) = field.map_err(malformed)?;
            guess = self.note(name.as_str(), Sorts::of(value), guess) + 1;
        }
        Ok(())
    }

    pub fn merge(&mut self, other: &Self) {
        other.fields().for_each(|(name, sorts)| _ = self.note(name, sorts, 0));
    }

    /// `_id` first.
    pub fn fields(&self) -> impl Iterator<Item = (&str, Sorts)> {
        let all = || self.names.iter().zip(self.sorts.iter().copied());
        let others = all().filter(|(name, _)| ![KEY, EXTRA].contains(name));
        all().filter(|(name, _)| *name == KEY).chain(others)
    }

    pub fn sorts_of(&self, name: &str) -> Option<Sorts> {
        self.names.find(name, 0).map(|index| self.sorts[index])
    }

    fn note(&mut self, name: &str, sorts: Sorts, guess: usize) -> usize {
        let index = match self.names.find(name, guess) {
            Some(index) => index,
            None if self.names.len() >= MOST_NAMES => return guess,
            None => {
                self.sorts.push(Sorts::NONE);
                self.names.push(name)
            }
        };
        self.sorts[index] = self.sorts[index] | sorts;
        index
    }
}
