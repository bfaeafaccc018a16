//! MySQL's `0000-00-00`, for a job that asks to have it as NULL.

use arrow::array::{Array, StringArray};
use headrace_connect::Cells;

/// Turns zero dates into NULL, and counts them. One that is only partly zero stays an outlier.
pub fn to_null(columns: &mut [Cells]) -> usize {
    let mut count = 0;
    for cells in columns {
        let Some(outliers) = cells.outliers.take() else { continue };
        let others: StringArray =
            outliers.iter().map(|text| text.filter(|text| !is_zero(text))).collect();
        count += others.null_count() - outliers.null_count();
        cells.outliers = (others.null_count() < others.len()).then_some(others);
    }
    count
}

pub fn is_zero(text: &str) -> bool {
    text.strip_prefix("0000-00-00").is_some_and(|time| time.chars().all(|c| "0 :.".contains(c)))
}
