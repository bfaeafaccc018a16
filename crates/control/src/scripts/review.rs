//! What a deployment's checks can say of scripts, whose code they can't read.

use headrace_api::{
    Problem, Result,
    params::Params,
    script,
    workflow::{Finding, NodeSettings, Usage},
};

use crate::{
    grants::traces,
    store::Db,
    workflows::findings::{Review, warning},
};

/// A script has only the inputs and outputs that its settings declare.
pub(crate) fn usage(code: &str, settings: &NodeSettings, params: &Params) -> Usage {
    let check = || {
        if code.trim().is_empty() {
            return Err(Problem::invalid("It has no code.").fix("Write some, or remove the node."));
        }
        params.keys().try_for_each(|name| script::check_variable(name))?;
        script::arguments(&settings.args, params).map(drop)
    };
    Usage { problem: check().err(), ..Usage::default() }
}

/// Tells whoever deploys what a script could send away.
pub(crate) async fn unmasked(db: &mut Db, review: &Review<'_>) -> Result<Vec<Finding>> {
    let scripts = review.nodes().filter(|(node, _)| review.graph.node(*node).kind.is_script());
    let scripts = Vec::from_iter(scripts.map(|(_, study)| &study.node));
    if scripts.is_empty() || !traces::is_guarded(db, review.scope.id).await? {
        return Ok(Vec::new());
    }
    let problem = Problem::invalid(
        "Deployed, this script can read restricted tables, and the masked columns that an admin \
         has opened to scripts, and send them wherever its worker reaches.",
    )
    .fix("Read its code before you deploy it.");
    Ok(scripts.into_iter().map(|node| warning(node, problem.clone())).collect())
}
