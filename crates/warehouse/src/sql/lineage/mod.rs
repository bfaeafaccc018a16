//! Which stored columns each column of a logical plan has its values from.
//!
//! Masks are inherited along what is found here, so a doubt always adds an origin.

mod definitions;
mod values;
mod walk;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use datafusion::{common::DFSchemaRef, logical_expr::LogicalPlan};
pub use definitions::Definitions;
use headrace_api::{
    Problem, ProblemKind, Result, Uuid,
    job::TableRef,
    lineage::{ColumnEdge, ColumnKey, Dataset, Derivation, Inflow},
    table::Column,
    words::grouped,
};

/// Pairs of a written column and one that it comes from, in one write.
const MAX_EDGES: usize = 250_000;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    Stored {
        table: Arc<Dataset>,
        /// None stands for the table's rows as such.
        column: Option<Arc<ColumnKey>>,
        behind_view: bool,
    },
    /// A column of the last round of the recursive query of this name.
    Round(String, usize),
}

/// Where one column's values come from.
#[derive(Debug, Clone, Default, PartialEq)]
struct Origins(Arc<BTreeMap<Origin, Derivation>>);

impl Origins {
    fn of(origin: Origin) -> Self {
        Self(Arc::new([(origin, Derivation::Copied)].into()))
    }

    /// Takes in `other`, whose values pass a step of the given kind.
    fn add(&mut self, other: &Self, step: Derivation) {
        if self.0.is_empty() && step == Derivation::Copied {
            return self.clone_from(other);
        }
        let own = Arc::make_mut(&mut self.0);
        for (origin, &derivation) in other.0.iter() {
            let known = own.entry(origin.clone()).or_insert(step);
            *known = derivation.max(step).max(*known);
        }
    }
}

/// Where a plan's rows come from.
#[derive(Debug, Clone, Default)]
pub(super) struct Sources {
    columns: Vec<Origins>,
    /// What only decides which rows there are, and in which order.
    deciding: BTreeSet<Origin>,
}

impl Sources {
    /// Whether no table has a part in any value.
    pub fn is_constant(&self) -> bool {
        self.columns.iter().all(|origins| origins.0.is_empty())
    }

    /// Has every column depend on all of `other`'s.
    pub fn mix_in(&mut self, other: &Self) {
        for own in &mut self.columns {
            other.columns.iter().for_each(|origins| own.add(origins, Derivation::Computed));
        }
        self.deciding.extend(other.deciding.iter().cloned());
    }

    /// Counts a column as one that decides on rows.
    pub fn decide_by(&mut self, column: usize) {
        let origins = self.columns.get(column).into_iter().flat_map(|origins| origins.0.keys());
        self.deciding.extend(origins.cloned());
    }

    /// What a write to `target` takes from each table. `filled` pairs its columns with the plan's.
    pub fn inflows(&self, target: Uuid, filled: &[(usize, &Column)]) -> Result<Vec<Inflow>> {
        let mut inflows = BTreeMap::<_, BTreeSet<_>>::new();
        for origin in &self.deciding {
            if let Origin::Stored { table, behind_view, .. } = origin {
                inflows.entry((table, *behind_view)).or_default();
            }
        }
        let of = |index: usize| self.columns.get(index).into_iter().flat_map(|it| it.0.iter());
        if filled.iter().map(|(index, _)| of(*index).count()).sum::<usize>() > MAX_EDGES {
            return Err(too_tangled());
        }
        for (index, column) in filled {
            for (origin, &derivation) in of(*index) {
                let Origin::Stored { table, column: Some(from), behind_view } = origin else {
                    continue;
                };
                let (from, to) = (ColumnKey::clone(from), ColumnKey::of(column));
                let is_own = matches!(**table, Dataset::Table { id, .. } if id == target);
                let edges = inflows.entry((table, *behind_view)).or_default();
                if !is_own || from != to {
                    edges.insert(ColumnEdge { from, to, derivation });
                }
            }
        }
        let inflow = |((table, behind_view), edges): ((&Arc<Dataset>, _), BTreeSet<_>)| Inflow {
            from: Dataset::clone(table),
            behind_view,
            edges: edges.into_iter().collect(),
        };
        Ok(inflows.into_iter().map(inflow).collect())
    }

    /// The tables and columns that decide on the rows, or that the given columns come from.
    pub fn reads(&self, used: impl IntoIterator<Item = usize>) -> BTreeSet<(String, String)> {
        let used = used.into_iter().filter_map(|index| self.columns.get(index));
        let named = |origin: &Origin| match origin {
            Origin::Stored { table, column, .. } => {
                Some((table.table_name()?.to_owned(), column.as_ref()?.name.clone()))
            }
            Origin::Round(..) => None,
        };
        used.flat_map(|origins| origins.0.keys()).chain(&self.deciding).filter_map(named).collect()
    }
}

fn too_tangled() -> Problem {
    let most = grouped(MAX_EDGES as u64);
    let message = format!("The written columns come from more than {most} columns between them.");
    Problem::new(ProblemKind::TooLarge, message).fix("Store shared parts in a table first.")
}

/// What a script's plans hold that a plan alone doesn't tell.
#[derive(Default)]
pub(super) struct Tracer {
    /// What the rows of each scratch table were computed from.
    spools: HashMap<Uuid, Sources>,
    /// A view is spelled out, and known by the address of its last step's schema, which every copy
    /// of that step shares. The schema is kept, so that nothing else gets its address.
    views: Mutex<HashMap<usize, (DFSchemaRef, Arc<TableRef>)>>,
    /// `MAX_PT` has become a constant in a plan, and is known by its answer.
    latest_partitions: Mutex<HashMap<String, Origins>>,
}

impl Tracer {
    pub fn sources(&self, plan: &LogicalPlan) -> Result<Sources> {
        walk::sources(self, plan)
    }

    pub fn note_spool(&mut self, table: Uuid, sources: Sources) {
        self.spools.insert(table, sources);
    }

    /// `plan` ends in a projection, whose first columns are the view's.
    pub fn note_view(&self, view: &TableRef, plan: &LogicalPlan) {
        self.views().insert(address(plan), (plan.schema().clone(), Arc::new(view.clone())));
    }

    /// `value` is one of the table's first partition column.
    pub fn note_latest_partition(&self, table: &TableRef, value: &str) {
        let column =
            table.definition.partition_columns.first().map(|it| Arc::new(ColumnKey::of(it)));
        let table = Arc::new(Dataset::of(table));
        let origins = Origins::of(Origin::Stored { table, column, behind_view: false });
        self.latest_partitions().entry(value.into()).or_default().add(&origins, Derivation::Copied);
    }

    fn latest_partitions(&self) -> MutexGuard<'_, HashMap<String, Origins>> {
        self.latest_partitions.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Has the view count as no more than its query.
    pub fn look_into(&self, view: &str) {
        self.views().retain(|_, (_, known)| known.full_name() != view);
    }

    fn view_at(&self, plan: &LogicalPlan) -> Option<Arc<TableRef>> {
        self.views().get(&address(plan)).map(|(_, view)| view.clone())
    }

    fn views(&self) -> MutexGuard<'_, HashMap<usize, (DFSchemaRef, Arc<TableRef>)>> {
        self.views.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn address(plan: &LogicalPlan) -> usize {
    Arc::as_ptr(plan.schema()).addr()
}
