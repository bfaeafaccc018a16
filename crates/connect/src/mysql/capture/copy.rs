//! Reading a followed table's rows, and telling which transactions they reflect.
//!
//! A transaction is in the log before other sessions can see it, for as long as the disk or a
//! replica takes. A copy that started in between would lack rows that the stream has passed.

use std::time::{Duration, Instant};

use headrace_api::{Problem, Result, sync::DatabaseReader};
use tokio::time::{sleep, timeout};

use super::{
    describe::{describe, sql_name},
    link::{Link, garbled},
    log::{Dump, Meaning, passing_id},
    position::{Place, Spot},
    schema::{Definition, Tracked},
};
use crate::{
    Parallelism, Scan,
    mysql::{
        errors,
        read::{self, LOCK_SETTINGS, Sharing},
        sql::{TAG, quote},
    },
};

const SNAPSHOT: &str = "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY";
const PAUSE: Duration = Duration::from_millis(5);
/// How often to try for a snapshot during which nothing commits, before a lock is used.
const QUIET_TRIES: usize = 10;

/// The rows have all that is before the place. Without a key, they have nothing after it. With one
/// they are read as they come, unless `sharing` asks for a snapshot of now, which takes one reader.
pub async fn prepare(
    link: &mut Link,
    table: &Tracked,
    most: Parallelism,
    sharing: Sharing,
) -> Result<(Scan, Place)> {
    let mut own = link.another().await?;
    own.query("START TRANSACTION").await?;
    let mut definition = describe(&mut own, &table.name).await?.created.definition;
    let (place, most) = if definition.has_key() {
        let end = link.end().await?.spot;
        await_visible(link, &end).await?;
        if sharing == Sharing::Snapshot {
            own.query(SNAPSHOT).await?;
            definition = describe(&mut own, &table.name).await?.created.definition;
        }
        (end.place, most)
    } else {
        loop {
            own.query("COMMIT").await?;
            let place = exact_snapshot(link, &mut own, table).await?;
            let before = definition;
            definition = describe(&mut own, &table.name).await?.created.definition;
            if definition == before {
                break (place, Parallelism { readers: 1, ..most });
            }
        }
    };
    leave_out(&mut definition, &table.definition);
    let reader = DatabaseReader {
        table: sql_name(&table.name).sql(),
        columns: definition.captured().map(|field| quote(&field.name)).collect(),
        session_sql: vec![link.host.settings()],
        ..DatabaseReader::default()
    };
    let sharing = if definition.has_key() { sharing } else { Sharing::Snapshot };
    let scan = read::scan_on(&link.server, own.session, &reader, most, sharing).await?;
    let columns = definition.columns();
    if !scan.columns.iter().map(|it| &it.column_type).eq(columns.iter().map(|it| &it.column_type)) {
        let name = &table.name;
        return Err(Problem::conflict(format!(
            "`{name}` is not read in the types of its changes."
        ))
        .fix("Leave out its columns of unusual types."));
    }
    Ok((Scan { columns, ..scan }, place))
}

/// If a column that is left out has gone, the reader has yet to learn whether it has a new name.
fn leave_out(now: &mut Definition, known: &Definition) {
    let mut excluded = known.fields.iter().filter(|field| field.is_excluded);
    let has_gone = excluded.any(|field| now.position(&field.name).is_none());
    for field in &mut now.fields {
        let before = known.position(&field.name);
        field.is_excluded = before.map_or(has_gone, |index| known.fields[index].is_excluded);
    }
}

/// Starts a snapshot in `own`, and gives the place in the log that it shows the table as of.
async fn exact_snapshot(link: &mut Link, own: &mut Link, table: &Tracked) -> Result<Place> {
    for _ in 0..QUIET_TRIES {
        let end = link.end().await?.spot;
        await_visible(link, &end).await?;
        own.query(SNAPSHOT).await?;
        if link.host.is_mariadb {
            return snapshot_place(own).await;
        } else if link.end().await?.spot.place == end.place {
            return Ok(end.place);
        }
    }
    let (mut locker, name) = (link.another().await?, &table.name);
    locker.query(LOCK_SETTINGS).await?;
    let lock = format!("LOCK {TAG} TABLES {} READ", sql_name(name).sql());
    locker.attempt(&lock).await?.map_err(|error| {
        errors::reading(&error, &format!("`{name}`"), "tables")
            .fix("Grant the account LOCK TABLES, or give the table a primary key. Then resync it.")
    })?;
    own.query(SNAPSHOT).await?;
    let place = link.end().await?.spot.place;
    // This succeeds only if the session, and so its lock, has lasted until now.
    locker.query("UNLOCK TABLES").await.map(|_| place)
}

/// MariaDB's place for the session's snapshot, or without one for the last commit.
async fn snapshot_place(link: &mut Link) -> Result<Place> {
    let rows = link.query("SHOW SESSION STATUS LIKE 'binlog_snapshot_%'").await?;
    let [file, offset] = &rows[..] else { return Err(garbled()) };
    let spot = offset.number(1).and_then(|offset| Spot::new(file.text(1), offset));
    Ok(spot.ok_or_else(garbled)?.place)
}

/// Waits until every transaction before `end` can be seen.
async fn await_visible(link: &mut Link, end: &Spot) -> Result<()> {
    let deadline = Instant::now() + link.server.control.patience;
    let (mut later, mut dump) = (0, None);
    // MySQL only tells how many commits are under way. They finish in the log's order, so those
    // before the end are done once as many follow it.
    let is_ordered = link.host.variable("binlog_order_commits") == "ON";
    while Instant::now() < deadline {
        let is_visible = match link.host.is_mariadb {
            true => snapshot_place(link).await? >= end.place,
            false => commits_under_way(link).await? <= later,
        };
        if is_visible {
            return Ok(());
        } else if !is_ordered {
            sleep(PAUSE).await;
            continue;
        }
        let dump = match &mut dump {
            Some(dump) => dump,
            None => dump.insert(Dump::open(link.another().await?, passing_id(), end, None).await?),
        };
        let until = Instant::now() + PAUSE;
        while Instant::now() < until
            && let Ok(outcome) = timeout(PAUSE, dump.advance()).await
        {
            outcome?;
            later += usize::from(matches!(dump.event().meaning()?, Meaning::Begin(_)));
        }
    }
    Err(Problem::interrupted("A transaction in the source's log takes very long to commit.")
        .fix("Check the source's disk, and any replica that it waits for."))
}

async fn commits_under_way(link: &mut Link) -> Result<usize> {
    // Each id is followed by `#` and its session's.
    let with_ids = link.value("SELECT @@global.gtid_owned").await?.matches('#').count();
    let rows = link.query("SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count'").await?;
    Ok(with_ids + rows.first().and_then(|row| row.number::<usize>(1)).ok_or_else(garbled)?)
}
