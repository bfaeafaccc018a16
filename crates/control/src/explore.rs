//! Finding a table, and having a runner sum up its columns.

use headrace_api::{
    Problem, ProblemKind, Result,
    explore::{ProfileTable, Search, SearchTables, TableHit, TableProfile},
    job::{Output, TableName, Work},
    table::{PartitionValues, TableDefinition},
    words::count,
};

use crate::{Control, access::Permit, catalog, grants, jobs, sources::inspect::wrong_answer};

const MAX_SEARCH_CHARS: usize = 200;

pub async fn search(
    control: Control,
    permit: Permit,
    request: SearchTables,
) -> Result<Vec<TableHit>> {
    if request.words.chars().count() > MAX_SEARCH_CHARS {
        let message = format!("A search has at most {MAX_SEARCH_CHARS} characters.");
        return Err(Problem::new(ProblemKind::TooLarge, message).field("words"));
    }
    let tables = catalog::all(&mut *control.store.read().await?, &permit.workspace).await?;
    Ok(Search::new(&request.words).among(tables.iter().map(|table| &table.definition)))
}

pub async fn profile(
    control: Control,
    permit: Permit,
    request: ProfileTable,
) -> Result<TableProfile> {
    let (ProfileTable { env, table, partition, .. }, scope) = (request, &permit.workspace);
    let mut db = control.store.read().await?;
    let table = catalog::find(&mut db, scope, env, &table).await?;
    let (sight, definition) = (grants::sight(&mut db, &permit, &table).await?, table.definition);
    drop(db);
    let withheld = definition.partition_columns.iter().find(|level| sight.withholds(&level.name));
    if let Some(level) = withheld.filter(|_| partition.is_some()) {
        return Err(Problem::forbidden(format!("The values of `{}` are withheld.", level.name))
            .fix("Profile the whole table.")
            .field("partition"));
    }
    let partition = partition.map(|values| checked(&definition, &values)).transpose()?;
    let table = TableName { schema: scope.schema(env), table: definition.name };
    match jobs::ask(&control, &permit, env, &Work::Profile { table, partition }).await? {
        Output::Profile(profile) => Ok(profile),
        _ => Err(wrong_answer()),
    }
}

pub(crate) fn checked(table: &TableDefinition, values: &[String]) -> Result<PartitionValues> {
    let (name, levels) = (&table.name, &table.partition_columns);
    if values.len() != levels.len() {
        let message = format!("`{name}` has {}.", count(levels.len() as u64, "partition column"));
        return Err(Problem::invalid(message)
            .fix("Give one value for each, in order, or no partition.")
            .field("partition"));
    }
    levels.iter().zip(values).map(|(level, value)| level.partition_value(value)).collect()
}
