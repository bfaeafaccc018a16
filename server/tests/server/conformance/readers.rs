//! What every reader has to do.

use super::{Mode::Overwrite, Readable, Site, Table, Warehouse, Writable, table::sorted};
use crate::support::assert_mentions;

pub async fn reads_exactly_or_not_at_all(site: &Site, source: &impl Readable) {
    let (clean, warehouse) = (Table::awkward(), Warehouse::open(site).await);
    let target = clean.as_target().named("target");
    warehouse.prepare(&target).await;
    let writer = warehouse.writer(&target, Overwrite);
    let load = |table: &Table| site.job(&source.reader(table), &writer);
    let expected = sorted(clean.rows.clone());

    source.hold(&clean).await;
    assert_eq!(load(&clean).succeeds().await, [7, 7, 0, 0]);
    assert_eq!(warehouse.rows(&target).await, expected, "exact values");

    let mixed = clean.named("mixed").with_rows([Table::filler(300), Table::misfits()].concat());
    source.hold(&mixed).await;
    assert_mentions(load(&mixed).dirty_limit(1).fails().await, &["qty", "dirty"]);
    // No limit on dirty rows excuses a read that breaks off.
    let (failing, cause) = source.failing_reader(&mixed).await;
    assert_mentions(site.job(&failing, &writer).dirty_limit(u64::MAX).fails().await, &[cause]);
    assert_eq!(warehouse.rows(&target).await, expected, "failed jobs change nothing");

    let job = load(&mixed).dirty_limit(2).keeping("id < 1200");
    assert_eq!(job.succeeds().await, [302, 200, 2, 100]);
    assert_eq!(warehouse.rows(&target).await, Table::filler(200), "the rows that fit and are kept");

    let empty = clean.named("empty").with_rows(Vec::new());
    source.hold(&empty).await;
    assert_eq!(load(&empty).succeeds().await, [0, 0, 0, 0]);
    assert_eq!(warehouse.rows(&target).await, empty.rows, "an empty source empties the target");
}
