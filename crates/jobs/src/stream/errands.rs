//! The short jobs around a stream, which ask its source one thing.

use headrace_api::{
    Result, Uuid,
    connector::FormValues,
    job::{OpenSource, Subscription},
    stream::{Precheck, SourceCatalog, StreamCheck, StreamDefinition, Verdict},
};
use headrace_connect::changes::{self, ChangeSource};

use crate::{Context, inspect};

pub async fn browse(context: &Context, source: &OpenSource, settings: &FormValues) -> Result<SourceCatalog> {
    open(context, source, settings)?.catalog().await
}

pub async fn precheck(
    context: &Context,
    source: &OpenSource,
    definition: &StreamDefinition,
    subscription: Option<Uuid>,
) -> Result<Precheck> {
    let source = open(context, source, &definition.settings)?;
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
    open(context, &subscription.source, &subscription.settings)?.retained(subscription.id, bookmark).await
}

pub async fn unsubscribe(context: &Context, subscription: &Subscription) -> Result<()> {
    open(context, &subscription.source, &subscription.settings)?.unsubscribe(subscription.id).await
}

fn open(context: &Context, source: &OpenSource, settings: &FormValues) -> Result<Box<dyn ChangeSource>> {
    changes::open(source, settings, inspect::control(context))
}
