//! Has a runner compare a table in development with the one in production.

use headrace_api::{
    Env, Problem, ProblemKind, Result,
    capture::{Captured, Facet},
    diff::{DEFAULT_SAMPLES, DataDiff, DiffInput, DiffTable, DiffWork, MAX_SAMPLES},
    job::{Output, TableName, Work},
    quality::RuleKind,
    table::{MAX_COLUMNS, TableDefinition},
    words::grouped,
};

use crate::{
    Control,
    access::Permit,
    catalog::{self, Entry},
    explore, grants, jobs, quality,
    sources::inspect::wrong_answer,
    store::Db,
};

pub async fn compare(
    control: Control,
    permit: Permit,
    request: DiffTable,
    given_up: impl Future<Output = ()>,
) -> Result<DataDiff> {
    let work = work(&control, &permit, request).await?;
    let partition = label(&work.dev);
    let asked = Work::Diff(Box::new(work));
    let answer = jobs::ask_until(&control, &permit, Env::Dev, None, &asked, given_up).await?;
    let Output::Diff(diff) = answer else { return Err(wrong_answer()) };
    // A mistyped partition must not pass for one that is the same on both sides.
    if diff.dev.rows + diff.prod.rows == 0 && !partition.is_empty() {
        let message = format!("Neither environment has rows in the partition {partition}.");
        return Err(Problem::new(ProblemKind::NotFound, message)
            .fix("Check its values, or run the workflow for it in development first.")
            .field("partition"));
    }
    Ok(*diff)
}

async fn work(control: &Control, permit: &Permit, request: DiffTable) -> Result<DiffWork> {
    let DiffTable { table, partition, prod_partition, key, samples, .. } = request;
    let samples = samples.unwrap_or(DEFAULT_SAMPLES);
    if samples > MAX_SAMPLES {
        let message =
            format!("A diff shows at most {} rows of a kind.", grouped(MAX_SAMPLES.into()));
        return Err(Problem::invalid(message).fix("Use SQL to list more.").field("samples"));
    }
    if key.as_ref().is_some_and(|key| key.len() > MAX_COLUMNS) {
        return Err(Problem::invalid("The key has more columns than a table can.").field("key"));
    }
    let (db, scope) = (&mut *control.store.read().await?, &permit.workspace);
    let dev = catalog::find(db, scope, Env::Dev, &table).await?;
    let prod = catalog::find(db, scope, Env::Prod, &table).await?;
    // The runner is held to this too. Here a refusal needs no job.
    grants::sight(db, permit, &prod).await?;
    if partition.is_some() && prod_partition.is_none() {
        require_same_levels(&dev.definition, &prod.definition)?;
    }
    let input = |Entry { env, definition, .. }: &Entry, values: Option<&Vec<String>>| {
        let values = values.map(|values| explore::checked(definition, values)).transpose()?;
        let levels = definition.partition_columns.iter().map(|level| level.name.clone());
        Ok::<_, Problem>(DiffInput {
            table: TableName { schema: scope.schema(*env), table: definition.name.clone() },
            partition: levels.zip(values.unwrap_or_default()).collect(),
        })
    };
    Ok(DiffWork {
        dev: input(&dev, partition.as_ref())?,
        prod: input(&prod, prod_partition.as_ref().or(partition.as_ref()))?,
        key_is_optional: key.is_none(),
        key: match key {
            Some(names) => names.iter().map(|name| name.trim().to_lowercase()).collect(),
            None => own_key(db, &dev).await?,
        },
        samples,
    })
}

async fn own_key(db: &mut Db, table: &Entry) -> Result<Vec<String>> {
    if let Some(Captured { facet: Facet::State | Facet::Base, key, .. }) = &table.captured {
        return Ok(key.clone());
    }
    let mut rules = quality::in_force(db, table).await?.into_iter();
    let unique = rules.find(|rule| rule.test.kind() == RuleKind::Unique);
    Ok(unique.map(|rule| rule.test.columns().to_vec()).unwrap_or_default())
}

fn require_same_levels(dev: &TableDefinition, prod: &TableDefinition) -> Result<()> {
    let [of_dev, of_prod] =
        [dev, prod].map(|table| Vec::from_iter(table.partition_columns.iter().map(|it| &it.name)));
    if of_dev == of_prod {
        return Ok(());
    }
    Err(Problem::invalid(format!("`{}` has other partition columns in production.", dev.name))
        .fix("Name production's partition too, or compare the whole table.")
        .field("partition"))
}

fn label(input: &DiffInput) -> String {
    let parts = input.partition.iter().map(|(level, value)| format!("{level}={value}"));
    parts.collect::<Vec<_>>().join("/")
}
