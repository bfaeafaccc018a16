//! A table that holds all that a source has.

use std::collections::HashSet;

use super::{Column, TableDefinition, definition::MAX_COMMENT_CHARS};
use crate::{names::MAX_NAME_CHARS, source::SourceColumn};

impl TableDefinition {
    /// Has a column for each of the source's, in the same order. Names are made valid and distinct,
    /// and `name` may be a source's table or a file's path.
    pub fn from_source(name: &str, columns: &[SourceColumn]) -> Self {
        let mut taken = HashSet::new();
        let column = |(index, source): (usize, &SourceColumn)| {
            let word = match column_word(&source.name) {
                word if word.is_empty() => format!("_c{index}"),
                word => word,
            };
            let numbered = (2..).map(|number| format!("{word}_{number}"));
            let name = [word.clone()].into_iter().chain(numbered).find(|n| taken.insert(n.clone()));
            Column {
                comment: source.comment.chars().take(MAX_COMMENT_CHARS).collect(),
                ..Column::new(name.unwrap_or(word), source.column_type.clone())
            }
        };
        let columns = columns.iter().enumerate().map(column).collect();
        Self { name: table_name(name), columns, ..Self::default() }
    }
}

/// The warehouse's name for a source's column. Empty if it has no letter or digit.
pub(crate) fn column_word(name: &str) -> String {
    word(name, char::is_alphanumeric)
}

fn table_name(object: &str) -> String {
    const ENDINGS: [&str; 12] =
        ["gz", "bz2", "zst", "zip", "csv", "tsv", "txt", "log", "jsonl", "json", "parquet", "xlsx"];
    let mut name = object.rsplit(['/', '\\']).next().unwrap_or_default();
    while let Some((stem, ending)) = name.rsplit_once('.')
        && ENDINGS.contains(&ending.to_lowercase().as_str())
    {
        name = stem;
    }
    match word(name, |c| c.is_ascii_alphanumeric()) {
        word if word.is_empty() => "new_table".into(),
        word if word.starts_with(|c: char| c.is_ascii_digit()) => format!("t_{word}"),
        word => word,
    }
}

/// The text in lower case, with one `_` for each run of other characters between its letters.
fn word(text: &str, is_letter: impl Fn(char) -> bool) -> String {
    let text = text.to_lowercase();
    let parts = text.split(|c| !is_letter(c) && c != '_').filter(|part| !part.is_empty());
    // Leaves room for a prefix or a number.
    parts.collect::<Vec<_>>().join("_").chars().take(MAX_NAME_CHARS - 8).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::ColumnType;

    #[test]
    fn any_names_become_valid_and_distinct() {
        let names = ["userId", " Unit price (€) ", "金额", "", "?", "USERID", "userid_2", "a.b"];
        let columns = names.map(|name| SourceColumn::new(name, "text", ColumnType::String));
        let table = TableDefinition::from_source("in/2027 Sales.CSV.gz", &columns);
        let table = table.checked().unwrap();
        assert_eq!(table.name, "t_2027_sales");
        assert_eq!(
            table.columns.iter().map(|column| column.name.as_str()).collect::<Vec<_>>(),
            ["userid", "unit_price", "金额", "_c3", "_c4", "userid_2", "userid_2_2", "a_b"]
        );
    }
}
