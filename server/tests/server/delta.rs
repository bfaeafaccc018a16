//! Another program reads the tables' folders as Delta Lake.

use headrace_api::{Env::Dev, Uuid, run::State, table::CommitTable};
use headrace_testkit::TestMysql;

use crate::support::{Server, Shop, Store, mysql_job, shop};

/// The columns, and then the sorted rows, as Python's `deltalake` reads them.
pub async fn read_with_python(server: &Server, table: Uuid) -> Vec<String> {
    let output = server.python_on(table, include_str!("read_delta.py")).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().lines().map(String::from).collect()
}

#[tokio::test]
async fn python_reads_every_column_type_as_the_source_had_it() {
    let (Shop { server, admin, .. }, database) =
        (Shop::open(Store::Sqlite).await, TestMysql::start().await);
    // A column's name, its type in MySQL, in Headrace and in Arrow, its literal and Python's text.
    let columns = [
        ("a", "TEXT", "STRING", "string", "'東京 🙂'", "東京 🙂"),
        ("b", "VARCHAR(8)", "VARCHAR(8)", "string", "''", ""),
        ("c", "CHAR(2)", "CHAR(2)", "string", "'jp'", "jp"),
        ("d", "TINYINT", "TINYINT", "int8", "-128", "-128"),
        ("e", "SMALLINT", "SMALLINT", "int16", "32767", "32767"),
        ("f", "INT", "INT", "int32", "-2147483648", "-2147483648"),
        ("g", "BIGINT", "BIGINT", "int64", "9007199254740993", "9007199254740993"),
        ("h", "FLOAT", "FLOAT", "float", "1234567", "1234567.0"),
        ("i", "DOUBLE", "DOUBLE", "double", "0.1", "0.1"),
        ("j", "DECIMAL(10,2)", "DECIMAL(10,2)", "decimal128(10, 2)", "-0.05", "-0.05"),
        ("k", "DECIMAL(38,10)", "DECIMAL(38,10)", "decimal128(38, 10)", WIDEST, WIDEST),
        ("l", "BOOLEAN", "BOOLEAN", "bool", "TRUE", "True"),
        ("m", "BLOB", "BINARY", "binary", "x'ff00'", "ff00"),
        ("n", "DATE", "DATE", "date32[day]", "'1000-01-01'", "1000-01-01"),
        ("o", "DATETIME(6)", "DATETIME", "timestamp[us]", MOMENT, "2027-03-14 02:30:00.123456"),
        (
            "p",
            "TIMESTAMP(6) NULL",
            "TIMESTAMP",
            "timestamp[us, tz=UTC]",
            MOMENT,
            "2027-03-14 02:30:00.123456+00:00",
        ),
    ];
    const WIDEST: &str = "9999999999999999999999999999.9999999999";
    const MOMENT: &str = "'2027-03-14 02:30:00.123456'";
    let in_mysql = columns.map(|(name, mysql, ..)| format!("{name} {mysql}")).join(", ");
    let in_headrace = columns.map(|(name, _, ours, ..)| format!("{name} {ours}")).join(", ");
    let in_arrow = columns.map(|(name, _, _, arrow, ..)| format!("{name} {arrow}")).join("|");
    let literals = columns.map(|(.., literal, _)| literal).join(", ");
    database.execute(&format!("CREATE TABLE typed ({in_mysql})")).await;
    database
        .execute(&format!("INSERT INTO typed VALUES ({literals}); INSERT INTO typed VALUES ()"))
        .await;
    admin.add_source(Dev, "database", &database.url()).await;
    let ddl = format!("CREATE TABLE typed ({in_headrace}) PARTITIONED BY (site STRING, hour INT)");
    let table = admin.create_table(&ddl).await.id;

    admin.sync(Dev, &mysql_job("typed", "site='a/b 50%=東',hour=07"), State::Succeeded).await;
    let expected = [
        in_arrow + "|site string|hour int32",
        columns.map(|_| "NULL").join("|") + "|a/b 50%=東|7",
        columns.map(|(.., text)| text).join("|") + "|a/b 50%=東|7",
    ];
    assert_eq!(read_with_python(&server, table).await, expected);
}

