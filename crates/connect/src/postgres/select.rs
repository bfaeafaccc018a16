//! A reader's query.
//!
//! Users' SQL only ever travels in prepared statements, which hold one statement each. The server
//! first parses each piece by itself, so none can close a bracket of ours, and a line break follows
//! it, so that a trailing comment hides nothing.

use headrace_api::{Problem, Result, source::SourceColumn, sync::DatabaseReader};
use tokio_postgres::{Column, Error, Statement, error::SqlState};

use super::{
    errors,
    names::quote,
    server::Session,
    table::{Table, TableColumn},
    types::ValueType,
};

pub struct Select {
    /// The table as the user wrote it, or `query`.
    pub object: String,
    pub from: Base,
    pub columns: Vec<SourceColumn>,
    pub types: Vec<ValueType>,
}

pub enum Base {
    Table(Listing),
    Query(String),
}

/// Some of a table's rows and columns.
pub struct Listing {
    pub table: Table,
    /// The listed items that are not columns.
    pub expressions: Vec<String>,
    list: String,
    filter: String,
}

impl Listing {
    /// The query for the rows that pass the filter and lie in the range.
    pub fn sql(&self, range: &str) -> String {
        self.sql_for(&self.list, range)
    }

    /// The same rows, with another select list.
    pub fn sql_for(&self, list: &str, range: &str) -> String {
        self.spell(list, "", range)
    }

    /// The same rows, without those of the table's children.
    pub fn sql_only(&self, range: &str) -> String {
        self.spell(&self.list, "ONLY ", range)
    }

    fn spell(&self, list: &str, only: &str, range: &str) -> String {
        let Self { table, filter, .. } = self;
        format!("SELECT {list} FROM {only}{} WHERE ({filter}\n) AND {range}", table.relation.sql)
    }
}

impl Select {
    /// Has the server check the reader's SQL, without running anything.
    pub async fn check(session: &Session, reader: &DatabaseReader) -> Result<Self> {
        let select = match reader.has_query() {
            true => Self::of_query(session, &reader.query).await?,
            false => Self::of_table(session, reader).await?,
        };
        if select.columns.is_empty() {
            return Err(Problem::invalid(format!("`{}` has no columns.", select.object))
                .fix("Read a table or a SELECT that has some.")
                .field(if reader.has_query() { "query" } else { "table" }));
        }
        Ok(select)
    }

    /// The query for all its rows.
    pub fn sql(&self) -> String {
        match &self.from {
            Base::Table(listing) => listing.sql("true"),
            Base::Query(query) => format!("SELECT * FROM ({query}\n) query"),
        }
    }

    /// Sends the rows of a query with this one's columns, in a form that we decode.
    pub fn copy(&self, query: &str) -> String {
        let names: Vec<_> = (0..self.types.len()).map(|index| format!("c{index}")).collect();
        let item =
            |(name, value): (&String, &ValueType)| value.as_text(name).unwrap_or(name.into());
        let list = names.iter().zip(&self.types).map(item).collect::<Vec<_>>().join(", ");
        let names = names.join(", ");
        format!("COPY (SELECT {list} FROM ({query}) copied ({names})) TO STDOUT (FORMAT binary)")
    }

    /// A problem with reading it, at the reader's own field.
    pub fn failed(&self, error: &Error) -> Problem {
        let problem = errors::on_table(error, &self.object);
        match (&self.from, problem.field.as_deref()) {
            (Base::Query(_), Some("table")) => problem.field("query"),
            _ => problem,
        }
    }

    async fn of_query(session: &Session, query: &str) -> Result<Self> {
        let query = query.trim_end_matches(|c: char| c == ';' || c.is_whitespace());
        let piece = Piece { what: "The query", field: "query", object: "query" };
        let statement = piece.prepare(session, query).await?;
        let select = Self {
            object: "query".into(),
            from: Base::Query(query.into()),
            columns: statement
                .columns()
                .iter()
                .map(|column| result(column.name(), column))
                .collect(),
            types: statement.columns().iter().map(Into::into).collect(),
        };
        // Only a SELECT that changes nothing is valid as a subquery.
        piece.prepare(session, &select.sql()).await?;
        Ok(select)
    }

