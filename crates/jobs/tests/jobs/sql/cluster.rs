//! SQL on Ballista gives what it gives embedded.

use std::{collections::BTreeMap, sync::Mutex, thread};

use headrace_api::Result;
use headrace_testkit::logic;

use crate::warehouse::Warehouse;

const RAN: &str = "Ran on the cluster `test`.";

#[test]
fn every_record_holds_and_few_run_embedded() {
    let (files, places) = (logic::files("tests/sql"), Mutex::new(BTreeMap::<_, Vec<_>>::new()));
    let check = |file| {
        let warehouse = Warehouse::on_cluster(2);
        logic::failures(file, |sql| {
            let answer = warehouse.sql(sql);
            for note in warehouse.engine_notes() {
                places.lock().unwrap().entry(note).or_default().push(sql.to_owned());
            }
            answer
        })
    };
    let failures: Vec<String> = thread::scope(|scope| {
        let threads: Vec<_> = files.iter().map(|file| scope.spawn(move || check(file))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    let mut places = places.into_inner().unwrap();
    let sent = places.remove(RAN).unwrap_or_default().len();
    assert!(failures.is_empty(), "\n{}\n{places:#?}", failures.join("\n"));
    let reasons = Vec::from_iter(places.keys().map(|note| note.split_once(": ").unwrap().1));
    let expected = [
        "Ballista has no form for a window function's FILTER.",
        "a recursive query repeats its steps.",
        "it is nested more deeply than Ballista's messages may be.",
    ];
    assert_eq!(reasons, expected, "{places:#?}");
    assert!(places.values().map(Vec::len).sum::<usize>() * 20 < sent, "{sent}: {places:#?}");
}

/// Each partition is a file, so that every scan has several tasks.
const TABLES: &str = "
    CREATE TABLE t (n BIGINT, k INT, s STRING, d DECIMAL(20, 2), a ARRAY<BIGINT>) PARTITIONED BY (p STRING);
    INSERT INTO t PARTITION (p)
      SELECT n, IF(n % 11 = 0, NULL, n % 7), concat('text that is long ', n % 5), n / 4, array(n, n % 3), n % 6
      FROM (SELECT explode(sequence(1L, 60L)) AS n) s;
    CREATE TABLE u (k INT, m BIGINT) PARTITIONED BY (p STRING);
    INSERT INTO u PARTITION (p) VALUES (1, 5, 'a'), (2, 59, 'b'), (NULL, 70, 'c'), (9, 100, 'd'), (2, 1, 'a')";

/// Those that go wrong if tasks take for granted what only one process knows.
const SCRIPTS: &[&str] = &[
    "SELECT n, m FROM u FULL JOIN t ON abs(t.k) + 1 = u.k * 2 ORDER BY 1, 2",
    "SELECT m, count(n) FROM u LEFT JOIN t ON t.n > u.m GROUP BY m ORDER BY 1",
    "SELECT n, m FROM u FULL JOIN t ON t.n > u.m + 50 ORDER BY 1, 2",
    "SELECT m, row_number() OVER (ORDER BY m) FROM u LEFT JOIN t ON t.n = u.m ORDER BY 1",
    "SELECT m FROM u WHERE EXISTS (SELECT 1 FROM t WHERE t.k = u.k) OR m NOT IN (SELECT n FROM t) ORDER BY 1",
    "SELECT count(*) FROM t WHERE k NOT IN (SELECT k FROM u WHERE k > 0) AND n > (SELECT avg(m) FROM u)",
    "SELECT s, sum(n) FROM (SELECT * FROM t ORDER BY n DESC LIMIT 7 OFFSET 2) x GROUP BY s ORDER BY 1",
    "SELECT x.n, m FROM (SELECT * FROM t ORDER BY n LIMIT 9) x JOIN u ON x.k = u.k ORDER BY 1, 2",
    "SELECT count(*) FROM (SELECT * FROM t LIMIT 13) x CROSS JOIN (SELECT * FROM VALUES (1), (2), (3) v (c) LIMIT 2) y",
    "SELECT n, lag(k) IGNORE NULLS OVER (ORDER BY n), lead(n) OVER (ORDER BY n DESC),
       sum(d) OVER (PARTITION BY s ORDER BY n), nth_value(n, 2) OVER (PARTITION BY s ORDER BY n DESC) FROM t ORDER BY n",
    "SELECT k, sum(r) FROM (SELECT k, rank() OVER (ORDER BY n) r FROM t WHERE s = 'text that is long 1') x GROUP BY k ORDER BY 1",
    "SELECT u.k, count(DISTINCT s), wm_concat(',', n) WITHIN GROUP (ORDER BY n DESC), median(d)
       FROM t JOIN u ON t.k = u.k GROUP BY ROLLUP (u.k) ORDER BY 1",
    "SELECT max(n) FROM t UNION ALL SELECT m FROM u UNION ALL SELECT count(*) FROM t JOIN u ON n = m
       UNION ALL SELECT 7 UNION ALL SELECT sum(n) FROM t GROUP BY s ORDER BY 1",
    "SELECT n FROM t UNION ALL SELECT m FROM u UNION ALL SELECT 0 ORDER BY 1 DESC LIMIT 4",
    "SELECT count(DISTINCT x.n) FROM (SELECT n FROM t LIMIT 3) x CROSS JOIN t",
    "SELECT count(DISTINCT id), count(*) FROM (SELECT uuid() AS id) x CROSS JOIN t",
    "SELECT count(DISTINCT r) FROM (SELECT max(m) / 10 + rand() AS r FROM u) x JOIN t ON n > r",
    "SELECT count(DISTINCT r), round(sum(r), 9) FROM (SELECT rand(7) AS r FROM t) x",
    "SET odps.sql.timezone=America/New_York;
     SELECT n, from_unixtime(n * 864000), array_reduce(a, 0, (x, y) -> x + y * d, x -> x + n),
       transform(a, x -> size(filter(a, y -> y < x + k))) FROM t ORDER BY n",
    "SELECT n / (n - 31) FROM t",
    "SELECT transform(a, x -> CAST(s AS INT)) FROM t WHERE n = 8",
    "SELECT n, (SELECT m FROM u WHERE u.k = t.k) FROM t",
    "CREATE TABLE w AS SELECT * FROM u; INSERT INTO w SELECT k, n, p FROM t WHERE n < 9;
     UPDATE w SET m = m * 2 WHERE k IN (SELECT k FROM u); DELETE FROM w WHERE m = 4;
     SELECT * FROM w ORDER BY 1, 2, 3",
];

#[test]
fn many_tasks_give_the_same_rows_and_the_same_errors() {
    let (embedded, cluster) = (Warehouse::with(TABLES), Warehouse::on_cluster(3));
    cluster.sql(TABLES).unwrap();
    let outcome = |warehouse: &Warehouse, script| -> Result<_> {
        warehouse.sql(script).map(|answer| answer.lines())
    };
    let mut errors = 0;
    for script in SCRIPTS {
        let expected = outcome(&embedded, script);
        assert_eq!(outcome(&cluster, script), expected, "{script}");
        let notes = cluster.engine_notes();
        assert!(notes.iter().all(|note| note == RAN), "{script}: {notes:?}");
        assert_eq!(notes.is_empty(), expected.is_err(), "{script}: {expected:?}");
        errors += usize::from(expected.is_err());
    }
    assert_eq!(errors, 3);
}
