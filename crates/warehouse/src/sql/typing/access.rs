//! The parts of nested values: `a[0]`, `m['k']` and `s.field`.

use arrow::{
    array::{Array, ArrayRef, AsArray, UInt32Array, make_comparator},
    compute::{SortOptions, is_null, nullif, take},
    datatypes::Int64Type,
};
use headrace_api::{
    Problem, Result,
    problem::OrInternal,
    table::{Column, ColumnType},
};

use super::{
    Binder, Step, Traits, Typed,
    casts::{Bad, Detail},
    rules::needed,
};
use crate::text::shortened;

impl Binder {
    pub fn field(&self, value: Typed, name: &str) -> Result<Typed> {
        let _noted = self.note(Step::Field(name.into()), [&value]);
        let fields = match &value.kind {
            None => return Ok(value),
            Some(ColumnType::Struct(fields)) => fields,
            Some(kind) => {
                let problem = needed("A STRUCT", kind);
                return Err(match kind {
                    ColumnType::Map(..) => problem.fix("Write map['key']."),
                    ColumnType::Array(_) => {
                        problem.fix("Pick an element first, as in list[0].name.")
                    }
                    _ => problem.fix("For JSON text, use GET_JSON_OBJECT."),
                });
            }
        };
        let Some(index) = fields.iter().position(|field| field.name.eq_ignore_ascii_case(name))
        else {
            return Err(Problem::invalid(format!(
                "The STRUCT has no field `{}`.",
                shortened(name)
            ))
            .suggest(name, fields.iter().map(|field| field.name.as_str())));
        };
        let kind = fields[index].kind.clone();
        // Unlike the engine's own, this hides what a NULL struct may still hold.
        let field = self.sure_kernel(
            format!("field<{name}>"),
            vec![value.expr],
            kind.clone(),
            move |arrays| {
                let is_missing = is_null(&arrays[0]).or_internal()?;
                nullif(arrays[0].as_struct().column(index), &is_missing).or_internal()
            },
        );
        Ok(Typed::new(field, kind))
    }

    /// An ARRAY's element, counted from 0, or a MAP's value. One that isn't there is NULL.
    pub fn element(&self, value: Typed, key: Typed) -> Result<Typed> {
        type Pick = fn(&[ArrayRef]) -> Result<ArrayRef>;
        let _noted = self.note(Step::Element, [&value, &key]);
        let (key, kind, pick): (_, _, Pick) = match &value.kind {
            None => return Ok(value),
            Some(ColumnType::Array(kind)) => {
                (self.exactly(key, ColumnType::BigInt)?, kind, by_position)
            }
            Some(ColumnType::Map(key_kind, kind)) => {
                // A key that the type can't hold is not in the map.
                let column = Column::new("", ColumnType::clone(key_kind));
                (self.convert(key, column, Detail::Keep, Bad::IsNull)?, kind, by_key)
            }
            Some(kind @ ColumnType::Struct(_)) => {
                return Err(needed("An ARRAY or a MAP", kind).fix("Write value.field."));
            }
            Some(kind) => return Err(needed("An ARRAY or a MAP", kind)),
        };
        let kind = ColumnType::clone(kind);
        let traits = Traits { is_sure: true, takes_constants: true, ..Traits::default() };
        Ok(Typed::new(
            self.kernel_with(traits, "element", vec![value.expr, key], &kind, pick),
            kind,
        ))
    }
}

fn by_position(arrays: &[ArrayRef]) -> Result<ArrayRef> {
    let (lists, positions) = (arrays[0].as_list::<i32>(), arrays[1].as_primitive::<Int64Type>());
    picked(arrays, lists.values(), |row, key| {
        let position = i32::try_from(positions.value(key)).ok()?;
        (0..lists.value_length(row)).contains(&position).then(|| lists.offsets()[row] + position)
    })
}

fn by_key(arrays: &[ArrayRef]) -> Result<ArrayRef> {
    let maps = arrays[0].as_map();
    let compare = make_comparator(maps.keys(), &arrays[1], SortOptions::default()).or_internal()?;
    picked(arrays, maps.values(), |row, key| {
        let mut entries = maps.offsets()[row]..maps.offsets()[row + 1];
        entries.find(|&entry| compare(entry as usize, key).is_eq())
    })
}

/// The values that `find` points at, given the rows of the container and of the key.
fn picked(
    arrays: &[ArrayRef],
    values: &ArrayRef,
    find: impl Fn(usize, usize) -> Option<i32>,
) -> Result<ArrayRef> {
    let (containers, keys) = (&arrays[0], &arrays[1]);
    let rows = if containers.len() == 1 { keys.len() } else { containers.len() };
    let index = |row: usize| {
        let (row, key) = (row.min(containers.len() - 1), row.min(keys.len() - 1));
        (containers.is_valid(row) && keys.is_valid(key))
            .then(|| find(row, key))?
            .map(|it| it as u32)
    };
    take(values, &(0..rows).map(index).collect::<UInt32Array>(), None).or_internal()
}
