//! Which source column fills which target column.

mod spelling;
mod store;

use headrace_api::{
    source::SourceColumn,
    sync::{Field, Reader, Step, SyncJob},
    table::{ColumnType, MAX_COLUMNS},
};

use self::spelling::{column_name, constant, sql_columns, unnamed_field};

/// What fills a target column.
#[derive(Debug, Clone, PartialEq)]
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
#[derive(Debug, Clone, PartialEq)]
pub enum Missing {
    Column(String),
    Field(u32),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Pair {
    pub input: Input,
    pub target: String,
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
        for name in offered {
            if !name.is_empty() && !names.contains(&name) {
                names.push(name);
            }
        }
        names.into_iter().map(TargetColumn::untyped).collect()
    }

    /// The source's columns and then the computed ones, each with its name.
    pub fn offered(&self) -> impl Iterator<Item = (Input, &str)> {
        let read = self.source.iter().enumerate().map(|(at, c)| (Input::Column(at), &*c.name));
        read.chain(
            self.computed.iter().enumerate().map(|(at, name)| (Input::Computed(at), &**name)),
        )
    }

    fn source_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.source.iter().map(|column| column.name.as_str())
    }

    pub fn target_position(&self, name: &str) -> Option<usize> {
        find(self.target.iter().map(|column| column.name.as_str()), name)
    }

    /// A computed column comes before a source column of the same name.
    pub fn input_named(&self, name: &str) -> Option<Input> {
        let computed = find_alike(self.computed.iter().map(String::as_str), name);
        computed
            .map(Input::Computed)
            .or_else(|| find_alike(self.source_names(), name).map(Input::Column))
            .or_else(|| self.partition_named(name))
    }

    fn partition_named(&self, name: &str) -> Option<Input> {
        let at = find(self.partitions.iter().map(String::as_str), name)?;
        Some(Input::Expression(self.partitions[at].clone()))
    }

    pub fn by_name(&self) -> Vec<Pair> {
        let pair = |TargetColumn { name, .. }: &TargetColumn| {
            Some(Pair { input: self.input_named(name)?, target: name.clone() })
        };
        let is_offered = |to: &&TargetColumn| self.offered().any(|(_, name)| name == to.name);
        self.target.iter().filter(|to| !self.free || is_offered(to)).filter_map(pair).collect()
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

    /// Whether the job says which columns go where, rather than "all, in order".
    pub fn are_paired_in(&self, job: &SyncJob) -> bool {
        let lists_reads = job.reader.column_count() != 0 && !self.fixed;
        !job.writer.columns.is_empty() || (lists_reads && !self.target.is_empty())
    }

    /// The job's pairs in the target's order, and then those whose target column is gone.
    pub fn pairs_of(&self, job: &SyncJob) -> Vec<Pair> {
        let computed = (0..self.computed.len()).map(Input::Computed);
        let inputs = self.reads_of(job).into_iter().chain(computed);
        let pair = |(input, target): (_, Option<_>)| Some(Pair { input, target: target? });
        self.in_order(inputs.zip(self.writes_of(job)).filter_map(pair).collect())
    }

    fn writes_of(&self, job: &SyncJob) -> Vec<Option<String>> {
        let spelled = |name: &String| match self.target_position(name) {
            Some(at) => self.target[at].name.clone(),
            None => name.clone(),
        };
        match job.writer.columns.as_slice() {
            [] => self.target.iter().map(|column| Some(column.name.clone())).collect(),
            listed => listed.iter().map(|name| name.as_ref().map(spelled)).collect(),
        }
    }

    /// What the job reads, in its own order.
    fn reads_of(&self, job: &SyncJob) -> Vec<Input> {
        match (&job.reader, sql_columns(&job.reader)) {
            (reader, _) if reader.column_count() == 0 => self.unlisted_reads(job),
            (Reader::File(reader), _) => {
                reader.columns.iter().map(|column| self.file_input(&column.field)).collect()
            }
            (reader, Some(items)) => {
                items.iter().map(|item| self.sql_input(item, reader)).collect()
            }
            (_, None) => (0..self.source.len()).map(Input::Column).collect(),
        }
    }

    /// The writer's list was made for the columns of that time, which may have moved since.
    fn unlisted_reads(&self, job: &SyncJob) -> Vec<Input> {
        let then = &job.source_columns;
        if then.is_empty() || then.len() + self.computed.len() != job.writer.columns.len() {
            return (0..self.source.len()).map(Input::Column).collect();
        }
        let input = |(at, SourceColumn { name, .. }): (usize, &SourceColumn)| {
            let unmoved = self.source.get(at).filter(|now| now.name == *name).map(|_| at);
            column_or_missing(unmoved.or_else(|| find(self.source_names(), name)), name)
        };
        then.iter().enumerate().map(input).collect()
    }

    fn sql_input(&self, item: &str, reader: &Reader) -> Input {
        let name = column_name(item, reader);
        match (find(self.source_names(), name.unwrap_or(item)), name) {
            (None, None) => constant(item, reader)
                .map_or_else(|| Input::Expression(item.into()), Input::Constant),
            (None, Some(name)) => {
                self.partition_named(name).unwrap_or_else(|| column_or_missing(None, name))
            }
            (Some(at), _) => Input::Column(at),
        }
    }

    fn file_input(&self, field: &Field) -> Input {
        match field {
            &Field::Index(at) if (at as usize) < self.source.len() => Input::Column(at as usize),
            &Field::Index(at) => Input::Missing(Missing::Field(at)),
            Field::Name(name) => column_or_missing(find_alike(self.source_names(), name), name),
            Field::Constant(text) => Input::Constant(text.clone()),
        }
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
        pairs.sort_by_cached_key(|pair| self.target_position(&pair.target).unwrap_or(usize::MAX));
        pairs
    }
}

