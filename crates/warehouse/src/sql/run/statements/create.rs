//! `CREATE TABLE` and `CREATE VIEW`.

use std::collections::HashSet;

use datafusion::{logical_expr::LogicalPlan, sql::sqlparser::ast::Query};
use headrace_api::{
    Problem, ProblemKind, Result,
    history::Operation,
    job::{CatalogChange, Intent, Replace, TableName, TableWrite},
    problem::Position,
    table::{Column, TableDefinition},
    words::count,
};

use super::{Outcome, Run, full_name, stays, taken};
use crate::sql::{
    errors::near,
    plan::result_name,
    run::{
        insert::{Files, Target},
        lineage::in_order,
    },
    syntax::{CreateTable, CreateView, Name, Shape},
    typing::kind_of,
};

impl Run<'_> {
    pub(super) async fn create_table(&self, create: CreateTable) -> Result<Outcome> {
        let CreateTable { table: name, if_not_exists, shape, mut definition } = create;
        if let Shape::Like(model) = shape {
            let model = self.described(&model, Intent::Read).await?.table.definition;
            definition.columns = model.columns;
            definition.partition_columns = model.partition_columns;
            definition.all_columns_mut().for_each(|column| column.id = None);
            if definition.comment.is_empty() {
                definition.comment = model.comment;
            }
            definition = checked(definition, &name)?;
        }
        let schema = name.resolve(self.session.schema).schema;
        let change =
            CatalogChange::CreateTable { schema, definition, if_not_exists, or_replace: false };
        self.create(change, &name, "").await
    }

    /// The table appears with all its rows, or not at all.
    pub(super) async fn create_table_as(
        &mut self,
        create: CreateTable,
        query: Box<Query>,
        at: Position,
    ) -> Result<Outcome> {
        let CreateTable { table: name, if_not_exists, definition, .. } = create;
        let resolved = name.resolve(self.session.schema);
        match self.described(&name, Intent::Read).await {
            Ok(_) if if_not_exists => return Ok(stays(&full_name(&resolved))),
            Ok(_) => return Err(taken(&resolved).at(name.at)),
            Err(Problem { kind: ProblemKind::NotFound, .. }) => {}
            Err(problem) => return Err(problem),
        }
        let (rows, sources) = self.plan_traced(query, None, at).await?;
        let definition =
            checked(TableDefinition { columns: columns(&rows)?, ..definition }, &name)?;
        let rows = Target::whole(&definition).shape(&definition, rows, self.binder(at))?;
        let table = self.session.catalog.reserve(&resolved.schema, definition).await;
        let table = table.map_err(near(name.at))?;
        let lineage = self.inflows(&table, &sources, &in_order(&table.definition))?;

        let files = Files::new(self.session.storage, self.session.job, &table, Vec::new());
        let files = self.drain(format!("Create `{}`", table.full_name()), rows, files).await?;
        let detail = format!(" with {}", count(files.rows(), "row"));
        let write = TableWrite::new(&table, Operation::Create, Replace::Nothing);
        let write = TableWrite { files: files.files, lineage, ..write };
        self.create(CatalogChange::CreateReserved { write, if_not_exists }, &name, &detail).await
    }

    pub(super) async fn create_view(
        &mut self,
        create: CreateView,
        at: Position,
    ) -> Result<Outcome> {
        let CreateView { name, if_not_exists, or_replace, comment, .. } = create;
        let resolved = name.resolve(self.session.schema);
        let rows = self.plan_part(create.query, at).await?;
        if or_replace && self.pinned.has_read(&resolved) {
            return Err(Problem::invalid(format!("`{}` would read itself.", full_name(&resolved)))
                .fix("Give the new view another name.")
                .at(name.at));
        }
        let mut columns = columns(&rows)?;
        if !create.columns.is_empty() && create.columns.len() != columns.len() {
            let (named, given) = (count(create.columns.len() as u64, "column"), columns.len());
            let message = format!("The view names {named}, but its query gives {given}.");
            return Err(Problem::invalid(message).at(name.at));
        }
        // A view finds its columns by name where it can, so that it outlives changes under a `*`.
        let given = || create.columns.iter().map(|(name, _)| name);
        let own = || columns.iter().map(|column| &column.name);
        if given().collect::<HashSet<_>>() == own().collect() && !given().eq(own()) {
            return Err(Problem::invalid("The view swaps the names of its query's columns.")
                .fix("Name them in the query, with AS.")
                .at(name.at));
        }
        for (column, given) in columns.iter_mut().zip(create.columns) {
            (column.name, column.comment) = given;
        }
        let (TableName { schema, table }, view) = (resolved, Some(create.text));
        let definition =
            TableDefinition { name: table, comment, columns, view, ..TableDefinition::default() };
        let definition = checked(definition, &name)?;
        let change = CatalogChange::CreateTable { schema, definition, if_not_exists, or_replace };
        self.create(change, &name, "").await
    }
}

fn columns(rows: &LogicalPlan) -> Result<Vec<Column>> {
    let columns = rows.schema().fields().iter().enumerate().map(|(index, field)| {
        let name = result_name(field.name(), index);
        let kind = kind_of(field.data_type())?.ok_or_else(|| {
            Problem::invalid(format!("The column `{name}` is always NULL, so it has no type."))
                .fix("Give it one, as in CAST(NULL AS STRING).")
        })?;
        Ok(Column::new(name, kind))
    });
    columns.collect()
}

/// A statement's problem has a position, where a form's has a field.
pub(super) fn checked(definition: TableDefinition, name: &Name) -> Result<TableDefinition> {
    definition.checked().map_err(|problem| Problem { field: None, ..problem }.at(name.at))
}
