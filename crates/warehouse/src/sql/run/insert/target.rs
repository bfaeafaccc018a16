//! Which of a query's columns go where.

use datafusion::{
    common::ScalarValue,
    logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, lit},
};
use headrace_api::{
    Problem, Result,
    problem::Position,
    table::{Column, PartitionValues, TableDefinition},
    words::count,
};

use crate::sql::{
    errors::Planned,
    syntax::Insert,
    typing::{Binder, Typed},
};

pub(in crate::sql::run) struct Target {
    /// The values of the first partition levels. The others are dynamic.
    pub fixed: PartitionValues,
    /// The columns that the query fills, in its order.
    pub filled: Vec<Column>,
}

impl Target {
    pub fn new(definition: &TableDefinition, insert: &Insert) -> Result<Self> {
        let fixed = fixed_values(definition, insert)?;
        let dynamic = &definition.partition_columns[fixed.len()..];
        let mut filled = match &insert.columns {
            None => definition.columns.clone(),
            Some(names) => listed(definition, dynamic, names)?,
        };
        let unlisted: Vec<_> =
            dynamic.iter().filter(|level| !filled.contains(level)).cloned().collect();
        filled.extend(unlisted);
        Ok(Self { fixed, filled })
    }

    /// Every column of an unpartitioned table.
    pub fn whole(definition: &TableDefinition) -> Self {
        Self { fixed: Vec::new(), filled: definition.columns.clone() }
    }

    /// Takes the names of the rows' columns for a column list.
    pub fn fill_by_name(
        &mut self,
        definition: &TableDefinition,
        rows: &LogicalPlan,
        at: Position,
    ) -> Result<()> {
        let dynamic = &definition.partition_columns[self.fixed.len()..];
        let names = rows.schema().fields().iter().map(|field| (field.name().to_lowercase(), at));
        self.filled = listed(definition, dynamic, &Vec::from_iter(names))?;
        match dynamic.iter().find(|level| !self.filled.contains(level)) {
            Some(Column { name, .. }) => {
                Err(Problem::invalid(format!("The rows have no column `{name}`.")).at(at))
            }
            None => Ok(()),
        }
    }

    /// Gives the table's columns, then the dynamic levels.
    pub fn shape(
        &self,
        definition: &TableDefinition,
        rows: LogicalPlan,
        binder: Binder,
    ) -> Result<LogicalPlan> {
        let (schema, table) = (rows.schema(), &definition.name);
        if schema.fields().len() != self.filled.len() {
            let (wanted, given) =
                (count(self.filled.len() as u64, "column"), schema.fields().len());
            return Err(Problem::invalid(format!(
                "The INSERT fills {wanted} of `{table}`, but its rows have {given}."
            ))
            .fix("Columns go by position. A partition that is given a value is not among them."));
        }
        let dynamic = &definition.partition_columns[self.fixed.len()..];
        let stored = definition.columns.iter().chain(dynamic).map(|column| {
            let value = match self.filled.iter().position(|filled| filled.name == column.name) {
                Some(index) => Expr::from(schema.qualified_field(index)),
                None => lit(ScalarValue::Null),
            };
            Ok(binder.store(Typed::of(value, schema)?, column)?.alias(&column.name))
        });
        let stored = stored.collect::<Result<Vec<_>>>()?;
        LogicalPlanBuilder::from(rows).project(stored).and_then(LogicalPlanBuilder::build).planned()
    }
}

fn fixed_values(definition: &TableDefinition, insert: &Insert) -> Result<PartitionValues> {
    let (table, levels) = (&definition.name, &definition.partition_columns);
    let (fixed, dynamic) = levels.split_at(insert.fixed_levels.len().min(levels.len()));
    let value = |level: &Column| {
        let part = insert.fixed_levels.iter().find(|part| part.column == level.name)?;
        Some(level.partition_value(&part.value))
    };
    let names_the_rest = insert.dynamic_levels.iter().eq(dynamic.iter().map(|level| &level.name));
    match fixed.iter().map(value).collect() {
        Some(values) if names_the_rest && fixed.len() == insert.fixed_levels.len() => values,
        _ if levels.is_empty() => {
            Err(Problem::invalid(format!("`{table}` is not partitioned."))
                .fix("Leave out PARTITION."))
        }
        _ => {
            let names: Vec<_> = levels.iter().map(|level| level.name.as_str()).collect();
            Err(Problem::invalid(format!("`{table}` is partitioned by {}.", names.join(", "))).fix(format!(
                "Write PARTITION ({}='…'), or PARTITION ({}) to take the values from the last columns. Levels with a value come first.",
                names.join("='…', "),
                names.join(", "),
            )))
        }
    }
}

fn listed(
    definition: &TableDefinition,
    dynamic: &[Column],
    names: &[(String, Position)],
) -> Result<Vec<Column>> {
    let known = || definition.columns.iter().chain(dynamic);
    let mut filled: Vec<Column> = Vec::new();
    for (name, at) in names {
        let column = known().find(|column| column.name == *name).ok_or_else(|| {
            let problem =
                Problem::invalid(format!("`{}` has no column `{name}` to fill.", definition.name));
            problem.suggest(name, known().map(|column| column.name.as_str())).at(*at)
        })?;
        if filled.contains(column) {
            return Err(Problem::invalid(format!("The column `{name}` is listed twice.")).at(*at));
        }
        filled.push(column.clone());
    }
    Ok(filled)
}
