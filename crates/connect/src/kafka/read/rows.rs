//! Messages as a batch's rows.

use std::{mem::take, ops::Range, sync::Arc};

use arrow::array::{
    ArrayRef, BinaryBuilder, Int32Array, Int64Array, StringBuilder, TimestampMicrosecondArray,
};
use headrace_api::{
    Problem, Result,
    job::LogEntry,
    source::SourceColumn,
    table::{Column, ColumnType},
};

use crate::{
    BATCH_ROWS, Batch, Cells, Origin, Reject,
    batch::BATCH_BYTES,
    kafka::{
        client::Message,
        facts::{Fact, key_text},
        settings::Content,
    },
    records::{Records, Survey, object},
};

const VALUE: &str = "value";

#[derive(Clone, Copy, PartialEq)]
enum Feed {
    Fact(Fact),
    /// An index among the value's columns.
    Value(usize),
}

pub struct Plan {
    pub topic: String,
    pub times: Range<i64>,
    pub columns: Vec<SourceColumn>,
    content: Content,
    survey: Survey,
    /// The columns that come from a message's value.
    fields: Vec<SourceColumn>,
    feeds: Vec<Feed>,
    takes_all: bool,
}

impl Plan {
    pub fn new(
        topic: String,
        content: Content,
        times: Range<i64>,
        survey: Survey,
        listed: &[String],
        expected: &[Column],
    ) -> Result<Self> {
        let fact = |name: &str| Fact::named(name).filter(|_| !survey.has(name));
        let names = match listed {
            [] => Vec::from_iter(expected.iter().map(|column| column.name.clone())),
            _ => listed.to_vec(),
        };
        let takes_all = names.is_empty();
        let own = Vec::from_iter(names.iter().filter(|name| fact(name).is_none()).cloned());
        let targets = expected.iter().zip(&names).filter(|(_, name)| fact(name).is_none());
        let targets = Vec::from_iter(targets.map(|(column, _)| column.clone()));
        let whole = |kind| {
            if let Some(other) = own.iter().find(|name| *name != VALUE) {
                return Err(Problem::invalid(format!("A whole message has no column `{other}`."))
                    .fix(format!("List `{VALUE}`, or read the messages as JSON."))
                    .field("columns"));
            }
            Ok(vec![SourceColumn::new(VALUE, VALUE, kind); if takes_all { 1 } else { own.len() }])
        };
        let fields = match content {
            Content::Text => whole(ColumnType::String)?,
            Content::Bytes => whole(ColumnType::Binary)?,
            Content::Json if own.is_empty() && !takes_all => Vec::new(),
            Content::Json if listed.is_empty() => survey.columns(&topic, &[], &targets)?,
            Content::Json => survey.columns(&topic, &own, &targets)?,
        };
        let mut values = (0..fields.len()).map(Feed::Value);
        let feeds: Vec<_> = if takes_all {
            values
                .chain(Fact::ALL.iter().filter_map(|it| fact(it.name())).map(Feed::Fact))
                .collect()
        } else {
            names
                .iter()
                .filter_map(|it| fact(it).map(Feed::Fact).or_else(|| values.next()))
                .collect()
        };
        let column = |feed: &Feed| match *feed {
            Feed::Fact(fact) => fact.column(),
            Feed::Value(index) => fields[index].clone(),
        };
        let columns = feeds.iter().map(column).collect();
        Ok(Self { topic, times, columns, content, survey, fields, feeds, takes_all })
    }
}

pub struct Rows<'a> {
    plan: &'a Plan,
    records: Records,
    texts: StringBuilder,
    blobs: BinaryBuilder,
    /// All rows of a batch are of one.
    partition: i32,
    offsets: Vec<i64>,
    times: Vec<i64>,
    keys: Option<StringBuilder>,
    rejects: Vec<Reject>,
    bytes: usize,
}

