//! Streams that keep tables in other databases.

use std::cell::Cell;

use chrono::TimeDelta;
use headrace_api::{
    Env::{self, Dev},
    stream::{Delivery, DeliveryState, DeliveryStatus, StreamDefinition},
};
use headrace_testkit::eventually;

use super::{
    commands::words,
    support::{Engine, SOURCE, Source, Streaming, definition},
};
use crate::{alerts::alerts_until, support::assert_mentions};

const TARGETS: [(&str, Engine); 3] =
    [("to_mysql", Engine::Mysql), ("to_mariadb", Engine::Mariadb), ("to_pg", Engine::Postgres)];

async fn add_target(it: &Streaming, name: &str, engine: Engine) -> Source {
    let target = Source::start(engine).await;
    it.admin.add_source(Dev, name, &target.url()).await;
    target
}

/// Starts a stream of these tables with a delivery to each kind of database.
async fn deliver_to_all(it: &Streaming, tables: &[&str]) -> Vec<Source> {
    let (mut targets, mut deliveries) = (Vec::new(), Vec::new());
    for (name, engine) in TARGETS {
        targets.push(add_target(it, name, engine).await);
        deliveries.push(Delivery { target: name.into(), ..Delivery::default() });
    }
    it.create(StreamDefinition { deliveries, ..definition(tables) }).await;
    targets
}

async fn assert_delivered(it: &Streaming, targets: &[Source], queries: &[&str]) {
    it.wait().await;
    for query in queries {
        let expected = it.source.rows(query).await;
        for (target, (name, _)) in targets.iter().zip(TARGETS) {
            assert_eq!(target.rows(query).await, expected, "{query} in {name}");
        }
    }
}

#[tokio::test]
async fn targets_have_the_sources_values_through_changes_of_rows_and_columns() {
    let setup = r#"
        CREATE TABLE t (id int PRIMARY KEY, a int, b text, gone int);
        INSERT INTO t VALUES (1, 10, 'x', 0), (2, 20, NULL, 0), (3, 30, '', 0);
        CREATE TABLE words (word text, n int, PRIMARY KEY (word, n));
        INSERT INTO words VALUES ('a', 1), ('A', 1), ('a ', 1), ('á', 1), (E'\\''\t\n🦀', 1);
        CREATE TABLE heap (a int, b text);
        ALTER TABLE heap REPLICA IDENTITY FULL;
        INSERT INTO heap VALUES (1, 'x'), (1, 'x'), (1, 'x'), (1, 'X'), (2, NULL), (2, 'NULL');
        CREATE TABLE kinds (id bigint PRIMARY KEY, flag bool, small smallint, single real,
          wide float8, exact numeric(38, 10), bytes bytea, day date, wall timestamp,
          instant timestamptz, doc json, fine numeric(38, 35))"#;
    let kinds = |id| {
        format!(
            r#"INSERT INTO kinds (id) VALUES (-{id});
            INSERT INTO kinds VALUES ({id}, true, -32768, 0.5, 0.1,
              9999999999999999999999999999.9999999999, '\xff005c', '0001-01-01',
              '2027-03-14 02:30:00.123456', '2099-03-14 02:30:00.654321+08', '{{"b": 1.10,  "a": 2}}',
              -1e-35)"#
        )
    };
    let it = Streaming::open(Engine::Postgres, &format!("{setup}; {}", kinds(1))).await;
    let targets = deliver_to_all(&it, &["t", "words", "heap", "kinds"]).await;
    let (words, heap) = ("SELECT * FROM words", "SELECT a, b FROM heap");
    assert_delivered(&it, &targets, &["SELECT * FROM t", words, heap]).await;

    let changes = "UPDATE t SET id = 4 WHERE id = 1; UPDATE t SET id = 1, b = 'y' WHERE id = 2;
        INSERT INTO t VALUES (5, 5, 'brief', 0); DELETE FROM t WHERE id = 5;
        DELETE FROM words WHERE word = 'a'; UPDATE words SET n = 2 WHERE word LIKE '%🦀';
        DELETE FROM heap WHERE ctid IN (SELECT ctid FROM heap WHERE b = 'x' LIMIT 2);
        UPDATE heap SET a = 3 WHERE b IS NULL; INSERT INTO heap VALUES (2, 'NULL')";
    it.source.execute(&format!("{changes}; {}", kinds(2))).await;
    assert_delivered(&it, &targets, &["SELECT * FROM t", words, heap]).await;
    for target in &targets {
        let sql = target.either(
            "SELECT id, flag, small, single, wide, exact, LOWER(HEX(bytes)), day, wall, instant, doc,
               fine
             FROM kinds",
            "SELECT id, flag::int, small, single, wide, exact, encode(bytes, 'hex'), day, wall,
               instant AT TIME ZONE 'UTC', doc, fine FROM kinds",
        );
        let full = "|1|-32768|0.5|0.1|9999999999999999999999999999.9999999999|ff005c|0001-01-01\
            |2027-03-14 02:30:00.123456|2099-03-13 18:30:00.654321|{\"b\": 1.10,  \"a\": 2}\
            |-0.00000000000000000000000000000000001";
        let empty = "|NULL".repeat(11);
        let expected = [("-1", &*empty), ("-2", &*empty), ("1", full), ("2", full)];
        assert_eq!(target.rows(sql).await, expected.map(|(id, rest)| format!("{id}{rest}")));
        target.execute("CREATE INDEX own ON t (a)").await;
    }

    // All of this reaches the targets at once, with rows in several shapes.
    it.pause().await;
    for sql in [
        "UPDATE t SET a = 31 WHERE id = 3",
        "ALTER TABLE t ADD c int DEFAULT 7, DROP gone",
        "INSERT INTO t VALUES (6, 60, 'z', NULL)",
        "ALTER TABLE heap ADD c int DEFAULT 8",
        "DELETE FROM heap WHERE b = 'X'",
    ] {
        it.source.execute(sql).await;
    }
    it.resume().await;
    assert_delivered(&it, &targets, &["SELECT * FROM t", "SELECT a, b, c FROM heap"]).await;

    let reshape = "ALTER TABLE t RENAME a TO d; ALTER TABLE t RENAME b TO a;
        ALTER TABLE t ALTER d TYPE bigint; INSERT INTO t VALUES (7, 9000000000, 'w', 1);
        TRUNCATE heap; INSERT INTO heap VALUES (9, 'x', 9)";
    it.source.execute(reshape).await;
    assert_delivered(&it, &targets, &["SELECT id, a, c, d FROM t", "SELECT a, b, c FROM heap"])
        .await;
    for target in &targets {
        // It is still there, so the table was altered in place.
        target.execute(target.either("DROP INDEX own ON t", "DROP INDEX own")).await;
    }
}

