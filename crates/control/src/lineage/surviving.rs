//! The code that may have written an environment's tables, as far as it is still stored.

use std::collections::{BTreeSet, HashSet};

use headrace_api::{Result, lineage::Traced, problem::OrInternal};
use tokio::task::spawn_blocking;

use super::{
    links::by_hand,
    network::Place,
    subjects::{Subject, Workflow},
    world::World,
};
use crate::{Control, access::Scope, queries::Script, store::Row, workflows::stored};

/// The nodes of every version, and the statements in the users' histories.
pub(super) async fn writers(
    control: &Control,
    scope: &Scope,
    world: &World,
) -> Result<Vec<Subject>> {
    let mut db = control.store.read().await?;
    let mut editions = stored::code_in(&mut db, scope, world.env).await?;
    editions.extend(stored::past_code_in(&mut db, scope, world.env).await?);
    let typed = sql!(
        "SELECT script, params FROM past_queries WHERE workspace_id = $1 AND env = $2",
        scope.id,
        world.env
    );
    let read = |row: &Row| Ok(Script { typed: row.get("script")?, params: row.json("params")? });
    let typed = typed.all(&mut db, read).await?;
    drop(db);

    let mut scripts = BTreeSet::from_iter(typed.iter().filter_map(|it| it.expanded().ok()));
    let (mut subjects, mut seen) = (Vec::new(), HashSet::new());
    for (name, settings, nodes, studies) in editions {
        let workflow = Workflow { scope, world, name: &name, settings: &settings };
        for node in workflow.nodes(nodes, &studies)? {
            match node.code {
                Some(Traced::Script(script)) => drop(scripts.insert(script)),
                Some(_) if seen.insert(node.fingerprint) => subjects.push(node),
                _ => {}
            }
        }
    }
    let (usage_of, schema) = (control.settings.sql_usage, world.schema.clone());
    let used = scripts.into_iter().map(move |script| (usage_of(&script, &schema), script));
    let place = |table: &String| {
        Place::Table(if table.contains('.') { table.clone() } else { world.qualified(table) })
    };
    for (usage, script) in spawn_blocking(move || Vec::from_iter(used)).await.or_internal()? {
        if usage.writes.is_empty() {
            continue;
        }
        // What it made then is in its way now. It is only planned, so nothing is dropped.
        let clearing = usage.creates.difference(&usage.needs).map(|table| {
            format!("DROP TABLE IF EXISTS `{}`;\n", table.replace('`', "``").replace('.', "`.`"))
        });
        let code = Traced::Script(clearing.chain([script]).collect());
        subjects.push(Subject {
            reads: usage.reads.iter().map(place).collect(),
            writes: usage.writes.iter().map(place).collect(),
            ..Subject::new(by_hand(), Some(code))?
        });
    }
    Ok(subjects)
}
