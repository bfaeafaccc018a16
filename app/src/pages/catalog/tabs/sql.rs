//! The queries behind a table's tabs. Whatever a value holds, it stays a value in them.

use headrace_api::{
    params::sql_string,
    table::{Column, ColumnType, TableDefinition},
};

pub const ROWS: u64 = 100;
pub const VERSIONS: usize = 200;

/// A query for the first rows of a table, or of its partition with these values.
pub fn first_rows_sql(table: &TableDefinition, partition: &[String]) -> String {
    let condition = |(column, value): (&Column, &String)| {
        let value = if column.column_type.is_text() { literal(value) } else { value.clone() };
        format!("`{}` = {value}", column.name)
    };
    let filter = filter(table.partition_columns.iter().zip(partition).map(condition).collect());
    format!("SELECT *\nFROM `{}`{filter}\nLIMIT {ROWS};", table.name)
}

/// Values as a result shows them, by their columns' names.
pub type Values = Vec<(String, Option<String>)>;

/// The first rows of a captured table that have these values, now or as of a time.
pub fn state_sql(
    table: &TableDefinition,
    as_of: Option<&str>,
    values: &Values,
    order: &[String],
) -> String {
    let is_leading = table.columns.iter().take(order.len()).all(|it| order.contains(&it.name));
    let order: Vec<_> = match as_of {
        None => order.iter().map(|name| format!("`{name}`")).collect(),
        // At the time, these columns may have had other names, or not have been there.
        Some(_) => (1..=order.len()).filter(|_| is_leading).map(|at| at.to_string()).collect(),
    };
    let as_of = as_of.map(|time| format!(" TIMESTAMP AS OF {}", literal(time))).unwrap_or_default();
    let order =
        if order.is_empty() { "".into() } else { format!("\nORDER BY {}", order.join(", ")) };
    let filter = filter(conditions(&table.columns, values));
    format!("SELECT *\nFROM `{}`{as_of}{filter}{order}\nLIMIT {ROWS};", table.name)
}

/// A row's versions, newest first and one more than are shown. After the history's columns comes
/// `valid_from` once more, in milliseconds. Absent if none of the values picks rows out.
pub fn versions_sql(history: &TableDefinition, values: &Values) -> Option<String> {
    let (columns, [_, valid_from, _, record_id]) = history.columns.split_last_chunk()?;
    let conditions = Some(conditions(columns, values)).filter(|all| !all.is_empty())?;
    Some(format!(
        "SELECT *, TO_MILLIS(`{}`)\nFROM `{}`{}\nORDER BY `{}` DESC\nLIMIT {};",
        valid_from.name,
        history.name,
        filter(conditions),
        record_id.name,
        VERSIONS + 1
    ))
}

fn filter(conditions: Vec<String>) -> String {
    if conditions.is_empty() { "".into() } else { format!("\nWHERE {}", conditions.join(" AND ")) }
}

/// Names are taken from `columns` alone.
fn conditions(columns: &[Column], values: &Values) -> Vec<String> {
    let condition = |(name, value): &(String, Option<String>)| {
        equals(columns.iter().find(|column| column.name == *name)?, value.as_deref())
    };
    values.iter().filter_map(condition).collect()
}

fn equals(Column { name, column_type, .. }: &Column, value: Option<&str>) -> Option<String> {
    let Some(value) = value else { return Some(format!("`{name}` IS NULL")) };
    let text = literal(value);
    Some(match column_type {
        kind if kind.is_nested() => return None,
        kind if kind.is_text() || *kind == ColumnType::Json => format!("`{name}` = {text}"),
        ColumnType::Binary => format!("`{name}` = UNHEX({text})"),
        // A cast would take any text for true.
        ColumnType::Boolean => format!("`{name}` = (LOWER({text}) IN ('true', '1'))"),
        // An instant is shown as a wall clock, which may occur twice.
        ColumnType::Timestamp => format!("CAST(`{name}` AS DATETIME) = CAST({text} AS DATETIME)"),
        kind => format!("`{name}` = CAST({text} AS {kind})"),
    })
}

/// Cut after each `$`, which could otherwise start a parameter.
fn literal(text: &str) -> String {
    match &text.split_inclusive('$').map(sql_string).collect::<Vec<_>>()[..] {
        [] => sql_string(""),
        [whole] => whole.clone(),
        parts => format!("concat({})", parts.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_partitions_values_stay_values_in_its_query() {
        let partition_columns =
            vec![Column::new("site", ColumnType::String), Column::new("hh", ColumnType::Int)];
        let table = TableDefinition { name: "log".into(), partition_columns, ..Default::default() };
        assert_eq!(
            first_rows_sql(&table, &["a'/hh=b".into(), "7".into()]),
            format!(
                "SELECT *\nFROM `log`\nWHERE `site` = {} AND `hh` = 7\nLIMIT 100;",
                sql_string("a'/hh=b")
            )
        );
        assert_eq!(literal("a${b}"), "concat('a$', '{b}')");
        assert_eq!(first_rows_sql(&table, &[]), "SELECT *\nFROM `log`\nLIMIT 100;");
    }

    #[test]
    fn a_row_is_found_by_typed_values_of_known_columns() {
        let columns = [("id", ColumnType::BigInt), ("code", ColumnType::Binary)]
            .into_iter()
            .chain(["tag", "note"].map(|name| (name, ColumnType::String)))
            .map(|(name, kind)| Column::new(name, kind));
        let table =
            TableDefinition { name: "t".into(), columns: columns.collect(), ..Default::default() };
        let values = [
            ("id", Some("1' OR '1")),
            ("code", Some("00FF")),
            ("tag", Some("")),
            ("note", None),
            ("x`", None),
        ];
        let values = values.map(|(name, value)| (name.into(), value.map(String::from))).to_vec();
        assert_eq!(
            state_sql(&table, Some("2027-01-05 00:00:00"), &values, &["id".into()]),
            "SELECT *\nFROM `t` TIMESTAMP AS OF '2027-01-05 00:00:00'\n\
             WHERE `id` = CAST('1\\' OR \\'1' AS BIGINT) AND `code` = UNHEX('00FF') \
             AND `tag` = '' AND `note` IS NULL\nORDER BY 1\nLIMIT 100;"
        );
    }
}
