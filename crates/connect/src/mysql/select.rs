//! A reader's query.
//!
//! Users' SQL only ever travels in prepared statements, which hold one statement each, and a line
//! break follows it, so that a trailing comment hides nothing.

use headrace_api::{Problem, Result, source::SourceColumn};
use mysql_async::{Column, Conn, Error, Statement, consts::ColumnType, prelude::Queryable};

use super::{
    decode, errors,
    server::TAG,
    table::{Table, TableColumn, quote},
};

pub struct Select {
    pub table_name: String,
    pub table_sql: String,
    pub columns: Vec<SourceColumn>,
    /// The listed items that are not columns.
    pub expressions: Vec<String>,
    list: String,
    filter: Option<String>,
}

struct Item<'a> {
    text: &'a str,
    column: Option<&'a TableColumn>,
}

impl Select {
    /// Has the server check the columns and the filter, without running anything.
    pub async fn check(
        session: &mut Conn,
        table: &Table,
        listed: &[String],
        filter: &str,
    ) -> Result<Self> {
        let items: Vec<Item> = if listed.is_empty() {
            let visible = table.columns.iter().filter(|column| column.visible);
            visible.map(|column| Item { text: &column.name, column: Some(column) }).collect()
        } else {
            listed.iter().map(|text| Item { text, column: table.column(text) }).collect()
        };
        let expressions = || items.iter().filter(|item| item.column.is_none());
        for item in expressions() {
            check_expression(session, table, item.text)
                .await
                .map_err(|p| or_field(p, "columns"))?;
        }
        let filter = Some(filter.trim()).filter(|filter| !filter.is_empty());
        if let Some(filter) = filter {
            check_filter(session, table, filter).await.map_err(|p| or_field(p, "filter"))?;
        }
        let mut select = Self {
            table_name: table.name.clone(),
            table_sql: table.sql.clone(),
            columns: Vec::new(),
            expressions: expressions().map(|item| item.text.into()).collect(),
            list: items.iter().map(Item::sql).collect::<Vec<_>>().join(", "),
            filter: filter.map(Into::into),
        };
        let statement = prepare(session, table, &select.sql(None), "The query").await;
        let results = statement.map_err(|problem| or_field(problem, "columns"))?.columns();
        select.columns =
            items.iter().zip(results.iter()).map(|(item, result)| item.describe(result)).collect();
        Ok(select)
    }

    /// The query for the rows that pass the filter and lie in the range.
    pub fn sql(&self, range: Option<&str>) -> String {
        self.sql_for(&self.list, range)
    }

    /// The same rows, with another select list.
    pub fn sql_for(&self, list: &str, range: Option<&str>) -> String {
        let filter = self.filter.as_deref().unwrap_or("TRUE");
        let range = range.unwrap_or("TRUE");
        format!("SELECT {TAG} {list} FROM {} WHERE ({filter}\n) AND {range}", self.table_sql)
    }
}

impl Item<'_> {
    fn sql(&self) -> String {
        match self.column {
            None => format!("{}\n", self.text),
            // Servers send a BIT as bytes or as digits, depending on the plan.
            Some(TableColumn { name, data_type, full_type, .. }) if data_type == "bit" => {
                let sign = if full_type == "bit(64)" { "UNSIGNED" } else { "SIGNED" };
                format!("CAST({} AS {sign})", quote(name))
            }
            Some(column) => quote(&column.name),
        }
    }

    fn describe(&self, result: &Column) -> SourceColumn {
        SourceColumn {
            capacity: None,
            comment: String::new(),
            name: self.column.map_or(self.text, |column| &column.name).into(),
            source_type: self.column.map_or("expression", |column| &column.full_type).into(),
            column_type: decode::column_type(result),
            primary_key: self.column.is_some_and(|column| column.key_position.is_some()),
        }
    }
}

fn or_field(problem: Problem, field: &str) -> Problem {
    if problem.field.is_some() { problem } else { problem.field(field) }
}

async fn check_expression(session: &mut Conn, table: &Table, text: &str) -> Result<()> {
    let sql = format!("SELECT {TAG} {text}\n FROM {}", table.sql);
    let is_name = text.trim().chars().all(|c| c.is_alphanumeric() || "_$`".contains(c));
    if is_name && session.prep(&sql).await.is_err_and(|error| !error.is_fatal()) {
        return Err(table.no_column(text));
    }
    let what = format!("The column `{text}`");
    match &prepare(session, table, &sql, &what).await?.columns()[..] {
        [result] if result.column_type() == ColumnType::MYSQL_TYPE_BIT => Err(Problem::invalid(
            format!("{what} gives a BIT, which servers send in several ways."),
        )
        .fix("Add `+ 0` to read it as a number.")),
        [_] => Ok(()),
        _ => Err(Problem::invalid(format!("{what} is not one value."))
            .fix("List each column or expression by itself.")),
    }
}

async fn check_filter(session: &mut Conn, table: &Table, filter: &str) -> Result<()> {
    // Only a whole condition is valid both ways. One like `a) OR (b` would undo a range.
    for condition in [format!("{filter}\n"), format!("({filter}\n)")] {
        let sql = format!("SELECT {TAG} 1 FROM {} WHERE {condition}", table.sql);
        prepare(session, table, &sql, "The filter").await?;
    }
    Ok(())
}

async fn prepare(session: &mut Conn, table: &Table, sql: &str, what: &str) -> Result<Statement> {
    let placeholder = || {
        Problem::invalid(format!("{what} holds a placeholder, such as `?` or `:name`."))
            .fix("Write a parameter as ${name}.")
    };
    match session.prep(sql).await {
        Ok(statement) if statement.num_params() == 0 => Ok(statement),
        Ok(_) | Err(Error::Driver(mysql_async::DriverError::MixedParams)) => Err(placeholder()),
        // Nothing has run, so the server's words quote only the job's own SQL.
        Err(Error::Server(error))
            if !matches!(error.code, errors::TABLE_DENIED | errors::COLUMN_DENIED) =>
        {
            let (name, cause) = (&table.name, error.message.trim_end_matches('.'));
            let problem = Problem::invalid(format!("{what} is not valid for `{name}`: {cause}."))
                .fix("Write it in MySQL's SQL. A filter is one condition, without WHERE or LIMIT.");
            let unknown = cause.split('\'').nth(1).filter(|_| error.code == errors::UNKNOWN_COLUMN);
            Err(unknown.map_or(problem, |column| table.no_column(column)))
        }
        Err(error) => Err(errors::reading(&error, &table.name)),
    }
}
