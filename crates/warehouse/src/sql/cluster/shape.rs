//! Makes a physical plan one that stays right when Ballista cuts it into stages and tasks.

use std::sync::Arc;

use datafusion::{
    common::{
        JoinType,
        tree_node::{Transformed, TreeNode, TreeNodeRecursion},
    },
    config::ConfigOptions,
    error::Result,
    physical_expr::{PhysicalExpr, ScalarFunctionExpr},
    physical_optimizer::{PhysicalOptimizerRule, ensure_requirements::EnsureRequirements},
    physical_plan::{
        ExecutionPlanProperties,
        coalesce_partitions::CoalescePartitionsExec,
        joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec, PartitionMode},
        limit::{GlobalLimitExec, LocalLimitExec},
        repartition::RepartitionExec,
        replace_children_if_necessary,
        sorts::{sort::SortExec, sort_preserving_merge::SortPreservingMergeExec},
        union::UnionExec,
    },
};

use super::{
    Plan,
    files::{FilesExec, Keys},
    setback::Setback,
    settled::Role,
};
use crate::sql::{
    optimize::is_build_side,
    plan::forms::{PaddedExec, physical_rules},
    typing::is_stateful,
};

/// What these rules put into a step is lost when the step is sent, or cut into tasks.
const LEFT_OUT: [&str; 5] =
    ["LimitPushdown", "LimitPushPastWindows", "PushdownSort", "TopKRepartition", "WindowTopN"];

pub(super) fn rules() -> Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>> {
    let mut rules = Vec::<Arc<dyn PhysicalOptimizerRule + Send + Sync>>::new();
    for rule in physical_rules() {
        match rule.name() {
            "EnsureRequirements" => rules.push(Arc::new(PlaceShuffles)),
            name if LEFT_OUT.contains(&name) => {}
            _ => rules.push(rule),
        }
    }
    rules
}

/// The engine's rule that adds shuffles and sorts, for tasks that share no memory.
#[derive(Debug)]
struct PlaceShuffles;

impl PhysicalOptimizerRule for PlaceShuffles {
    fn name(&self) -> &str {
        "place_shuffles"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        let mut plan = plan.transform_up(|step| unshared(step).map(Transformed::yes))?.data;
        // Each round hides what a shuffle forgets, which may call for further sorts and shuffles.
        for _ in 0..8 {
            let placed = EnsureRequirements::new().optimize(plan, config)?;
            let hidden = placed.transform_up(forgetful)?;
            if !hidden.transformed {
                return Ok(hidden.data);
            }
            plan = hidden.data;
        }
        Err(Setback::unfit("no place is found for its shuffles").sent())
    }
}

/// Changes a step whose partitions would have to share what they have seen.
fn unshared(step: Plan) -> Result<Plan> {
    let mut sides = children(&step);
    if draws_in_turn(&step)? {
        let sides = sides.into_iter().map(|side| Role::Whole.above(side)).collect();
        return replace_children_if_necessary(step, sides);
    }
    let hash_join = step.downcast_ref::<HashJoinExec>();
    if let Some(join) = hash_join.filter(|join| !join.null_aware) {
        return match tracks_left_rows(join.join_type()) {
            true => join.builder().with_partition_mode(PartitionMode::Partitioned).build_exec(),
            false => Ok(step),
        };
    }
    let loop_join = step.downcast_ref::<NestedLoopJoinExec>();
    if hash_join.is_some() || loop_join.is_some_and(|join| tracks_left_rows(join.join_type())) {
        sides[1] = Role::Whole.above(sides[1].clone());
    }
    replace_children_if_necessary(step, sides)
}

fn tracks_left_rows(kind: &JoinType) -> bool {
    use JoinType::*;
    !matches!(kind, Inner | Right | RightSemi | RightAnti | RightMark)
}

