//! A binary log that is damaged, silent, purged, reset or another server's.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpStream},
    thread,
    time::{Duration, Instant},
};

use headrace_api::{Problem, ProblemKind, source::DatabaseConnection};
use headrace_connect::Control;
use headrace_testkit::{Listener, OwnMysql, TestMysql, eventually};
use mysql_async::prelude::Queryable;

use crate::{
    mysql_capture::TABLE,
    mysql_mirror::{Mirror, changes_at, changes_of},
    support::control,
};

/// Changes an event, and tells whether to send it on.
type Edit = fn(&mut [u8]) -> bool;

/// Stands in front of the test's server, and edits the events of its binary log.
fn meddler(db: &TestMysql, edit: Edit) -> Listener {
    let at = db.mysql_connection();
    Listener::start(move |mut client| {
        let mut server = TcpStream::connect((at.host.as_str(), at.port))?;
        server.set_nodelay(true)?;
        let (mut from, mut to) = (client.try_clone()?, server.try_clone()?);
        thread::spawn(move || io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Both)));
        let mut is_muted = false;
        loop {
            let mut packet = vec![0; 4];
            server.read_exact(&mut packet)?;
            let size = u32::from_le_bytes([packet[0], packet[1], packet[2], 0]);
            (&server).take(size.into()).read_to_end(&mut packet)?;
            if packet.get(14..18) == Some(&size.wrapping_sub(1).to_le_bytes()) {
                is_muted |= !edit(&mut packet[5..]);
            }
            client.write_all(if is_muted { &[] } else { &packet })?;
        }
    })
}

/// Gives an edited event a checksum that fits.
fn seal(event: &mut [u8]) {
    let (rest, sum) = event.split_last_chunk_mut().unwrap();
    *sum = crc32fast::hash(rest).to_le_bytes();
}

#[tokio::test]
async fn damage_and_silence_fail_the_read_and_lose_nothing() {
    const TYPE: usize = 4;
    let mut mirror = Mirror::start(TestMysql::start().await, TABLE, &["t"]).await;
    let sql = "INSERT INTO t VALUES (1, 'a'); SET binlog_transaction_compression = ON;
               INSERT INTO t VALUES (2, REPEAT('b', 999)), (3, 'c'), (4, 'd')";
    mirror.db.execute(sql).await;
    let cases: [(Edit, &str); 4] = [
        (
            |event| {
                event[event.len() - 5] ^= u8::from(event[TYPE] == 30);
                true
            },
            "wrong checksum",
        ),
        (
            |event| {
                event[TYPE] = if event[TYPE] == 30 { 99 } else { event[TYPE] };
                seal(event);
                true
            },
            "unknown type 99",
        ),
        (
            |event| {
                if event[TYPE] == 40 {
                    event.iter_mut().rev().take(40).for_each(|byte| *byte ^= 0x55);
                }
                seal(event);
                true
            },
            "compressed part of it is damaged",
        ),
        (|event| event[TYPE] != 30, "sent nothing"),
    ];

    for (edit, words) in cases {
        let meddler = meddler(&mirror.db, edit);
        let is_silence = words == "sent nothing";
        let patience = Duration::from_secs(if is_silence { 2 } else { 60 });
        let source = changes_at(&mirror.db, meddler.port(), Control { patience, ..control() });
        let mut reader = source.subscribe(mirror.id, Some(&mirror.bookmark), &[]).await.unwrap();
        let problem = reader.read(Instant::now() + Duration::from_secs(60)).await.unwrap_err();
        assert!(problem.message.contains(words), "{problem}");
        assert_eq!(problem.kind == ProblemKind::Interrupted, is_silence);
    }

    mirror.after("DO 1").await;
    mirror.after("DO 1").await;
    assert_eq!(mirror.tables["t"].log.len(), 4);
    mirror.assert_same("t").await;
}

#[track_caller]
fn assert_lost(outcome: Result<(), Problem>, words: &str) {
    let problem = outcome.expect_err(words);
    assert!(problem.message.contains(words), "{problem}");
    assert_eq!(
        (problem.kind, problem.fix.as_deref()),
        (ProblemKind::Conflict, Some("Resync the stream."))
    );
}

/// Leaves the server only a new file.
async fn purge(db: &TestMysql) {
    db.execute("FLUSH BINARY LOGS").await;
    eventually("the old files are purged", async || {
        let last = db.query("SHOW BINARY LOGS").await.pop().unwrap().swap_remove(0).unwrap();
        db.execute(&format!("PURGE BINARY LOGS TO '{last}'")).await;
        db.query("SHOW BINARY LOGS").await.len() == 1
    })
    .await;
}

