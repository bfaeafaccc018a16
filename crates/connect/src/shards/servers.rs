//! A table that several data sources reach is one shard.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use futures::future::try_join_all;
use headrace_api::{
    Result,
    job::OpenSource,
    shards::{Catalogs, Matcher, Resolved, Shard, ShardSet},
    source::Connection,
    stream::SourceTable,
};

use crate::{Source, database::roll_call::RollCall};

pub struct Servers {
    /// The data source that a set need not name.
    own: String,
    /// A number for each data source, the same for those in which a table's name means the same.
    numbers: HashMap<String, usize>,
}

impl Servers {
    /// `opened` has one for each of the `sources`, whose first is the job's own.
    pub async fn identify(sources: &[OpenSource], opened: &[Arc<dyn Source>]) -> Result<Self> {
        let (call, mut firsts) = (RollCall::new(sources.len())?, vec![None]);
        if sources.len() > 1 {
            let answers = opened.iter().enumerate().map(|(nth, it)| it.answer(&call, nth));
            firsts = try_join_all(answers).await?;
        }
        // One login is one server even if its address leads to several replicas.
        let (mut logins, mut numbers) = (HashMap::new(), Vec::new());
        for (nth, (source, first)) in sources.iter().zip(firsts).enumerate() {
            let seen = first.and_then(|first| numbers.get(first).copied());
            numbers.push(*logins.entry(login(source)).or_insert(seen.unwrap_or(nth)));
        }
        let names = sources.iter().map(|source| source.name.clone());
        Ok(Self { own: sources[0].name.clone(), numbers: names.zip(numbers).collect() })
    }

    /// The same for two shards that are one table.
    pub fn table(&self, shard: &Shard) -> (Option<usize>, SourceTable) {
        (self.numbers.get(&shard.source).copied(), shard.name())
    }

    /// Each table once, under the data source whose name sorts first.
    pub fn resolve(&self, sets: &[ShardSet], catalogs: &Catalogs) -> Result<Resolved> {
        let matcher = Matcher::new(sets, &self.own).map_err(|it| it.within("shards"))?;
        let mut resolved = matcher.resolve(catalogs).map_err(|it| it.field("shards"))?;
        let mut seen = HashSet::new();
        resolved.shards.retain(|shard, _| seen.insert(self.table(shard)));
        Ok(resolved)
    }
}

/// The user is part of it, since a pooler may choose the server by the user.
fn login(source: &OpenSource) -> String {
    let (at, database) = match &source.connection {
        Connection::Mysql(at) => (at, ""),
        Connection::Postgres(at) => (at, at.database.as_str()),
        _ => return source.name.clone(),
    };
    let through = at.tunnel.as_ref().map(|tunnel| (&tunnel.host, tunnel.port));
    format!("{:?}", (through, at.host.to_lowercase(), at.port, &at.user, database))
}