impl<'a> Rows<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        Self {
            plan,
            records: Records::new(&plan.fields, &plan.survey),
            texts: StringBuilder::new(),
            blobs: BinaryBuilder::new(),
            partition: 0,
            offsets: Vec::new(),
            times: Vec::new(),
            keys: plan.feeds.contains(&Feed::Fact(Fact::Key)).then(StringBuilder::new),
            rejects: Vec::new(),
            bytes: 0,
        }
    }

    /// Goes on to a partition, and gives the rows of the one before.
    pub fn enter(&mut self, partition: i32) -> Option<Batch> {
        let batch = if partition == self.partition { None } else { self.take() };
        self.partition = partition;
        batch
    }

    fn place(&self) -> String {
        format!("{}, partition {}", self.plan.topic, self.partition)
    }

    pub fn push(&mut self, Message { offset, time, key, value }: Message) {
        self.bytes += value.map_or(0, <[u8]>::len) + key.map_or(0, <[u8]>::len);
        if let Err(reason) = self.push_value(value) {
            return self.rejects.push(Reject {
                position: format!("{}, offset {offset}", self.place()),
                reason,
                fix: "Set `format` to `text` or `bytes`, which read a message whole.".into(),
                text: String::from_utf8_lossy(value.unwrap_or_default()).into(),
            });
        }
        self.offsets.push(offset);
        self.times.push(time.saturating_mul(1000));
        if let Some(keys) = &mut self.keys {
            keys.append_option(key.map(key_text));
        }
    }

    fn push_value(&mut self, value: Option<&[u8]>) -> Result<(), String> {
        match self.plan.content {
            Content::Json => self.records.push(value.map_or(Ok("{}"), object::utf8)?)?,
            Content::Text => self.texts.append_option(value.map(object::utf8).transpose()?),
            Content::Bytes => self.blobs.append_option(value),
        }
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        let rows = self.offsets.len() + self.rejects.len();
        rows >= BATCH_ROWS || self.bytes >= BATCH_BYTES || self.records.is_full()
    }

    pub fn take(&mut self) -> Option<Batch> {
        let rows = self.offsets.len();
        if rows == 0 && self.rejects.is_empty() {
            return None;
        }
        let whole = |values: ArrayRef| vec![Cells::from(values); self.plan.fields.len()];
        let values = match self.plan.content {
            Content::Json => self.records.take().0,
            Content::Text => whole(Arc::new(self.texts.finish())),
            Content::Bytes => whole(Arc::new(self.blobs.finish())),
        };
        let offsets = self.offsets.iter().map(|offset| offset.unsigned_abs()).collect();
        let facts: [ArrayRef; 4] = [
            Arc::new(Int32Array::from_value(self.partition, rows)),
            Arc::new(Int64Array::from(take(&mut self.offsets))),
            Arc::new(TimestampMicrosecondArray::from(take(&mut self.times)).with_timezone("UTC")),
            Arc::new(self.keys.as_mut().unwrap_or(&mut StringBuilder::new()).finish()),
        ];
        let column = |feed: &Feed| match *feed {
            Feed::Fact(fact) => facts[fact as usize].clone().into(),
            Feed::Value(index) => values[index].clone(),
        };
        let origin = Origin::Offsets { partition: self.place().into(), offsets };
        let columns = self.plan.feeds.iter().map(column).collect();
        let (bytes, rejects) = (take(&mut self.bytes), take(&mut self.rejects));
        Some(Batch { columns, rows, bytes, origin, rejects })
    }

    /// A job that asks for every column has to get every one.
    pub fn check_nothing_left_out(&self) -> Result<()> {
        let Some(key) = self.records.left_out().next().filter(|_| self.plan.takes_all) else {
            return Ok(());
        };
        let topic = &self.plan.topic;
        Err(Problem::invalid(format!(
            "A message of `{topic}` has the key `{key}`, which its first and last ones lack."
        ))
        .fix("List the columns to read, with this one or without it.")
        .field("columns"))
    }

    pub fn notes(&self) -> Vec<LogEntry> {
        if self.plan.content == Content::Json { self.records.notes() } else { Vec::new() }
    }
}