#[tokio::test]
async fn a_target_never_shows_half_a_transaction_and_none_twice_whoever_dies() {
    let setup = "CREATE TABLE checking (id INT PRIMARY KEY, balance BIGINT);
        CREATE TABLE savings (id INT PRIMARY KEY, balance BIGINT);
        CREATE TABLE journal (amount INT);
        INSERT INTO checking VALUES (0, 0), (1, 0), (2, 0); INSERT INTO savings SELECT * FROM checking";
    let mut it = Streaming::open(Engine::Mysql, setup).await;
    let targets = deliver_to_all(&it, &["checking", "savings", "journal"]).await;
    it.wait().await;
    let transfer = |round: u32| {
        let (id, amount) = (round % 3, round % 5 + 1);
        format!(
            "BEGIN; UPDATE checking SET balance = balance - {amount} WHERE id = {id};
             INSERT INTO journal VALUES ({amount});
             UPDATE savings SET balance = balance + {amount} WHERE id = {id}; COMMIT"
        )
    };
    let sums = "SELECT -(SELECT SUM(balance) FROM checking), (SELECT SUM(balance) FROM savings),
        (SELECT COALESCE(SUM(amount), 0) FROM journal)";
    let moved = async |target: &Source| -> u64 {
        let row = target.rows(sums).await.remove(0);
        let sums = Vec::from_iter(row.split('|').map(|sum| sum.parse::<u64>().unwrap()));
        assert!(sums.iter().all(|sum| *sum == sums[0]), "{row}");
        sums[0]
    };
    let seen = Cell::new(0);
    let kill_in_turn = async {
        for target in &targets {
            // One target has just committed, and the others are about to or have too.
            let has_moved_on = async || moved(target).await > seen.get();
            eventually("more is delivered", has_moved_on).await;
            it.kill_runners().await;
            for target in &targets {
                seen.set(seen.get().max(moved(target).await));
            }
        }
    };
    it.source.while_writing(transfer, kill_in_turn).await;

    // The server dies while one target's transaction is half done.
    it.wait().await;
    let before = moved(&targets[2]).await;
    let unlock = targets[2].begin("LOCK TABLE savings IN EXCLUSIVE MODE").await;
    it.source.execute(&transfer(0)).await;
    let waiting = "SELECT 1 FROM pg_locks WHERE NOT granted AND relation = 'savings'::regclass";
    let is_held_up = async || !targets[2].rows(waiting).await.is_empty();
    eventually("the delivery is held up", is_held_up).await;
    let goes_on = async || moved(&targets[0]).await == before + 1;
    eventually("another delivery goes on", goes_on).await;
    assert_eq!(moved(&targets[2]).await, before);
    it.restart().await;
    unlock.await;
    let all = ["SELECT * FROM checking", "SELECT * FROM savings", "SELECT amount FROM journal"];
    assert_delivered(&it, &targets, &all).await;
}

