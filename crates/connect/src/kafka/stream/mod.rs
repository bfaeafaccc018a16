//! A stream from topics.
//!
//! A topic has no snapshot. In place of a copy, all that it retains is replayed over the rows that
//! the warehouse has. Every table has a key, so a message that is applied again changes nothing.

mod cursor;
mod feed;
mod layout;
mod pump;
mod reader;
mod rows;
mod subject;
mod table;

use std::sync::Arc;

use async_trait::async_trait;
use headrace_api::{
    Problem, ProblemKind, Result, Uuid,
    job::Bookmark,
    stream::{
        ListedTable, PlannedTable, Precheck, Selection, SourceCatalog, SourceTable, StreamCheck,
        Verdict,
    },
    words::{count, joined},
};

use self::{reader::TopicReader, subject::Found};
use super::{Kafka, client::Span, settings::Following};
use crate::{
    changes::{ChangeReader, ChangeSource},
    connector::Link,
    source::of_source,
};

/// Stands where a database would.
const OWN: &str = "topics";
const TOPIC: &str = "Topic";

struct Topics {
    link: Link<Kafka>,
    following: Arc<Following>,
}

pub fn open(link: Link<Kafka>, following: Following) -> Result<Box<dyn ChangeSource>> {
    Ok(Box::new(Topics { link, following: following.into() }))
}

#[async_trait]
impl ChangeSource for Topics {
    fn replays(&self) -> bool {
        true
    }

    async fn catalog(&self) -> Result<SourceCatalog> {
        let names = self.link.cluster().topic_names().await;
        let names = names.map_err(|problem| of_source(&self.link.source.name, problem))?;
        let listed =
            |table| ListedTable { name: SourceTable { database: OWN.into(), table }, rows: None };
        Ok(SourceCatalog { own: OWN.into(), tables: names.into_iter().map(listed).collect() })
    }

    async fn precheck(
        &self,
        tables: &[Selection],
        _subscription: Option<Uuid>,
    ) -> Result<Precheck> {
        let (mut cluster, mut precheck) = (self.link.cluster(), Precheck::default());
        for selection in tables {
            // A plan has the columns that are left out too.
            let whole = Selection { exclude: Vec::new(), ..selection.clone() };
            let found = subject::find(&mut cluster, &self.following, &whole, Vec::new()).await;
            let (check, columns, rows) = match found {
                Ok(found) => {
                    let rows = found.spans.iter().map(Span::length).sum::<i64>() as u64;
                    (verdict(&found, selection), found.subject.layout.columns, Some(rows))
                }
                Err(problem)
                    if matches!(
                        problem.kind,
                        ProblemKind::Interrupted | ProblemKind::Cancelled
                    ) =>
                {
                    return Err(problem);
                }
                Err(Problem { kind: ProblemKind::Throttled, message, .. }) => {
                    let check = StreamCheck::new(Verdict::Warning, TOPIC, message);
                    (check.fix("Its table waits for the first one."), Vec::new(), Some(0))
                }
                Err(Problem { message, fix, .. }) => {
                    let check =
                        StreamCheck { fix, ..StreamCheck::new(Verdict::Failed, TOPIC, message) };
                    precheck.checks.push(check.of(&selection.from));
                    continue;
                }
            };
            precheck.checks.push(check.of(&selection.from));
            precheck.tables.push(PlannedTable { selection: selection.clone(), columns, rows });
        }
        Ok(precheck)
    }

    async fn subscribe(
        &self,
        _subscription: Uuid,
        from: Option<&Bookmark>,
        keep: &[Uuid],
    ) -> Result<Box<dyn ChangeReader>> {
        let (cluster, control) = (self.link.cluster(), self.link.control.clone());
        Ok(Box::new(TopicReader::open(cluster, control, self.following.clone(), from, keep).await?))
    }

    /// A stream makes Kafka keep nothing.
    async fn retained(&self, _subscription: Uuid, _at: &Bookmark) -> Result<Option<u64>> {
        Ok(None)
    }

    /// Nothing was made there, not even a consumer group.
    async fn unsubscribe(&self, _subscription: Uuid) -> Result<()> {
        Ok(())
    }
}

fn verdict(Found { subject, spans }: &Found, selection: &Selection) -> StreamCheck {
    let layout = &subject.layout;
    if let Some(key) = layout.key().find(|key| selection.exclude.iter().any(|it| it == key)) {
        return StreamCheck::new(Verdict::Failed, TOPIC, format!("`{key}` is part of the key."))
            .fix("Don't leave it out.");
    }
    let is_unseen = |name: &&String| layout.columns.iter().all(|column| column.name != **name);
    if let Some(name) = selection.exclude.iter().find(is_unseen) {
        let detail = format!("`{name}` is left out, but the sampled messages have no such field.");
        return StreamCheck::new(Verdict::Warning, TOPIC, detail)
            .fix("Check its spelling and case.");
    }
    let key = joined(layout.key().map(|name| format!("`{name}`")), "and");
    let partitions = count(spans.len() as u64, "partition");
    StreamCheck::new(Verdict::Passed, TOPIC, format!("{partitions}, and rows go by {key}."))
}
