//! Every PostgreSQL type is read exactly, from a table or from the log, and loads back as the same value.

use arrow::{array::RecordBatch, compute::cast, datatypes::DataType};
use async_trait::async_trait;
use headrace_api::{
    Result,
    source::SourceColumn,
    sync::{DatabaseReader, LoadMode},
    table::{Column, ColumnType},
};
use headrace_connect::{Cells, Refusal, Staged, TakesOutlier};
use headrace_testkit::TestPostgres;

use crate::{
    postgres_mirror::{Mirror, changes_of},
    postgres_support::{database, fetch, into, texts, writer},
    support::{ONE_READER, Read, control, rows, table},
};

const OWN_TYPES: &str = "CREATE TYPE size AS ENUM ('s', 'm'); CREATE TYPE pair AS (a int, b text);
    CREATE DOMAIN price AS numeric(6,2); CREATE DOMAIN net AS price; CREATE DOMAIN ids AS int[]";
const ODD_DISPLAY: [&str; 5] = [
    "datestyle = 'SQL, DMY'",
    "bytea_output = escape",
    "extra_float_digits = -3",
    "intervalstyle = sql_standard",
    "timezone = 'Asia/Shanghai'",
];

/// A type, a value of it, the warehouse's type, and what is read if that is other text.
/// A scale below 0 or above the precision needs PostgreSQL 15.
#[rustfmt::skip]
const CASES: &[[&str; 4]] = &[
    ["boolean", "true", "BOOLEAN", ""],
    ["smallint", "-32768", "SMALLINT", ""],
    ["int", "2147483647", "INT", ""],
    ["bigint", "-9223372036854775808", "BIGINT", ""],
    ["real", "1234567", "FLOAT", "1234567.0"],
    ["real", "1e-45", "FLOAT", ""],
    ["float8", "0.30000000000000004", "DOUBLE", ""],
    ["float8", "-0", "DOUBLE", "-0.0"],
    ["float8", "NaN", "DOUBLE", ""],
    ["float8", "-Infinity", "DOUBLE", "-inf"],
    ["numeric(38,10)", "-9999999999999999999999999999.9999999999", "DECIMAL(38,10)", ""],
    ["numeric(38,0)", "10000000000000000000000000000000000000", "DECIMAL(38,0)", ""],
    ["numeric(38,38)", "0.00000000000000000000000000000000000001", "DECIMAL(38,38)", ""],
    ["numeric(5,2)", "0.00", "DECIMAL(5,2)", ""],
    ["numeric(5,2)", "NaN", "DECIMAL(5,2)", "outlier NaN"],
    ["numeric(3,-2)", "-12300", "DECIMAL(5,0)", ""],
    ["numeric(2,5)", "0.00012", "DECIMAL(5,5)", ""],
    ["numeric(39,1)", "12345678901234567890123456789012345678.9", "STRING", ""],
    ["numeric", "1e-40", "STRING", "0.0000000000000000000000000000000000000001"],
    ["numeric", "NaN", "STRING", ""],
    ["net", "12.50", "DECIMAL(6,2)", ""],
    ["money", "-92233720368547758.08", "STRING", ""],
    ["text", "tab\t, line\r\n, \\N, \\. and 😀", "STRING", ""],
    ["varchar(3)", "东京 ", "STRING", ""],
    ["char(4)", "a", "STRING", "a   "],
    ["name", "pg", "STRING", ""],
    ["\"char\"", "r", "STRING", ""],
    ["bytea", "\\xff005c", "BINARY", "ff005c"],
    ["date", "0001-01-01", "DATE", ""],
    ["date", "9999-12-31", "DATE", ""],
    ["date", "0001-12-31 BC", "DATE", "outlier 0001-12-31 BC"],
    ["date", "0044-03-15 BC", "DATE", "outlier 0044-03-15 BC"],
    ["date", "5874897-12-31", "DATE", "outlier 5874897-12-31"],
    ["date", "infinity", "DATE", "outlier infinity"],
    ["timestamp", "2027-03-14 02:30:00.123456", "DATETIME", "2027-03-14T02:30:00.123456"],
    ["timestamp(0)", "1969-12-31 23:59:59", "DATETIME", "1969-12-31T23:59:59"],
    ["timestamp", "12000-01-01 00:00:00.5", "DATETIME", "outlier 12000-01-01 00:00:00.5"],
    ["timestamp", "-infinity", "DATETIME", "outlier -infinity"],
    ["timestamptz", "2027-03-14 02:30:00.123456+08", "TIMESTAMP", "2027-03-13T18:30:00.123456Z"],
    ["timestamptz", "0044-03-15 12:00:00+00 BC", "TIMESTAMP", "outlier 0044-03-15 12:00:00+00 BC"],
    ["time", "24:00:00", "STRING", ""],
    ["timetz", "01:02:03.000004+05:30", "STRING", ""],
    ["interval", "-1 years -2 mons +3 days -04:05:06.7", "STRING", ""],
    ["uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "STRING", ""],
    ["json", "{\"n\":18446744073709551615,  \"d\":1.10}", "STRING", ""],
    ["jsonb", "{\"d\": 1.10, \"n\": 18446744073709551615}", "STRING", ""],
    ["jsonb", "null", "STRING", ""],
    ["xml", "<a>b</a>c", "STRING", ""],
    ["xml", "<?xml version=\"1.0\"?><a/>", "STRING", "<a/>"],
    ["bit(10)", "1000000001", "STRING", ""],
    ["varbit", "0010", "STRING", ""],
    ["inet", "192.168.0.1", "STRING", ""],
    ["inet", "2001:db8::1/64", "STRING", ""],
    ["cidr", "10.0.0.0/8", "STRING", ""],
    ["macaddr", "08:00:2b:01:02:03", "STRING", ""],
    ["point", "(0.30000000000000004,2)", "STRING", ""],
    ["tsvector", "'a':1 'b':2", "STRING", ""],
    ["oid", "4294967295", "STRING", ""],
    ["size", "m", "STRING", ""],
    ["size[]", "{s,m}", "STRING", ""],
    ["pair", "(,)", "STRING", ""],
    ["ids", "[0:1]={1,2}", "STRING", ""],
    ["text[]", "{a,NULL,\"NULL\",\"x,y\"}", "STRING", ""],
    ["real[]", "{1.2345678e+07,NaN}", "STRING", ""],
    ["bytea[]", "{\"\\\\xff00\"}", "STRING", ""],
    ["date[]", "{2027-01-02,infinity}", "STRING", ""],
    ["daterange", "[2027-01-02,2027-03-04)", "STRING", ""],
    ["tstzrange", "[2027-01-02 00:00+00,)", "STRING", "[\"2027-01-02 00:00:00+00\",)"],
    ["timestamptz[]", "[0:3]={\"0044-03-15 20:00:00.5+00 BC\",NULL,infinity,\"12000-12-31 23:00:00+00\"}", "STRING", ""],
    ["tstzrange[]", r#"{"[\"1900-01-01 00:00:00+00\",\"2027-01-02 00:00:00+00\")",empty}"#, "STRING", ""],
    ["tstzmultirange", "{[\"2027-01-02 00:00:00+00\",)}", "STRING", ""],
];

/// Rows as they were read, on their way to a table of the same types.
struct Piped(Read, Vec<Column>);

#[async_trait]
impl Staged for Piped {
    fn columns(&self) -> &[SourceColumn] {
        &self.0.columns
    }

    fn convert_to(&mut self, columns: Vec<Column>) -> Result<()> {
        self.1 = columns;
        Ok(())
    }

    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        unreachable!("PostgreSQL takes outliers")
    }

    async fn next_with_outliers(&mut self, takes: TakesOutlier) -> Result<Option<Vec<Cells>>> {
        let Some(mut batch) = self.0.batches.pop() else { return Ok(None) };
        for (cells, Column { column_type, .. }) in batch.columns.iter_mut().zip(&self.1) {
            assert!(
                cells
                    .outliers
                    .iter()
                    .flatten()
                    .flatten()
                    .all(|text| takes(column_type.clone(), text))
            );
            if let ColumnType::Decimal { precision, scale } = *column_type {
                let decimal = DataType::Decimal128(precision, scale as i8);
                cells.values = cast(&cells.values, &decimal).unwrap();
            }
        }
        Ok(Some(batch.columns))
    }

    fn refuse(&mut self, refusal: Refusal) -> Result<()> {
        panic!("{refusal:?}")
    }

    async fn confirm(&mut self) -> Result<()> {
        Ok(())
    }
}

async fn with_odd_display(setup: &str) -> TestPostgres {
    let db = database(setup).await;
    let alter = |setting| format!("ALTER DATABASE \"{}\" SET {setting};", db.database);
    db.execute(&ODD_DISPLAY.map(alter).concat()).await;
    db
}

/// Copies `t` by `COPY` and by `INSERT`, and has the server compare. Its first column is `id`.
async fn assert_loads_back(db: &TestPostgres) {
    db.execute("CREATE TABLE copy (LIKE t, PRIMARY KEY (id))").await;
    for mode in [LoadMode::Insert, LoadMode::Upsert] {
        let mut read = Piped(fetch(db, table("t"), ONE_READER).await.unwrap(), Vec::new());
        writer(db, into("copy", mode), &[]).load(&mut read).await.unwrap();
        let copied = db.query("SELECT * FROM copy ORDER BY id; TRUNCATE copy").await;
        let original = db.query("SELECT * FROM t ORDER BY id").await;
        assert_eq!(copied.len(), original.len(), "{mode}");
        copied.iter().zip(&original).for_each(|(ours, theirs)| assert_eq!(ours, theirs, "{mode}"));
    }
}

/// Has the rows of `t` come by way of the log, as new and as old ones. Its first column is `id`.
async fn assert_streams_alike(db: TestPostgres) -> Mirror {
    db.execute("CREATE TABLE logged (LIKE t); ALTER TABLE logged REPLICA IDENTITY FULL").await;
    let source = changes_of(&db, db.connection(), control());
    let mut mirror = Mirror::start_on(db, source, &["logged"]).await;
    mirror.run(&["INSERT INTO logged TABLE t", "UPDATE logged SET id = -id WHERE id < 50"]).await;
    mirror.catch_up().await;
    mirror.assert_same("logged").await;
    mirror
}

#[tokio::test]
async fn every_type_is_exact_whatever_the_display_settings() {
    let column = |(index, case): (usize, &[&str; 4])| format!(", c{index} {}", case[0]);
    let columns: String = CASES.iter().enumerate().map(column).collect();
    let values: String = CASES.iter().map(|case| format!(", $${}$$", case[1])).collect();
    let db = with_odd_display(&format!(
        "{OWN_TYPES}; CREATE TABLE t (id int {columns});
         INSERT INTO t VALUES (1 {values}); INSERT INTO t VALUES (2)"
    ))
    .await;
    let read = fetch(&db, table("t"), ONE_READER).await.unwrap();
    let [values, nulls] = &read.rows()[..] else { panic!("two rows") };
    for (index, [name, given, column_type, other]) in (1..).zip(CASES) {
        let expected = if other.is_empty() { given } else { other };
        assert_eq!(values[index].as_deref(), Some(*expected), "{name}");
        assert_eq!(read.columns[index].column_type.to_string(), *column_type, "{name}");
        assert_eq!(nulls[index], None, "{name}");
    }
    assert_loads_back(&db).await;

    let mut mirror = assert_streams_alike(db).await;
    let added = |(index, [name, value, ..]): (usize, &[&str; 4])| {
        format!("ALTER TABLE logged ADD d{index} {name} DEFAULT $${value}$$;")
    };
    mirror.run(&[&CASES.iter().enumerate().map(added).collect::<String>()]).await;
    mirror.catch_up().await;
    assert_eq!(mirror.tables["logged"].columns.len(), 1 + 2 * CASES.len());
    mirror.assert_same("logged").await;
}

#[tokio::test]
async fn seeded_random_values_match_the_servers_own_text_load_back_and_stream_alike() {
    let digits = "(SELECT string_agg((random() * 9 * (random() < 0.6)::int)::int::text, '') \
                  FROM generate_series(1, 38) WHERE id > 0)::numeric * sign(random() - 0.5)::int";
    let decimal = |(precision, scale): (u8, u8)| {
        let kept = format!("{digits} % power(10::numeric, (random() * {precision})::int)");
        format!(", ({kept} * 1e-{scale})::numeric({precision},{scale}) d{precision}_{scale}")
    };
    let sizes = [(1, 0), (9, 1), (18, 2), (20, 3), (38, 0), (38, 4), (38, 17), (38, 37)];
    let db = with_odd_display(&format!(
        "SELECT setseed(0.25); CREATE TABLE t AS SELECT id {},
           date '4000-01-01 BC' + (random() * 6e6)::int AS day, md5(random()::text)::uuid,
           NULLIF(repeat(chr(1 + (random() ^ 4 * 55000)::int), id % 9), '') AS text,
           timestamp '4000-01-01 BC' + random() * interval '6000000 days' AS wall,
           timestamptz '4000-01-01 BC' + random() * interval '6000000 days' AS instant,
           (random() * 10 ^ (random() * 600 - 300))::float8 AS wide,
           (random() * 10 ^ (random() * 60 - 30))::real AS narrow,
           ((random() - 0.5) * 10 ^ (random() * 19))::int8 AS big, (random() < 0.5) AS truth,
           ((random() - 0.5) * 10 ^ (random() * 15))::numeric::money AS cash,
           substr(decode(md5(random()::text), 'hex'), id % 18) AS bytes,
           ARRAY[random() * interval '999 days', NULL] AS spans
         FROM generate_series(1, 2000) id",
        sizes.map(decimal).concat(),
    ))
    .await;
    let plain = |text: String| text.replace("outlier ", "");
    let expected = db.query("SELECT * FROM t").await;
    let read = fetch(&db, table("t"), ONE_READER).await.unwrap().rows();
    assert_eq!(read.len(), 2000);
    for (ours, theirs) in read.into_iter().zip(expected) {
        let ours: Vec<_> = ours.into_iter().take(12).map(|cell| cell.map(plain)).collect();
        assert_eq!(ours, theirs[..12]);
    }
    assert_loads_back(&db).await;
    assert_streams_alike(db).await;
}

#[tokio::test]
async fn common_types_are_copied_in_binary_and_stay_the_same() {
    let sizes = [(1, 0), (4, 4), (9, 1), (18, 2), (20, 3), (38, 0), (38, 4), (35, 17)];
    let decimal = |(precision, scale): (u8, u8)| {
        let digits = format!("(id::numeric * 7919) ^ 7 % power(10::numeric, id % {precision} + 1)");
        format!(
            ", ({digits} * (id % 3 - 1) * 1e-{scale})::numeric({precision},{scale}) d{precision}_{scale}"
        )
    };
    let db = database(&format!(
        "CREATE TABLE t AS SELECT id {}, (id - 900)::int2 AS small, id * -4e15::int8 AS big,
           (id / 7.0)::real AS narrow, NULLIF(id % 5, 0) / 3::float8 AS wide, id % 2 = 0 AS truth,
           date '0001-01-01' + id * 1800 AS day, repeat(E'é\\t\\\\', id % 3)::varchar(6) AS text,
           'a'::char(3) AS padded, substr(int4send(id), id % 6) AS bytes,
           timestamp '1890-01-01' + id * interval '40 days 0.000001 s' AS wall,
           timestamptz '1890-01-01 00:00+00' + id * interval '999 hours 0.000001 s' AS instant
         FROM generate_series(1, 2000) id",
        sizes.map(decimal).concat(),
    ))
    .await;
    assert_loads_back(&db).await;

    db.execute(
        "CREATE TABLE seen (statement text);
         CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
           AS 'BEGIN INSERT INTO seen VALUES (current_query()); RETURN NULL; END';
         CREATE TRIGGER note AFTER INSERT ON copy EXECUTE FUNCTION note()",
    )
    .await;
    let mut read = Piped(fetch(&db, table("t"), ONE_READER).await.unwrap(), Vec::new());
    writer(&db, into("copy", LoadMode::Insert), &[]).load(&mut read).await.unwrap();
    let formats = db.query("SELECT DISTINCT substring(statement FROM 'FORMAT (.*).$') FROM seen");
    assert_eq!(formats.await, rows(&[["binary"]]));
}

#[tokio::test]
async fn an_instant_in_an_array_has_the_same_text_in_every_zone() {
    let text = r#"{"1880-01-01 00:00:00+00","2027-07-01 00:00:00.25+00"}"#;
    let db = database(&format!("CREATE TABLE t AS SELECT '{text}'::timestamptz[] v")).await;
    for zone in ["UTC", "America/St_Johns", "Asia/Kathmandu"] {
        let session_sql = vec![format!("SET timezone = '{zone}'")];
        let read = fetch(&db, DatabaseReader { session_sql, ..table("t") }, ONE_READER).await;
        assert_eq!(read.unwrap().rows(), rows(&[[text]]), "{zone}");
    }
}

#[tokio::test]
async fn users_sql_is_in_the_servers_zone_and_order_of_day_and_month() {
    let db =
        with_odd_display("CREATE TABLE t AS SELECT timestamptz '2027-02-01 20:00+00' at").await;
    let reader = DatabaseReader {
        columns: texts(&["at::timestamp", "date '01/02/2027'"]),
        filter: "at = '2027-02-02 04:00'".into(),
        ..table("t")
    };
    let read = fetch(&db, reader, ONE_READER).await.unwrap();
    assert_eq!(read.rows(), rows(&[["2027-02-02T04:00:00", "2027-02-01"]]));
}