    async fn of_table(session: &Session, reader: &DatabaseReader) -> Result<Self> {
        let table = Table::find(session, &reader.table).await?;
        let plain = |column: &TableColumn| {
            (quote(&column.name), (column.describe(), column.value_type.clone()))
        };
        let (mut items, mut expressions) = (Vec::new(), Vec::new());
        if reader.columns.is_empty() {
            items.extend(table.columns.iter().map(plain));
        }
        for text in &reader.columns {
            if let Some(column) = table.column(text) {
                items.push(plain(column));
            } else {
                items.push((format!("{text}\n"), check_expression(session, &table, text).await?));
                expressions.push(text.clone());
            }
        }
        let (list, (columns, types)): (Vec<_>, _) = items.into_iter().unzip();
        let filter = check_filter(session, &table, reader.filter.trim()).await?.into();
        let listing = Listing { table, expressions, list: list.join(", "), filter };
        let object = listing.table.name.clone();
        if !listing.expressions.is_empty() {
            let piece = Piece { what: "The list of columns", field: "columns", object: &object };
            piece.prepare(session, &listing.sql("true")).await?;
        }
        Ok(Self { object, from: Base::Table(listing), columns, types })
    }
}

fn result(name: &str, column: &Column) -> SourceColumn {
    let type_name = column.type_().name();
    let type_name =
        type_name.strip_prefix('_').map_or(type_name.into(), |item| format!("{item}[]"));
    ValueType::from(column).describe(name, &type_name)
}

async fn check_expression(
    session: &Session,
    table: &Table,
    text: &str,
) -> Result<(SourceColumn, ValueType)> {
    let what = format!("The column `{text}`");
    let piece = Piece { what: &what, field: "columns", object: &table.name };
    let outcome =
        session.client.prepare(&format!("SELECT {text}\n FROM {}", table.relation.sql)).await;
    let is_name = text.trim().chars().all(|c| c.is_alphanumeric() || "_$\"".contains(c));
    if is_name && outcome.as_ref().is_err_and(|error| errors::complaint(error).is_some()) {
        return Err(table.no_column(text).field("columns"));
    }
    match piece.judge(outcome)?.columns() {
        [column] => Ok((result(text, column), column.into())),
        _ => Err(Problem::invalid(format!("{what} is not one value."))
            .fix("List each column or expression by itself.")
            .field("columns")),
    }
}

async fn check_filter<'a>(session: &Session, table: &Table, filter: &'a str) -> Result<&'a str> {
    if filter.is_empty() {
        return Ok("true");
    }
    let piece = Piece { what: "The filter", field: "filter", object: &table.name };
    // Only a whole condition is valid both ways. One like `a) OR (b` would undo a range.
    for condition in [format!("{filter}\n"), format!("({filter}\n)")] {
        piece
            .prepare(session, &format!("SELECT FROM {} WHERE {condition}", table.relation.sql))
            .await?;
    }
    Ok(filter)
}

/// A piece of the user's SQL.
struct Piece<'a> {
    what: &'a str,
    field: &'a str,
    object: &'a str,
}

impl Piece<'_> {
    async fn prepare(&self, session: &Session, sql: &str) -> Result<Statement> {
        self.judge(session.client.prepare(sql).await)
    }

    fn judge(&self, outcome: Result<Statement, Error>) -> Result<Statement> {
        let Self { what, field, object } = *self;
        let error = match outcome {
            Ok(statement) if statement.params().is_empty() => return Ok(statement),
            Ok(_) => {
                return Err(Problem::invalid(format!("{what} holds a placeholder, such as `$1`."))
                    .fix("Write a parameter as ${name}.")
                    .field(field));
            }
            Err(error) => error,
        };
        let Some(cause) = errors::complaint(&error) else {
            return Err(errors::on_table(&error, object));
        };
        let fix = match (field, error.code()) {
            (_, Some(&SqlState::UNDEFINED_COLUMN | &SqlState::UNDEFINED_TABLE)) => {
                "Check the name. In SQL, one with capitals or spaces goes in double quotes."
            }
            ("query", _) => "Write one SELECT in PostgreSQL's SQL, with nothing after it.",
            ("filter", _) => "Write one condition in PostgreSQL's SQL, without WHERE or LIMIT.",
            _ => "Write it in PostgreSQL's SQL.",
        };
        Err(Problem::invalid(format!("{what} is not valid: {cause}.")).fix(fix).field(field))
    }
}
