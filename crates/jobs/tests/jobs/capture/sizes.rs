//! Tables of many files and row groups, and larger than the memory that they are given.

use std::fs;

use headrace_api::{ProblemKind, table::ColumnType};

use super::table::*;
use crate::warehouse::Warehouse;

const ROWS: i64 = 40_000;

fn base_row(id: i64) -> Row {
    row([id, (id * id).wrapping_mul(0x9E37_79B9_7F4A_7C15_u64 as i64)])
}

#[test]
fn a_fold_of_a_base_five_times_its_memory_keeps_the_files_that_no_change_touches() {
    let warehouse = Warehouse::new();
    let columns = [column("id", ColumnType::String, true), column("n", ColumnType::BigInt, false)];
    let mut table = Table::new(&warehouse, "t", &columns, 0);
    (table.bench.memory, table.bench.file_bytes) = (64 << 10, 16 << 10);
    let mut rows = Vec::from_iter((0..ROWS).map(base_row));
    table.snapshot(&rows, 2000);
    let bytes: u64 = table.capture.files.start.files.iter().map(|file| file.bytes).sum();
    assert!(bytes > 5 * table.bench.memory as u64);
    let first = table.fold(0, false);
    assert_eq!((first.kept.len(), first.files.len()), (0, 20));

    let changes = (3500..4500).map(|id| {
        rows[id as usize] = row([id, 0]);
        (SECOND, (Some(base_row(id)), Some(row([id, 0]))))
    });
    table.commit(&Vec::from_iter(changes));
    let second = table.fold(SECOND, false);
    let untouched = first.files.iter().enumerate().filter(|(index, _)| ![1, 2].contains(index));
    assert_eq!(second.kept, Vec::from_iter(untouched.map(|(_, file)| file.name.clone())));
    assert_eq!(state_rows(&table.state()), rows);

    warehouse.stop.cancel();
    let stopped = table.state().rows().unwrap().next().unwrap().unwrap_err();
    assert_eq!(stopped.kind, ProblemKind::Cancelled);
}

#[test]
fn scans_that_skip_sort_or_stop_early_never_show_a_replaced_row() {
    let warehouse = Warehouse::new();
    let columns = [column("id", ColumnType::BigInt, true), column("n", ColumnType::BigInt, false)];
    let mut table = Table::new(&warehouse, "t", &columns, 0);
    table.group_rows = Some(3000);
    table.snapshot(&Vec::from_iter((0..ROWS).map(|id| row([id, id % 7]))), 10_000);
    let removed = (0..ROWS).filter(|id| id % 7 == 0 || *id > ROWS - 100);
    table.commit(&Vec::from_iter(removed.map(|id| (SECOND, (Some(row([id, id % 7])), None)))));
    table.commit(&[(2 * SECOND, (Some(row([1, 1])), Some(row([1, 9]))))]);
    let left = (0..=ROWS - 100).filter(|id| id % 7 != 0).count() as i64;
    for (query, expected) in [
        ("SELECT count(*) FROM t", left),
        ("SELECT count(*) FROM t WHERE 7 / n >= 0", left),
        ("SELECT count(*) FROM (SELECT 1 AS one FROM t LIMIT 39000) x", left),
        ("SELECT count(*) FROM (SELECT n FROM t LIMIT 50) x WHERE n > 0", 50),
        ("SELECT id FROM t ORDER BY id DESC LIMIT 1", ROWS - 101),
        ("SELECT min(id) FROM t", 1),
        ("SELECT n FROM t WHERE id = 1", 9),
        ("SELECT count(*) FROM t a JOIN t b ON a.id = b.n", left),
    ] {
        assert_eq!(warehouse.numbers(query), [row([expected])], "{query}");
    }

    // A filter on the key keeps a history's scan from the damaged first row group.
    let base = &table.capture.files.start;
    let path = warehouse.storage.table(base.table).join(&base.files[0].name);
    let mut bytes = fs::read(&path).unwrap();
    bytes[4..200].fill(0xff);
    fs::write(path, bytes).unwrap();
    let versions = |id: i64| format!("SELECT n FROM t_history WHERE id = {id}");
    assert_eq!(warehouse.numbers(&versions(35_001)), [row([1])]);
    warehouse.sql(&versions(2)).unwrap_err();
}
