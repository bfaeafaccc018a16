//! What a reader's list of columns asks of each shard, and what of its origin.

use headrace_api::{
    Result,
    shards::{ORIGIN_COLUMNS, Shard, origin_columns},
    source::SourceColumn,
    sync::DatabaseReader,
};

use super::{
    layout::{Layout, Pick},
    shape,
};

pub struct Selecting {
    /// What each shard is asked for. Empty for every column.
    pub asked: Vec<String>,
    /// For each listed item, which origin column it is, if any.
    listed: Vec<Option<usize>>,
    has_origin: bool,
}

impl Selecting {
    pub fn of(reader: &DatabaseReader) -> Self {
        let origin = |item: &String| {
            ORIGIN_COLUMNS.iter().position(|name| name.eq_ignore_ascii_case(item.trim()))
        };
        let listed = Vec::from_iter(reader.columns.iter().map(origin));
        let asked = reader.columns.iter().filter(|item| origin(item).is_none());
        let mut asked = Vec::from_iter(asked.cloned());
        if asked.is_empty() && !listed.is_empty() {
            asked.push("1".into());
        }
        Self { asked, listed, has_origin: !reader.without_origin }
    }

    /// A shard's columns as they are compared. The key matters only where the origin joins it.
    pub fn compared(&self, columns: &[SourceColumn]) -> Vec<SourceColumn> {
        let compared = |column: &SourceColumn| SourceColumn {
            primary_key: column.primary_key && self.has_origin,
            ..column.clone()
        };
        columns.iter().map(compared).collect()
    }

    /// The merged table's columns, where a shard gives `read` and has `all`.
    pub fn columns(
        &self,
        shard: &Shard,
        read: &[SourceColumn],
        all: &[SourceColumn],
    ) -> Result<Vec<SourceColumn>> {
        if self.listed.is_empty() && self.has_origin {
            shape::check_names(shard, read)?;
        } else if self.listed.iter().any(Option::is_some) {
            shape::check_names(shard, all)?;
        }
        Ok(self.arrange(origin_columns(all), self.compared(read)))
    }

    /// All that the merged table has.
    pub fn available(&self, all: &[SourceColumn]) -> Vec<SourceColumn> {
        let origin = origin_columns(all).into_iter().filter(|_| self.has_origin);
        origin.chain(self.compared(all)).collect()
    }

    /// For a shard that gives `own`, which don't differ from `usual`.
    pub fn layout(&self, shard: &Shard, own: &[SourceColumn], usual: &[SourceColumn]) -> Layout {
        let places = usual.iter().enumerate().filter_map(|(nth, it)| shape::place_in(own, nth, it));
        let picks = self.arrange(Pick::origin(shard), places.map(Pick::Column).collect());
        Layout { shard: shard.clone(), picks }
    }

    fn arrange<T: Clone>(&self, origin: [T; 3], read: Vec<T>) -> Vec<T> {
        if self.listed.is_empty() {
            return origin.into_iter().filter(|_| self.has_origin).chain(read).collect();
        }
        let mut read = read.into_iter();
        let item = |it: &Option<usize>| it.map(|nth| origin[nth].clone()).or_else(|| read.next());
        self.listed.iter().filter_map(item).collect()
    }
}
