//! A change of schema is followed exactly, or casts doubt, or stops its table.

use rand::{Rng, SeedableRng, rngs::StdRng};

use crate::postgres_mirror::Mirror;

/// The statements of one table, where `@` is its name and `+` inserts a row, and then what is
/// expected of a reader that keeps up and of one that lags behind them all. That is the table's
/// outline, with `?` after it for doubt, or else `!` and words of its stop.
type Case = (&'static [&'static str], &'static str, &'static str);

/// Any other statement is a clause of `ALTER TABLE`.
const WHOLE: [&str; 7] =
    ["INSERT", "UPDATE", "TRUNCATE", "VACUUM", "CREATE", "DROP TABLE", "ALTER PUB"];

#[rustfmt::skip]
const CASES: &[Case] = &[
    (&["ADD c int", "+", "DROP a", "+"], "id* b c", ""),
    (&["ADD tier int NOT NULL DEFAULT 3", "ALTER tier SET DEFAULT 4", "+"], "id* a b tier", ""),
    (&["ADD tags text[] DEFAULT '{a,NULL}', ADD at timestamptz DEFAULT now()"], "id* a b tags at", ""),
    (&["RENAME a TO x", "+", "RENAME x TO y", "+", "RENAME b TO a"], "id* y a", ""),
    (&["RENAME a TO c; ALTER TABLE @ RENAME b TO a; ALTER TABLE @ RENAME c TO b", "+"], "id* b a", ""),
    (&["ALTER b TYPE varchar(20)", "+", "ALTER b TYPE text"], "id* a b", ""),
    (&["TRUNCATE @", "+", "VACUUM FULL @", "+"], "id* a b", ""),
    (&["ADD c int DEFAULT 1", "+", "DROP c", "+"], "id* a b", ""),
    (&["REPLICA IDENTITY FULL", "DROP CONSTRAINT @_pkey", "INSERT INTO @ TABLE @"], "id a b", ""),
    (&["DROP CONSTRAINT @_pkey, ADD PRIMARY KEY (id, a)", "UPDATE @ SET b = 'k'"], "id* a* b", ""),
    (&["REPLICA IDENTITY FULL, ADD c int DEFAULT 8", "UPDATE @ SET a = 0"], "id* a b c", ""),
    (&["ALTER a TYPE bigint", "+"], "id* a b?", ""),
    (&["ALTER a TYPE int USING a + 0"], "id* a b?", ""),
    (&["ADD c text DEFAULT 'it''s', ADD d int DEFAULT -3, ALTER a TYPE int8"], "id* a b c d?", ""),
    (&["DROP b, ADD c text", "+"], "id* a c", "id* a c?"),
    (&["DROP b", "ADD b varchar(9)", "+"], "id* a b", "!doesn't tell for certain"),
    (&["ALTER a TYPE smallint"], "!type of `a` from integer to smallint", ""),
    (&["ADD g int GENERATED ALWAYS AS (a * 2) STORED"], "!generated column `g`", ""),
    (&["DROP CONSTRAINT @_pkey"], "!has no primary key", ""),
    (&["REPLICA IDENTITY NOTHING"], "!REPLICA IDENTITY FULL;", ""),
    (&["DROP TABLE @"], "!was dropped", ""),
    (&["RENAME TO @_old", "INSERT INTO @_old DEFAULT VALUES"], "!was renamed", ""),
    (&["RENAME TO @_old; CREATE TABLE @ (LIKE @_old)"], "!was replaced", ""),
    (&["CREATE TABLE @_child () INHERITS (@)"], "!inherit", ""),
    (&["ALTER PUBLICATION # DROP TABLE @", "+", "ALTER PUBLICATION # ADD TABLE @"], "!publication", ""),
];

