//! Row events, decoded straight into Arrow's columns.

mod columns;
mod json;
mod layout;
mod values;

pub use columns::data_type;
use headrace_api::{Problem, Result};
pub use values::little;

use self::{
    columns::Decoder,
    layout::{Size, Stored},
};
use super::{
    charset::Charsets,
    ddl::Cause,
    schema::{Definition, Kind},
};
use crate::{
    Cells,
    changes::{RowKind, Rows, Transaction},
    database::portion::RowMarks,
};

const MISMATCH: &str = "its rows in the log don't have the columns that it is known to have, as \
                        after a change of schema that was not logged";

/// Collects one table's rows.
pub struct RowDecoder {
    /// The table map that it was made for.
    pub map: Vec<u8>,
    columns: Vec<Column>,
    marks: RowMarks,
    /// About how much a row takes up here beyond its bytes in the log.
    overhead: usize,
}

struct Column {
    name: String,
    size: Size,
    /// Absent if it is left out.
    decoder: Option<Box<dyn Decoder>>,
}

impl RowDecoder {
    /// The character sets of its columns have to be loaded.
    pub fn new(
        map: &[u8],
        definition: &Definition,
        charsets: &Charsets,
        is_mariadb: bool,
    ) -> Result<Self, Cause> {
        let layout =
            layout::layout(map).ok_or("the log has a column of it in an unknown format")?;
        let (own, hidden) = layout.split_at_checked(definition.fields.len()).ok_or(MISMATCH)?;
        let is_hash =
            |it: &Stored| is_mariadb && definition.has_unique && *it == Stored::Integer(8);
        let fields = || definition.fields.iter().zip(own);
        if !hidden.iter().all(is_hash) || !fields().all(|(field, stored)| stored.is_of(field)) {
            return Err(MISMATCH.into());
        }
        let (mut columns, mut overhead) = (Vec::new(), 0);
        for (field, stored) in fields() {
            let decoder =
                (!field.is_excluded).then(|| columns::decoder(field, charsets, is_mariadb));
            let decoder = decoder.map(|decoder| decoder.ok_or(MISMATCH)).transpose()?;
            columns.push(Column { name: field.name.clone(), size: stored.size(), decoder });
            overhead += match &field.kind {
                Kind::Enum(labels) => labels.iter().map(String::len).max().unwrap_or(0),
                Kind::Set(labels) => labels.iter().map(String::len).sum(),
                Kind::Char(length) if field.is_binary() => *length as usize,
                _ => 0,
            } + size_of::<u64>();
        }
        let skipped = |it: &Stored| Column { name: String::new(), size: it.size(), decoder: None };
        columns.extend(hidden.iter().map(skipped));
        Ok(Self { map: map.into(), columns, marks: RowMarks::default(), overhead })
    }

    /// Decodes an event's rows, each of which has an image for each of `kinds`, and tells about how
    /// many bytes they take up. After an error, only `finish` may be called.
    pub fn push(
        &mut self,
        mut rows: &[u8],
        kinds: &[RowKind],
        transaction: Transaction,
    ) -> Result<usize, Cause> {
        let (bytes, before) = (rows.len(), self.marks.len());
        while !rows.is_empty() {
            kinds.iter().try_for_each(|_| self.image(&mut rows))?;
            kinds.iter().for_each(|kind| self.marks.push(*kind, transaction));
        }
        Ok(bytes + (self.marks.len() - before) * self.overhead)
    }

    #[inline(always)]
    fn image(&mut self, row: &mut &[u8]) -> Result<(), Cause> {
        let nulls = row.split_off(..self.columns.len().div_ceil(8)).ok_or(MISMATCH)?;
        for (index, Column { name, size, decoder }) in self.columns.iter_mut().enumerate() {
            let is_null = nulls[index / 8] & (1 << (index % 8)) != 0;
            match decoder {
                Some(decoder) if is_null => decoder.push_null(),
                Some(decoder) => {
                    let pushed = decoder.push(size.take(row).ok_or(MISMATCH)?);
                    pushed.ok_or_else(|| format!("a value of its column `{name}` is malformed"))?;
                }
                None if is_null => {}
                None => drop(size.take(row).ok_or(MISMATCH)?),
            }
        }
        Ok(())
    }

    /// Takes the rows so far, if there are any.
    pub fn finish(&mut self) -> Result<Option<Rows>> {
        if self.marks.is_empty() {
            return Ok(None);
        }
        // A row that failed has left values in some columns.
        let rows = self.marks.len();
        let whole = |cells: Cells| cells.slice(0, rows);
        let decoders = self.columns.iter_mut().filter_map(|column| column.decoder.as_mut());
        let columns: Option<_> = decoders.map(|decoder| decoder.finish().map(whole)).collect();
        let columns = columns.ok_or_else(|| Problem::internal("decoded text is not UTF-8"))?;
        Ok(Some(self.marks.finish(columns)))
    }
}
