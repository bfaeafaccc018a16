//! The tables whose rows a deployment may change.

use std::collections::{BTreeSet, HashSet};

use headrace_api::{
    Result,
    workflow::{Change, NodeName},
};

use crate::{catalog, store::Db, workflows::findings::Review};

/// What the workflow's changed nodes and their descendants write, if both environments have it.
pub(super) async fn to_compare(
    db: &mut Db,
    review: &Review<'_>,
    changes: &[Change],
    affected: &[NodeName],
) -> Result<Vec<String>> {
    let below = affected.iter().filter(|it| it.workflow == review.workflow).map(|it| &it.node);
    let nodes: HashSet<_> = changes.iter().filter_map(|it| it.node.as_ref()).chain(below).collect();
    let studies = review.nodes().filter(|(_, study)| nodes.contains(&study.node));
    let written: BTreeSet<_> = studies.flat_map(|(_, study)| &study.writes).collect();
    if written.is_empty() {
        return Ok(Vec::new());
    }
    let mut tables = catalog::all(db, review.scope).await?;
    tables.retain(|it| written.contains(&format!("{}.{}", review.scope.name, it.definition.name)));
    let pairs = catalog::pair_up(tables).into_iter();
    Ok(pairs.filter(|it| it.dev.is_some() && it.prod.is_some()).map(|it| it.name).collect())
}
