//! A row that PostgreSQL would refuse or change is set aside alone.

use headrace_api::sync::LoadMode::{Insert, Upsert};
use headrace_testkit::TestPostgres;

use crate::{
    postgres_support::{database, into, load, writer},
    support::rows,
};

#[tokio::test]
async fn the_job_is_asked_for_exactly_what_each_column_holds() {
    let cases = [
        ("smallint", "SMALLINT"),
        ("real", "FLOAT"),
        ("numeric(7,3)", "DECIMAL(7,3)"),
        ("money", "DECIMAL(19,2)"),
        ("varchar(5)", "VARCHAR(5)"),
        ("char(300)", "VARCHAR(300)"),
        ("code", "VARCHAR(2)"),
        ("timestamptz(3)", "TIMESTAMP"),
        ("int[]", "STRING"),
    ];
    let columns: Vec<_> = (0..).zip(cases).map(|(n, (name, _))| format!("c{n} {name}")).collect();
    let columns = columns.join(", ");
    let db = database(&format!("CREATE DOMAIN code AS char(2); CREATE TABLE t ({columns})")).await;
    let asked = writer(&db, into("t", Insert), &[]).columns().await.unwrap().unwrap();
    let asked: Vec<_> = asked.iter().map(|column| column.column_type.to_string()).collect();
    assert_eq!(asked, cases.map(|(_, column_type)| column_type));
}

