//! What is known of one column at some point of a job, and how its values become another type's.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayRef, AsArray, StringArray},
    compute::{is_not_null, kernels::zip::zip},
};
use chrono_tz::Tz;
use headrace_api::{
    Result,
    problem::OrInternal,
    source::SourceColumn,
    sync::{DecimalMark, Field, FileReader, FileType, ValueType},
    table::{Column, ColumnType},
};
use headrace_connect::Cells;
use headrace_warehouse::{
    convert::{Sifted, sift},
    spelling::{Speller, has_decimal_commas},
};

#[derive(Clone)]
pub struct Lane {
    pub column: SourceColumn,
    pub declared: Option<ValueType>,
    /// Set while it holds a file's own text.
    pub spelling: Option<Spelling>,
}

#[derive(Clone)]
pub struct Spelling {
    pub head: StringArray,
    pub date_format: String,
    pub decimal_mark: Option<DecimalMark>,
    pub is_beside_decimal_commas: bool,
    pub file_type: FileType,
}

impl Lane {
    pub fn plain(column: SourceColumn) -> Self {
        Self { column, declared: None, spelling: None }
    }

    /// The column that a file's reader has at `index`, where the first rows are `head`.
    pub fn of_file(column: SourceColumn, file: &FileReader, index: usize, head: &[Cells]) -> Self {
        let listed = file.columns.get(index);
        let own_format = listed.map(|it| it.date_format.clone()).filter(|it| !it.is_empty());
        let mut texts = head.iter().filter_map(|cells| cells.values.as_string_opt());
        let is_beside_decimal_commas = texts.any(has_decimal_commas);
        let head = head.get(index).and_then(|head| head.values.as_string_opt().cloned());
        let head = head.unwrap_or_else(|| StringArray::new_null(0));
        // A constant is spelled by the job, not by the file.
        let (date_format, decimal_mark) = match listed.map(|it| &it.field) {
            Some(Field::Constant(_)) => (String::new(), Some(DecimalMark::Point)),
            _ => (file.format.date_format.clone(), file.format.decimal_mark),
        };
        let spelling = Spelling {
            head,
            date_format: own_format.unwrap_or(date_format),
            decimal_mark,
            is_beside_decimal_commas,
            file_type: file.format.file_type,
        };
        let spelling = column.column_type.is_text().then_some(spelling);
        Self { column, declared: listed.and_then(|it| it.value_type), spelling }
    }

    pub fn name(&self) -> &str {
        &self.column.name
    }

    pub fn kind(&self) -> ColumnType {
        self.column.column_type.clone()
    }

    pub fn retype(&mut self, kind: ColumnType) {
        (self.column.column_type, self.column.capacity) = (kind, None);
    }

    pub fn converter(&self, target: &Column, zone: Tz) -> Result<Converter> {
        let learn = |it: &Spelling| {
            let speller = Speller::learn(target, &it.head, &it.date_format, it.decimal_mark);
            let speller = speller.map(|speller| speller.in_file_of(it.file_type));
            if it.is_beside_decimal_commas {
                speller.map(Speller::beside_decimal_commas)
            } else {
                speller
            }
        };
        let speller = self.spelling.as_ref().map(learn).transpose()?;
        Ok(Converter { target: target.clone(), speller, zone })
    }

    pub fn converter_to(&self, kind: ColumnType, zone: Tz) -> Result<Converter> {
        self.converter(&Column::new(self.name(), kind), zone)
    }
}

pub struct Converter {
    pub target: Column,
    speller: Option<Speller>,
    zone: Tz,
}

impl Converter {
    /// For values that are not a file's own text.
    pub fn plain(target: Column, zone: Tz) -> Self {
        Self { target, speller: None, zone }
    }

    /// Converts exactly, outliers included. Fails only if a file's spelling is ambiguous.
    pub fn sift(&self, cells: &Cells) -> Result<Sifted> {
        let Sifted { values, mut misfits } = self.sift_array(&cells.values)?;
        let Some(outliers) = &cells.outliers else { return Ok(Sifted { values, misfits }) };
        let others = self.sift_array(&(Arc::new(outliers.clone()) as ArrayRef))?;
        misfits.retain(|misfit| outliers.is_null(misfit.row));
        misfits.extend(others.misfits.into_iter().filter(|it| outliers.is_valid(it.row)));
        misfits.sort_by_key(|misfit| misfit.row);
        let values = zip(&is_not_null(outliers).or_internal()?, &others.values, &values);
        Ok(Sifted { values: values.or_internal()?, misfits })
    }

    /// Numbers as plain text, with every digit.
    pub fn digits(&self, cells: &Cells) -> Result<Sifted> {
        match self.speller.as_ref().zip(cells.values.as_string_opt()) {
            Some((speller, texts)) => speller.digits(texts),
            None => self.sift(cells),
        }
    }

    fn sift_array(&self, values: &ArrayRef) -> Result<Sifted> {
        match &self.speller {
            Some(speller) => speller.sift(values, self.zone),
            None => Ok(sift(values, &self.target, self.zone)),
        }
    }
}