/// Each part of an XA transaction is read by another reader.
async fn check_xa(mirror: &mut Mirror) {
    let prepare = |name: &str, id| {
        format!(
            "XA START '{name}'; INSERT INTO t VALUES ({id}, '{name}'); XA END '{name}'; XA PREPARE '{name}'"
        )
    };
    let before = mirror.tables["t"].log.len();
    mirror.after(&prepare("yes", 70)).await;
    mirror.after(&format!("{}; XA ROLLBACK 'no'", prepare("no", 71))).await;
    mirror.after("XA START 'one'; INSERT INTO t VALUES (72, 'one'); XA END 'one'; XA COMMIT 'one' ONE PHASE").await;
    mirror.after("XA COMMIT 'yes'").await;
    assert_eq!(mirror.tables["t"].log[before..], ["Insert 72,one", "Insert 70,yes"]);
}

/// Has a row in the log whose commit is held back, while a new table is followed and copied.
async fn check_late_commit(mirror: &mut Mirror) {
    mirror.db.execute("CREATE TABLE late (id INT PRIMARY KEY)").await;
    let mut session = mirror.db.session().await;
    let end = async |db: &TestMysql| db.query("SHOW BINARY LOG STATUS").await[0][1].clone();
    let before = end(&mirror.db).await;
    mirror.db.execute("SET GLOBAL binlog_group_commit_sync_delay = 600000").await;
    let insert = session.query_drop("INSERT INTO late VALUES (1)");
    let add = async {
        eventually("the row is in the log", async || end(&mirror.db).await != before).await;
        mirror.add("late", &[]).await.unwrap();
        mirror.catch_up().await;
    };
    tokio::join!(insert, add).0.unwrap();
    mirror.after("SET GLOBAL binlog_group_commit_sync_delay = 0").await;
    mirror.assert_same("late").await;
}

#[tokio::test]
async fn without_gtids_a_stream_keeps_to_its_own_log() {
    let server = OwnMysql::start(&[]).await;
    let setup = format!(
        "{TABLE}; CREATE TABLE docs (id INT PRIMARY KEY, doc JSON); CREATE TABLE huge LIKE t;
         CREATE INDEX hidden_column ON t ((id + 1))"
    );
    let mut mirror =
        Mirror::start(TestMysql::on(&server).await, &setup, &["t", "docs", "huge"]).await;
    check_xa(&mut mirror).await;
    check_late_commit(&mut mirror).await;

    // An event of several packets, a file without checksums, and a part of a document.
    mirror
        .after(
            "INSERT INTO huge VALUES (1, REPEAT('x', 17000000)); SET GLOBAL binlog_checksum = NONE;
             INSERT INTO docs VALUES (1, JSON_ARRAY(1, REPEAT('x', 99)));
             SET binlog_row_value_options = PARTIAL_JSON; UPDATE docs SET doc = JSON_SET(doc, '$[0]', 2);
             SET GLOBAL binlog_checksum = CRC32",
        )
        .await;
    mirror.assert_stopped("docs", "PARTIAL_JSON");
    assert_eq!(mirror.tables["huge"].rows[0][1].as_ref().unwrap().len(), 17_000_000);

    // An idle stream moves on to each new file, and so outlives the old ones.
    let (old, retained) = (mirror.bookmark.clone(), async |it: &Mirror| {
        it.source.retained(it.id, &it.bookmark).await
    });
    mirror.db.execute("FLUSH BINARY LOGS").await;
    assert!(retained(&mirror).await.unwrap() > Some(0));
    purge(&mirror.db).await;
    mirror.catch_up().await;
    assert_eq!(retained(&mirror).await.unwrap(), Some(0));
    mirror.after("INSERT INTO t VALUES (1, 'a')").await;
    mirror.assert_same("t").await;

    let other = TestMysql::start().await;
    other.allow_capture().await;
    let moved = changes_of(&other).subscribe(mirror.id, Some(&old), &[]).await;
    assert_lost(moved.map(drop), "Another server");
    assert_lost(mirror.source.subscribe(mirror.id, Some(&old), &[]).await.map(drop), "purged");
    mirror.db.execute("RESET BINARY LOGS AND GTIDS").await;
    assert_lost(mirror.restart().await, "reset");

    mirror
        .db
        .execute(
            "SET GLOBAL binlog_format = MIXED, GLOBAL binlog_row_image = MINIMAL,
        GLOBAL binlog_row_value_options = PARTIAL_JSON, GLOBAL binlog_expire_logs_seconds = 60",
        )
        .await;
    let statements = async || {
        let checks = mirror.source.precheck(&[], None).await.unwrap().checks;
        Vec::from_iter(checks.into_iter().filter_map(|check| check.statement))
    };
    let fixes = statements().await;
    mirror.db.execute(&fixes.join(";")).await;
    assert_eq!((fixes.len(), statements().await), (4, Vec::new()));
}

