//! Runs one job by joining sources and the warehouse. This code runs only in runners.

mod compact;
mod database;
mod export;
mod fold;
mod host;
mod inspect;
mod lineage;
mod profile;
mod rewrite;
pub mod script;
mod sources;
mod sql;
mod stream;
mod sync;

use std::sync::Arc;

pub use database::DatabaseHost;
use headrace_api::{
    Result,
    job::{Assignment, Committer, Output, Work},
};
use headrace_warehouse::sql::check_row_filter;
pub use host::{Context, Host};
pub use sync::TeamHost;
use tokio_util::sync::CancellationToken;

use self::stream::errands;

/// Does the assignment's work. Files are staged and synced to disk, and only the server publishes.
///
/// Once `stop` is cancelled this ends any query at the source and returns `Problem::cancelled`.
pub async fn run(
    assignment: Assignment,
    host: Arc<dyn Host>,
    stop: CancellationToken,
) -> Result<Output> {
    let context = Context::new(&assignment, host, stop)?;
    match assignment.work {
        Work::Sync(work) => {
            let output = sync::run(&context, &work).await?;
            if let Output::Synced { write: Some(write), .. } = &output {
                context.clear(write, Committer::Sync).await?;
            }
            Ok(output)
        }
        Work::SyncPart { lead } => sync::run_part(&context, lead).await.map(|()| Output::Queried),
        Work::CheckRules(order) => {
            context.session("").measure(*order).await.map(Output::RulesChecked)
        }
        Work::SyncDatabase(work) => {
            database::run(&context, &work).await.map(|()| Output::DatabaseSynced)
        }
        Work::SurveyDatabase(work) => database::survey(&context, &work).await.map(Output::Survey),
        Work::Sql { script, schema, cluster } => {
            sql::run(&context, &script, &schema, cluster).await.map(|()| Output::Queried)
        }
        Work::SqlNode { script, schema, statements_done, cluster } => {
            let ran = sql::run_node(&context, &script, &schema, statements_done, cluster);
            ran.await.map(|()| Output::Queried)
        }
        Work::Script(work) => script::run(&context, *work).await.map(|()| Output::Queried),
        Work::CheckSql { script, schema } => {
            context.session(&schema).check(&script).await.map(Output::Mistakes)
        }
        Work::Trace(work) => lineage::run(&context, *work).await.map(Output::Traces),
        Work::CheckRowFilter { condition, definition } => {
            check_row_filter(&condition, &definition, context.timezone).map(Output::RowFilter)
        }
        Work::Export { query, result, format } => {
            export::run(&context, query, *result, format).await.map(|()| Output::Exported)
        }
        Work::Profile { table, partition } => {
            profile::run(&context, &table, partition.as_deref()).await.map(Output::Profile)
        }
        Work::Diff(work) => {
            let diff = context.session(&work.dev.table.schema).diff(&work).await?;
            Ok(Output::Diff(Box::new(diff)))
        }
        Work::Compact { table, groups } => compact::run(&context, *table, groups).await,
        Work::Rewrite { snapshot, definition } => {
            rewrite::run(&context, *snapshot, definition).await.map(Output::Rewritten)
        }
        Work::TestConnection { source } => {
            inspect::test(&context, source).await.map(Output::Checks)
        }
        Work::ListSourceTables { source } => {
            inspect::list_tables(&context, source).await.map(Output::SourceTables)
        }
        Work::Preview { from, reader, propose } => {
            sync::preview_source(&context, &from, &reader, propose).await.map(Output::Preview)
        }
        Work::PreviewSync(work) => {
            sync::preview_job(&context, &work).await.map(Output::SyncPreview)
        }
        Work::Stream(work) => Err(stream::run(&context, *work).await),
        Work::Fold { files, into } => fold::run(&context, *files, into).await.map(Output::Folded),
        Work::BrowseSource { source, settings } => {
            errands::browse(&context, &source, &settings).await.map(Output::SourceCatalog)
        }
        Work::FindShards { sources, groups } => {
            inspect::find_shards(&context, sources, groups).await.map(Output::Shards)
        }
        Work::PrecheckStream { source, shard_sources, definition, subscription } => {
            let checks =
                errands::precheck(&context, &source, &shard_sources, &definition, subscription);
            checks.await.map(Output::Precheck)
        }
        Work::PrecheckDelivery { target, delivery, tables } => {
            let checks = stream::delivery::precheck(&context, &target, &delivery, &tables);
            checks.await.map(Output::Precheck)
        }
        Work::MeasureRetained(subscription) => {
            errands::retained(&context, &subscription).await.map(Output::Retained)
        }
        Work::Unsubscribe(subscription) => {
            errands::unsubscribe(&context, &subscription).await.map(|()| Output::Unsubscribed)
        }
    }
}
