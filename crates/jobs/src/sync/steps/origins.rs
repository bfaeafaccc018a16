//! Which of the columns that are read each column has its values from, after the steps.

use std::collections::BTreeMap;

use headrace_api::lineage::Derivation::{self, Computed, Copied};

use super::{Action, Operand, Steps};

/// By their places among the columns that are read.
pub type Origins = BTreeMap<usize, Derivation>;

impl Steps {
    /// Gives the origins of each of the `read` columns, and then of each computed one.
    pub fn origins(&self, read: usize) -> Vec<Origins> {
        let mut lanes: Vec<Origins> = (0..read).map(|index| [(index, Copied)].into()).collect();
        for action in &self.0 {
            let computed = |lane: usize| lanes[lane].keys().map(|&origin| (origin, Computed));
            match action {
                Action::Filter(_) | Action::Drop(..) => {}
                Action::Compute(formula) => {
                    let origins = formula.columns().flat_map(computed).collect();
                    lanes.push(origins);
                }
                Action::Rewrite(Operand { column, .. }, _) | Action::Mask(column, ..) => {
                    lanes[*column] = computed(*column).collect();
                }
            }
        }
        lanes
    }
}