#[tokio::test]
async fn nothing_is_rounded_or_cut() {
    let db = TestPostgres::start_with("ENCODING 'LATIN1' LOCALE 'C'").await;
    db.execute(
        "CREATE DOMAIN price AS numeric(4,1); CREATE DOMAIN net AS price;
         CREATE TYPE item AS (note text, gone int, cost net, code varchar(2), weight real);
         ALTER TYPE item DROP ATTRIBUTE gone; CREATE TYPE basket AS (at time(0), items item[])",
    )
    .await;
    let (long, longer) = ("n".repeat(64), "x".repeat(70_000) + " ");
    for (name, fits, misfit, words) in [
        ("timestamp(0)", "2027-01-01 00:00:01", "2027-01-01 00:00:01.5", "rounded"),
        ("time(1)", "01:02:03.4", "01:02:03.45", "rounded"),
        ("time", "01:02:03.456789", "01:02:03.4567891", "rounded"),
        ("interval year", "1 year", "1 year 2 mons", "rounded"),
        ("numeric(50,2)", "1.25", "1.255", "rounded"),
        ("numeric(4,1)[]", "{1.5}", "{1.55}", "rounded"),
        ("varchar(2)[]", "{ab}", "{\"ab \"}", "rounded"),
        ("varchar(70000)", "x", &longer, "cut"),
        ("date[]", "{2027-01-31}", "{2027-01-31T10:00:00}", "rounded"),
        ("money[]", "{$1.50}", "{1.505}", "rounded"),
        ("real[]", "{0.1}", "{0.123456789}", "rounded"),
        ("net[]", "{{1.5,NULL}}", "{{1.5,1.55}}", "rounded"),
        ("item", r#"("a,""1.55\\",1.5,"",0.1)"#, r#"("a,""1.5\\",1.55,,)"#, "rounded"),
        ("item", "(,,\"a \",)", "(,,\"ab \",)", "cut"),
        ("item", "(,,,)", "(,,,0.123456789)", "rounded"),
        ("basket", r#"(01:02:03,"{""(,1.5,,)""}")"#, r#"(,"{""(,1.55,,)""}")"#, "rounded"),
        ("basket[]", r#"{"(01:02:03,)"}"#, r#"{"(01:02:03.5,)"}"#, "rounded"),
        ("name", "n", &long, "cut"),
        ("bit(2)", "01", "011", "cut"),
        ("time(1)", "01:02:03", "private", "not a valid time(1)"),
        ("uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "private", "not a valid uuid"),
        ("tsquery", "'a'", "private &", "not a valid tsquery"),
        ("jsonb", "1", "{private", "not a valid jsonb"),
        ("text", "é", "private\0", "NUL character"),
        ("text", "é", "private 东京", "encoding lacks"),
    ] {
        db.execute(&format!(
            "DROP TABLE IF EXISTS t; CREATE TABLE t (id int PRIMARY KEY, v {name})"
        ))
        .await;
        for mode in [Insert, Upsert] {
            let given = rows(&[["1", fits], ["2", misfit], ["3", "NULL"]]);
            let loaded = load(&db, into("t", mode), &["id", "v"], given).await.unwrap();
            let [refusal] = &loaded.refusals[..] else { panic!("{name}: {:?}", loaded.refusals) };
            assert_eq!((refusal.row, refusal.column), (1, Some(1)), "{name}");
            assert!(refusal.reason.contains(words), "{name}: {}", refusal.reason);
            assert!(!refusal.reason.contains("private"));
            let stored = db.query("SELECT * FROM t ORDER BY id; TRUNCATE t").await;
            assert_eq!(stored, rows(&[["1", fits], ["3", "NULL"]]), "{name}");
        }
    }
}

#[tokio::test]
async fn each_constraint_refuses_its_own_rows_among_thousands() {
    let db = database(
        "CREATE TABLE known (id int PRIMARY KEY); INSERT INTO known VALUES (0);
         CREATE TABLE t (id int PRIMARY KEY, code int CONSTRAINT one_code UNIQUE,
           qty int NOT NULL CONSTRAINT positive CHECK (qty > 0),
           kind int CONSTRAINT is_known REFERENCES known);
         CREATE FUNCTION veto() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'no'; END$$;
         CREATE TRIGGER veto BEFORE INSERT ON t FOR EACH ROW WHEN (new.qty = 13)
           EXECUTE FUNCTION veto()",
    )
    .await;
    let bad = [
        (0, 2, Some("0"), "`positive`"),
        (1, 2, None, "`qty`, which is NOT NULL"),
        (4000, 3, Some("9"), "`is_known`"),
        (8191, 1, Some("5"), "`one_code`"),
        (8192, 2, Some("13"), "trigger"),
    ];
    let row = |id: u32| [id, id, 1, 0].map(|number| Some(number.to_string())).to_vec();
    let mut given: Vec<_> = (0..9000).map(row).collect();
    for (row, column, value, _) in bad {
        given[row][column] = value.map(Into::into);
    }
    for mode in [Insert, Upsert] {
        let loaded =
            load(&db, into("t", mode), &["id", "code", "qty", "kind"], given.clone()).await;
        let refusals = loaded.unwrap().refusals;
        assert_eq!(refusals.len(), bad.len(), "{refusals:?}");
        for (refusal, (row, .., words)) in refusals.iter().zip(bad) {
            assert!(refusal.row == row as u64 && refusal.reason.contains(words), "{refusal:?}");
        }
        assert_eq!(db.query("SELECT count(*) FROM t; TRUNCATE t").await, rows(&[["8995"]]));
    }
}

#[tokio::test]
async fn many_clashes_are_each_refused_with_or_without_the_right_to_read() {
    let db = database("CREATE TABLE t (id int PRIMARY KEY, is_new bool)").await;
    for (count, rights) in [(20_000, "SELECT, INSERT"), (600, "INSERT")] {
        let fill = format!("INSERT INTO t SELECT generate_series(0, {count} - 1, 2), false");
        db.execute(&format!("RESET ROLE; TRUNCATE t; {fill}")).await;
        db.grant_only(rights).await;
        let given = (0..count).map(|id: u64| vec![Some(id.to_string()), Some("true".into())]);
        let loaded =
            load(&db, into("t", Insert), &["id", "is_new"], given.collect()).await.unwrap();
        assert!(loaded.refused().into_iter().eq((0..count).step_by(2)), "{rights}");
        let by_lookup = loaded.refusals.iter().all(|it| it.reason.ends_with("in the table."));
        assert_eq!(by_lookup, rights.contains("SELECT"));
        let right =
            db.query("RESET ROLE; SELECT count(*) FROM t WHERE is_new = (id % 2 = 1)").await;
        assert_eq!(right, rows(&[[&*count.to_string()]]));
    }
}