#[tokio::test]
async fn python_reads_nested_columns() {
    let Shop { server, admin, .. } = Shop::open(Store::Sqlite).await;
    let columns = "a ARRAY<BIGINT>, m MAP<STRING,ARRAY<INT>>, s STRUCT<n:INT,at:DATETIME>, j JSON";
    let table = admin.create_table(&format!("CREATE TABLE nested ({columns})")).await.id;
    let insert = "INSERT INTO nested VALUES (NULL, NULL, NULL, NULL);
        INSERT INTO nested SELECT ARRAY(9007199254740993, NULL), MAP('東', ARRAY(1)),
          STRUCT(7, DATETIME '2027-01-31 08:00:00'), '[1.10]'";
    admin.rows(Dev, insert).await;
    let expected = [
        "NULL|NULL|NULL|NULL",
        "[9007199254740993, None]|[('東', [1])]|{'n': 7, 'at': datetime.datetime(2027, 1, 31, 8, 0)}|[1.10]",
    ];
    assert_eq!(read_with_python(&server, table).await[1..], expected);
}

#[tokio::test]
async fn python_follows_overwrites_appends_and_new_definitions() {
    let fixture = Shop::open(Store::Sqlite).await;
    let Shop { server, admin, orders, .. } = &fixture;
    assert_eq!(read_with_python(server, *orders).await, ["id int64|note string|dt string"]);

    fixture.load("1", 0..50).await;
    fixture.load("2", 2..3).await;
    fixture.load("1", 1..2).await;
    let commit = async |definition| {
        admin
            .call(CommitTable { workspace: shop(), definition, fingerprint: None, confirm: false })
            .await
    };
    let wider = "CREATE TABLE orders (id BIGINT, note STRING, qty INT) PARTITIONED BY (dt STRING)";
    let mut definition = commit(admin.definition(wider).await).await.dev.unwrap().definition;
    admin.rows(Dev, "INSERT INTO orders PARTITION (dt = '2') VALUES (3, 'by hand', 5)").await;
    let rows = ["1|order 1|NULL|1", "2|order 2|NULL|2", "3|by hand|5|2"];
    assert_eq!(admin.rows(Dev, "SELECT * FROM orders").await, rows);
    assert_eq!(read_with_python(server, *orders).await[1..], rows);

    definition.columns[1].name = "remark".into();
    commit(definition).await;
    let read = read_with_python(server, *orders).await;
    assert_eq!(read[0], "id int64|remark string|qty int32|dt string");
    assert_eq!(read[1..], rows);
}

#[tokio::test]
async fn a_log_entry_that_a_crash_left_unwritten_is_completed_at_the_next_start() {
    let mut fixture = Shop::on(Server::on_disk(Store::Sqlite).await).await;
    let folder = fixture.server.storage().table(fixture.orders);
    let (log, aside) = (folder.join("_delta_log"), folder.join("aside"));
    // A file in the folder's place lets the catalog commit, and keeps the entry from being written.
    std::fs::rename(&log, &aside).unwrap();
    std::fs::write(&log, "").unwrap();
    let run = fixture.load("1", 1..3).await;
    let warned =
        fixture.admin.log(&run).await.iter().any(|line| line.message.contains("Delta log"));
    assert!(warned);

    fixture.server.kill();
    std::fs::remove_file(&log).unwrap();
    std::fs::rename(&aside, &log).unwrap();
    assert_eq!(read_with_python(&fixture.server, fixture.orders).await.len(), 1);
    fixture.server.start_again().await;
    let rows = read_with_python(&fixture.server, fixture.orders).await;
    assert_eq!(rows[1..], ["1|order 1|1", "2|order 2|1"]);
}
