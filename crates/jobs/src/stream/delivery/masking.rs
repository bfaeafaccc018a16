//! Masks a parcel's columns, as an admin has chosen.

use std::collections::HashMap;

use futures::StreamExt;
use headrace_api::{
    Result,
    capture::{Facet, LogPartition},
    mask::MaskMethod,
    table::ColumnType,
};
use headrace_connect::delivery::{ChangeRows, Parcel};
use headrace_warehouse::mask::{HASH_CHARS, Mask, REDACTED};

pub fn masked(mut parcel: Parcel) -> Result<Parcel> {
    let masking = &parcel.table.masking;
    if masking.masks.is_empty() {
        return Ok(parcel);
    }
    let (shapes, capture) = (&mut parcel.shapes, parcel.table.capture);
    let ids = shapes.definition(capture, "", Facet::Base, LogPartition::default()).columns;
    let methods = shapes.shown(Facet::Base).into_iter().zip(ids).filter_map(|(shown, column)| {
        Some((shown.number, *masking.masks.get(&column.id?.to_string())?))
    });
    let methods = HashMap::<u32, MaskMethod>::from_iter(methods);
    // For each shape, its masked columns by their places.
    let mut masks = Vec::new();
    for shape in &mut shapes.0 {
        let mut own = HashMap::new();
        for (place, column) in shape.columns.iter_mut().enumerate() {
            let Some(method) = methods.get(&column.number) else { continue };
            let method = method.fitted(&column.column_type);
            make_room(&mut column.column_type, method);
            column.fill = None;
            own.insert(place, Mask::new(method, masking.key.as_ref())?);
        }
        masks.push(own);
    }
    for (place, value) in &mut parcel.fills {
        if let Some(mask) = masks.last().and_then(|last| last.get(&*place)) {
            *value = mask.apply(value)?;
        }
    }
    let mask_rows = move |rows: Result<ChangeRows>| {
        let mut rows = rows?;
        for (&place, mask) in &masks[rows.shape] {
            rows.columns[place] = mask.apply(&rows.columns[place])?;
        }
        Ok(rows)
    };
    Ok(Parcel { rows: parcel.rows.map(mask_rows).boxed(), ..parcel })
}

fn make_room(column_type: &mut ColumnType, method: MaskMethod) {
    let needed = match method {
        MaskMethod::Hash => HASH_CHARS,
        MaskMethod::Redact => REDACTED.len() as u16,
        MaskMethod::KeepEnds { .. } | MaskMethod::Null => return,
    };
    if column_type.max_chars().is_some_and(|most| most < needed.into()) {
        *column_type = ColumnType::Varchar(needed);
    }
}
