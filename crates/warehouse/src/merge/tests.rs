//! A seeded run of merges beside a map that follows the rules.

use std::{collections::BTreeMap, sync::Arc};

use arrow::{
    array::{AsArray, Int64Array, RecordBatch, StringArray},
    datatypes::Int64Type,
};
use headrace_api::{
    Uuid,
    job::Storage,
    table::{ColumnType, TableDefinition},
};
use rand::{Rng, SeedableRng, rngs::StdRng};
use tokio_util::sync::CancellationToken;

use super::*;
use crate::{DataFileReader, reader::footer, types::file_schema};

/// Key, version, note and partition.
type Row = (i64, i64, Option<String>, String);

struct Site {
    bench: Workbench,
    table: TableRef,
    _folder: tempfile::TempDir,
}

impl Site {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let storage = crate::depot::Depot::local(Storage { root: folder.path().into() });
        let definition = TableDefinition {
            columns: vec![
                Column::new("id", ColumnType::BigInt),
                Column::new("version", ColumnType::BigInt),
                Column::new("note", ColumnType::String),
            ],
            partition_columns: vec![Column::new("site", ColumnType::String)],
            ..TableDefinition::default()
        };
        let bench = Workbench::new(&storage, Uuid::now_v7(), &CancellationToken::new());
        Self {
            bench: Workbench { threads: 2, file_bytes: 200, ..bench },
            table: TableRef { id: Uuid::now_v7(), schema: "s".into(), definition, layout: 0 },
            _folder: folder,
        }
    }

    fn stage(&self, rows: &[Row]) -> Vec<DataFile> {
        let Self { bench, table, .. } = self;
        let file = |site: &str| {
            let rows: Vec<_> = rows.iter().filter(|row| row.3 == site).collect();
            let mut writer =
                PartitionWriter::new(&bench.storage, bench.job, table, vec![site.into()]);
            let columns: Vec<ArrayRef> = vec![
                Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.0))),
                Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.1))),
                Arc::new(StringArray::from_iter(rows.iter().map(|row| row.2.as_deref()))),
            ];
            let batch = RecordBatch::try_new(file_schema(&table.definition), columns).unwrap();
            writer.write(&batch).unwrap();
            writer.finish().unwrap()
        };
        ["eu", "us"].into_iter().flat_map(file).collect()
    }

    fn merge(&self, present: &[DataFile], rows: &[Row]) -> Merged {
        let Self { bench, table, .. } = self;
        let columns = &table.definition.columns;
        let merge =
            Merge { bench, table, key: vec![&columns[0]], winner: Winner::Greatest(&columns[1]) };
        merge.run(present, &self.stage(rows)).unwrap()
    }

    fn read(&self, files: &[DataFile]) -> Vec<Row> {
        let (storage, table, mut rows) = (&self.bench.storage, &self.table, Vec::new());
        for file in files {
            let columns = table.definition.columns.iter().collect();
            let mut reader = DataFileReader::open(storage, table, file, columns).unwrap();
            while let Some((values, count)) = reader.next_rows().unwrap() {
                let number =
                    |column: usize, row| values[column].as_primitive::<Int64Type>().value(row);
                let notes = values[2].as_string::<i32>().iter().map(|note| note.map(String::from));
                let row =
                    |(row, note)| (number(0, row), number(1, row), note, file.partition[0].clone());
                rows.extend((0..count).zip(notes).map(row));
            }
        }
        rows.sort();
        rows
    }
}

#[test]
fn the_table_has_the_latest_row_of_each_key() {
    let (mut site, mut dice) = (Site::new(), StdRng::seed_from_u64(7));
    let (mut files, mut model) = (Vec::<DataFile>::new(), BTreeMap::new());
    let mut version = 0;
    for round in 0..24 {
        // With little memory, keys are paired in several buckets and no row is patched.
        site.bench.memory = if round % 3 == 2 { 1 << 10 } else { 1 << 20 };
        let mut row = |_| {
            version += 1;
            let note = dice.random_bool(0.8).then(|| "n".repeat(dice.random_range(0..9)));
            let site = if dice.random_bool(0.9) { "eu" } else { "us" };
            (dice.random_range(0..300), version, note, site.to_string())
        };
        let mut rows: Vec<Row> = (0..40).map(&mut row).collect();
        let before = model.len();
        model.extend(rows.iter().map(|row| (row.0, row.clone())));
        rows.reverse();
        let merged = site.merge(&files, &rows);
        files.retain(|file| !merged.removed.contains(&file.name));
        files.extend(merged.files);
        assert_eq!(site.read(&files), Vec::from_iter(model.values().cloned()), "round {round}");
        let Counts { added, replaced, unchanged, superseded } = merged.counts;
        assert_eq!(
            (added, added + replaced + unchanged + superseded),
            ((model.len() - before) as u64, 40)
        );
    }
}

#[test]
fn what_does_not_change_is_not_encoded_again() {
    let site = Site::new();
    let row = |id: i64, version| (id, version, Some(format!("note {id}")), "eu".to_string());
    let files = site.stage(&Vec::from_iter((0..20_000).map(|id| row(id, 1))));
    let same = site.merge(&files, &[row(5, 1), row(19_999, 1)]);
    assert_eq!((same.files.len(), same.removed.len(), same.counts.unchanged), (0, 0, 2));

    let merged = site.merge(&files, &[row(5, 2), row(19_999, 2)]);
    let version = |id| if [5, 19_999].contains(&id) { 2 } else { 1 };
    assert_eq!(
        site.read(&merged.files),
        Vec::from_iter((0..20_000).map(|id| row(id, version(id))))
    );
    // Encoded again, it would have a page for each batch that was read, and so another size.
    let note_bytes = |file| {
        let (_, metadata) = footer(&site.bench.storage, &site.table, file).unwrap();
        metadata.row_group(0).column(2).compressed_size()
    };
    assert_eq!(note_bytes(&merged.files[0]), note_bytes(&files[0]));
}
