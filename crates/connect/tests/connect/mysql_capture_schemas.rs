//! Changes of schema in the binary log, each read when the source is already past it.

use crate::{
    mysql_mirror::{Mirror, on_both},
    support::rows,
};

/// A column's definition, which gives the rows that are there some value.
const ADDED: &[&str] = &[
    "INT NOT NULL DEFAULT 3",
    "TINYINT DEFAULT '-4'",
    "BOOL NOT NULL DEFAULT TRUE",
    "BIGINT UNSIGNED NOT NULL",
    "INT",
    "DECIMAL(9,3) DEFAULT -1.5",
    "DECIMAL(50,3) NOT NULL DEFAULT 1.5",
    "FLOAT DEFAULT 0.1",
    "DOUBLE(8,2) DEFAULT 19.99",
    "BIT(10) DEFAULT b'1000000001'",
    "YEAR NOT NULL",
    "DATE NOT NULL",
    "DATETIME(3) DEFAULT '2027-01-05 03:04:05.6'",
    "TIMESTAMP NULL DEFAULT '2027-01-05 08:00:00'",
    "TIME(2) NOT NULL DEFAULT '01:02:03.5'",
    r"VARCHAR(20) NOT NULL DEFAULT 'it''s \n' ', é' COMMENT 'a ) b'",
    "CHAR(4) CHARACTER SET latin1 DEFAULT 'a '",
    "NATIONAL VARCHAR(3) DEFAULT 12",
    "BINARY(3) DEFAULT 0x61",
    "TEXT(100) NOT NULL",
    "ENUM('s','m') NOT NULL",
    "SET('r','w','x') DEFAULT 'x,R'",
    "JSON",
];

#[tokio::test]
async fn old_rows_are_read_with_their_own_columns() {
    on_both(async |db| {
        let setup = "CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT, size ENUM('s','m'),
                       name VARCHAR(9), note TEXT, secret INT) CHARSET latin1;
                     INSERT INTO t VALUES (1, 2, 3, 'm', 'é', 'ß', 4)";
        let mut mirror = Mirror::start(db, setup, &[]).await;
        mirror.add("t", &["SECRET"]).await.unwrap();
        mirror.catch_up().await;
        let added = ADDED.iter().enumerate().map(|(n, kind)| format!("ADD n{n} {kind}"));
        let changes = [
            "ALTER TABLE t ADD COLUMN c INT AFTER id, ALGORITHM = COPY",
            "/* why */ alter table `t` drop a -- , DROP b\n, /*!50000 ADD INDEX (b), */ COMMENT 'x'",
            "ALTER TABLE t CHANGE b c BIGINT FIRST, CHANGE c b INT, RENAME COLUMN secret TO hush",
            "ALTER TABLE t MODIFY size ENUM('xs','s','m'), MODIFY name VARCHAR(300) AFTER note",
            "ALTER TABLE t CONVERT TO CHARACTER SET utf8mb4",
            "ALTER TABLE t DROP PRIMARY KEY, ADD UNIQUE (id), ENGINE = InnoDB",
            "CREATE INDEX i ON t (name(3)); ANALYZE TABLE t; CREATE TABLE IF NOT EXISTS t (z INT)",
            r#"SET sql_mode = 'ANSI_QUOTES'; ALTER TABLE "t" ADD CONSTRAINT PRIMARY KEY ("id")"#,
            &format!("SET time_zone = '+08:00'; ALTER TABLE t {}", Vec::from_iter(added).join(",")),
        ];
        let rows = |(step, change): (usize, &&str)| {
            format!(
                "{change}; INSERT INTO t (id, b, size, name) VALUES ({step} + 2, 5, 'm', 'ü');
                 UPDATE t SET note = '€{step}' WHERE id = 1"
            )
        };
        let script: Vec<_> = changes.iter().enumerate().map(rows).collect();

        mirror.after(&script[..4].join(";")).await;
        assert_eq!(mirror.tables["t"].outline(), "c id* b size note name");
        mirror.assert_same("t").await;
        mirror.after(&script[4..].join(";")).await;

        assert_eq!(mirror.tables["t"].columns.len(), 6 + ADDED.len());
        mirror.assert_same("t").await;
        let database = &mirror.db.database;
        let elsewhere = format!(
            "SET sql_mode = ''; USE mysql; TRUNCATE `{database}`.t;
             INSERT INTO `{database}`.t (id) VALUES (1)"
        );
        mirror.after(&elsewhere).await;
        assert_eq!((mirror.tables["t"].rows.len(), mirror.tables["t"].doubts), (1, 0));
        mirror.assert_same("t").await;
    })
    .await;
}

