//! `sync database` and `sync tables`.

use clap::Args;
use headrace_api::{
    Problem, Result, Uuid,
    database_sync::{
        DatabasePlan, DatabaseSync, IncrementRule, ListTableCopies, PlanDatabaseSync, PlannedCopy,
        RunDatabaseSync,
    },
    params::Params,
    source::{GetSource, SourceKind},
    stream::{TableChoice, TablePattern},
    table::PartitionPart,
    words::count,
};

use super::{runs::run_to_end, shards::ShardOptions};
use crate::cli::{context::Context, input::Parameters, output::result, rows::Cell};

#[derive(Args)]
pub struct Database {
    /// A MySQL or PostgreSQL data source, or one whose connector lists tables
    #[arg(long, value_name = "NAME")]
    source: String,
    /// Names or patterns with * and ?. All tables unless given, or unless there are only shards
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    tables: Vec<String>,
    /// Names or patterns of tables to leave out
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    except: Vec<String>,
    /// MySQL's database, or PostgreSQL's schema, or a pattern. Unless given, the data source's
    /// own database, with all its schemas
    #[arg(long, value_name = "NAME")]
    database: Option<String>,
    /// Copy a table or a view under this name
    #[arg(long, value_name = "[DATABASE:]TABLE=TARGET", value_parser = pair)]
    rename: Vec<(String, String)>,
    #[command(flatten)]
    groups: ShardOptions,
    /// The warehouse's names, from {table}, {database} and {source}, as in ods_{table}
    #[arg(long, value_name = "RULE", default_value_t = DatabaseSync::default().naming)]
    naming: String,
    /// Write this partition of every table, as in 'dt=${bizdate}'
    #[arg(long, value_name = "COLUMN=VALUE", value_delimiter = ',', value_parser = pair)]
    partition: Vec<(String, String)>,
    /// The lifecycle of the tables that it creates
    #[arg(long, value_name = "DAYS")]
    lifecycle: Option<u32>,
    /// Later runs merge in only the rows that are new by the first of these columns that a table has
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    cursor: Vec<String>,
    /// How far behind a cursor each run starts
    #[arg(long, value_name = "SECONDS", requires = "cursor")]
    overlap: Option<u64>,
    /// Have the first run only set the cursors
    #[arg(long, requires = "cursor")]
    changes_only: bool,
    /// The most connections to the data source at once
    #[arg(long, value_name = "N", default_value_t = DatabaseSync::default().connections)]
    connections: u32,
    /// Take over warehouse tables of the same names that hold other rows
    #[arg(long)]
    replace_existing: bool,
    /// Read MySQL's 0000-00-00 as NULL
    #[arg(long)]
    zero_dates_as_null: bool,
    /// Only print each table's DDL and what stands in the way
    #[arg(long)]
    plan: bool,
    /// Only print the sync as the code of a workflow's database-sync node
    #[arg(long, conflicts_with = "plan")]
    print: bool,
    #[command(flatten)]
    parameters: Parameters,
    #[command(flatten)]
    place: super::group::GroupOption,
}

#[derive(Args)]
pub struct Tables {
    run: Uuid,
    /// In a workflow's run, the node
    #[arg(default_value = "database")]
    node: String,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("it has no =")?;
    Ok((name.trim().into(), value.trim().into()))
}

impl Database {
    pub async fn run(self, context: Context) -> Result<()> {
        let (workspace, env) = (context.workspace().await?, context.env);
        let source = GetSource { workspace: workspace.clone(), source: self.source.clone() };
        let sync = self.definition(context.call(source).await?.kind);
        let (params, group) = (Params::from(self.parameters), self.place.group);
        if self.print {
            result(&sync.checked()?.to_json())
        } else if self.plan {
            show(&context.call(PlanDatabaseSync { workspace, env, sync, params, group }).await?)
        } else {
            let start = RunDatabaseSync { workspace: workspace.clone(), env, sync, params, group };
            run_to_end(&context, workspace, start).await
        }
    }

