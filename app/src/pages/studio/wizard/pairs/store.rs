//! Writing pairs into a job, as the reader's and the writer's lists of columns.

use std::{collections::HashMap, mem::discriminant};

use headrace_api::sync::{Field, FileColumn, Reader, Step, SyncJob};

use super::{
    Input, Missing, Names, Pair, Sides, computed_names, is_fixed, names_of,
    spelling::{constant_item, mentions, name_item, sql_columns, unnamed_field},
};
use crate::pages::studio::wizard::steps::edits::column_mut;

/// One item of the reader's list.
struct Read {
    input: Input,
    /// Its position in the list before.
    origin: Option<usize>,
    /// Absent if only steps use it.
    target: Option<String>,
}

impl Sides {
    /// Gives `job` these pairs in place of those of `before`, from which it may differ in its
    /// reader. Whatever the steps need is read too.
    pub fn store(&self, pairs: &[Pair], before: &SyncJob, job: &mut SyncJob) {
        let old = self.reads_of(before);
        let targets: HashMap<_, _> = pairs.iter().rev().map(|p| (&p.input, &p.target)).collect();
        let target_of = |input: Input| targets.get(&input).map(|&target| target.clone());
        let reads = if is_fixed(&job.reader) {
            let origins: HashMap<_, _> =
                old.iter().enumerate().rev().map(|(at, input)| (input, at)).collect();
            let read = |input: Input| Read {
                origin: origins.get(&input).copied(),
                target: target_of(input.clone()),
                input,
            };
            (0..self.source.len()).map(Input::Column).map(read).collect()
        } else {
            self.listed_reads(pairs, &old, &self.writes_of(before), &job.steps)
        };
        for column in job.steps.iter_mut().filter_map(column_mut) {
            let moved = match (*column as usize).checked_sub(old.len()) {
                Some(computed) => Some(reads.len() + computed),
                None => reads.iter().position(|read| read.origin == Some(*column as usize)),
            };
            *column = moved.map_or(*column, |at| at as u32);
        }
        if !is_fixed(&job.reader) {
            self.list(&reads, &before.reader, &mut job.reader);
        } else if !self.assumed {
            job.source_columns.clone_from(&self.source);
        }
        let computed = (0..computed_names(&job.steps).len()).map(Input::Computed).map(target_of);
        job.writer.columns = reads.into_iter().map(|read| read.target).chain(computed).collect();
    }

    fn listed_reads(
        &self,
        pairs: &[Pair],
        old: &[Input],
        old_targets: &[Option<String>],
        steps: &[Step],
    ) -> Vec<Read> {
        let mut left: Vec<usize> = (0..old.len()).collect();
        let mut reads = Vec::new();
        for Pair { input, target } in
            pairs.iter().filter(|p| !matches!(p.input, Input::Computed(_)))
        {
            let target = Some(target.clone());
            let same = |at: &usize| old[*at] == *input;
            let unchanged =
                left.iter().position(|at| same(at) && old_targets.get(*at) == Some(&target));
            let origin = unchanged.or_else(|| left.iter().position(same)).map(|at| left.remove(at));
            reads.push(Read { input: input.clone(), origin, target });
        }
        let partitions = self.partitions.iter().cloned().map(Input::Expression);
        let others =
            (0..self.source.len()).map(Input::Column).chain(partitions).map(|input| (input, None));
        for (input, origin) in left.into_iter().map(|at| (old[at].clone(), Some(at))).chain(others)
        {
            let is_counted =
                |step: &Step| origin.is_some_and(|at| step.column_index() == Some(at as u32));
            let is_wanted = steps.iter().any(|step| self.names(step, &input))
                && reads.iter().all(|read| read.input != input);
            if is_wanted || steps.iter().any(is_counted) {
                reads.push(Read { input, origin, target: None });
            }
        }
        // An empty list would mean every column.
        if reads.is_empty() && !self.source.is_empty() {
            reads.push(Read { input: Input::Column(0), origin: None, target: None });
        }
        reads
    }

    fn names(&self, step: &Step, input: &Input) -> bool {
        let name = match input {
            Input::Column(at) => &self.source[*at].name,
            Input::Missing(Missing::Column(name)) => name.as_str(),
            // Its last word may be its name.
            Input::Expression(sql) => {
                sql.rsplit(' ').next().unwrap_or(sql).trim_matches(['`', '"'])
            }
            _ => return false,
        };
        match step {
            Step::Filter { condition: text }
            | Step::Compute { expression: text, .. }
            | Step::Mask { column: text, .. }
            | Step::Replace { column: text, .. } => mentions(text, name),
            _ => false,
        }
    }

