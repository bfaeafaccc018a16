//! The short jobs around a stream, which ask its source one thing.

use headrace_api::{
    Result, Uuid,
    connector::FormValues,
    job::{OpenSource, Subscription},
    stream::{Precheck, SourceCatalog, StreamCheck, StreamDefinition, Verdict},
};
use headrace_connect::{
    Control,
    changes::{self, ChangeSource},
    shards::ShardedLogs,
};

use crate::{Context, inspect};

pub async fn browse(
    context: &Context,
    source: &OpenSource,
    settings: &FormValues,
) -> Result<SourceCatalog> {
    open(context, source, settings)?.catalog().await
}

pub async fn precheck(
    context: &Context,
    source: &OpenSource,
    shard_sources: &[OpenSource],
    definition: &StreamDefinition,
    subscription: Option<Uuid>,
) -> Result<Precheck> {
    let source = match shard_sources {
        [] => open(context, source, &definition.settings)?,
        all => Box::new(ShardedLogs::new(all, &[], &inspect::control(context))?),
    };
    let SourceCatalog { own, tables } = source.catalog().await?;
    let known: Vec<_> = tables.into_iter().map(|table| table.name).collect();
    let mut precheck = source.precheck(&definition.select(&own, &known), subscription).await?;
    for pattern in &definition.patterns {
        let database = if pattern.database.is_empty() { &own } else { &pattern.database };
        if !known.iter().any(|it| it.database == *database && pattern.matches(&it.table)) {
            let detail = format!("No table of `{database}` matches `{}`.", pattern.pattern);
            let fix = "Check its spelling and case, unless such tables are yet to be created.";
            precheck.checks.push(StreamCheck::new(Verdict::Warning, "Pattern", detail).fix(fix));
        }
    }
    Ok(precheck)
}

pub async fn retained(context: &Context, subscription: &Subscription) -> Result<Option<u64>> {
    let Some(bookmark) = &subscription.bookmark else { return Ok(None) };
    subscribed(subscription, inspect::control(context))?.retained(subscription.id, bookmark).await
}

pub async fn unsubscribe(context: &Context, subscription: &Subscription) -> Result<()> {
    subscribed(subscription, inspect::control(context))?.unsubscribe(subscription.id).await
}

pub fn subscribed(subscription: &Subscription, control: Control) -> Result<Box<dyn ChangeSource>> {
    match &subscription.shard_sources[..] {
        [] => changes::open(&subscription.source, &subscription.settings, control),
        all => Ok(Box::new(ShardedLogs::new(all, &subscription.former_sources, &control)?)),
    }
}

fn open(
    context: &Context,
    source: &OpenSource,
    settings: &FormValues,
) -> Result<Box<dyn ChangeSource>> {
    changes::open(source, settings, inspect::control(context))
}
