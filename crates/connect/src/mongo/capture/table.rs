//! One followed collection: its columns, which grow with its documents, and its changes as rows.

use arrow::array::{BooleanArray, BooleanBufferBuilder};
use headrace_api::{Problem, Result, Uuid, capture::widens};
use mongodb::bson::{RawBsonRef, RawDocument, RawDocumentBuf, Timestamp, raw::CStr, rawdoc};
use serde::{Deserialize, Serialize};

use super::event::Action;
use crate::{
    changes::{Change, ColumnOrigin, Reshape, RowKind, Transaction},
    database::portion::{PortionBuilder, RowMarks},
    mongo::{
        decode::{Decoder, Place},
        errors::malformed,
        kind::{Kind, Sorts},
        layout::{EXTRA, Field, Layout},
    },
};

/// What a bookmark keeps of it. The first field is the key.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tracked {
    pub id: Uuid,
    pub collection: String,
    pub identity: Vec<u8>,
    pub layout: Layout,
    /// No document has shown the key's type yet.
    pub is_blank: bool,
    /// Its changes count after this position, as a time and an increment.
    pub since: (u32, u32),
}

pub struct Table {
    pub tracked: Tracked,
    /// Its latest copy has all up to here.
    pub copied: Option<Timestamp>,
    /// Whether its columns have changed since the last bookmark.
    pub is_reshaped: bool,
    decoder: Decoder,
    marks: RowMarks,
    /// For each column, the rows whose value is left out.
    absent: Vec<BooleanBufferBuilder>,
}

impl Table {
    pub fn new(tracked: Tracked) -> Self {
        let (decoder, marks) = (Decoder::new(&tracked.layout), RowMarks::default());
        Self { tracked, copied: None, is_reshaped: false, decoder, marks, absent: Vec::new() }
    }

    /// A problem is this table's alone. The warehouse has the old rows, so they hold only a key.
    pub fn take(
        &mut self,
        action: &Action,
        at: Transaction,
        out: &mut PortionBuilder,
    ) -> Result<()> {
        let only_key = |index| index == 0;
        match action {
            Action::Insert(document) => {
                self.make_room(document, at, out)?;
                self.push(RowKind::Insert, document, |_| true, at, out)
            }
            Action::Replace { key, document } => {
                self.make_room(document, at, out)?;
                self.push(RowKind::Before, key, only_key, at, out)?;
                self.push(RowKind::After, document, |_| true, at, out)
            }
            Action::Amend { key, description } => {
                let fields = amendment(key, description).ok_or_else(|| self.too_late())?;
                self.make_room(&fields, at, out)?;
                let is_set = self.columns_in(&fields)?;
                self.push(RowKind::Before, key, only_key, at, out)?;
                self.push(RowKind::After, &fields, |index| is_set[index], at, out)
            }
            Action::Delete { key } => {
                self.make_room(key, at, out)?;
                self.push(RowKind::Delete, key, only_key, at, out)
            }
            Action::Drop => Err(self.gone("dropped")),
            Action::Rename { .. } => Err(self.gone("renamed or replaced")),
            Action::Invalidate | Action::Nothing => Ok(()),
        }
    }

    /// Hands its rows to the portion.
    pub fn flush(&mut self, out: &mut PortionBuilder) -> Result<()> {
        if self.marks.is_empty() {
            return Ok(());
        }
        let mut rows = self.marks.finish(self.decoder.finish()?);
        let mask = |mut rows: BooleanBufferBuilder| {
            Some(BooleanArray::from(rows.finish())).filter(|rows| rows.true_count() > 0)
        };
        rows.absent = self.absent.drain(..).map(mask).collect();
        out.push(self.tracked.id, Change::Rows(rows));
        Ok(())
    }

    pub fn gone(&self, how: &str) -> Problem {
        let name = &self.tracked.collection;
        Problem::conflict(format!("The collection `{name}` was {how} at the source.")).fix(
            "Resync the table once the collection is there again, or remove it from the stream.",
        )
    }

    fn push(
        &mut self,
        kind: RowKind,
        document: &RawDocument,
        is_known: impl Fn(usize) -> bool,
        at: Transaction,
        out: &mut PortionBuilder,
    ) -> Result<()> {
        let before = self.decoder.size();
        self.decoder.push(document)?;
        self.marks.push(kind, at);
        self.absent.resize_with(self.tracked.layout.fields.len(), || BooleanBufferBuilder::new(0));
        self.absent.iter_mut().enumerate().for_each(|(index, rows)| rows.append(!is_known(index)));
        out.count(self.decoder.size() - before);
        Ok(())
    }

