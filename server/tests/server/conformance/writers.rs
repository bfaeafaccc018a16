//! What every writer has to do.

use super::{
    Files, Jsonl,
    Mode::{Append, Overwrite},
    Readable, Site, Table, Web, Writable,
    table::sorted,
};
use crate::support::assert_mentions;

pub async fn writes_exactly_or_not_at_all(site: &Site, destination: &impl Writable) {
    let (clean, source) = (Table::awkward(), Files::open(site, Web, Jsonl).await);
    let target = clean.as_target();
    destination.prepare(&target).await;
    let load = async |table: &Table, mode| {
        source.hold(table).await;
        let mut reader = source.reader(table);
        // A file takes any text, so the reader says what `qty` is.
        reader.parameter["column"][4]["type"] = "long".into();
        site.job(&reader, &destination.writer(&target, mode))
    };
    let expected = sorted(clean.rows.clone());

    assert_eq!(load(&clean, Overwrite).await.succeeds().await, [7, 7, 0, 0]);
    assert_eq!(destination.rows(&target).await, expected, "exact values");

    let mixed = clean.named("mixed").with_rows([Table::filler(300), Table::misfits()].concat());
    assert_mentions(load(&mixed, Overwrite).await.dirty_limit(1).fails().await, &["qty", "dirty"]);
    // Long enough that batches arrive before it breaks off.
    let long = clean.named("long").with_rows(Table::filler(20_000));
    source.hold(&long).await;
    let (failing, cause) = source.failing_reader(&long).await;
    let job = site.job(&failing, &destination.writer(&target, Overwrite));
    assert_mentions(job.dirty_limit(u64::MAX).fails().await, &[cause]);
    assert_eq!(destination.rows(&target).await, expected, "failed jobs change nothing");

    let job = load(&mixed, Append).await.dirty_limit(2).keeping("id < 1200");
    assert_eq!(job.succeeds().await, [302, 200, 2, 100]);
    let both = sorted([clean.rows.clone(), Table::filler(200)].concat());
    assert_eq!(destination.rows(&target).await, both, "a second run appends");

    load(&clean, Overwrite).await.succeeds().await;
    assert_eq!(destination.rows(&target).await, expected, "a third run overwrites both");

    let empty = clean.named("empty").with_rows(Vec::new());
    assert_eq!(load(&empty, Overwrite).await.succeeds().await, [0, 0, 0, 0]);
    assert_eq!(destination.rows(&target).await, empty.rows, "an empty source empties the target");
}
