//! A source's first rows, and what a job would make of them.

use headrace_api::{
    Uuid,
    job::{Output, Work},
    source::{Preview, SourceColumn},
    sync::*,
};

use super::support::*;
use crate::warehouse::Warehouse;

fn source_preview(job: Job, propose: bool) -> Preview {
    let work = Work::Preview { from: job.work.from, reader: job.work.job.reader, propose };
    let Ok(Output::Preview(preview)) = job.warehouse.run(Uuid::now_v7(), work) else {
        panic!("it failed")
    };
    preview
}

fn described(columns: &[SourceColumn]) -> Vec<String> {
    columns.iter().map(|column| format!("{} {}", column.name, column.column_type)).collect()
}

fn fates(preview: &SyncPreview) -> Vec<String> {
    let fate = |MappedRow { values, fate }: &MappedRow| match fate {
        Fate::Written => line(values),
        Fate::Filtered { step } => format!("{}: step {step}", line(values)),
        Fate::Dirty { reason, .. } => format!("{}: {reason}", line(values)),
    };
    preview.rows.iter().map(fate).collect()
}

#[test]
fn a_file_s_types_come_from_more_rows_than_are_shown() {
    let warehouse = Warehouse::new();
    let file = format!("id;zip;day\n{}2;00123;2027-01-31\n3\n", "1;12345;2027-01-31\n".repeat(500));

    let preview = source_preview(warehouse.csv(&file), true);

    assert_eq!(preview.proposed.unwrap().delimiter, ";");
    assert_eq!(described(&preview.columns), ["id BIGINT", "zip STRING", "day DATE"]);
    assert_eq!((preview.rows.len(), line(&preview.rows[0])), (20, "1 | 12345 | 2027-01-31".into()));
    assert!(
        preview.notes.iter().any(|note| note.contains("a.csv, line 503")),
        "{:?}",
        preview.notes
    );
}

#[test]
fn a_partitioned_table_shows_its_first_rows_without_a_partition() {
    let warehouse = table("n INT) PARTITIONED BY (dt STRING");
    warehouse.csv(&format!("n,dt\n{}", "1,a\n2,b\n".repeat(15))).succeeds();

    let job = warehouse.reading(WarehouseReader { table: "t".into(), ..Default::default() });
    let preview = source_preview(job, false);

    assert_eq!((described(&preview.columns), preview.rows.len()), (texts(&["n INT"]), 20));
}

#[test]
fn each_row_shows_its_fate_and_nothing_is_written() {
    let warehouse = table("n TINYINT, half DECIMAL(4,2)");
    let job = warehouse.csv("n\n03\n0\n300\n").steps([filter("n <> 0"), compute("half", "n / 2")]);

    let preview = job.preview().unwrap();

    assert_eq!(described(&preview.columns), ["n STRING", "half DOUBLE"]);
    assert_eq!(
        fates(&preview),
        ["3 | 1.50", "0 | NULL: step 0", "300 | 150.0: The value is out of range for TINYINT."]
    );
    assert!(
        !warehouse.storage.warehouse().exists() && !warehouse.storage.all_dirty_rows().exists()
    );
}

#[test]
fn without_a_target_the_steps_see_the_proposed_types() {
    let (warehouse, db) = (Warehouse::new(), mysql("DO 0"));
    let job = || warehouse.csv("a,b\n10,9\n9,10\n").steps([filter("a > b"), compute("c", "a + b")]);

    for job in [job(), job().into_mysql(source_of(&db), &[])] {
        let preview = job.preview().unwrap();
        assert_eq!(described(&preview.columns), ["a BIGINT", "b BIGINT", "c BIGINT"]);
        assert_eq!(fates(&preview), ["10 | 9 | 19", "9 | 10 | NULL: step 0"]);
    }
}