    fn definition(&self, kind: SourceKind) -> DatabaseSync {
        let whole = if kind == SourceKind::Postgres { "*" } else { "" };
        let pattern = |pattern: &str| TablePattern {
            database: self.database.clone().unwrap_or_else(|| whole.into()),
            pattern: pattern.trim().into(),
            except: self.except.iter().map(|text| text.trim().into()).collect(),
            ..TablePattern::default()
        };
        let mut shards = Vec::new();
        self.groups.add_to(&mut shards);
        let patterns = match self.tables.is_empty() && shards.is_empty() {
            true => vec![pattern("*")],
            false => self.tables.iter().map(|text| pattern(text)).collect(),
        };
        let renamed = |(table, target): &(String, String)| {
            let own = self.database.as_deref().filter(|name| !name.contains(['*', '?']));
            let qualified = table.split_once(':');
            let (database, table) = qualified.unwrap_or((own.unwrap_or_default(), table));
            let (database, table, target) = (database.into(), table.into(), Some(target.clone()));
            TableChoice { database, table, target, exclude: Vec::new() }
        };
        let part = |(column, value)| PartitionPart { column, value };
        DatabaseSync {
            source: self.source.clone(),
            tables: self.rename.iter().map(renamed).collect(),
            patterns,
            shards,
            naming: self.naming.clone(),
            partition: self.partition.iter().cloned().map(part).collect(),
            lifecycle_days: self.lifecycle,
            increment: (!self.cursor.is_empty()).then(|| IncrementRule {
                columns: self.cursor.clone(),
                overlap_seconds: self.overlap.unwrap_or(IncrementRule::default().overlap_seconds),
                changes_only: self.changes_only,
            }),
            connections: self.connections,
            replace_existing: self.replace_existing,
            zero_dates_as_null: self.zero_dates_as_null,
        }
    }
}

/// Prints SQL that makes the tables. It fails if a run would.
fn show(plan: &DatabasePlan) -> Result<()> {
    // A line break in a source's name must not end its comment.
    let remark = |text: String| format!("-- {}\n", text.replace(char::is_control, " "));
    let described = |table: &PlannedCopy| {
        let PlannedCopy { from, target, action, ddl, changes, cursor, problem, .. } = table;
        let rows = cursor.as_ref().map(|name| format!(", new rows by {name}")).unwrap_or_default();
        let head = format!("{from} → {target}: {action}{rows}");
        let remarks = changes.iter().cloned().chain(problem.as_ref().map(Problem::to_string));
        [head].into_iter().chain(remarks).map(remark).collect::<String>() + ddl
    };
    let refusals = plan.refusals.iter().map(|problem| remark(problem.to_string()));
    result(&Vec::from_iter(plan.tables.iter().map(described).chain(refusals)).join("\n\n"))?;
    let tables = plan.tables.iter().filter_map(|table| table.problem.as_ref());
    let problems: Vec<_> = plan.refusals.iter().chain(tables).collect();
    let Some(&first) = problems.first() else { return Ok(()) };
    let all = count(problems.len() as u64, "problem");
    Err(Problem { message: format!("The plan has {all}. {}", first.message), ..first.clone() })
}

impl Tables {
    pub async fn run(self, context: Context) -> Result<()> {
        let (Self { run, node }, env) = (self, context.env);
        let workspace = context.workspace().await?;
        let tables = context.call(ListTableCopies { workspace, env, run, node }).await?;
        context.format.list(&tables, |table| {
            [
                Cell::text("from", &table.from),
                Cell::text("target", &table.target),
                Cell::text("state", table.state),
                Cell::number("attempt", u64::from(table.attempt)),
                Cell::number("rows_read", table.progress.rows_read),
                Cell::number("rows_written", table.progress.rows_written),
                Cell::optional("problem", table.problem.as_ref()),
            ]
        })
    }
}
