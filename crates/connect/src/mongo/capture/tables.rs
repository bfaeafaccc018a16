//! The collections that a reader follows, and those whose fields it is still learning.

use std::{collections::HashMap, mem::take, sync::Arc, time::Duration};

use headrace_api::{Problem, ProblemKind, Result, Uuid, problem::OrInternal, stream::Selection};
use mongodb::bson::{Document, Timestamp, doc};
use tokio::{sync::Semaphore, time::timeout};
use tokio_util::task::AbortOnDropHandle;

use super::{
    event::{Action, Event},
    precheck,
    table::{Table, Tracked},
};
use crate::{
    changes::{Change, Transaction},
    database::portion::PortionBuilder,
    mongo::{
        catalog::Collection,
        kind::{Kind, Sorts},
        layout::{EXTRA, Field, KEY, Layout, MOST_FIELDS},
        server::Server,
        survey::Survey,
    },
};

/// How long the changes wait for a survey that has just begun.
const SHORT_SURVEY: Duration = Duration::from_millis(200);
const MOST_SURVEYS: usize = 2;

/// A collection whose documents are all being looked at, so that a later field is known to be new.
struct Candidate {
    collection: Collection,
    since: Timestamp,
    task: AbortOnDropHandle<Result<Survey>>,
    /// Of the changes that have gone by meanwhile.
    changes: Survey,
}

pub struct Tables {
    followed: HashMap<Uuid, Table>,
    candidates: HashMap<Uuid, Candidate>,
    /// The followed ones, by their collections.
    by_name: HashMap<String, Vec<Uuid>>,
    surveys: Arc<Semaphore>,
    /// Whether the bookmark needs them anew.
    has_changed: bool,
}

impl Tables {
    pub fn new(tracked: Vec<Tracked>) -> Self {
        let (followed, candidates, by_name) = Default::default();
        let surveys = Arc::new(Semaphore::new(MOST_SURVEYS));
        let mut tables = Self { followed, candidates, by_name, surveys, has_changed: true };
        tracked.into_iter().for_each(|tracked| tables.add(tracked));
        tables
    }

    pub fn get(&mut self, id: Uuid) -> Option<&mut Table> {
        self.followed.get_mut(&id)
    }

    /// In order, each once.
    pub fn collections(&self) -> Vec<String> {
        let candidates = self.candidates.values().map(|it| &it.collection.name);
        let mut names: Vec<_> = self.by_name.keys().chain(candidates).cloned().collect();
        names.sort();
        names.dedup();
        names
    }

    /// Follows the collection once it is surveyed, and until then gives a `Throttled` problem.
    pub async fn follow(
        &mut self,
        server: &Arc<Server>,
        id: Uuid,
        selection: &Selection,
    ) -> Result<&Table> {
        let (mut candidate, wait) = match self.candidates.remove(&id) {
            Some(candidate) => (candidate, Duration::ZERO),
            None => {
                self.leave(id);
                (self.survey(server, selection).await?, SHORT_SURVEY)
            }
        };
        let Ok(survey) = timeout(wait, &mut candidate.task).await else {
            self.candidates.insert(id, candidate);
            return Err(Problem::new(ProblemKind::Throttled, "Its fields are still being learnt."));
        };
        let mut survey = survey.or_internal()??;
        survey.merge(&candidate.changes);
        let Candidate { collection: Collection { name, identity, .. }, since, .. } = candidate;
        let (layout, since) = (layout(&survey, &selection.exclude), (since.time, since.increment));
        let is_blank = survey.sorts_of(KEY).is_none();
        self.add(Tracked { id, collection: name, identity, layout, is_blank, since });
        Ok(&self.followed[&id])
    }

    pub fn leave(&mut self, id: Uuid) {
        self.candidates.remove(&id);
        let Some(table) = self.followed.remove(&id) else { return };
        self.has_changed = true;
        let name = &table.tracked.collection;
        self.by_name.entry(name.clone()).or_default().retain(|other| *other != id);
        self.by_name.retain(|_, ids| !ids.is_empty());
    }

