//! Committing a table's definition.

use std::path::{Path, PathBuf};

use clap::Args;
use headrace_api::{
    Env, Problem, Result, Uuid,
    table::{
        ChangeKind, CommitTable, ParseDdl, PlanPromotion, PlanTable, PromoteTable, TableDefinition,
        TablePlan,
    },
};

use super::find;
use crate::cli::{
    context::Context,
    input::{pair, text_file},
    output::{note, result},
};

#[derive(Args)]
pub struct Commit {
    /// The table to commit to production
    #[arg(required_unless_present = "file", conflicts_with = "file")]
    name: Option<String>,
    /// One CREATE TABLE statement. `-` is standard input
    #[arg(long, short)]
    file: Option<PathBuf>,
    /// Keep a column's values under the new name that the DDL gives it
    #[arg(long, value_name = "OLD=NEW", value_parser = pair, conflicts_with = "name")]
    rename: Vec<(String, String)>,
    /// Show the difference, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Go ahead although data is lost
    #[arg(long, short)]
    yes: bool,
}

impl Commit {
    pub async fn run(self, context: &Context, workspace: String) -> Result<()> {
        let plan = self.plan(context, workspace.clone()).await?;
        let (table, env) = (plan.after.name.clone(), plan.env.label());
        if is_settled(&plan) {
            note(format!("`{table}` already has this definition in {env}."));
            return Ok(());
        }
        result(&difference(&plan))?;
        if self.dry_run {
            return Ok(());
        }
        let done = format!("Committed `{table}` to {env}.");
        let (definition, fingerprint, confirm) = (plan.after, Some(plan.fingerprint), self.yes);
        match plan.env {
            Env::Dev => {
                context.call(CommitTable { workspace, definition, fingerprint, confirm }).await?
            }
            Env::Prod => {
                context.call(PromoteTable { workspace, table, fingerprint, confirm }).await?
            }
        };
        note(done);
        Ok(())
    }

    async fn plan(&self, context: &Context, workspace: String) -> Result<TablePlan> {
        let table = match (&self.file, context.env) {
            (Some(file), env) => {
                let plan = self.plan_of_file(context, workspace.clone(), file).await?;
                if env == Env::Dev {
                    return Ok(plan);
                }
                if !is_settled(&plan) {
                    let name = &plan.after.name;
                    return Err(Problem::conflict(format!(
                        "Production takes `{name}` from development, which lacks this definition."
                    ))
                    .fix("Commit it without --env prod first."));
                }
                plan.after.name
            }
            (None, Env::Prod) => self.name.clone().unwrap_or_default(),
            (None, Env::Dev) => {
                return Err(Problem::invalid("A commit to development needs the table's DDL.")
                    .fix("Give it with -f FILE, or add --env prod to commit to production."));
            }
        };
        context.call(PlanPromotion { workspace, table }).await
    }

    async fn plan_of_file(
        &self,
        context: &Context,
        workspace: String,
        file: &Path,
    ) -> Result<TablePlan> {
        let ddl = text_file(file)?;
        let mut definition = context.call(ParseDdl { workspace: workspace.clone(), ddl }).await?;
        if !self.rename.is_empty() {
            let mut stored = find(context, &workspace, definition.name.clone()).await?.definition;
            for (old, new) in &self.rename {
                *id_of(&mut definition, new)? = id_of(&mut stored, old)?.take();
            }
        }
        context.call(PlanTable { workspace, definition }).await
    }
}

fn id_of<'a>(table: &'a mut TableDefinition, name: &str) -> Result<&'a mut Option<Uuid>> {
    let column = table.all_columns_mut().find(|it| it.name.to_lowercase() == name.to_lowercase());
    column.map(|column| &mut column.id).ok_or_else(|| {
        Problem::not_found("column", name)
            .fix("In --rename OLD=NEW, the table has the old name and the DDL the new one.")
    })
}

fn is_settled(plan: &TablePlan) -> bool {
    plan.before.is_some() && plan.changes.is_empty()
}

fn difference(plan: &TablePlan) -> String {
    let mut lines = Vec::new();
    if plan.before.is_none() {
        lines.extend(plan.after.to_ddl().lines().map(|line| format!("+ {line}")));
    }
    for change in &plan.changes {
        let sign = match change.kind {
            ChangeKind::Added => '+',
            ChangeKind::Removed => '-',
            ChangeKind::Changed => '~',
        };
        lines.push(format!("{sign} {}", change.summary));
        lines
            .extend(change.loss.iter().filter(|_| plan.loses_data).map(|loss| format!("  {loss}")));
    }
    lines.extend(plan.dependents.iter().map(|dependent| format!("Used by {dependent}")));
    lines.extend(super::impact_lines(&plan.impact));
    lines.join("\n")
}
