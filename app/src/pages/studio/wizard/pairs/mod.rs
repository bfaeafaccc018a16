//! Which source column fills which target column.

mod assume;
mod load;
mod names;
mod spelling;
mod store;

use std::collections::HashSet;

use headrace_api::{
    source::SourceColumn,
    sync::{Reader, Step, SyncJob},
    table::ColumnType,
};

use self::{assume::assume, names::Names};

/// What fills a target column.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Input {
    /// The source's column in this position.
    Column(usize),
    /// The column in this position among those that steps compute.
    Computed(usize),
    Constant(String),
    /// In the source's own SQL.
    Expression(String),
    Missing(Missing),
}

/// A column or field that the job reads and the source doesn't have.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Missing {
    Column(String),
    Field(u32),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Pair {
    pub input: Input,
    pub target: String,
}

impl Pair {
    pub fn has_lost_source(&self) -> bool {
        matches!(self.input, Input::Missing(_))
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct TargetColumn {
    pub name: String,
    /// The target's own name for the type.
    pub type_label: String,
    /// Absent where any value will do, or the type is not known.
    pub column_type: Option<ColumnType>,
    pub vacancy: Vacancy,
}

/// What becomes of a target column that nothing fills.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Vacancy {
    #[default]
    LeftOut,
    Null,
    Default,
    /// It is NOT NULL.
    Refused,
    /// It takes its values from the rows, so it needs some.
    Partition,
    /// Only the job names it, so it goes.
    Absent,
}

impl TargetColumn {
    pub fn untyped(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

/// The columns on both sides of a sync.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Sides {
    pub source: Vec<SourceColumn>,
    pub computed: Vec<String>,
    /// A warehouse table's partition columns. They are read only by name, like an expression.
    pub partitions: Vec<String>,
    pub target: Vec<TargetColumn>,
    /// Whether the source can't be read now, so that its columns are remembered or guessed.
    pub assumed: bool,
    /// Whether the source decides what is read, so that each column fills at most one other.
    pub fixed: bool,
    /// Whether the target takes any columns, as a file does.
    pub free: bool,
}

impl Sides {
    /// `source` is absent if it can't be read now, and `target` if it takes any columns.
    pub fn new(
        job: &SyncJob,
        source: Option<Vec<SourceColumn>>,
        target: Option<Vec<TargetColumn>>,
    ) -> Self {
        let mut sides = Self {
            assumed: source.is_none(),
            source: source.unwrap_or_else(|| assume(job, target.as_deref().unwrap_or_default())),
            computed: computed_names(&job.steps),
            partitions: Vec::new(),
            target: Vec::new(),
            fixed: is_fixed(&job.reader),
            free: target.is_none(),
        };
        sides.target = target.unwrap_or_else(|| sides.free_target(job));
        sides
    }

    /// A file can take every column under its own name. An order that the job gives is kept.
    fn free_target(&self, job: &SyncJob) -> Vec<TargetColumn> {
        let offered: Vec<&str> = self.offered().map(|(_, name)| name).collect();
        let mut rest = offered.iter();
        let mut names: Vec<&str> = job.writer.listed().collect();
        if names.iter().all(|name| rest.any(|other| other == name)) {
            names.clear();
        }
        let mut seen: HashSet<&str> = names.iter().copied().collect();
        names.extend(offered.into_iter().filter(|name| !name.is_empty() && seen.insert(name)));
        names.into_iter().map(TargetColumn::untyped).collect()
    }

    /// The source's columns and then the computed ones, each with its name.
    pub fn offered(&self) -> impl Iterator<Item = (Input, &str)> {
        let read = self.source.iter().enumerate().map(|(at, c)| (Input::Column(at), &*c.name));
        read.chain(
            self.computed.iter().enumerate().map(|(at, name)| (Input::Computed(at), &**name)),
        )
    }

    pub fn target_names(&self) -> Names<'_> {
        self.target.iter().map(|column| column.name.as_str()).collect()
    }

    fn partition_named(&self, name: &str) -> Option<Input> {
        let level = self.partitions.iter().find(|level| **level == name.to_lowercase())?;
        Some(Input::Expression(level.clone()))
    }

    /// A computed column comes before a source column of the same name.
    pub fn by_name(&self) -> Vec<Pair> {
        let source = names_of(&self.source);
        let computed: Names = self.computed.iter().map(String::as_str).collect();
        let pair = |TargetColumn { name, .. }: &TargetColumn| {
            let input = (computed.find_alike(name).map(Input::Computed))
                .or_else(|| source.find_alike(name).map(Input::Column))
                .or_else(|| self.partition_named(name))?;
            Some(Pair { input, target: name.clone() })
        };
        let offered: HashSet<&str> = self.offered().map(|(_, name)| name).collect();
        let is_offered = |to: &&TargetColumn| !self.free || offered.contains(&*to.name);
        self.target.iter().filter(is_offered).filter_map(pair).collect()
    }

    pub fn by_position(&self) -> Vec<Pair> {
        let pair = |((input, _), to): (_, &TargetColumn)| Pair { input, target: to.name.clone() };
        self.offered().zip(&self.target).map(pair).collect()
    }

    /// By name. If none of the source's names match, its columns fill the rest by position.
    pub fn suggested(&self) -> Vec<Pair> {
        let mut pairs = self.by_name();
        if pairs.iter().all(|pair| matches!(pair.input, Input::Computed(_))) {
            let names = self.target.iter().map(|column| column.name.clone());
            let vacant: Vec<_> = names.filter(|to| pairs.iter().all(|p| p.target != *to)).collect();
            let inputs = (0..self.source.len()).map(Input::Column);
            pairs.extend(inputs.zip(vacant).map(|(input, target)| Pair { input, target }));
        }
        self.in_order(pairs)
    }

    /// The pairs with `target` filled by `input`, or by nothing.
    pub fn with(&self, mut pairs: Vec<Pair>, target: &str, input: Option<Input>) -> Vec<Pair> {
        let moves = self.fixed || matches!(input, Some(Input::Computed(_)));
        pairs.retain(|pair| {
            pair.target != target && !(moves && input.as_ref() == Some(&pair.input))
        });
        pairs.extend(input.map(|input| Pair { input, target: target.into() }));
        self.in_order(pairs)
    }

    fn in_order(&self, mut pairs: Vec<Pair>) -> Vec<Pair> {
        let targets = self.target_names();
        pairs.sort_by_cached_key(|pair| targets.find(&pair.target).unwrap_or(usize::MAX));
        pairs
    }
}

pub fn is_fixed(reader: &Reader) -> bool {
    match reader {
        Reader::Mysql(reader) | Reader::Postgres(reader) => reader.has_query(),
        Reader::Stream(_) => true,
        Reader::File(_) | Reader::Warehouse(_) | Reader::Connector(_) => false,
    }
}

fn names_of(columns: &[SourceColumn]) -> Names<'_> {
    columns.iter().map(|column| column.name.as_str()).collect()
}

fn computed_names(steps: &[Step]) -> Vec<String> {
    let name = |step: &Step| match step {
        Step::Compute { name, .. } => Some(name.clone()),
        _ => None,
    };
    steps.iter().filter_map(name).collect()
}

#[cfg(test)]
mod tests;