#[tokio::test]
async fn a_delivery_that_stops_tells_why_and_holds_up_nothing_else() {
    let setup = "CREATE TABLE a (id INT PRIMARY KEY, note TEXT); INSERT INTO a VALUES (1, 'x');
        CREATE TABLE b (id INT PRIMARY KEY, n INT NOT NULL); INSERT INTO b VALUES (1, 1), (2, 1)";
    let it = Streaming::start(Engine::Mysql, setup, &["a", "b"]).await;
    let (cli, target) = (&it.admin.cli, [add_target(&it, "copy", Engine::Postgres).await]);
    it.admin.add_source(Env::Prod, "copy", &target[0].url()).await;
    target[0].execute("CREATE TABLE b (mine int); INSERT INTO b VALUES (42)").await;
    for (options, mentions) in [
        ("--to copy", "`public.b` that the stream has not made"),
        ("--to copy --tables c", "captures no table `c`"),
        ("--to copy --tables a --set topic=x", "takes no settings"),
        ("--to nowhere", "no data source `nowhere`"),
        (&format!("--to {SOURCE}"), "which it reads"),
    ] {
        let refusal = cli.fails(&words(&format!("stream deliver live {options}"))).await;
        assert_mentions(refusal, &[mentions]);
    }
    cli.ok(&words("stream deliver live --to copy --tables a")).await;
    assert_delivered(&it, &target, &["SELECT * FROM a"]).await;
    assert_eq!(target[0].rows("SELECT * FROM b").await, ["42"]);
    assert_mentions(
        cli.fails(&words("source delete copy --yes")).await,
        &["`live` delivers to it"],
    );
    let refusal = cli.fails(&words("stream deploy live")).await;
    assert_mentions(refusal, &["In development the stream delivers to the same place"]);
    let second = format!("stream create second --source {SOURCE} --tables a --env prod");
    let refusal = cli.fails(&words(&format!("{second} --deliver-to copy"))).await;
    assert_mentions(refusal, &["`public.a` that another stream or environment"]);
    let refusal = cli.fails(&words("stream update live --set topic=x")).await;
    assert_mentions(refusal, &["takes no settings"]);

    target[0].execute("DROP TABLE b").await;
    cli.ok(&words("stream deliver live --to copy --tables *")).await;
    it.wait().await;
    let rekey =
        "ALTER TABLE b DROP PRIMARY KEY, ADD PRIMARY KEY (id, n); INSERT INTO b VALUES (1, 2)";
    it.source.execute(rekey).await;
    assert_delivered(&it, &target, &["SELECT * FROM b"]).await;

    let unfit = "BEGIN; INSERT INTO b VALUES (3, 3); INSERT INTO a VALUES (2, 'secret\\0'); COMMIT";
    it.source.execute(unfit).await;
    let problem = it.try_wait().await.unwrap_err();
    assert_mentions(
        &problem,
        &["delivery to `copy` has stopped", "`a`.`note`", "NUL", "drop the table"],
    );
    assert!(!it.events().await.contains("secret"));
    assert_eq!(it.stream().await.deliveries[0].state, DeliveryState::Stopped);
    assert_eq!(it.rows("SELECT id FROM a").await, ["1", "2"]);
    assert!(target[0].rows("SELECT * FROM b WHERE id = 3").await.is_empty());

    it.source.execute("UPDATE a SET note = 'mended' WHERE id = 2").await;
    it.until_table("a", |table| table.changes.updates == 1).await;
    target[0].execute("DROP TABLE a").await;
    assert_delivered(&it, &target, &["SELECT * FROM a", "SELECT * FROM b"]).await;
    assert_mentions(cli.ok(&words("stream deliveries live")).await, &["copy", "delivering"]);

    // Production keeps tables of its own, and raises an alert.
    it.pause().await;
    cli.ok(&words("stream deliver live --to copy --prefix prod_ --tables b")).await;
    let deployed = cli.ok(&words("stream deploy live --dry-run")).await;
    assert_mentions(deployed, &["Delivers `b` to `copy`, with the prefix `prod_`."]);
    cli.ok(&words("stream deploy live")).await;
    it.resume().await;
    assert_mentions(it.try_wait().await.unwrap_err(), &["In production the stream delivers"]);
    cli.ok(&words("stream undeliver live --to copy")).await;
    assert!(it.stream().await.deliveries.is_empty());
    cli.ok(&words("stream wait live --env prod")).await;
    assert_eq!(
        target[0].rows("SELECT * FROM prod_b").await,
        it.source.rows("SELECT * FROM b").await
    );
    target[0].execute("ALTER TABLE prod_b ADD CHECK (n < 9)").await;
    it.source.execute("INSERT INTO b VALUES (9, 9)").await;
    let alerts = alerts_until(&it.admin, |all| !all.is_empty()).await;
    assert_eq!(alerts[0].title, "The delivery of the stream live to copy has stopped");

    let unlock = target[0].begin("LOCK TABLE headrace_positions").await;
    cli.ok(&words("stream deliver live --to copy --prefix late_ --env prod")).await;
    it.server.move_clock(TimeDelta::minutes(6));
    let title = "The delivery of the stream live to copy is lagging";
    alerts_until(&it.admin, |all| all.iter().any(|alert| alert.title == title)).await;
    unlock.await;
}

