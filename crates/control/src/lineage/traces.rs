//! What planning tells of nodes and views. A runner plans them, and the answers are kept.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use headrace_api::{
    Env, Result, Uuid,
    job::{Output, Work},
    lineage::{Trace, TraceWork},
};

use super::{subjects::Subject, world::World};
use crate::{Control, access::Permit, jobs, sources::inspect::wrong_answer};

const MAX_KEPT: usize = 40_000;
/// Code is planned against the catalog as it is, and as a few changes under review would leave it.
const KEPT_OF_EACH: usize = 12;

/// By workspace, environment and the fingerprint of the code.
type Key = (Uuid, Env, u64);

/// Each with the fingerprint of what it consulted, the latest last.
type Kept = HashMap<Key, Vec<(u64, Arc<Trace>)>>;

#[derive(Default)]
pub(crate) struct Traces(Mutex<Kept>);

impl Traces {
    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn find(&self, key: &Key, world: &World) -> Option<Arc<Trace>> {
        let kept = self.kept();
        let mut known = kept.get(key)?.iter().rev();
        let holds = known.find(|(basis, trace)| *basis == world.fingerprint_of(&trace.consulted));
        holds.map(|(_, trace)| trace.clone())
    }

    fn keep(&self, key: Key, world: &World, trace: Arc<Trace>) {
        let mut kept = self.kept();
        if kept.len() >= MAX_KEPT {
            kept.clear();
        }
        let known = kept.entry(key).or_default();
        if known.len() == KEPT_OF_EACH {
            known.remove(0);
        }
        known.push((world.fingerprint_of(&trace.consulted), trace));
    }
}

fn key(permit: &Permit, world: &World, subject: &Subject) -> Key {
    (permit.workspace.id, world.env, subject.fingerprint)
}

/// One for each subject, unless that has yet to be planned. It is empty if there is no code to plan.
pub(super) fn at_hand(
    control: &Control,
    permit: &Permit,
    world: &World,
    subjects: &[&Subject],
) -> Vec<Option<Arc<Trace>>> {
    let find = |subject: &&Subject| match subject.code {
        Some(_) => control.traces.find(&key(permit, world, subject), world),
        None => Some(Arc::default()),
    };
    subjects.iter().map(find).collect()
}

/// One for each subject. The caller holds no transaction, since this may wait for a runner.
pub(super) async fn of(
    control: &Control,
    permit: &Permit,
    world: &World,
    subjects: &[&Subject],
) -> Result<Vec<Arc<Trace>>> {
    let (mut traces, mut missing, mut code) = (Vec::new(), Vec::new(), Vec::new());
    for (index, known) in at_hand(control, permit, world, subjects).into_iter().enumerate() {
        if let (None, Some(own)) = (&known, &subjects[index].code) {
            missing.push(index);
            code.push(own.clone());
        }
        traces.push(known.unwrap_or_default());
    }
    if missing.is_empty() {
        return Ok(traces);
    }
    let work = Work::Trace(Box::new(TraceWork {
        schema: world.schema.clone(),
        tables: world.tables.values().map(|known| known.table.clone()).collect(),
        functions: world.functions.clone(),
        subjects: code,
    }));
    let Output::Traces(planned) = jobs::ask(control, permit, world.env, &work).await? else {
        return Err(wrong_answer());
    };
    for (index, trace) in missing.into_iter().zip(planned) {
        traces[index] = Arc::new(trace);
        control.traces.keep(key(permit, world, subjects[index]), world, traces[index].clone());
    }
    Ok(traces)
}