    /// An item that was listed before keeps its spelling, its type and its date format.
    fn list(&self, reads: &[Read], before: &Reader, reader: &mut Reader) {
        let is_alike = discriminant(before) == discriminant(reader) && !is_fixed(before);
        let origin = |read: &Read| read.origin.filter(|_| is_alike);
        let item = |read: &Read| {
            let old = origin(read).and_then(|at| sql_columns(before)?.get(at).cloned());
            old.unwrap_or_else(|| self.sql_item(&read.input, reader))
        };
        let items = reads.iter().map(item).collect();
        let source = names_of(&self.source);
        let file_column = |read: &Read| {
            let field = self.field(&read.input, &source);
            match origin(read).zip(file_columns(before)).and_then(|(at, old)| old.get(at)) {
                Some(old) => FileColumn { field, ..old.clone() },
                None => field.into(),
            }
        };
        match reader {
            Reader::Mysql(reader) | Reader::Postgres(reader) => reader.columns = items,
            Reader::Warehouse(reader) => reader.columns = items,
            Reader::File(reader) => reader.columns = reads.iter().map(file_column).collect(),
            Reader::Connector(reader) => {
                reader.columns = reads.iter().map(|read| self.plain_name(&read.input)).collect();
            }
            Reader::Stream(_) => {}
        }
    }

    fn plain_name(&self, input: &Input) -> String {
        match input {
            Input::Column(at) => self.source[*at].name.clone(),
            Input::Computed(at) => self.computed[*at].clone(),
            Input::Missing(Missing::Field(at)) => unnamed_field(*at as usize),
            Input::Missing(Missing::Column(text))
            | Input::Constant(text)
            | Input::Expression(text) => text.clone(),
        }
    }

    fn sql_item(&self, input: &Input, reader: &Reader) -> String {
        match input {
            Input::Column(at) => name_item(&self.source[*at].name, reader),
            Input::Computed(at) => name_item(&self.computed[*at], reader),
            Input::Missing(Missing::Column(name)) => name_item(name, reader),
            Input::Missing(Missing::Field(at)) => unnamed_field(*at as usize),
            Input::Constant(text) => constant_item(text, reader),
            Input::Expression(sql) => sql.clone(),
        }
    }

    /// By name if the field has one of its own, so that it is found wherever it moves.
    fn field(&self, input: &Input, source: &Names) -> Field {
        match input {
            &Input::Column(at) => {
                let name = &self.source[at].name;
                if source.is_shared(name) || *name == unnamed_field(at) {
                    Field::Index(at as u32)
                } else {
                    Field::Name(name.clone())
                }
            }
            Input::Computed(at) => Field::Name(self.computed[*at].clone()),
            Input::Constant(text) => Field::Constant(text.clone()),
            Input::Missing(Missing::Field(at)) => Field::Index(*at),
            Input::Missing(Missing::Column(text)) | Input::Expression(text) => {
                Field::Name(text.clone())
            }
        }
    }

    /// The names of the source's columns that the job reads for its steps alone.
    pub fn read_for_steps(&self, job: &SyncJob) -> Vec<String> {
        let name = |read: (Input, &Option<String>)| match read {
            (Input::Column(at), None) if !self.fixed => Some(self.source[at].name.clone()),
            _ => None,
        };
        self.reads_of(job).into_iter().zip(&job.writer.columns).filter_map(name).collect()
    }

    /// Makes a job whose steps have changed from `before` read the columns that they name. A file
    /// also gets each computed column that has just been named.
    pub fn serve_steps(&self, before: &[Step], job: &mut SyncJob) {
        if !self.are_paired_in(job) {
            return;
        }
        let (mut pairs, old) = (self.pairs_of(job), computed_names(before));
        for (at, name) in self.computed.iter().enumerate() {
            if self.free
                && !name.is_empty()
                && !old.contains(name)
                && job.writer.listed().all(|to| to != name)
            {
                pairs = self.with(pairs, name, Some(Input::Computed(at)));
            }
        }
        self.store(&pairs, &job.clone(), job);
    }
}

fn file_columns(reader: &Reader) -> Option<&[FileColumn]> {
    if let Reader::File(reader) = reader { Some(&reader.columns) } else { None }
}
