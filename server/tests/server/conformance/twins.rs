//! Random values of every type of a database go through the warehouse into a twin of their table.
//! The warehouse's table is the one that `sync ddl` proposes, and the database itself compares.

use serde_json::json;

use super::{
    Site, Step,
    connectors::{Database, Sql},
    mysql, postgres,
    values::Values,
};

const ROWS: u64 = 100;

/// A type, and what makes SQL for a value of it.
type Kind = (&'static str, fn(&mut Values) -> String);

async fn check_twin<S: Sql>(site: &Site, database: &Database<S>, kinds: &[Kind], exact: &str) {
    let mut values = Values::seeded(2);
    let column = |(index, (name, _)): (usize, &Kind)| format!(", c{index} {name} NULL");
    let columns: String = kinds.iter().enumerate().map(column).collect();
    let row = |id| {
        let cell =
            |(_, make): &Kind| if values.one_in(8) { "NULL".into() } else { make(&mut values) };
        format!("({id}, {})", kinds.iter().map(cell).collect::<Vec<_>>().join(", "))
    };
    let rows = (0..ROWS).map(row).collect::<Vec<_>>().join(", ");
    let create = |name| format!("CREATE TABLE {name} (id BIGINT PRIMARY KEY{columns})");
    let (original, twin) = (create("original"), create("twin"));
    database.0.query(&format!("{original}; {twin}; INSERT INTO original VALUES {rows}")).await;

    let outside = |table| Step {
        plugin: S::PLUGIN,
        parameter: json!({"datasource": S::PLUGIN, "table": table, "column": ["*"]}),
    };
    let mut inside = Step { plugin: "odps", parameter: json!({"table": "copy", "column": ["*"]}) };
    let back = site.job(&inside, &outside("twin"));
    inside.parameter["truncate"] = true.into();
    let load = site.job(&outside("original"), &inside);
    site.sql(&load.ddl().await).await;
    assert_eq!(load.succeeds().await, [ROWS, ROWS, 0, 0]);
    assert_eq!(back.succeeds().await, [ROWS, ROWS, 0, 0]);

    let same = |index| {
        let [ours, theirs] =
            ["a", "b"].map(|table| exact.replace('?', &format!("{table}.c{index}")));
        let is_same = format!("{ours} = {theirs} OR (a.c{index} IS NULL AND b.c{index} IS NULL)");
        format!("COUNT(CASE WHEN {is_same} THEN 1 END)")
    };
    let counts = (0..kinds.len()).map(same).collect::<Vec<_>>().join(", ");
    let query = format!("SELECT {counts} FROM original a JOIN twin b ON a.id = b.id");
    let counts = database.0.query(&query).await.remove(0);
    let differing = kinds.iter().zip(counts).filter(|(_, same)| *same != Some(ROWS.to_string()));
    let differing: Vec<_> = differing.map(|((name, _), same)| (name, same)).collect();
    assert!(differing.is_empty(), "these types have fewer than {ROWS} equal rows: {differing:?}");
}

fn quoted(value: impl ToString) -> String {
    format!("'{}'", value.to_string().replace('\'', "''"))
}

fn mysql_text(values: &mut Values, longest: usize) -> String {
    quoted(values.text(longest).replace('\\', "\\\\"))
}

fn finite(value: f64) -> String {
    format!("{:e}", if value.is_finite() { value } else { 1.0 })
}

fn time_of_day(values: &mut Values) -> String {
    quoted(values.moment(2027, 2027).time())
}

fn json_text(values: &mut Values) -> String {
    let document = json!({"k": [values.text(9), u64::MAX, null, true, {}]});
    let spelt = ["null", "1.10", "\"\"", "{\"b\": 1,  \"a\": -1e300}", &document.to_string()];
    values.pick(&spelt).into()
}

#[tokio::test]
async fn every_mysql_type_comes_back_as_it_was() {
    let kinds: &[Kind] = &[
        ("TINYINT(1)", |v| v.integer(i8::MIN, i8::MAX).to_string()),
        ("TINYINT UNSIGNED", |v| v.integer(0, u8::MAX).to_string()),
        ("SMALLINT", |v| v.integer(i16::MIN, i16::MAX).to_string()),
        ("SMALLINT UNSIGNED", |v| v.integer(0, u16::MAX).to_string()),
        ("MEDIUMINT", |v| v.integer(-(1 << 23), (1 << 23) - 1).to_string()),
        ("MEDIUMINT UNSIGNED", |v| v.integer(0, (1 << 24) - 1).to_string()),
        ("INT", |v| v.integer(i32::MIN, i32::MAX).to_string()),
        ("INT UNSIGNED ZEROFILL", |v| v.integer(0, u32::MAX).to_string()),
        ("BIGINT", |v| v.integer(i64::MIN, i64::MAX).to_string()),
        ("BIGINT UNSIGNED", |v| v.integer(0, u64::MAX).to_string()),
        ("BIT(1)", |v| v.integer(0, 1).to_string()),
        ("BIT(10)", |v| v.integer(0, 1023).to_string()),
        ("BIT(64)", |v| v.integer(0, u64::MAX).to_string()),
        ("FLOAT", |v| finite(v.float().into())),
        ("DOUBLE", |v| finite(v.double())),
        ("DECIMAL(9,2)", |v| v.decimal(9, 2)),
        ("DECIMAL(38,10)", |v| v.decimal(38, 10)),
        ("DECIMAL(65,30)", |v| v.decimal(65, 30)),
        ("DATE", |v| quoted(v.moment(1, 9999).date())),
        ("DATETIME", |v| quoted(v.moment(1000, 9999).format("%F %T"))),
        ("DATETIME(6)", |v| quoted(v.moment(1, 9999))),
        ("TIMESTAMP(6)", |v| quoted(v.moment(1971, 2037))),
        ("TIME", |v| quoted(format!("{}:59:59", v.integer(-838, 838)))),
        ("TIME(6)", |v| if v.one_in(9) { quoted("-00:00:01.5") } else { time_of_day(v) }),
        ("YEAR", |v| if v.one_in(9) { "0".into() } else { v.integer(1901, 2155).to_string() }),
        ("CHAR(8)", |v| mysql_text(v, 8)),
        ("VARCHAR(40)", |v| mysql_text(v, 40)),
        ("TINYTEXT", |v| mysql_text(v, 60)),
        ("TEXT", |v| mysql_text(v, 500)),
        ("MEDIUMTEXT", |v| mysql_text(v, 500)),
        ("LONGTEXT", |v| mysql_text(v, 500)),
        ("VARCHAR(9) CHARACTER SET gbk", |v| quoted(v.pick(&["中文", "億", "a", ""]))),
        ("VARCHAR(9) CHARACTER SET latin1", |v| quoted(v.pick(&["€", "ÿé", "a", ""]))),
        ("VARCHAR(9) CHARACTER SET utf16", |v| mysql_text(v, 9)),
        ("BINARY(4)", |v| format!("X'{}'", v.bytes(4))),
        ("VARBINARY(40)", |v| format!("X'{}'", v.bytes(40))),
        ("TINYBLOB", |v| format!("X'{}'", v.bytes(255))),
        ("BLOB", |v| format!("X'{}'", v.bytes(255))),
        ("MEDIUMBLOB", |v| format!("X'{}'", v.bytes(40))),
        ("LONGBLOB", |v| format!("X'{}'", v.bytes(40))),
        ("ENUM('2', '1', '', 'it''s')", |v| v.integer(1, 4).to_string()),
        ("SET('r', 'w', 'x')", |v| v.integer(0, 7).to_string()),
        ("JSON", |v| quoted(json_text(v).replace('\\', "\\\\"))),
        ("POINT", |v| format!("POINT({}, {})", finite(v.double()), v.decimal(9, 4))),
        ("GEOMETRY", |v| format!("ST_GeomFromText('LINESTRING(0 0, 1 {})')", v.decimal(9, 4))),
    ];
    let site = Site::open().await;
    let database = mysql(&site).await;
    check_twin(&site, &database, kinds, "HEX(CAST(? AS BINARY))").await;
    // As text, a FLOAT has only six digits.
    let floats = "SELECT COUNT(*) FROM original a JOIN twin b USING (id) WHERE a.c13 <=> b.c13";
    assert_eq!(database.0.query(floats).await, [[Some(ROWS.to_string())]]);
}

#[tokio::test]
async fn every_postgres_type_comes_back_as_it_was() {
    let kinds: &[Kind] = &[
        ("boolean", |v| v.one_in(2).to_string()),
        ("smallint", |v| quoted(v.integer(i16::MIN, i16::MAX))),
        ("integer", |v| quoted(v.integer(i32::MIN, i32::MAX))),
        ("bigint", |v| quoted(v.integer(i64::MIN, i64::MAX))),
        ("oid", |v| quoted(v.integer(0, u32::MAX))),
        ("real", |v| quoted(format!("{:e}", v.float()))),
        ("double precision", |v| quoted(format!("{:e}", v.double()))),
        ("numeric(9,2)", |v| v.decimal(9, 2)),
        ("numeric(38,10)", |v| v.decimal(38, 10)),
        ("numeric(80,40)", |v| v.decimal(80, 40)),
        ("numeric", |v| quoted(v.pick(&["1e-40", "NaN", "1.500", "-1e200", "0"]))),
        ("money", |v| quoted(v.decimal(18, 2))),
        ("text", |v| quoted(v.text(500))),
        ("varchar(40)", |v| quoted(v.text(40))),
        ("char(8)", |v| quoted(v.text(8))),
        ("name", |v| quoted(v.text(15))),
        ("\"char\"", |v| quoted(v.pick(&["a", "\\", " "]))),
        ("bytea", |v| format!("'\\x{}'", v.bytes(255))),
        ("date", |v| quoted(v.moment(1, 9999).date())),
        ("timestamp", |v| quoted(v.moment(1, 9999))),
        ("timestamp(0)", |v| quoted(v.moment(1, 9998))),
        ("timestamptz", |v| quoted(v.moment(1, 9999))),
        ("time", |v| if v.one_in(9) { quoted("24:00:00") } else { time_of_day(v) }),
        ("timetz", |v| quoted(format!("{}{:+}", v.moment(1, 1).time(), v.integer(-15, 15)))),
        ("interval", |v| {
            let [months, days, micros] = [(); 3].map(|()| v.integer(-999_999_999, 999_999_999));
            quoted(format!("{months:+} months {days:+} days {micros:+} microseconds"))
        }),
        ("uuid", |v| quoted(format!("{:032x}", v.integer(0, i128::MAX)))),
        ("json", |v| quoted(json_text(v))),
        ("jsonb", |v| quoted(json_text(v))),
        ("jsonpath", |v| quoted(format!("$.a[{}]", v.integer(0, 99)))),
        ("xml", |v| quoted(format!("<a n=\"{}\">&lt; 中</a>", v.integer(0, 99)))),
        ("bit(10)", |v| format!("B'{:010b}'", v.integer(0, 1023))),
        ("varbit", |v| format!("B'{:b}'", v.integer(0, i128::MAX))),
        ("inet", |v| quoted(v.pick(&["192.0.2.7", "192.0.2.7/24", "2001:db8::1"]))),
        ("cidr", |v| quoted(v.pick(&["192.0.2.0/24", "::/0"]))),
        ("macaddr", |v| quoted(format!("{:012x}", v.integer(0, (1u64 << 48) - 1)))),
        ("macaddr8", |v| quoted(format!("{:016x}", v.integer(0, u64::MAX)))),
        ("pg_lsn", |v| quoted(format!("{:X}/0", v.integer(0, u32::MAX)))),
        ("point", |v| quoted(format!("({:e},{:e})", v.double(), v.double()))),
        ("line", |v| quoted(format!("{{1,2,{}}}", v.decimal(9, 4)))),
        ("lseg", |v| quoted(format!("(0,0),(1,{})", v.decimal(9, 4)))),
        ("box", |v| quoted(format!("(0,0),(1,{})", v.decimal(9, 4)))),
        ("path", |v| quoted(format!("[(0,0),(1,{})]", v.decimal(9, 4)))),
        ("polygon", |v| quoted(format!("(0,0),(1,1),(2,{})", v.decimal(9, 4)))),
        ("circle", |v| quoted(format!("<(0,{}),2>", v.decimal(9, 4)))),
        ("tsvector", |v| format!("to_tsvector('simple', {})", quoted(v.text(40)))),
        ("tsquery", |v| quoted(v.pick(&["a & !b", "中:*"]))),
        ("int8range", |v| format!("int8range(NULL, {})", quoted(v.integer(i64::MIN, i64::MAX)))),
        ("tstzrange", |v| format!("tstzrange({}, 'infinity')", quoted(v.moment(1, 9999)))),
        ("text[]", |v| format!("ARRAY[{}, NULL, 'NULL', 'x,y']", quoted(v.text(20)))),
        ("integer[]", |v| quoted(v.pick(&["{}", "{{1,2},{3,NULL}}", "[-1:0]={7,8}"]))),
        ("bytea[]", |v| format!("ARRAY['\\x{}'::bytea]", v.bytes(9))),
        ("mood", |v| quoted(v.pick(&["", "it's fine"]))),
        ("pair", |v| format!("ROW({}, {})::pair", v.integer(0, 9), quoted(v.text(20)))),
        ("price", |v| v.decimal(9, 2)),
    ];
    let site = Site::open().await;
    let database = postgres(&site).await;
    let types = "CREATE TYPE mood AS ENUM ('', 'it''s fine'); CREATE TYPE pair AS (n int, t text); \
                 CREATE DOMAIN price AS numeric(9,2)";
    database.0.query(types).await;
    check_twin(&site, &database, kinds, "CAST(? AS text)").await;
}
