//! A rerun keeps the parameters, and takes the latest deployed version or the draft.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use chrono::TimeDelta;
use chrono_tz::Tz;
use headrace_api::{
    Env, Problem, ProblemKind, Result, Uuid,
    access::Activity,
    instance::Action,
    params::{Params, parse_bizdate},
    problem::OrInternal,
    run::RunKind,
    words::{count, grouped},
    workflow::Mode,
};
use headrace_schedule::{Graph, decide::Terms, params::day_of};

use super::{
    Slice,
    record::{Content, Record},
    specs::{Spec, Specs, index, params_of},
};
use crate::{
    Control,
    access::Permit,
    store::{Db, Statement},
    workflows,
};

pub(super) const MAX_INSTANCES: usize = 100_000;
const MAX_NOTES: usize = 20;

/// Gives the instances that are to run, and what whoever asked should know.
pub(super) async fn rerun(
    control: &Control,
    db: &mut Db,
    permit: &Permit,
    slice: &mut Slice,
    roots: &[Uuid],
    action: Action,
) -> Result<(Vec<Uuid>, Vec<String>)> {
    let ids = reset(db, slice, roots, action, &permit.actor.name).await?;
    let (scope, env) = (&permit.workspace, slice.record(roots[0]).home.env);
    let graph = workflows::graph(control, db, scope, env).await?;
    let (nodes, mut specs, mut notes) = (index(&graph), Specs::new(scope, &graph), BTreeSet::new());
    for &id in &ids {
        let Record { home, content: old, .. } = slice.record(id).clone();
        // Nobody has deployed a lone sync, so it runs with the rights of whoever asks.
        let is_lone = home.workflow.is_none();
        if is_lone {
            permit.require(Activity::WriteData.permission(env))?;
        }
        let node = nodes.get(&(home.workflow.unwrap_or_default(), home.node.as_str())).copied();
        let mut content = match node {
            Some(node) => renewed(slice, id, &graph, node, specs.of(db, node).await?)?,
            None => old.clone(),
        };
        let note = match (node, old.version.zip(content.version)) {
            (None, _) if is_lone => None,
            (None, _) => Some(format!(
                "`{}` is no longer in {}, so it runs as it was.",
                home.node,
                env.label()
            )),
            (Some(node), Some((old, new))) if old != new => Some(format!(
                "The rerun takes version {new} of `{}`, the latest deployed, in place of version {old}.",
                graph.workflow_of(node).name
            )),
            (_, None) if old.spec != content.spec => {
                Some("The rerun takes the draft as it is now.".into())
            }
            _ => None,
        };
        content.user = (env == Env::Dev || is_lone).then_some(permit.actor.id);
        slice.redefine(id, content);
        if let Some(note) = note {
            slice.trace(id).note = Some(note.clone());
            notes.insert(note);
        }
    }
    slice.specs = Some(specs.rows);
    let repeats = repeated_statements(db, &ids).await?;
    let notes = repeats.into_iter().take(MAX_NOTES).chain(notes.into_iter().take(MAX_NOTES));
    Ok((ids, notes.collect()))
}

/// Tells of the scripts that got part of the way in their attempts since the last rerun.
async fn repeated_statements(db: &mut Db, ids: &[Uuid]) -> Result<Vec<String>> {
    const OTHERS: &str = "FROM jobs other WHERE other.instance_id = jobs.instance_id";
    let partly_done = format!(
        "SELECT node_name, statements_done FROM jobs WHERE statements_done > 0
         AND EXISTS (SELECT 1 FROM instances WHERE instances.id = jobs.instance_id AND node_kind = 'sql')
         AND NOT EXISTS (SELECT 1 {OTHERS} AND other.attempt > jobs.attempt AND other.rerun_by IS NOT NULL)
         AND NOT EXISTS (SELECT 1 {OTHERS} AND other.attempt >= jobs.attempt AND other.state = 'succeeded')
         AND instance_id"
    );
    let mut furthest: BTreeMap<String, u64> = BTreeMap::new();
    for query in Statement::among(&partly_done, ids) {
        let found = query.all(db, |row| Ok((row.get("node_name")?, row.get("statements_done")?)));
        for (node, done) in found.await? {
            let most = furthest.entry(node).or_default();
            *most = u64::max(*most, done);
        }
    }
    let note = |(node, done)| {
        format!(
            "`{node}` starts from the top, though {} of it had taken effect.",
            count(done, "statement")
        )
    };
    Ok(furthest.into_iter().map(note).collect())
}

