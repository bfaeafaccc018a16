//! What checks have found, and the batches that they hold.

use headrace_api::{
    Problem, Result, Uuid,
    quality::{
        Check, GetHeldBatch, GetOffenders, HeldBatch, ListChecks, ListHeldBatches, PAGE_SIZE,
    },
    query::ValueKind,
    words::count,
};

use crate::cli::{
    commands::first_items,
    context::Context,
    output::{note, time, write},
    rows::{Cell, Printer},
};

/// A line for each rule.
pub fn print(context: &Context, checks: &[Check]) -> Result<()> {
    let lines = checks.iter().flat_map(|check| check.results.iter().map(move |it| (check, it)));
    context.format.list(&Vec::from_iter(lines), |(check, result)| {
        [
            Cell::text("check", check.id),
            Cell::time("at", check.at),
            Cell::text("state", check.state),
            Cell::list("partitions", &check.partitions),
            Cell::text("rule", &result.rule.name),
            Cell::text("strength", result.rule.strength),
            Cell::text("verdict", result.verdict),
            Cell::text("found", &result.summary),
        ]
    })
}

pub async fn list(context: &Context, workspace: String, table: String, limit: usize) -> Result<()> {
    let page_after = async |last: Option<&Check>| {
        let (workspace, table, before) = (workspace.clone(), table.clone(), last.map(|it| it.id));
        context.call(ListChecks { workspace, env: context.env, table, before }).await
    };
    print(context, &first_items(limit, PAGE_SIZE, page_after).await?)
}

pub async fn rows(context: &Context, workspace: String, check: Uuid, rule: String) -> Result<()> {
    let found = context.call(GetOffenders { workspace, env: context.env, check, rule }).await?;
    if let Some(why) = found.withheld {
        return Err(Problem::forbidden(why));
    }
    for column in found.columns.iter().filter(|column| column.masked) {
        note(format!("`{}` is masked, and its values are left out.", column.name));
    }
    let columns = found.columns.into_iter().map(|column| (column.name, ValueKind::Text));
    let mut printer = Printer::new(context.format, columns);
    let page = printer.page(&found.rows);
    write(&(page + &printer.finish())).map(drop)
}

pub async fn held(
    context: &Context,
    workspace: String,
    table: Option<String>,
    all: bool,
    limit: usize,
) -> Result<()> {
    let page_after = async |last: Option<&HeldBatch>| {
        let (workspace, table, before) = (workspace.clone(), table.clone(), last.map(|it| it.id));
        context
            .call(ListHeldBatches { workspace, env: context.env, table, run: None, all, before })
            .await
    };
    context.format.list(&first_items(limit, PAGE_SIZE, page_after).await?, |batch| {
        let results = batch.checks.iter().flat_map(|check| &check.results);
        let failed = Vec::from_iter(results.filter(|it| it.blocks()).map(|it| &it.rule.name));
        [
            Cell::text("id", batch.id),
            Cell::text("state", batch.state),
            Cell::list("tables", &batch.tables),
            Cell::number("rows", batch.rows),
            Cell::list("failed", &failed),
            Cell::optional(
                "node",
                batch.writer.as_ref().map(|it| format!("{}/{}", it.title, it.node)),
            ),
            Cell::time("held", batch.held_at),
        ]
    })
}

pub async fn show(context: &Context, workspace: String, batch: Uuid) -> Result<()> {
    let batch = context.call(GetHeldBatch { workspace, env: context.env, batch }).await?;
    let (rows, tables) = (count(batch.rows, "row"), batch.tables.join("`, `"));
    let until = if batch.decided_at.is_none() {
        format!(" until {}", time(batch.expires_at))
    } else {
        String::new()
    };
    note(format!("A batch of {rows} for `{tables}`, {}{until}.", batch.state));
    print(context, &batch.checks)
}