/// Makes `replica` follow the mirror's server until it has all, then turns the mirror to it.
async fn fail_over(mirror: &mut Mirror, on_replica: &TestMysql, replica: &OwnMysql) {
    let (DatabaseConnection { host, port, user, .. }, password) =
        (mirror.db.mysql_connection(), mirror.db.password);
    let (change, it, by_gtid) = match on_replica.is_mariadb().await {
        true => ("MASTER", "MASTER", "MASTER_USE_GTID = slave_pos"),
        false => {
            ("REPLICATION SOURCE", "SOURCE", "SOURCE_AUTO_POSITION = 1, GET_SOURCE_PUBLIC_KEY = 1")
        }
    };
    let start = format!(
        "CHANGE {change} TO {it}_HOST = '{host}', {it}_PORT = {port}, {it}_USER = '{user}',
           {it}_PASSWORD = '{password}', {by_gtid}; START REPLICA"
    );
    on_replica.execute(&start).await;
    mirror.db.execute("CREATE DATABASE last").await;
    eventually("the replica has all", async || {
        !on_replica.query("SHOW DATABASES LIKE 'last'").await.is_empty()
    })
    .await;
    on_replica.execute("STOP REPLICA").await;
    let promoted = mirror.db.replicated_to(replica);
    (mirror.source, mirror.db) = (changes_of(&promoted), promoted);
}

#[tokio::test]
async fn by_gtid_a_stream_fills_holes_and_goes_on_from_a_promoted_replica() {
    const OTHER: &str = "aaaaaaaa-bbbb-cccc-dddd-eeeeeeeeeeee";
    let options = |id| ["--gtid-mode=ON", "--enforce-gtid-consistency=ON", id];
    let (first, second) = (options("--server-id=1"), options("--server-id=2"));
    let (primary, replica) = tokio::join!(OwnMysql::start(&first), OwnMysql::start(&second));
    let on_replica = TestMysql::on(&replica).await;
    let mut mirror = Mirror::start(TestMysql::on(&primary).await, TABLE, &["t"]).await;
    let insert = |gtid: &str, id: u32| {
        format!(
            "SET gtid_next = '{OTHER}:{gtid}'; INSERT INTO t VALUES ({id}, ''); SET gtid_next = AUTOMATIC;"
        )
    };
    mirror.after(&[insert("20", 20), insert("22", 22), insert("tag:300", 30)].concat()).await;
    check_late_commit(&mut mirror).await;
    mirror.db.execute(&insert("21", 21)).await;

    on_replica.allow_capture().await;
    let early = changes_of(&on_replica).subscribe(mirror.id, Some(&mirror.bookmark), &[]).await;
    assert_lost(early.map(drop), "lacks transactions");
    fail_over(&mut mirror, &on_replica, &replica).await;
    mirror.after("INSERT INTO t VALUES (40, '')").await;

    assert_eq!(mirror.tables["t"].log, [20, 22, 30, 21, 40].map(|id| format!("Insert {id},")));
    mirror.db.execute("INSERT INTO t VALUES (41, '')").await;
    purge(&mirror.db).await;
    assert_lost(mirror.restart().await, "purged");
}

#[tokio::test]
async fn mariadb_is_followed_through_compression_and_a_failover() {
    let first = [
        "--server-id=1",
        "--log-bin-compress",
        "--log-bin-compress-min-len=10",
        "--lower-case-table-names=1",
    ];
    let second = [
        "--server-id=2",
        "--gtid-domain-id=2",
        "--log-slave-updates",
        "--lower-case-table-names=1",
    ];
    let (primary, replica) =
        tokio::join!(OwnMysql::start_mariadb(&first), OwnMysql::start_mariadb(&second));
    let on_replica = TestMysql::on(&replica).await;
    let setup =
        format!("{TABLE}; CREATE TABLE odd (id INT, a INET6, z TEXT COMPRESSED, u TEXT UNIQUE)");
    let mut mirror = Mirror::start(TestMysql::on(&primary).await, &setup, &["t"]).await;
    assert!(mirror.add("odd", &["z"]).await.unwrap_err().message.contains("inet6"));
    mirror.add("odd", &["a", "z"]).await.unwrap();
    mirror.catch_up().await;
    check_xa(&mut mirror).await;

    mirror
        .after(
            "INSERT INTO t VALUES (1, REPEAT('a', 99)), (2, 'b'); UPDATE t SET v = 'c' WHERE id = 1;
             INSERT INTO odd VALUES (1, '1::', REPEAT('z', 999), 'u');
             SET binlog_alter_two_phase = ON; ALTER TABLE T ADD w INT DEFAULT 5;
             DELETE FROM t WHERE id = 70; FLUSH BINARY LOGS",
        )
        .await;
    mirror.copy("odd").await;
    mirror.db.execute("INSERT INTO t VALUES (3, 'unread', 0); UPDATE odd SET id = 2").await;
    fail_over(&mut mirror, &on_replica, &replica).await;
    mirror.after("INSERT INTO t VALUES (4, 'promoted', 0)").await;

    mirror.assert_same("t").await;
    mirror.assert_same("odd").await;
    mirror.db.execute("INSERT INTO t VALUES (5, '', 0)").await;
    purge(&mirror.db).await;
    assert_lost(mirror.restart().await, "purged");
}