/// Has the instances wait to run, and the descendants that the action takes along.
async fn reset(
    db: &mut Db,
    slice: &mut Slice,
    roots: &[Uuid],
    action: Action,
    by: &str,
) -> Result<Vec<Uuid>> {
    let mark = |slice: &mut Slice, id| {
        let has_attempts = slice.board.get(id).attempts > 0;
        let trace = slice.trace(id);
        (trace.job, trace.rerun_by) = (None, has_attempts.then(|| by.into()));
    };
    for &root in roots {
        slice.board.act(root, action);
        mark(slice, root);
    }
    let (mut ids, mut visited) = (roots.to_vec(), 0);
    let mut seen: HashSet<_> = roots.iter().copied().collect();
    while visited < ids.len() {
        let children = match slice.board.next_generation(&ids[visited..], &mut seen) {
            Ok(children) => children,
            Err(need) => {
                slice.supply(db, need).await?;
                continue;
            }
        };
        visited = ids.len();
        for child in children {
            let was_untouched = slice.board.get(child).is_untouched();
            match slice.board.follow_rerun(child, action) {
                Ok(follows) => {
                    ids.extend(follows.then_some(child));
                    if follows && !was_untouched {
                        mark(slice, child);
                    }
                }
                Err(refusal) => {
                    let problem = refusal.problem(&slice.record(child).home.node);
                    let message = format!("The descendant {}", problem.message);
                    return Err(Problem { message, ..problem });
                }
            }
        }
        if ids.len() > MAX_INSTANCES {
            let most = grouped(MAX_INSTANCES as u64);
            let message = format!("Over {most} instances would follow from this rerun.");
            return Err(
                Problem::new(ProblemKind::TooLarge, message).fix("Backfill the dates instead.")
            );
        }
    }
    Ok(ids)
}

/// Gives the instance the terms of its node in the graph, and tells its new content.
fn renewed(slice: &mut Slice, id: Uuid, graph: &Graph, node: usize, spec: Spec) -> Result<Content> {
    let (instance, outline) = (slice.board.get(id), graph.node(node));
    let Record { home, content: old, .. } = slice.record(id);
    // As the clocks showed it then, whatever the workspace's zone is now.
    let wall_clock = instance.scheduled_at + TimeDelta::seconds(old.utc_offset.into());
    let mut params = params_of(graph, node, wall_clock.with_timezone(&Tz::UTC), home.run, id)?;
    params.extend(serde_json::from_str::<Params>(&old.params).or_internal()?);
    let day = day_of(parse_bizdate(&home.bizdate)?);
    let is_day_off = old.dry && graph.calendar(node).is_some_and(|calendar| !calendar.runs_on(day));
    let dry =
        instance.kind != RunKind::Manual && (is_day_off || outline.settings.mode == Mode::DryRun);
    let content = Content {
        spec: spec.id,
        kind: outline.kind,
        version: graph.workflow_of(node).version,
        params: serde_json::to_string(&params).or_internal()?,
        dry,
        priority: graph.priority(node),
        group: headrace_api::group::chosen(outline.settings.group.as_deref()),
        ..old.clone()
    };
    let terms =
        Terms { catch_up: instance.terms.catch_up, ..Terms::of(graph, node, instance.kind, dry) };
    slice.board.redefine(id, instance.scheduled_at, terms);
    Ok(content)
}