/// Whether it calls a function such as RAND with a seed, which each task would start anew.
fn draws_in_turn(step: &Plan) -> Result<bool> {
    let draws = |expr: &Arc<dyn PhysicalExpr>| {
        Ok(expr.downcast_ref::<ScalarFunctionExpr>().is_some_and(|call| is_stateful(call.fun())))
    };
    let mut found = false;
    step.apply_expressions(&mut |expr| {
        found |= expr.exists(draws)?;
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(found)
}

/// The stage after a shuffle knows nothing of its rows' order, constants or equal columns.
fn forgetful(step: Plan) -> Result<Transformed<Plan>> {
    let Some(shuffle) = step.downcast_ref::<RepartitionExec>() else {
        return Ok(Transformed::no(step));
    };
    if shuffle.input().is::<PaddedExec>() {
        return Ok(Transformed::no(step));
    }
    let input = PaddedExec::above(shuffle.input().clone());
    replace_children_if_necessary(step, vec![input]).map(Transformed::yes)
}

/// The last changes to an optimised plan, after which Ballista's own rules find nothing to change.
pub(super) fn settle(plan: Plan, keys: &Keys) -> Result<Plan> {
    Ok(Role::Shipped.above(settled(plan, keys, true)?))
}

#[recursive::recursive]
fn settled(step: Plan, keys: &Keys, is_last_stage: bool) -> Result<Plan> {
    if let Some(scan) = FilesExec::in_place_of(&step, keys)? {
        return Ok(scan);
    }
    if step.output_partitioning().partition_count() > 1 && draws_in_turn(&step)? {
        return Err(Setback::unfit("its tasks would each draw the same random numbers").sent());
    }
    let step = with_one_left_side(step)?;
    let merge = step.downcast_ref::<SortPreservingMergeExec>();
    let gathers = merge.is_some() || step.is::<CoalescePartitionsExec>();
    let stays = is_last_stage && !gathers && !step.is::<RepartitionExec>();
    let inputs = children(&step).into_iter().map(|input| settled(input, keys, stays));
    let mut inputs = inputs.collect::<Result<Vec<_>>>()?;
    // These two numbers are sent in 32 bits.
    let is_huge = |rows: usize| u32::try_from(rows).is_err();
    if step.downcast_ref::<GlobalLimitExec>().is_some_and(|limit| is_huge(limit.skip())) {
        return Err(Setback::unfit("its OFFSET is too large").sent());
    }
    let limit = step.downcast_ref::<LocalLimitExec>();
    if is_build_side(step.as_ref()) || limit.is_some_and(|limit| is_huge(limit.fetch())) {
        return Ok(inputs.swap_remove(0));
    }
    if gathers {
        inputs[0] = Role::Shipped.above(inputs[0].clone());
    }
    if let Some(merge) = merge.filter(|_| !is_last_stage) {
        // Ballista plans such a stage again, and by then has forgotten that its inputs are sorted.
        let all = Arc::new(CoalescePartitionsExec::new(inputs.swap_remove(0)));
        return Ok(Arc::new(SortExec::new(merge.expr().clone(), all).with_fetch(step.fetch())));
    }
    if step.is::<UnionExec>() {
        for input in &mut inputs {
            if input.exists(|part| Ok(part.is::<SortExec>()))? {
                *input = Role::Branch.above(input.clone());
            }
        }
    }
    let mode = step.downcast_ref::<HashJoinExec>().map(|join| *join.partition_mode());
    if mode.is_some() || step.is::<NestedLoopJoinExec>() || step.is::<CrossJoinExec>() {
        inputs[0] = match mode {
            Some(PartitionMode::CollectLeft) => broadcast(inputs[0].clone())?,
            _ => Role::Side.above(inputs[0].clone()),
        };
        inputs[1] = Role::Side.above(inputs[1].clone());
    }
    replace_children_if_necessary(step, inputs)
}

/// Each task of a join without keys would compute its left side anew, and get other rows from a
/// LIMIT, a RAND or a UUID. What lies below a gathering is a stage, and so is computed once.
fn with_one_left_side(step: Plan) -> Result<Plan> {
    let has_no_keys = step.is::<NestedLoopJoinExec>() || step.is::<CrossJoinExec>();
    if !has_no_keys || step.output_partitioning().partition_count() < 2 {
        return Ok(step);
    }
    let mut sides = children(&step);
    if !sides[0].is::<CoalescePartitionsExec>() || sides[0].fetch().is_some() {
        sides[0] = Arc::new(CoalescePartitionsExec::new(sides[0].clone()));
    }
    replace_children_if_necessary(step, sides)
}

/// Ballista broadcasts what lies below a gathering of partitions, if it finds one at the top.
fn broadcast(side: Plan) -> Result<Plan> {
    if !side.is::<CoalescePartitionsExec>() {
        return Ok(Role::Broadcast.above(Role::Shipped.above(side)));
    }
    let parts = Role::Broadcast.above(children(&side).swap_remove(0));
    replace_children_if_necessary(side, vec![parts])
}

pub(super) fn children(step: &Plan) -> Vec<Plan> {
    step.children().into_iter().cloned().collect()
}
