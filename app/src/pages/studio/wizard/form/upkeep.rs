//! What becomes of the mapping when the source or the target is changed.

use headrace_api::sync::{Reader, SyncJob};
use leptos::prelude::*;

use super::{JobForm, mapped};
use crate::pages::studio::wizard::{
    pairs::{Pair, Sides, is_fixed},
    preview::columns_of,
    target::{Shape, TargetInfo},
};

/// What the mapping does once the columns of a changed source or target are known.
#[derive(Clone, Copy, PartialEq)]
pub enum Upkeep {
    /// Neither has changed. Merely opening the wizard changes nothing.
    None,
    /// It was made by hand. No pair is dropped, and one that has lost a column shows as broken.
    KeepPairs,
    PairByName,
    /// As by name, or by position if no names match.
    Suggest,
}

impl JobForm {
    /// Ties the pairs to their columns' names before the source or the target changes under them,
    /// so that they can't cross over even if the wizard is closed this instant.
    pub(super) fn carry_mapping(self, before: &SyncJob, job: &mut SyncJob) {
        let sides = self.sides.get_untracked();
        let (pairs, is_paired) = (sides.pairs_of(before), sides.are_paired_in(before));
        if self.upkeep.get_value() == Upkeep::None {
            self.upkeep.set_value(match is_paired {
                false => Upkeep::Suggest,
                true if sides.assumed || pairs != sides.suggested() => Upkeep::KeepPairs,
                true if pairs != sides.by_name() => Upkeep::Suggest,
                true => Upkeep::PairByName,
            });
        }
        if is_paired && !(sides.fixed && is_fixed(&job.reader)) {
            sides.store(&pairs, before, job);
        }
        if self.was_whole.get_value() {
            self.bench.mark_reviewed(&self.node.read_value(), false);
        }
    }

    pub(super) fn keep_up(self, sides: &Sides) {
        let before = self.job.get();
        // A guess is better than "all, in order", but no match for pairs that were once checked.
        let is_guess =
            sides.assumed && (sides.fixed || sides.free || !before.source_columns.is_empty());
        if is_guess || self.target.shape.get() == Shape::Unknown {
            return;
        }
        let (pairs, is_remade) = match self.upkeep.get_value() {
            Upkeep::Suggest => (sides.suggested(), true),
            Upkeep::PairByName => (sides.by_name(), true),
            Upkeep::KeepPairs if sides.fixed => (sides.pairs_of(&before), false),
            Upkeep::KeepPairs | Upkeep::None => return,
        };
        if !pairs.is_empty() && !pairs.iter().any(Pair::has_lost_source) {
            self.save(mapped(sides, &pairs, &before, is_remade));
        }
    }
}

/// What a mapping is made for: what decides the columns on either side.
pub fn subject_of(job: &SyncJob) -> (Reader, [&str; 3], Option<(usize, bool)>) {
    let target = &job.writer.target;
    let source = target.source().map_or("", |(name, _)| name);
    let table = if TargetInfo::takes_any(target) { "" } else { target.object() };
    let partition = target.warehouse().map(|to| (to.partition.len(), to.dynamic_partitions));
    (columns_of(&job.reader), [target.label(), source, table], partition)
}
