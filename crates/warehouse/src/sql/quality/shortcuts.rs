//! What a row group's statistics and dictionaries prove, so that its rows need not be read.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, Decimal128Array, Int64Array, StringBuilder},
    compute::cast,
    datatypes::DataType,
};
use headrace_api::{Result, problem::OrInternal, quality::named_column};
use parquet::{
    basic::Encoding,
    column::page::Page,
    file::{
        metadata::ColumnChunkMetaData, serialized_reader::SerializedPageReader,
        statistics::Statistics,
    },
};

use super::{
    keys::Share,
    pass::{Gauge, Pass, Unit},
    probe::{Probe, Tally},
};
use crate::types::arrow_type;

impl Unit<'_> {
    fn chunk(&self, column: &str) -> Option<&ColumnChunkMetaData> {
        self.layout().columns().iter().find(|chunk| chunk.column_path().parts() == [column])
    }

    /// The least and the greatest value of a column that is stored as whole numbers.
    fn span(&self, column: &str) -> Option<[i64; 2]> {
        match self.chunk(column)?.statistics()? {
            Statistics::Int32(it) => Some([*it.min_opt()?, *it.max_opt()?].map(i64::from)),
            Statistics::Int64(it) => Some([*it.min_opt()?, *it.max_opt()?]),
            _ => None,
        }
    }
}

impl Gauge<'_> {
    /// For each unit, whether its rows can bear on the verdict. A stored key does only if it lies
    /// among the new ones.
    pub fn concerns(&self, units: &[Unit]) -> Vec<bool> {
        if self.is_whole || !matches!(self.probe, Probe::Unique) {
            return units.iter().map(|unit| self.is_whole || unit.is_new).collect();
        }
        let span = |unit: &Unit| unit.span(&self.columns[0]).unwrap_or([i64::MIN, i64::MAX]);
        let mut concerned = Vec::new();
        for part in units.chunk_by(|a, b| a.part == b.part) {
            let new = part.iter().filter(|unit| unit.is_new).map(span);
            let new = new.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
            let overlaps = |own: [i64; 2]| new.is_some_and(|it| own[0] <= it[1] && it[0] <= own[1]);
            concerned.extend(part.iter().map(span).map(overlaps));
        }
        concerned
    }
}

impl Pass<'_> {
    /// Whether it is certain, without its rows, that none of the unit's offends.
    pub fn is_clean(&self, unit: &Unit, gauge: &Gauge) -> Result<bool> {
        let [name] = gauge.columns else { return Ok(false) };
        let Some(chunk) = unit.chunk(name) else { return Ok(false) };
        let kind = arrow_type(&named_column(&self.table.definition, name)?.column_type);
        let witnesses = match gauge.probe {
            Probe::NotNull => {
                return Ok(chunk.statistics().and_then(Statistics::null_count_opt) == Some(0));
            }
            Probe::Range { .. } if kind != DataType::Utf8 => {
                unit.span(name).and_then(|span| typed(span, kind))
            }
            Probe::Range { .. } | Probe::Among(_) | Probe::Pattern(_) if kind == DataType::Utf8 => {
                self.dictionary(unit, chunk)?
            }
            _ => None,
        };
        let Some(witnesses) = witnesses else { return Ok(false) };
        let mut tally = Tally::default();
        gauge.probe.look(&[&witnesses], self.keys, Share::ALL, &mut tally)?;
        Ok(tally.offending == 0)
    }

    /// The dictionary of a text column, if every page takes its values from there.
    fn dictionary(&self, unit: &Unit, chunk: &ColumnChunkMetaData) -> Result<Option<ArrayRef>> {
        if chunk.dictionary_page_offset().is_none() {
            return Ok(None);
        }
        let file = self.storage.shelf(self.table.id).open(&unit.file.name, unit.file.bytes);
        let file = Arc::new(file.or_internal()?);
        file.will_read(unit.layout(), |index| std::ptr::eq(unit.layout().column(index), chunk));
        let mut entries = None;
        for page in SerializedPageReader::new(file, chunk, unit.rows(), None).or_internal()? {
            match page.or_internal()? {
                Page::DictionaryPage { buf, .. } => entries = texts(&buf),
                page if page.encoding() == Encoding::RLE_DICTIONARY => {}
                _ => return Ok(None),
            }
        }
        Ok(entries)
    }
}

fn typed(span: [i64; 2], kind: DataType) -> Option<ArrayRef> {
    if matches!(kind, DataType::Decimal128(..)) {
        let unscaled = Decimal128Array::from_iter_values(span.map(i128::from));
        return Some(Arc::new(unscaled.with_data_type(kind)));
    }
    cast(&Int64Array::from_iter_values(span), &kind).ok()
}

/// From `PLAIN` encoding, in which each follows its length.
fn texts(mut page: &[u8]) -> Option<ArrayRef> {
    let mut texts = StringBuilder::new();
    while let Some((length, rest)) = page.split_first_chunk() {
        let (text, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        texts.append_value(std::str::from_utf8(text).ok()?);
        page = rest;
    }
    Some(Arc::new(texts.finish()))
}
