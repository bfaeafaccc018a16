//! Steps in words.

use headrace_api::{
    sync::{Comparison, Side, Step},
    words::count,
};

use crate::ui::Glyph;

pub fn kind(step: &Step) -> (&'static str, Glyph) {
    match step {
        Step::Filter { .. } => ("Filter", Glyph::Filter),
        Step::Replace { .. } => ("Replace", Glyph::Replace),
        Step::Compute { .. } => ("Computed column", Glyph::Formula),
        Step::Mask { .. } => ("Mask", Glyph::Mask),
        Step::DxSubstr { .. } => ("dx_substr", Glyph::Code),
        Step::DxPad { .. } => ("dx_pad", Glyph::Code),
        Step::DxReplace { .. } => ("dx_replace", Glyph::Code),
        Step::DxFilter { .. } => ("dx_filter", Glyph::Code),
        Step::DxDigest { .. } => ("dx_digest", Glyph::Code),
    }
}

pub fn comparison(comparison: Comparison) -> &'static str {
    match comparison {
        Comparison::Less => "is less than",
        Comparison::LessOrEqual => "is at most",
        Comparison::Greater => "is greater than",
        Comparison::GreaterOrEqual => "is at least",
        Comparison::Equal => "is",
        Comparison::NotEqual => "is not",
        Comparison::Like => "matches",
        Comparison::NotLike => "doesn't match",
    }
}

pub fn side(side: Side) -> &'static str {
    match side {
        Side::Left => "left",
        Side::Right => "right",
    }
}

/// What a DataX transformer does. The other steps' fields speak for themselves.
pub fn sentence(step: &Step, columns: &[String]) -> Option<String> {
    let index = step.column_index()?;
    let column =
        columns.get(index as usize).map_or(format!("column {index}"), |name| format!("`{name}`"));
    let characters = |length: &u32| count((*length).into(), "character");
    Some(match step {
        Step::Filter { .. } | Step::Replace { .. } | Step::Compute { .. } | Step::Mask { .. } => {
            return None;
        }
        Step::DxSubstr { start, length, .. } => {
            format!("Keeps {} of {column}, from position {start}.", characters(length))
        }
        Step::DxPad { side: which, length, filler, .. } => format!(
            "Pads {column} on the {} with “{filler}” to {}, and cuts what is longer.",
            side(*which),
            characters(length)
        ),
        Step::DxReplace { start, length, with, .. } => format!(
            "Replaces {} of {column}, from position {start}, with “{with}”.",
            characters(length)
        ),
        Step::DxFilter { comparison: how, value, .. } => {
            format!("Leaves out the rows whose {column} {} “{value}”.", comparison(*how))
        }
        Step::DxDigest { digest, upper_case, .. } => format!(
            "Replaces {column} with its {} digest, in {} case.",
            digest.as_str().to_uppercase(),
            if *upper_case { "upper" } else { "lower" }
        ),
    })
}
