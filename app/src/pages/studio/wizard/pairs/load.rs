//! Reading a job's pairs, as a run would make them.

use headrace_api::{
    source::SourceColumn,
    sync::{Field, Reader, SyncJob},
};

use super::{
    Input, Missing, Names, Pair, Sides, names_of,
    spelling::{column_name, constant, sql_columns},
};

impl Sides {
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

    pub(super) fn writes_of(&self, job: &SyncJob) -> Vec<Option<String>> {
        let targets = self.target_names();
        let spelled = |name: &String| match targets.find(name) {
            Some(at) => self.target[at].name.clone(),
            None => name.clone(),
        };
        match job.writer.columns.as_slice() {
            [] => self.target.iter().map(|column| Some(column.name.clone())).collect(),
            listed => listed.iter().map(|name| name.as_ref().map(spelled)).collect(),
        }
    }

    /// What the job reads, in its own order.
    pub(super) fn reads_of(&self, job: &SyncJob) -> Vec<Input> {
        let source = names_of(&self.source);
        let listed = match (&job.reader, sql_columns(&job.reader)) {
            (reader, _) if reader.column_count() == 0 => self.unlisted_reads(job, &source),
            (Reader::File(reader), _) => {
                Some(reader.columns.iter().map(|it| self.file_input(&it.field, &source)).collect())
            }
            (Reader::Connector(reader), _) => {
                let input = |name: &String| column_or_missing(source.find(name), name);
                Some(reader.columns.iter().map(input).collect())
            }
            (reader, items) => items.map(|items| {
                items.iter().map(|item| self.sql_input(item, reader, &source)).collect()
            }),
        };
        listed.unwrap_or_else(|| (0..self.source.len()).map(Input::Column).collect())
    }

    /// What a reader that lists nothing takes, unless it is every column in today's order.
    fn unlisted_reads(&self, job: &SyncJob, source: &Names) -> Option<Vec<Input>> {
        if self.free && job.writer.columns.is_empty() {
            return None;
        }
        let mut slots = self.writes_of(job);
        slots.truncate(slots.len().saturating_sub(self.computed.len()));
        let (then, count) = (&job.source_columns, slots.len());
        let wanted: Vec<String> = slots.into_iter().collect::<Option<_>>().unwrap_or_default();
        let is_in = |names: &Names, name: &String| names.find_alike(name).is_some();
        let is_header = |names: &Names| {
            matches!(job.reader, Reader::File(_))
                && !wanted.is_empty()
                && wanted.iter().all(|name| is_in(names, name))
        };
        let remembers = count != 0 && then.len() == count;
        if remembers && !is_header(&names_of(then)) {
            return Some(self.followed(then, source));
        }
        let goes_by_name = remembers
            || is_header(source)
            || (count != self.source.len() && wanted.iter().any(|name| is_in(source, name)));
        let input = |name: &String| column_or_missing(source.find_alike(name), name);
        goes_by_name.then(|| wanted.iter().map(input).collect())
    }

    /// The columns that the source had, wherever they have moved since.
    fn followed(&self, then: &[SourceColumn], source: &Names) -> Vec<Input> {
        let input = |(at, SourceColumn { name, .. }): (usize, &SourceColumn)| {
            let unmoved = self.source.get(at).filter(|now| now.name == *name).map(|_| at);
            column_or_missing(unmoved.or_else(|| source.find(name)), name)
        };
        then.iter().enumerate().map(input).collect()
    }

    fn sql_input(&self, item: &str, reader: &Reader, source: &Names) -> Input {
        let name = column_name(item, reader);
        match (source.find(name.unwrap_or(item)), name) {
            (None, None) => constant(item, reader)
                .map_or_else(|| Input::Expression(item.into()), Input::Constant),
            (None, Some(name)) => {
                self.partition_named(name).unwrap_or_else(|| column_or_missing(None, name))
            }
            (Some(at), _) => Input::Column(at),
        }
    }

    fn file_input(&self, field: &Field, source: &Names) -> Input {
        match field {
            &Field::Index(at) if (at as usize) < self.source.len() => Input::Column(at as usize),
            &Field::Index(at) => Input::Missing(Missing::Field(at)),
            Field::Name(name) => column_or_missing(source.find_alike(name), name),
            Field::Constant(text) => Input::Constant(text.clone()),
        }
    }
}

fn column_or_missing(found: Option<usize>, name: &str) -> Input {
    found.map_or_else(|| Input::Missing(Missing::Column(name.into())), Input::Column)
}
