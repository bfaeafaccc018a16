//! How much of a table a grant gives. Columns are kept by id, so that it follows renames.

use headrace_api::{
    Env, Problem, Result, Timestamp, Uuid,
    grant::{MAX_REASON_CHARS, MAX_ROW_FILTER_CHARS, Terms},
    job::{FilterPart, Output, Work},
    table::{Column, TableDefinition},
};
use serde::{Deserialize, Serialize};

use crate::{
    Control, access::Permit, catalog::Entry, jobs, sources::inspect::wrong_answer, store::now,
};

/// Stands in the terms that users see for a column that the table no longer has.
const GONE: &str = "(dropped column)";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Extent {
    /// None for all.
    pub columns: Option<Vec<Uuid>>,
    pub row_filter: Option<Vec<FilterPart>>,
    pub clear: bool,
}

pub(super) fn column_of(table: &TableDefinition, id: Uuid) -> Option<&Column> {
    table.all_columns().find(|column| column.id == Some(id))
}

impl Extent {
    /// Checks terms against the table. A runner plans the row filter, since that runs users' SQL.
    pub async fn checked(
        control: &Control,
        permit: &Permit,
        table: &Entry,
        terms: &Terms,
    ) -> Result<Self> {
        Self::of(control, permit, table, terms).await.map_err(|problem| problem.within("terms"))
    }

    async fn of(control: &Control, permit: &Permit, table: &Entry, terms: &Terms) -> Result<Self> {
        let definition = &table.definition;
        require_future(terms.expires_at)?;
        let condition = terms.row_filter.as_deref().map(str::trim);
        if table.is_view() && (terms.columns.is_some() || condition.is_some() || terms.clear) {
            let message = format!("`{}` is a view, which is granted whole.", definition.name);
            return Err(Problem::invalid(message)
                .fix("Set columns, rows and clear values in the grants on its tables."));
        }
        let columns = terms.columns.as_deref().map(|names| column_ids(definition, names));
        let columns = columns.transpose()?;
        let row_filter = match condition {
            Some(condition) => {
                let parts = row_filter(control, permit, definition, condition).await;
                Some(parts.map_err(|problem| problem.field("row_filter"))?)
            }
            None => None,
        };
        Ok(Self { columns, row_filter, clear: terms.clear })
    }

    pub fn gives(&self, column: &Column) -> bool {
        self.columns.as_ref().is_none_or(|ids| column.id.is_some_and(|id| ids.contains(&id)))
    }

    pub fn filtered_columns(&self) -> impl Iterator<Item = Uuid> {
        self.row_filter.iter().flatten().filter_map(|part| match part {
            FilterPart::Column(id) => Some(*id),
            FilterPart::Text(_) => None,
        })
    }

    /// Whether the table has all that its row filter reads, and something that it gives.
    pub fn fits(&self, table: &TableDefinition) -> bool {
        self.filtered_columns().all(|id| column_of(table, id).is_some())
            && table.all_columns().any(|column| self.gives(column))
    }

    /// The row filter, with the names that its columns have in `table`.
    pub fn condition(&self, table: &TableDefinition) -> Option<String> {
        let spelled = |part: &FilterPart| match part {
            FilterPart::Text(text) => text.clone(),
            FilterPart::Column(id) => column_of(table, *id).map_or(GONE.into(), Column::sql_name),
        };
        self.row_filter.as_ref().map(|parts| parts.iter().map(spelled).collect())
    }

    pub fn terms(&self, table: &TableDefinition, expires_at: Option<Timestamp>) -> Terms {
        let given = table.all_columns().filter(|column| self.gives(column));
        Terms {
            columns: self.columns.as_ref().map(|_| given.map(|it| it.name.clone()).collect()),
            row_filter: self.condition(table),
            clear: self.clear,
            expires_at,
        }
    }
}

fn require_future(expires_at: Option<Timestamp>) -> Result<()> {
    if expires_at.is_some_and(|time| time <= now()) {
        return Err(Problem::invalid("The grant's end has passed.")
            .fix("Give a later time, or none.")
            .field("expires_at"));
    }
    Ok(())
}

fn column_ids(table: &TableDefinition, names: &[String]) -> Result<Vec<Uuid>> {
    if names.is_empty() {
        return Err(Problem::invalid("A grant gives at least one column.")
            .fix("Choose some, or leave the list out to give all.")
            .field("columns"));
    }
    let id = |name: &String| {
        let name = name.trim().to_lowercase();
        table.all_columns().find(|it| it.name == name).and_then(|it| it.id).ok_or_else(|| {
            Problem::invalid(format!("`{}` has no column `{name}`.", table.name))
                .suggest(&name, table.all_columns().map(|column| column.name.as_str()))
                .field("columns")
        })
    };
    let mut ids = names.iter().map(id).collect::<Result<Vec<_>>>()?;
    ids.sort();
    ids.dedup();
    Ok(ids)
}

async fn row_filter(
    control: &Control,
    permit: &Permit,
    table: &TableDefinition,
    condition: &str,
) -> Result<Vec<FilterPart>> {
    // An empty one is more likely a variable that was never set than a wish for all rows.
    if !(1..=MAX_ROW_FILTER_CHARS).contains(&condition.chars().count()) {
        let message = format!("A row filter has 1 to {MAX_ROW_FILTER_CHARS} characters.");
        return Err(Problem::invalid(message).fix("Leave it out to give all rows."));
    }
    let work = Work::CheckRowFilter { condition: condition.into(), definition: table.clone() };
    match jobs::ask(control, permit, Env::Prod, &work).await? {
        Output::RowFilter(parts) => Ok(parts),
        _ => Err(wrong_answer()),
    }
}

/// A reason or an answer, trimmed.
pub(super) fn remark<'a>(field: &str, text: &'a str) -> Result<&'a str> {
    if text.chars().count() > MAX_REASON_CHARS {
        let message = format!("A {field} has at most {MAX_REASON_CHARS} characters.");
        return Err(Problem::invalid(message).field(field));
    }
    Ok(text.trim())
}