    pub fn take(&mut self, event: &Event, at: Transaction, out: &mut PortionBuilder) -> Result<()> {
        let replaced = if let Action::Rename { to } = &event.action { to.as_ref() } else { None };
        let is_about = |name: &String| *name == event.collection || Some(name) == replaced;
        let mut outdated = Vec::new();
        for (id, candidate) in &mut self.candidates {
            match event.values() {
                _ if !is_about(&candidate.collection.name) || event.position <= candidate.since => {
                }
                Some(values) if !matches!(event.action, Action::Amend { .. }) => {
                    candidate.changes.add(values)?
                }
                _ if matches!(event.action, Action::Delete { .. } | Action::Nothing) => {}
                _ => outdated.push(*id),
            }
        }
        // The next call of `follow` begins again.
        outdated.into_iter().for_each(|id| self.leave(id));
        let named = [&event.collection].into_iter().chain(replaced);
        let ids: Vec<_> =
            named.filter_map(|name| self.by_name.get(name)).flatten().copied().collect();
        for id in ids {
            let Some(table) = self.followed.get_mut(&id) else { continue };
            if (event.position.time, event.position.increment) <= table.tracked.since {
                continue;
            }
            let at = Transaction { in_copy: Some(event.position) <= table.copied, ..at };
            if let Err(problem) = table.take(&event.action, at, out) {
                self.stop(id, at, problem, out)?;
            }
        }
        Ok(())
    }

    pub fn stop(
        &mut self,
        id: Uuid,
        at: Transaction,
        problem: Problem,
        out: &mut PortionBuilder,
    ) -> Result<()> {
        if let Some(table) = self.followed.get_mut(&id) {
            table.flush(out)?;
            out.push(id, Change::Stop(at, problem));
        }
        self.leave(id);
        Ok(())
    }

    pub fn flush(&mut self, out: &mut PortionBuilder) -> Result<()> {
        self.followed.values_mut().try_for_each(|table| table.flush(out))
    }

    /// For the bookmark, if they have changed since the last.
    pub fn schemas(&mut self) -> Result<Option<String>> {
        let reshaped = self.followed.values_mut().map(|table| take(&mut table.is_reshaped));
        if reshaped.filter(|it| *it).count() == 0 && !self.has_changed {
            return Ok(None);
        }
        self.has_changed = false;
        let tracked: Vec<_> = self.followed.values().map(|table| &table.tracked).collect();
        serde_json::to_string(&tracked).map(Some).or_internal()
    }

    fn add(&mut self, tracked: Tracked) {
        self.by_name.entry(tracked.collection.clone()).or_default().push(tracked.id);
        self.followed.insert(tracked.id, Table::new(tracked));
        self.has_changed = true;
    }

    async fn survey(&self, server: &Arc<Server>, selection: &Selection) -> Result<Candidate> {
        let since = precheck::log_end(&server.hello().await?)?;
        let collection = precheck::collection(server, selection).await?;
        let (server, from, turns) = (server.clone(), collection.clone(), self.surveys.clone());
        let task = tokio::spawn(async move {
            let _turn = turns.acquire().await.or_internal()?;
            let mut survey = Survey::default();
            survey.read(&server, &from, committed(&from.name, since), |_, _| false).await?;
            Ok(survey)
        });
        let (task, changes) = (AbortOnDropHandle::new(task), Survey::default());
        Ok(Candidate { collection, since, task, changes })
    }
}

/// Finds every document, with all changes up to `after`, and none that could be rolled back.
pub fn committed(collection: &str, after: Timestamp) -> Document {
    doc! { "find": collection, "readConcern": { "level": "majority", "afterClusterTime": after } }
}

/// A field that has only been null gets its column with its first value.
pub fn layout(survey: &Survey, exclude: &[String]) -> Layout {
    let key = survey.sorts_of(KEY).map_or(Kind::ObjectId, |sorts| Kind::narrowest(sorts).roomy());
    let is_kept = |name: &str| !exclude.iter().any(|excluded| excluded == name);
    let others = survey
        .fields()
        .filter(|&(name, sorts)| name != KEY && sorts != Sorts::NONE && is_kept(name));
    let others =
        others.map(|(name, sorts)| Field { name: name.into(), kind: Kind::narrowest(sorts) });
    let fields =
        [Field { name: KEY.into(), kind: key }].into_iter().chain(others).take(MOST_FIELDS);
    let extra = is_kept(EXTRA).then(Field::extra);
    Layout { fields: fields.chain(extra).collect(), exclude: exclude.into() }
}