    /// Adds and widens columns until they hold the document. No other has a field that is new here.
    fn make_room(
        &mut self,
        document: &RawDocument,
        at: Transaction,
        out: &mut PortionBuilder,
    ) -> Result<()> {
        let (old, mut grown) = (&self.tracked.layout, None::<Layout>);
        for (guess, field) in document.iter().enumerate() {
            let (name, value) = field.map_err(malformed)?;
            let (name, sorts) = (name.as_str(), Sorts::of(value));
            match self.decoder.place(name, guess) {
                Place::Column(index) if !old.fields[index].kind.holds(sorts) => {
                    let kind = old.fields[index].kind;
                    let wider = match kind.and(sorts) {
                        _ if self.tracked.is_blank => Kind::narrowest(sorts).roomy(),
                        wider if widens(&kind.column_type(), &wider.column_type()) => wider,
                        _ => return Err(self.retyped(name, kind, sorts)),
                    };
                    let fields = &mut grown.get_or_insert_with(|| old.clone()).fields;
                    fields.iter_mut().filter(|it| it.name == name).for_each(|it| it.kind = wider);
                }
                Place::Unknown
                    if sorts != Sorts::NONE && grown.as_ref().unwrap_or(old).has_room() =>
                {
                    let fields = &mut grown.get_or_insert_with(|| old.clone()).fields;
                    if fields.iter().all(|it| it.name != name) {
                        let place = fields.iter().position(|it| it.name == EXTRA);
                        let field = Field { name: name.into(), kind: Kind::narrowest(sorts) };
                        fields.insert(place.unwrap_or(fields.len()), field);
                    }
                }
                _ => {}
            }
        }
        grown.map_or(Ok(()), |layout| self.reshape(layout, at, out))?;
        self.is_reshaped |= std::mem::take(&mut self.tracked.is_blank);
        Ok(())
    }

    fn reshape(
        &mut self,
        layout: Layout,
        transaction: Transaction,
        out: &mut PortionBuilder,
    ) -> Result<()> {
        self.flush(out)?;
        self.decoder = Decoder::new(&layout);
        self.decoder.push(&rawdoc! {})?;
        let old = &self.tracked.layout.fields;
        let origin = |(field, null): (&Field, _)| match old
            .iter()
            .position(|it| it.name == field.name)
        {
            Some(index) if widens(&old[index].kind.column_type(), &field.kind.column_type()) => {
                ColumnOrigin::Kept(index)
            }
            _ => ColumnOrigin::Added(null),
        };
        let origins = layout.fields.iter().zip(self.decoder.finish()?).map(origin).collect();
        let reshape =
            Reshape { transaction, columns: layout.columns(true), origins, is_doubtful: false };
        out.push(self.tracked.id, Change::Reshape(reshape));
        (self.tracked.layout, self.is_reshaped) = (layout, true);
        Ok(())
    }

    /// Which columns an amendment sets. What is in `_extra` can't be changed in part.
    fn columns_in(&self, amendment: &RawDocument) -> Result<Vec<bool>> {
        let layout = &self.tracked.layout;
        let mut is_set = vec![false; layout.fields.len()];
        for field in amendment {
            match self.decoder.place(field.map_err(malformed)?.0.as_str(), 0) {
                Place::Column(index) => is_set[index] = true,
                Place::Excluded => {}
                // With room for a column, it has never had a value.
                Place::Unknown if layout.has_room() => {}
                Place::Unknown | Place::Extra => return Err(self.too_late()),
            }
        }
        Ok(is_set)
    }

    fn too_late(&self) -> Problem {
        Problem::conflict(format!(
            "A nested value in `{}` was updated, and the server no longer has the document as that left it.",
            self.tracked.collection
        ))
        .fix("Turn on the collection's `changeStreamPreAndPostImages`, then resync the table.")
    }

    fn retyped(&self, name: &str, kind: Kind, sorts: Sorts) -> Problem {
        let (collection, found) = (&self.tracked.collection, Kind::narrowest(sorts).column_type());
        Problem::conflict(format!(
            "The field `{name:.64}` of `{collection}` has got a {found} value, and its column is for {}.",
            kind.source_type()
        ))
        .fix("Resync the table, which gives the column a type that holds both.")
    }
}

/// The key, the fields that an update has set, and those that it has removed as nulls. `None` if it
/// has reached inside a value.
fn amendment(key: &RawDocument, description: &RawDocument) -> Option<RawDocumentBuf> {
    if description.get_array("truncatedArrays").is_ok_and(|arrays| !arrays.is_empty()) {
        return None;
    }
    let mut fields = key.to_owned();
    for field in description.get_document("updatedFields").ok()? {
        let (name, value) = field.ok()?;
        fields.append(name, value);
    }
    for name in description.get_array("removedFields").ok()? {
        let name = <&CStr>::try_from(name.ok()?.as_str()?).ok()?;
        fields.append(name, RawBsonRef::Null);
    }
    let is_top_level = fields.iter().all(|it| it.is_ok_and(|it| !it.0.as_str().contains('.')));
    is_top_level.then_some(fields)
}
