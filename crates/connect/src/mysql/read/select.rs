//! The query for a table's listed columns and filter.

use headrace_api::{
    Problem, Result, source::SourceColumn, sync::DatabaseReader, table::ColumnType,
};

use super::{decode, exact, output::Output};
use crate::mysql::{
    errors,
    settings::{Settings, Zone},
    sql::{TAG, quote},
    table::{Table, TableColumn},
    wire::Session,
};

pub struct Select {
    pub table: Table,
    /// The listed items that are not columns.
    pub expressions: Vec<String>,
    pub filter: Option<String>,
    list: String,
}

impl Select {
    /// Has the server check the columns and the filter, without running anything.
    pub async fn check(
        session: &mut Session,
        table: Table,
        reader: &DatabaseReader,
        settings: &Settings,
    ) -> Result<(Self, Output)> {
        let mut output = Output::new(format!("`{}`", table.name.table), "table", settings.zone);
        let items: Vec<(&String, Option<TableColumn>)> = if reader.columns.is_empty() {
            let all = table.columns.iter().filter(|it| it.visible || reader.with_invisible);
            all.map(|column| (&column.name, Some(column.clone()))).collect()
        } else {
            reader.columns.iter().map(|text| (text, table.column(text).cloned())).collect()
        };
        let (mut list, mut expressions, mut listed) = (Vec::new(), Vec::new(), Vec::new());
        for (text, column) in items {
            if let Some(column) = &column {
                list.push(column_sql(&table, column, settings.zone));
            } else {
                settings.check_escapes(text).map_err(|problem| problem.field("columns"))?;
                check_expression(session, &output, &table, text).await?;
                list.push(format!("{text}\n"));
                expressions.push(text.clone());
            }
            listed.push((text.clone(), column));
        }
        let filter = Some(reader.filter.trim()).filter(|filter| !filter.is_empty());
        if let Some(filter) = filter {
            settings.check_escapes(filter).map_err(|problem| problem.field("filter"))?;
            // Only a whole condition is valid both ways. One like `a) OR (b` would undo a range.
            for condition in [format!("{filter}\n"), format!("({filter}\n)")] {
                let sql = format!("SELECT {TAG} 1 FROM {} WHERE {condition}", table.name.sql());
                output.prepare(session, &sql, "The filter", "filter", Some(&table)).await?;
            }
        }
        let select =
            Self { table, expressions, filter: filter.map(Into::into), list: list.join(", ") };
        let (sql, table) = (select.sql(None), Some(&select.table));
        let results = output.prepare(session, &sql, "The query", "columns", table).await?;
        output.describe(session, &sql, &results, "columns").await?;
        for (found, (text, column)) in output.columns.iter_mut().zip(listed) {
            *found = match column {
                Some(column) => describe(&column, found.column_type.clone()),
                None => SourceColumn::new(text, "expression", found.column_type.clone()),
            };
        }
        Ok((select, output))
    }

    /// The columns of `SELECT *`, and any hidden ones that are read. If the account may not read
    /// them all, those that are read.
    pub async fn available(&self, session: &mut Session, output: &Output) -> Vec<SourceColumn> {
        let read = |column: &TableColumn| output.columns.iter().find(|c| c.name == column.name);
        let columns = self.table.columns.iter();
        let columns: Vec<_> = columns.filter(|c| c.visible || read(c).is_some()).collect();
        if columns.iter().any(|column| read(column).is_none()) {
            let list: Vec<_> = columns.iter().map(|column| quote(&column.name)).collect();
            if let Ok(all) = session.prepare(&self.sql_for(&list.join(", "), None)).await {
                let types = all.columns.iter().map(decode::column_type);
                return columns.iter().zip(types).map(|(c, found)| describe(c, found)).collect();
            }
        }
        columns.into_iter().filter_map(read).cloned().collect()
    }

    /// The query for the rows that pass the filter and lie in the range.
    pub fn sql(&self, range: Option<&str>) -> String {
        self.sql_for(&self.list, range)
    }

    /// The same rows, with another select list.
    pub fn sql_for(&self, list: &str, range: Option<&str>) -> String {
        let filter = self.filter.as_deref().unwrap_or("TRUE");
        let range = range.unwrap_or("TRUE");
        format!("SELECT {TAG} {list} FROM {} WHERE ({filter}\n) AND {range}", self.table.name.sql())
    }
}

fn column_sql(table: &Table, column: &TableColumn, zone: Zone) -> String {
    let name = quote(&column.name);
    match column.data_type() {
        "bit" => exact::bits(&name, column.size(0).unwrap_or(1)),
        "timestamp" => exact::instant(&name, zone, table.engine.is_some()),
        _ => name,
    }
}

/// `found` is the type of what the server sends for it.
fn describe(column: &TableColumn, found: ColumnType) -> SourceColumn {
    let column_type = match column.data_type() {
        "bit" => decode::bit_type(column.size(0).unwrap_or(1)),
        "timestamp" => ColumnType::Timestamp,
        _ => found,
    };
    SourceColumn {
        primary_key: column.key_position.is_some(),
        capacity: column.capacity(),
        comment: column.comment.clone(),
        ..SourceColumn::new(&column.name, &column.full_type, column_type)
    }
}

async fn check_expression(
    session: &mut Session,
    output: &Output,
    table: &Table,
    text: &str,
) -> Result<()> {
    let sql = format!("SELECT {TAG} {text}\n FROM {}", table.name.sql());
    let is_name = text.trim().chars().all(|c| c.is_alphanumeric() || "_$`".contains(c));
    let is_refused = |code: u16| !errors::is_passing(code);
    if is_name && session.prepare(&sql).await.is_err_and(|e| e.code().is_some_and(is_refused)) {
        return Err(table.no_column(text).field("columns"));
    }
    let what = format!("The column `{text}`");
    match output.prepare(session, &sql, &what, "columns", Some(table)).await?.len() {
        1 => Ok(()),
        _ => Err(Problem::invalid(format!("{what} is not one value."))
            .fix("List each column or expression by itself.")
            .field("columns")),
    }
}
