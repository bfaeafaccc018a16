//! Changes to a job's steps that keep each computed column paired with its target.

use headrace_api::sync::{Step, SyncJob};

#[derive(Debug, Clone, PartialEq)]
pub enum Edit {
    Add(Step),
    Remove(usize),
    /// Swaps this step with the next.
    Lower(usize),
}

pub fn is_compute(step: &Step) -> bool {
    matches!(step, Step::Compute { .. })
}

pub fn computed_count(steps: &[Step]) -> usize {
    steps.iter().filter(|step| is_compute(step)).count()
}

/// The position of the column that a DataX transformer works on.
pub fn column_mut(step: &mut Step) -> Option<&mut u32> {
    match step {
        Step::Filter { .. } | Step::Replace { .. } | Step::Compute { .. } | Step::Mask { .. } => {
            None
        }
        Step::DxSubstr { column, .. }
        | Step::DxPad { column, .. }
        | Step::DxReplace { column, .. }
        | Step::DxFilter { column, .. }
        | Step::DxDigest { column, .. } => Some(column),
    }
}

/// Keeps DataX's transformers on their columns. `origins` has each column's former position. One
/// whose column has gone points past the end, where the job's check finds it.
fn follow_columns(steps: &mut [Step], origins: &[Option<usize>]) {
    for column in steps.iter_mut().filter_map(column_mut) {
        let now = origins.iter().position(|origin| *origin == Some(*column as usize));
        *column = now.unwrap_or(origins.len()) as u32;
    }
}

impl Edit {
    /// `read` is how many columns the reader gives, if that is known. `targets` are the target's,
    /// which an empty list of the writer's stands for.
    pub fn apply(self, job: &mut SyncJob, read: Option<usize>, targets: &[String]) {
        let computed = computed_count(&job.steps);
        let rank = |at: usize| computed_count(&job.steps[..at]);
        let mut order: Vec<_> = (0..computed).map(Some).collect();
        match self {
            Self::Add(step) => {
                order.extend(is_compute(&step).then_some(None));
                job.steps.push(step);
            }
            Self::Remove(at) if at < job.steps.len() => {
                if is_compute(&job.steps[at]) {
                    order.remove(rank(at));
                }
                job.steps.remove(at);
            }
            Self::Lower(at) if at + 1 < job.steps.len() => {
                if computed_count(&job.steps[at..=at + 1]) == 2 {
                    order.swap(rank(at), rank(at) + 1);
                }
                job.steps.swap(at, at + 1);
            }
            Self::Remove(_) | Self::Lower(_) => {}
        }
        if order.iter().copied().eq((0..computed).map(Some)) {
            return;
        }
        let columns = &mut job.writer.columns;
        if columns.is_empty() {
            columns.extend(targets.iter().cloned().map(Some));
        }
        let paired = (!columns.is_empty()).then(|| columns.len().saturating_sub(computed));
        let Some(read) = read.or(paired) else { return };
        let shifted = order.into_iter().map(|rank| Some(read + rank?));
        let origins: Vec<_> = (0..read).map(Some).chain(shifted).collect();
        follow_columns(&mut job.steps, &origins);
        if !columns.is_empty() {
            *columns = origins.iter().map(|origin| columns.get((*origin)?)?.clone()).collect();
        }
    }
}

/// Sends the column that a step computes to its namesake in the target, if both are free.
pub fn pair_by_name(job: &mut SyncJob, at: usize, targets: &[String]) {
    let Some(Step::Compute { name, .. }) = job.steps.get(at) else { return };
    let same = |other: &str| other.to_lowercase() == name.trim().to_lowercase();
    let target = targets.iter().find(|target| same(target));
    let slot = job.writer.columns.len().checked_sub(computed_count(&job.steps[at..]));
    let is_taken = job.writer.listed().any(same);
    if let (Some(target), Some(slot), false) = (target, slot, is_taken) {
        job.writer.columns[slot].get_or_insert_with(|| target.clone());
    }
}

#[cfg(test)]
mod tests {
    use headrace_api::sync::Writer;

    use super::*;

    fn compute(name: &str) -> Step {
        Step::Compute { name: name.into(), expression: "1".into() }
    }

    /// Reads one column, computes `a` and `b`, and then cuts `b`.
    fn job(columns: &[&str]) -> SyncJob {
        let cut = Step::DxSubstr { column: 2, start: 0, length: 1 };
        let columns = columns.iter().map(|name| Some(name.to_string())).collect();
        SyncJob {
            steps: vec![compute("a"), compute("b"), cut],
            writer: Writer { columns, ..Writer::default() },
            ..SyncJob::default()
        }
    }

    fn written(job: &SyncJob) -> Vec<&str> {
        job.writer.columns.iter().map(|name| name.as_deref().unwrap_or("-")).collect()
    }

    #[test]
    fn a_computed_column_keeps_its_target_and_its_transformer() {
        let targets = ["id", "to_a", "to_b"];
        for (edit, columns, cut) in [
            (Edit::Add(compute("c")), &["id", "to_a", "to_b", "-"][..], 2),
            (Edit::Lower(0), &["id", "to_b", "to_a"], 1),
            (Edit::Remove(0), &["id", "to_b"], 1),
            (Edit::Remove(1), &["id", "to_a"], 2),
        ] {
            for mut job in [job(&targets), job(&[])] {
                edit.clone().apply(&mut job, None, &targets.map(String::from));
                assert_eq!(written(&job), columns, "{edit:?}");
                assert_eq!(job.steps.iter().find_map(Step::column_index), Some(cut), "{edit:?}");
            }
        }
    }

    #[test]
    fn other_steps_leave_the_mapping_alone() {
        let filter = Step::Filter { condition: "true".into() };
        for edit in [Edit::Add(filter), Edit::Lower(1), Edit::Remove(2), Edit::Remove(9)] {
            let mut job = job(&[]);
            edit.apply(&mut job, Some(1), &["id".into()]);
            assert_eq!(job.writer.columns, []);
        }
    }

    #[test]
    fn only_a_free_namesake_is_paired() {
        let mut job = job(&["a", "", ""]);
        job.writer.columns[1..].fill(None);
        for at in 0..3 {
            pair_by_name(&mut job, at, &["a".into(), "B".into()]);
        }
        assert_eq!(written(&job), ["a", "-", "B"]);
    }
}