pub fn is_fixed(reader: &Reader) -> bool {
    match reader {
        Reader::Mysql(reader) | Reader::Postgres(reader) => reader.has_query(),
        Reader::Stream(_) => true,
        Reader::File(_) | Reader::Warehouse(_) => false,
    }
}

fn computed_names(steps: &[Step]) -> Vec<String> {
    let name = |step: &Step| match step {
        Step::Compute { name, .. } => Some(name.clone()),
        _ => None,
    };
    steps.iter().filter_map(name).collect()
}

/// A source that can't be read now, such as a file that arrives tomorrow, is taken to have the
/// columns that it had. Failing that, it has those that the job reads and those of the target.
fn assume(job: &SyncJob, target: &[TargetColumn]) -> Vec<SourceColumn> {
    if !job.source_columns.is_empty() {
        return job.source_columns.clone();
    }
    let targets = target.iter().map(|column| column.name.as_str());
    let (fields, named): (usize, Vec<&str>) = match &job.reader {
        Reader::File(reader) => {
            let (mut fields, mut named) = (0, Vec::new());
            for column in &reader.columns {
                match &column.field {
                    Field::Index(at) => fields = fields.max((*at as usize).saturating_add(1)),
                    Field::Name(name) => named.push(name.as_str()),
                    Field::Constant(_) => {}
                }
            }
            if fields == 0 && spelling::has_names(&reader.format) {
                (0, named.into_iter().chain(targets).collect())
            } else {
                (fields.max(target.len()), named)
            }
        }
        Reader::Stream(reader) => (reader.columns.len(), Vec::new()),
        reader if is_fixed(reader) => match job.writer.columns.len() {
            0 => (target.len(), Vec::new()),
            written => (written.saturating_sub(computed_names(&job.steps).len()), Vec::new()),
        },
        reader => {
            let items = sql_columns(reader).into_iter().flatten();
            (0, items.filter_map(|item| column_name(item, reader)).chain(targets).collect())
        }
    };
    let mut names: Vec<String> = (0..fields.min(MAX_COLUMNS)).map(unnamed_field).collect();
    for name in named {
        if find(names.iter().map(String::as_str), name).is_none() {
            names.push(name.into());
        }
    }
    names.into_iter().map(|name| SourceColumn::new(name, "", ColumnType::String)).collect()
}

fn column_or_missing(found: Option<usize>, name: &str) -> Input {
    found.map_or_else(|| Input::Missing(Missing::Column(name.into())), Input::Column)
}

fn folded(name: &str) -> impl Iterator<Item = char> {
    name.chars().flat_map(char::to_lowercase)
}

/// In any case. PostgreSQL may have both `id` and `ID`, so the same spelling comes first.
fn find<'a>(mut names: impl Iterator<Item = &'a str> + Clone, name: &str) -> Option<usize> {
    let same = names.clone().position(|other| other == name);
    same.or_else(|| names.position(|other| folded(other).eq(folded(name))))
}

/// Also with other spaces and underscores between its words, if only one name is like that.
fn find_alike<'a>(names: impl Iterator<Item = &'a str> + Clone, name: &str) -> Option<usize> {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        folded(name).filter(|c| !c.is_whitespace() && *c != '_')
    }
    find(names.clone(), name).or_else(|| {
        let mut alike = names.enumerate().filter(|(_, other)| letters(other).eq(letters(name)));
        alike.next().filter(|_| alike.next().is_none()).map(|(at, _)| at)
    })
}

#[cfg(test)]
mod tests;
