//! Tables in memory that follow a database, and insist on the reader's contract.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use headrace_api::{
    Problem, Result, Timestamp, Uuid, job::Bookmark, source::SourceColumn, stream::Selection,
};
use headrace_connect::changes::{
    Change, ChangeReader, ChangeSource, ColumnOrigin, Portion, RowKind, Rows,
};

use crate::support::{EIGHT_READERS, Row, cell, drain, sorted};

#[derive(Default)]
pub struct Mirrored {
    pub id: Uuid,
    pub columns: Vec<SourceColumn>,
    pub rows: Vec<Row>,
    /// Such as `Before 1,?`, where `?` is an absent value.
    pub log: Vec<String>,
    pub doubts: usize,
    pub stop: Option<Problem>,
}

pub struct Mirror<Db> {
    pub reader: Box<dyn ChangeReader>,
    pub source: Box<dyn ChangeSource>,
    pub id: Uuid,
    pub tables: BTreeMap<String, Mirrored>,
    /// With the latest schemas, as a job would store it.
    pub bookmark: Bookmark,
    pub notes: String,
    pub at: Timestamp,
    pub db: Db,
}

pub fn new_id() -> Uuid {
    Uuid::from_u128(rand::random())
}

impl<Db> Mirror<Db> {
    pub async fn subscribe(db: Db, source: Box<dyn ChangeSource>) -> Self {
        let id = new_id();
        let reader = source.subscribe(id, None, &[]).await.unwrap();
        let (bookmark, notes, at) = Default::default();
        Self { reader, source, id, tables: BTreeMap::new(), bookmark, notes, at, db }
    }

    /// Follows and copies a table.
    pub async fn follow(&mut self, selection: &Selection) -> Result<()> {
        let name = selection.target.as_str();
        let id = new_id();
        let columns = self.reader.follow(id, selection).await?.columns;
        self.tables.insert(name.into(), Mirrored { id, columns, ..Mirrored::default() });
        self.copy(name).await;
        Ok(())
    }

    /// Replaces a table's rows by a copy, and gives the number of its splits.
    pub async fn copy(&mut self, name: &str) -> usize {
        let table = self.tables.get_mut(name).unwrap();
        let copy = drain(self.reader.copy(table.id, EIGHT_READERS).await.unwrap()).await.unwrap();
        assert_eq!(copy.columns, table.columns);
        table.rows = copy.rows();
        copy.splits
    }

    /// A new reader at the bookmark. The old one is still connected meanwhile.
    pub async fn restart(&mut self) -> Result<()> {
        let keep: Vec<_> = self.tables.values().map(|table| table.id).collect();
        self.reader = self.source.subscribe(self.id, Some(&self.bookmark), &keep).await?;
        Ok(())
    }

    pub async fn read(&mut self) -> Result<Portion> {
        self.reader.read(Instant::now() + Duration::from_secs(60)).await
    }

    /// Applies all that the source has committed.
    pub async fn catch_up(&mut self) {
        let probe = self.reader.probe().await.unwrap();
        loop {
            let Portion { changes, boundary, notes } = self.read().await.unwrap();
            changes.into_iter().for_each(|(id, change)| self.apply(id, change));
            self.notes.extend(notes.into_iter().map(|note| note.message + "\n"));
            let Some(boundary) = boundary else { continue };
            let schemas = boundary.bookmark.schemas.or(self.bookmark.schemas.take());
            self.bookmark = Bookmark { schemas, ..boundary.bookmark };
            assert!(boundary.at >= Some(self.at));
            self.at = boundary.at.unwrap();
            if boundary.probe == probe.number {
                return assert!(self.at >= probe.at);
            }
        }
    }

    pub async fn acknowledge(&mut self) {
        self.reader.acknowledge(&self.bookmark).await.unwrap();
    }

    fn apply(&mut self, id: Uuid, change: Change) {
        let table = self.tables.values_mut().find(|table| table.id == id).unwrap();
        assert_eq!(table.stop, None, "a change follows a stop");
        match change {
            Change::Rows(rows) => {
                assert!(rows.transactions.is_sorted_by_key(|(it, _)| (it.number, it.at)));
                assert!(rows.transactions[0].0.at >= self.at);
                table.apply(&rows);
            }
            Change::Truncate(transaction) if transaction.in_copy => {}
            Change::Truncate(_) => table.rows.clear(),
            Change::Clear(..) => panic!("a table that has no shards has lost one's rows"),
            Change::Stop(_, problem) => table.stop = Some(problem),
            Change::Reshape(reshape) => {
                for row in &mut table.rows {
                    let value = |origin: &ColumnOrigin| match origin {
                        ColumnOrigin::Kept(index) => row[*index].clone(),
                        ColumnOrigin::Added(fill) => cell(fill, 0),
                    };
                    *row = reshape.origins.iter().map(value).collect();
                }
                table.columns = reshape.columns;
                table.doubts += usize::from(reshape.is_doubtful);
            }
        }
    }
}

impl Mirrored {
    #[track_caller]
    pub fn assert_rows(&self, name: &str, expected: Vec<Row>) {
        assert_eq!(self.rows.len(), expected.len(), "{name}");
        for (ours, theirs) in sorted(self.rows.clone()).into_iter().zip(sorted(expected)) {
            for (column, (ours, theirs)) in self.columns.iter().zip(ours.iter().zip(&theirs)) {
                assert_eq!(ours, theirs, "{name}.{} {}", column.name, column.source_type);
            }
        }
    }

    /// Such as `id* a b`, with the key marked.
    pub fn outline(&self) -> String {
        let name =
            |it: &SourceColumn| format!("{}{}", it.name, if it.primary_key { "*" } else { "" });
        self.columns.iter().map(name).collect::<Vec<_>>().join(" ")
    }

    fn apply(&mut self, rows: &Rows) {
        let owners = rows.transactions.iter().flat_map(|&(it, count)| vec![it; count]);
        assert_eq!(owners.clone().count(), rows.kinds.len());
        assert_eq!(rows.columns.len(), self.columns.len());
        let has_key = self.columns.iter().any(|column| column.primary_key);
        let mut old = Row::new();
        for ((row, kind), _) in rows.kinds.iter().enumerate().zip(owners).filter(|it| !it.1.in_copy)
        {
            let value = |(index, column): (usize, &SourceColumn)| {
                let mask = rows.absent.get(index).and_then(Option::as_ref);
                let is_absent = mask.is_some_and(|mask| mask.value(row));
                assert!(!is_absent || (has_key && !column.primary_key));
                (!is_absent).then(|| cell(&rows.columns[index], row))
            };
            let given: Vec<_> = self.columns.iter().enumerate().map(value).collect();
            let shown = given
                .iter()
                .map(|it| it.as_ref().map_or("?", |it| it.as_deref().unwrap_or("NULL")));
            self.log.push(format!(
                "{kind:?} {}",
                Vec::from_iter(shown.map(|it| format!("{it:.8}"))).join(",")
            ));
            if matches!(kind, RowKind::Before | RowKind::Delete) {
                let fits = |stored: &Row| {
                    given.iter().zip(stored).all(|(it, stored)| it.iter().all(|it| it == stored))
                };
                let found = self.rows.iter().position(fits);
                old = self
                    .rows
                    .swap_remove(found.unwrap_or_else(|| panic!("no row is {given:.200?}")));
            } else {
                let whole =
                    |(index, it): (usize, Option<_>)| it.unwrap_or_else(|| old[index].clone());
                self.rows.push(given.into_iter().enumerate().map(whole).collect());
            }
        }
    }
}