#[tokio::test]
async fn what_changes_rows_unseen_stops_that_table_alone() {
    let cases = [
        ("DROP TABLE $", "dropped"),
        ("RENAME TABLE $ TO gone", "renamed to"),
        ("ALTER TABLE $ DROP PARTITION low", "partition"),
        ("ALTER TABLE $ TRUNCATE PARTITION low", "partition"),
        ("ALTER TABLE $ MODIFY v SMALLINT", "from int to smallint"),
        ("ALTER TABLE $ MODIFY s VARCHAR(9) CHARSET ascii", "may change its values"),
        ("ALTER TABLE $ DROP PRIMARY KEY, ADD n SERIAL PRIMARY KEY", "`n` was added"),
        ("ALTER TABLE $ ENGINE = MyISAM", "MyISAM"),
        (
            "SET sql_log_bin = 0; ALTER TABLE $ DROP v; SET sql_log_bin = 1; DELETE FROM $",
            "not logged",
        ),
        ("SET binlog_row_image = MINIMAL; UPDATE $ SET v = 2", "binlog_row_image"),
        ("SET binlog_row_image = NOBLOB; UPDATE $ SET v = 2", "binlog_row_image"),
        ("SET binlog_format = STATEMENT; UPDATE $ SET v = 2", "binlog_format"),
    ];
    on_both(async |db| {
        let create = |name: &str, more: &str| {
            format!(
                "CREATE TABLE {name} (id INT PRIMARY KEY, v INT, s VARCHAR(9), b BLOB) {more};
                 INSERT INTO {name} VALUES (1, 1, 'a', 'b');"
            )
        };
        let parts = "PARTITION BY RANGE (id) \
                     (PARTITION low VALUES LESS THAN (5), PARTITION high VALUES LESS THAN (9))";
        let names: Vec<_> = (0..cases.len()).map(|index| format!("t{index}x")).collect();
        let mut mirror = Mirror::start(db, &create("calm", ""), &["calm"]).await;
        for (name, (sql, _)) in names.iter().zip(cases) {
            mirror
                .db
                .execute(&create(name, if sql.contains("PARTITION") { parts } else { "" }))
                .await;
            mirror.add(name, &[]).await.unwrap();
            mirror.db.execute(&sql.replace('$', name)).await;
        }

        mirror.db.execute("INSERT INTO calm (id) VALUES (2)").await;
        mirror.catch_up().await;

        names.iter().zip(cases).for_each(|(name, (_, words))| mirror.assert_stopped(name, words));
        mirror.assert_same("calm").await;
        // The logged statement might have set off a trigger.
        assert_eq!(mirror.tables["calm"].doubts, 1);
        // More of them don't keep it from being copied.
        mirror.copy("calm").await;
        mirror.db.execute("SET binlog_format = STATEMENT; UPDATE t2x SET v = 3").await;
        mirror.catch_up().await;
        assert_eq!(mirror.tables["calm"].doubts, 1);
    })
    .await;
}

#[tokio::test]
async fn what_gives_rows_unlogged_values_raises_a_doubt() {
    on_both(async |db| {
        let setup = "CREATE TABLE t (id INT PRIMARY KEY, v INT) PARTITION BY LIST (id)
                       (PARTITION p VALUES IN (1, 2)); INSERT INTO t VALUES (1, NULL)";
        let mut mirror = Mirror::start(db, setup, &["t"]).await;
        let changes = [
            "MODIFY v INT NOT NULL",
            "ADD at DATETIME DEFAULT CURRENT_TIMESTAMP",
            "ADD g BIGINT AS (v + 1)",
            "MODIFY v BIGINT NOT NULL",
            "REORGANIZE PARTITION p INTO (PARTITION p VALUES IN (1))",
        ];

        for (before, change) in changes.iter().enumerate() {
            mirror.after(&format!("SET sql_mode = ''; ALTER TABLE t {change}")).await;
            assert_eq!(mirror.tables["t"].doubts, before + 1, "{change}");
        }

        assert_eq!(mirror.tables["t"].rows, rows(&[["1", "NULL", "NULL", "NULL"]]));
    })
    .await;
}

#[tokio::test]
async fn a_swapped_table_is_followed_by_its_name() {
    on_both(async |db| {
        let setup = "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9), secret INT);
                     INSERT INTO t VALUES (1, 'a', 0);
                     CREATE TABLE _t_gho LIKE t; ALTER TABLE _t_gho ADD early INT DEFAULT 1";
        let mut mirror = Mirror::start(db, setup, &[]).await;
        mirror.add("t", &["secret"]).await.unwrap();
        mirror.catch_up().await;
        let steps = [
            "INSERT INTO _t_gho (id, v) SELECT id, v FROM t;
             RENAME /* gh-ost */ TABLE t TO _t_del, _t_gho TO t; DROP TABLE _t_del",
            "CREATE /* gh-ost */ TABLE _t_gho LIKE t;
             ALTER TABLE _t_gho CHANGE v w VARCHAR(20), CHANGE secret hush INT, ADD x INT DEFAULT 2",
            "INSERT INTO _t_gho (id, w) SELECT id, v FROM t;
             RENAME TABLE t TO _t_del, _t_gho TO t; INSERT INTO t (id, w) VALUES (2, 'b')",
            "CREATE TABLE _t_new (id BIGINT NOT NULL, w VARCHAR(20), hush INT, x INT,
               y CHAR(1) DEFAULT 'y', PRIMARY KEY (id)) ENGINE=InnoDB;
             INSERT INTO _t_new (id, w, x) SELECT id, w, x FROM t;
             RENAME TABLE t TO _t_old, _t_new TO t; DELETE FROM t WHERE id = 1",
        ];

        for step in steps {
            mirror.after(step).await;
            mirror.assert_same("t").await;
        }

        let table = &mirror.tables["t"];
        assert_eq!((&*table.outline(), table.doubts), ("id* w x y", 3));
        assert_eq!(table.log, ["Insert 2,b,1,2", "Delete 1,a,2,y"]);
    })
    .await;
}
