//! Looking at a data source while a user waits: its connection and its tables.

use std::time::Duration;

use headrace_api::{
    Result,
    job::OpenSource,
    shards::{FoundGroup, ShardGroup},
    source::Check,
};
use headrace_connect::{Control, Source, shards::Shards};

use crate::{Context, sync::in_reader};

const PATIENCE: Duration = Duration::from_secs(20);

pub async fn test(context: &Context, source: OpenSource) -> Result<Vec<Check>> {
    Ok(open(context, source)?.test().await)
}

pub async fn list_tables(context: &Context, source: OpenSource) -> Result<Vec<String>> {
    open(context, source)?.tables().await.map_err(in_reader)
}

pub async fn find_shards(
    context: &Context,
    sources: Vec<OpenSource>,
    groups: Vec<ShardGroup>,
) -> Result<Vec<FoundGroup>> {
    Shards::new(sources, control(context))?.find(groups).await
}

pub fn control(context: &Context) -> Control {
    Control { stop: context.stop.clone(), patience: PATIENCE }
}

fn open(context: &Context, source: OpenSource) -> Result<Box<dyn Source>> {
    headrace_connect::open(&source.into(), control(context))
}