async fn play(is_lagging: bool) {
    let names: Vec<_> = (0..CASES.len()).map(|index| format!("t{index}")).collect();
    let create = |name| {
        format!(
            "CREATE TABLE {name} (id serial PRIMARY KEY, a int DEFAULT random() * 999,
               b varchar(9) DEFAULT left(random()::text, 9)); INSERT INTO {name} DEFAULT VALUES;"
        )
    };
    let listed: Vec<_> = names.iter().map(String::as_str).collect();
    let mut mirror = Mirror::start(&names.iter().map(create).collect::<String>(), &listed).await;
    for step in 0..=CASES.iter().map(|case| case.0.len()).max().unwrap() {
        let statement = |(name, (steps, ..)): (&String, &Case)| {
            let sql = match *["+"].iter().chain(*steps).nth(step)? {
                "+" => "INSERT INTO @ DEFAULT VALUES".into(),
                sql if WHOLE.iter().any(|start| sql.starts_with(start)) => sql.into(),
                sql => format!("ALTER TABLE @ {sql}"),
            };
            Some(sql.replace('@', name).replace('#', &mirror.slot()))
        };
        let statements: Vec<_> = names.iter().zip(CASES).filter_map(statement).collect();
        mirror.run(&Vec::from_iter(statements.iter().map(String::as_str))).await;
        if !is_lagging {
            mirror.catch_up().await;
        }
    }
    mirror.restart().await.unwrap();
    mirror.catch_up().await;
    for (name, (steps, keeping_up, lagging)) in names.iter().zip(CASES) {
        let expected = if is_lagging && !lagging.is_empty() { lagging } else { keeping_up };
        let table = &mirror.tables[name];
        if let Some(words) = expected.strip_prefix('!') {
            let problem = table.stop.as_ref().unwrap_or_else(|| panic!("{steps:?} goes on"));
            assert!(problem.to_string().contains(words) && problem.fix.is_some(), "{problem}");
        } else {
            assert_eq!(table.stop, None, "{steps:?}");
            assert_eq!(table.outline() + &"?".repeat(table.doubts), *expected, "{steps:?}");
            mirror.assert_same(name).await;
        }
    }
    assert_eq!(mirror.notes.contains("`c` of `public.t7` is left out"), is_lagging);
    assert_eq!(mirror.tables["t20"].log.len(), 1, "a dropped table has its last rows");

    // Once its stop is stored, the application can update the table that lost its key.
    mirror.acknowledge().await;
    mirror.run(&["UPDATE t18 SET a = 0"]).await;
}

#[tokio::test]
async fn schema_changes_are_given_at_the_next_probe() {
    play(false).await;
}

#[tokio::test]
async fn under_lag_only_what_is_certain_is_inferred() {
    play(true).await;
}

#[tokio::test]
async fn after_seeded_changes_of_columns_a_table_is_exact_unless_it_says_otherwise() {
    let seeds = std::env::var("HEADRACE_TEST_SEEDS").map_or(1, |seeds| seeds.parse().unwrap());
    let names = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"];
    let create = |name| format!("CREATE TABLE {name} (id serial PRIMARY KEY);");
    for seed in 0..seeds {
        let mut random = StdRng::seed_from_u64(seed);
        let mut mirror = Mirror::start(&names.map(create).concat(), &names).await;
        let (session, mut columns) = (mirror.db.session().await, names.map(|_| Vec::new()));
        for step in 0..200 {
            let place = random.random_range(0..names.len());
            let (name, columns) = (names[place], &mut columns[place]);
            let picked = (!columns.is_empty()).then(|| random.random_range(0..columns.len()));
            let sql = match (random.random_range(0..9), picked) {
                (0 | 1, _) => {
                    columns.push(step);
                    format!("ALTER TABLE {name} ADD c{step} int DEFAULT -{step}")
                }
                (2, Some(at)) => format!("ALTER TABLE {name} DROP c{}", columns.remove(at)),
                (3, Some(at)) => {
                    let old = std::mem::replace(&mut columns[at], step);
                    format!("ALTER TABLE {name} RENAME c{old} TO c{step}")
                }
                (4..7, Some(at)) => format!("UPDATE {name} SET c{} = {step} + id", columns[at]),
                _ => format!("INSERT INTO {name} DEFAULT VALUES"),
            };
            session.batch_execute(&sql).await.unwrap();
            match random.random_range(0..100) {
                0..3 => mirror.catch_up().await,
                3 => mirror.restart().await.unwrap(),
                4..9 => drop(mirror.reader.probe().await.unwrap()),
                _ => {}
            }
        }
        mirror.catch_up().await;
        let is_sure =
            |name: &&str| mirror.tables[*name].stop.is_none() && mirror.tables[*name].doubts == 0;
        let sure: Vec<_> = names.into_iter().filter(is_sure).collect();
        assert!(sure.len() >= names.len() / 2, "seed {seed}: only {sure:?}");
        for name in sure {
            mirror.assert_same(name).await;
        }
    }
}

