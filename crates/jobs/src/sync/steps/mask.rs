//! The step that masks a column for good.

use headrace_api::{
    Result, Secret,
    mask::MaskMethod,
    table::{Column, ColumnType},
};
use headrace_warehouse::mask::Mask;

use super::{Action, Operand, Site};
use crate::sync::lane::Lane;

/// Masks the values in the type of the column that they fill, so that they still fit it.
pub(super) fn mask_column(
    at: Site,
    column: usize,
    method: MaskMethod,
    key: Option<&Secret>,
    lanes: &mut [Lane],
    target: Option<&Column>,
) -> Result<Action> {
    let mask = Box::new(Mask::new(method, key)?);
    if method == MaskMethod::Null {
        return Ok(Action::Mask(column, None, mask));
    }
    // Without a target, any value can be masked as text.
    let own = Some(lanes[column].kind()).filter(|kind| method.fits(kind)).unwrap_or_default();
    let kind = target.filter(|it| !it.name.is_empty()).map_or(own, |it| it.column_type.clone());
    method.check(lanes[column].name(), &kind)?;
    let kind = if kind.is_text() { ColumnType::String } else { kind };
    let operand = Operand::new(at, lanes, column, kind.clone())?;
    let lane = &mut lanes[column];
    lane.retype(kind);
    (lane.declared, lane.spelling) = (None, None);
    Ok(Action::Mask(column, Some(operand), mask))
}