#[tokio::test]
async fn a_delivery_never_destroys_a_users_own_rows() {
    let setup = "CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 1)";
    let it = Streaming::open(Engine::Mysql, setup).await;
    let targets = deliver_to_all(&it, &["t"]).await;
    let on_each = async |sql: &str| {
        for target in &targets {
            target.execute(sql).await;
        }
    };
    let assert_each = async |sql: &str, row: &str| {
        for (target, (name, _)) in targets.iter().zip(TARGETS) {
            assert_eq!(target.rows(sql).await, [row], "{sql} in {name}");
        }
    };
    // It doesn't ask for a wait, which would have the targets looked at afresh.
    let until_stopped = async |which: &[usize], cause: &str| {
        let has_stopped = |it: &DeliveryStatus| {
            it.problem.as_ref().is_some_and(|problem| problem.message.contains(cause))
        };
        it.until(|stream| which.iter().all(|&index| has_stopped(&stream.deliveries[index]))).await;
    };
    it.wait().await;

    on_each(
        "CREATE TABLE mine (id int, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE);
         INSERT INTO mine VALUES (1)",
    )
    .await;
    it.source.execute("UPDATE t SET n = 2").await;
    until_stopped(&[2], "`mine` has a foreign key").await;
    targets[2].execute("ALTER TABLE mine DROP CONSTRAINT mine_id_fkey").await;
    assert_delivered(&it, &targets, &["SELECT * FROM t"]).await;
    assert_each("SELECT * FROM mine", "1").await;
    // One row and one change, in the warehouse and at three targets. A failed try doesn't count.
    assert_eq!(crate::records::report(&it.admin).await.total.rows_written, 8);

    on_each(
        "DROP TABLE mine; CREATE TABLE mine (id int PRIMARY KEY, n int);
         INSERT INTO mine VALUES (1, 42)",
    )
    .await;
    for target in &targets {
        let swap = target.either(
            "RENAME TABLE t TO old_t, mine TO t",
            "ALTER TABLE t RENAME TO old_t; ALTER TABLE mine RENAME TO t",
        );
        target.execute(swap).await;
    }
    it.source.execute("UPDATE t SET n = 3").await;
    until_stopped(&[0, 1, 2], "that the stream has not made").await;
    assert_each("SELECT * FROM t", "1|42").await;

    // What was set aside still has the stream's comment.
    let mut definition = it.stream().await.definition;
    definition.deliveries.iter_mut().for_each(|delivery| delivery.prefix = "old_".into());
    it.update(definition).await;
    until_stopped(&[0, 1, 2], "has rows, but no position").await;
    assert_each("SELECT * FROM old_t", "1|2").await;
}

#[tokio::test]
async fn a_delivery_that_comes_back_after_its_changes_have_expired_is_loaded_again() {
    let setup = "CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2)";
    let it = Streaming::open(Engine::Mysql, setup).await;
    let target = [add_target(&it, "copy", Engine::Mysql).await];
    let alone = StreamDefinition { history_days: Some(1), ..definition(&["t"]) };
    let deliveries = vec![Delivery { target: "copy".into(), ..Delivery::default() }];
    let delivering = StreamDefinition { deliveries, ..alone.clone() };
    it.create(delivering.clone()).await;
    it.wait().await;
    it.update(alone).await;
    it.wait().await;
    it.source.execute("DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (3)").await;
    it.wait().await;
    assert_eq!(target[0].rows("SELECT * FROM t").await, ["1", "2"]);

    it.server.move_clock(TimeDelta::days(2));
    let has_expired = async || it.rows("SELECT * FROM t_base").await == ["2", "3"];
    eventually("the log is folded into the base", has_expired).await;
    it.update(delivering).await;
    assert_delivered(&it, &target, &["SELECT * FROM t"]).await;
    assert_mentions(it.events().await, &["`t` is sent whole to `copy`"]);
}