#[tokio::test]
async fn a_column_that_is_left_out_stays_so() {
    let mut mirror = Mirror::start(
        "CREATE TABLE t (id int PRIMARY KEY, secret text, g int GENERATED ALWAYS AS (id) STORED, v int)",
        &[],
    )
    .await;
    mirror.add("t", &["secret", "g"]).await.unwrap();
    mirror.catch_up().await;
    mirror
        .run(&[
            "ALTER TABLE t RENAME secret TO hidden; INSERT INTO t (id, hidden, v) VALUES (1, 's', 2)",
            "ALTER TABLE t ADD secret text DEFAULT 's', ALTER g DROP EXPRESSION",
            "INSERT INTO t VALUES (3, 's', 9, 4)",
        ])
        .await;
    mirror.restart().await.unwrap();
    mirror.catch_up().await;
    assert_eq!(mirror.tables["t"].log, ["Insert 1,2", "Insert 3,4"]);
    mirror.copy("t").await;
    assert_eq!(mirror.tables["t"].outline(), "id* v");
    mirror.assert_same("t").await;
}

#[tokio::test]
async fn partitions_count_as_their_table_and_cast_doubt_when_rows_come_or_go_unlogged() {
    let mut mirror = Mirror::start(
        "CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY LIST (id);
         CREATE TABLE p1 (v text, id int NOT NULL); ALTER TABLE t ATTACH PARTITION p1 FOR VALUES IN (1);
         ALTER TABLE t REPLICA IDENTITY FULL; ALTER TABLE p1 REPLICA IDENTITY FULL;
         INSERT INTO t VALUES (1, 'a');
         CREATE TABLE k (id int) PARTITION BY LIST (id); ALTER TABLE k REPLICA IDENTITY FULL",
        &["t", "k"],
    )
    .await;
    mirror
        .run(&[
            "UPDATE t SET v = 'b'",
            // It doesn't inherit the identity, so its old rows have NULL for all but the key.
            "CREATE TABLE p2 PARTITION OF t FOR VALUES IN (2, 3); UPDATE t SET id = 2",
            "UPDATE t SET id = 3; ALTER TABLE t ADD c int DEFAULT 5",
            "CREATE TABLE k1 PARTITION OF k DEFAULT",
        ])
        .await;
    mirror.catch_up().await;
    let expected =
        ["Before 1,a", "After 1,b", "Delete 1,b", "Insert 2,b", "Before 2,?", "After 3,b"];
    assert_eq!(mirror.tables["t"].log, expected);
    assert_eq!((&*mirror.tables["t"].outline(), mirror.tables["t"].doubts), ("id* v c", 0));
    mirror.assert_same("t").await;
    let stop = mirror.tables["k"].stop.as_ref().unwrap().to_string();
    assert!(stop.contains("ALTER TABLE public.k1 REPLICA IDENTITY FULL"), "{stop}");

    for (doubts, sql) in (1..).zip([
        "TRUNCATE p1",
        "ALTER TABLE t DETACH PARTITION p2",
        "CREATE TABLE p4 (LIKE t); INSERT INTO p4 VALUES (4); ALTER TABLE t ATTACH PARTITION p4 DEFAULT",
        "CREATE TABLE p5 PARTITION OF t FOR VALUES IN (5); INSERT INTO t VALUES (5); DROP TABLE p5",
    ]) {
        mirror.run(&[sql]).await;
        mirror.catch_up().await;
        assert_eq!(mirror.tables["t"].doubts, doubts, "{sql}");
    }
}
