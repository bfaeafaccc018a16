mod file;
pub mod release;
mod results;

use std::path::PathBuf;

use clap::Subcommand;
use headrace_api::{
    Env, Problem, Result, Uuid,
    quality::{
        CheckTable, DiscardBatch, GetRules, ListRules, PublishBatch, Rule, SaveRules, SuggestRules,
        rule_changes,
    },
    words::count,
};

use super::table::partition_values;
use crate::cli::{
    context::Context,
    input::text_file,
    output::{note, write},
    rows::Cell,
};

#[derive(Subcommand)]
pub enum Command {
    /// List the rules that hold in the environment
    List { table: Option<String> },
    /// Replace a table's rules in development with those of a file
    Apply {
        #[arg(value_name = "FILE.toml")]
        file: PathBuf,
    },
    /// Print a table's rules as such a file
    Export { table: String },
    /// Print such a file with the draft's rules, and more that the table's rows speak for
    Suggest {
        table: String,
        /// Such as dt=20270131 [default: the latest]
        #[arg(long, value_name = "LABEL")]
        partition: Option<String>,
    },
    /// Check the rows that a table has now. Exits with 1 if a strong rule fails
    Check {
        table: String,
        /// Such as dt=20270131 [default: the latest]
        #[arg(long, value_name = "LABEL")]
        partition: Option<String>,
    },
    /// Commit a table's rules, and deploy them to production
    Deploy(release::Deploy),
    /// List the versions of a table's rules
    Versions { table: String },
    /// List what a table's checks have found, newest first
    Results {
        table: String,
        /// How many checks
        #[arg(long, default_value_t = 10)]
        limit: usize,
    },
    /// Print some of the rows that broke a rule
    Rows { check: Uuid, rule: String },
    /// List the batches that strong rules hold
    Held {
        table: Option<String>,
        /// Also those that are no longer held
        #[arg(long)]
        all: bool,
        #[arg(long, default_value_t = 50)]
        limit: usize,
    },
    /// Show why a batch is held
    Show { batch: Uuid },
    /// Publish a held batch as it is, and let its run go on
    Publish {
        batch: Uuid,
        #[arg(long, short = 'm', value_name = "TEXT", default_value = "")]
        comment: String,
        /// Go ahead although its partitions have been written since
        #[arg(long, short)]
        yes: bool,
    },
    /// Throw a held batch away
    Discard {
        batch: Uuid,
        #[arg(long, short = 'm', value_name = "TEXT", default_value = "")]
        comment: String,
    },
}

impl Command {
    pub async fn run(self, context: Context) -> Result<()> {
        let (workspace, env) = (context.workspace().await?, context.env);
        match self {
            Self::List { table } => list(&context, workspace, table).await,
            Self::Apply { file } => apply(&context, workspace, &text_file(&file)?).await,
            Self::Export { table } => {
                let rules = context.call(GetRules { workspace, table }).await?;
                write(&file::write(&rules.table, rules.in_env(env), &[])?).map(drop)
            }
            Self::Suggest { table, partition } => {
                let partition = partition_values(&context, &workspace, &table, partition).await?;
                let get = GetRules { workspace: workspace.clone(), table: table.clone() };
                let rules = context.call(get).await?;
                let more = context.call(SuggestRules { workspace, env, table, partition }).await?;
                write(&file::write(&rules.table, &rules.dev, &more)?).map(drop)
            }
            Self::Check { table, partition } => {
                let partition = partition_values(&context, &workspace, &table, partition).await?;
                let check = context.call(CheckTable { workspace, env, table, partition }).await?;
                results::print(&context, std::slice::from_ref(&check))?;
                match check.results.iter().filter(|result| result.blocks()).count() as u64 {
                    0 => Ok(()),
                    failed => Err(Problem::conflict(format!(
                        "`{}` fails {}.",
                        check.table,
                        count(failed, "strong rule")
                    ))),
                }
            }
            Self::Deploy(deploy) => deploy.run(&context, workspace).await,
            Self::Versions { table } => release::versions(&context, workspace, table).await,
            Self::Results { table, limit } => {
                results::list(&context, workspace, table, limit).await
            }
            Self::Rows { check, rule } => results::rows(&context, workspace, check, rule).await,
            Self::Held { table, all, limit } => {
                results::held(&context, workspace, table, all, limit).await
            }
            Self::Show { batch } => results::show(&context, workspace, batch).await,
            Self::Publish { batch, comment, yes: confirm } => {
                let batch =
                    context.call(PublishBatch { workspace, env, batch, comment, confirm }).await?;
                note(format!(
                    "Published {} in `{}`.",
                    count(batch.rows, "row"),
                    batch.tables.join("`, `")
                ));
                Ok(())
            }
            Self::Discard { batch, comment } => {
                let batch = context.call(DiscardBatch { workspace, env, batch, comment }).await?;
                note(format!(
                    "Discarded {} for `{}`.",
                    count(batch.rows, "row"),
                    batch.tables.join("`, `")
                ));
                Ok(())
            }
        }
    }
}

async fn list(context: &Context, workspace: String, table: Option<String>) -> Result<()> {
    let tables = match table {
        Some(table) => vec![context.call(GetRules { workspace, table }).await?],
        None => context.call(ListRules { workspace }).await?,
    };
    let rules =
        tables.iter().flat_map(|it| it.in_env(context.env).iter().map(|rule| (&it.table, rule)));
    context.format.list(&Vec::from_iter(rules), |(table, rule)| {
        [
            Cell::text("table", table),
            Cell::text("rule", &rule.name),
            Cell::text("kind", rule.test.kind()),
            Cell::text("strength", rule.strength),
            Cell::text("requires", rule.description()),
        ]
    })
}

async fn apply(context: &Context, workspace: String, text: &str) -> Result<()> {
    let (table, rules) = file::read(text)?;
    if context.env == Env::Prod {
        return Err(Problem::invalid("Rules are applied in development.")
            .fix(format!("Leave out --env, and then run `headrace quality deploy {table}`.")));
    }
    let before =
        context.call(GetRules { workspace: workspace.clone(), table: table.clone() }).await?;
    let save = SaveRules { workspace, table, rules, revision: Some(before.revision) };
    let saved = context.call(save).await?;
    release::print_changes(&rule_changes(&before.dev, &saved.dev));
    note(format!(
        "`{}` has {} in development.",
        saved.table,
        count(saved.dev.len() as u64, "rule")
    ));
    Ok(())
}

fn in_words(rule: &Rule) -> String {
    format!("{} ({})", rule.description(), rule.strength)
}
