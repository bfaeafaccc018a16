//! The binary log gives each value as a batch read does.

use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use crate::{
    mysql_mirror::{Mirror, on_both},
    mysql_types::CASES,
};

const CHARSETS: [&str; 16] = [
    "utf8mb4", "utf8mb3", "latin1", "latin2", "cp1251", "ascii", "swe7", "gbk", "big5", "sjis",
    "ujis", "euckr", "ucs2", "utf16", "utf16le", "utf32",
];

#[tokio::test]
async fn every_type_keeps_its_value_and_its_null() {
    on_both(async |db| {
        let columns = CASES.iter().enumerate().map(|(n, [kind, ..])| format!("c{n} {kind} NULL"));
        let setup = format!("CREATE TABLE kinds ({})", Vec::from_iter(columns).join(", "));
        let mut mirror = Mirror::start(db, &setup, &["kinds"]).await;
        let values = Vec::from_iter(CASES.iter().map(|[_, value, ..]| *value)).join(", ");

        mirror
            .after(&format!(
                "SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+08:00';
                 INSERT INTO kinds VALUES ({values}); INSERT INTO kinds () VALUES ()"
            ))
            .await;

        let kinds = &mirror.tables["kinds"];
        for (index, [kind, _, column_type, shown]) in CASES.iter().enumerate() {
            assert_eq!(kinds.columns[index].column_type.to_string(), *column_type, "{kind}");
            let column: Vec<_> = kinds.rows.iter().map(|row| row[index].as_deref()).collect();
            assert_eq!(column, [Some(*shown), None], "{kind}");
        }
    })
    .await;
}

#[tokio::test]
async fn random_rows_of_random_types_equal_a_batch_read() {
    on_both(async |db| {
        let is_mariadb = db.is_mariadb().await;
        let mut random = StdRng::seed_from_u64(6);
        let kinds = kinds(&mut random, is_mariadb);
        let columns = kinds.iter().enumerate().map(|(n, kind)| format!("c{n} {kind} NULL"));
        let setup = format!(
            "CREATE TABLE t (id INT PRIMARY KEY, {}, twice BIGINT AS (id * 2) VIRTUAL,
               half DOUBLE AS (id / 2) STORED, hidden INT INVISIBLE DEFAULT 7)",
            Vec::from_iter(columns).join(", ")
        );
        let mut mirror = Mirror::start(db, &setup, &["t"]).await;
        let mut sql = String::from("SET sql_mode = 'ALLOW_INVALID_DATES'");
        for step in 0..120 {
            let values =
                kinds.iter().enumerate().map(|(n, kind)| match random.random_range(0..9) {
                    0 => format!("c{n} = NULL"),
                    _ => format!("c{n} = {}", value(&mut random, kind)),
                });
            let values = Vec::from_iter(values).join(", ");
            sql += &match step % 10 {
                7 => format!("; UPDATE t SET id = {step}, {values} WHERE id = {}", step - 2),
                9 => format!("; DELETE FROM t WHERE id = {}", step - 1),
                _ => format!("; INSERT INTO t SET id = {step}, {values}"),
            };
        }

        mirror.after(&sql).await;

        assert_eq!(mirror.tables["t"].rows.len(), 84);
        mirror.assert_same("t").await;
    })
    .await;
}

fn kinds(random: &mut StdRng, is_mariadb: bool) -> Vec<String> {
    let plain = "FLOAT|DOUBLE|FLOAT(7,2)|YEAR|DATE|BINARY(9)|VARBINARY(300)|TINYBLOB|MEDIUMBLOB|\
                 CHAR(100)|LONGTEXT|ENUM('a','b''c','é')|SET('a','b','c','d','e','f','g','h','i')";
    let own = if is_mariadb { "UUID|INET4" } else { "JSON|JSON|JSON|TEXT CHARSET gb18030" };
    let mut kinds: Vec<_> = plain.split('|').chain(own.split('|')).map(String::from).collect();
    for size in ["TINY", "SMALL", "MEDIUM", "", "BIG"] {
        kinds.extend([format!("{size}INT"), format!("{size}INT UNSIGNED")]);
    }
    for digits in 0..=6 {
        kinds.extend(["TIME", "DATETIME", "TIMESTAMP"].map(|kind| format!("{kind}({digits})")));
        let precision = random.random_range(1..=65);
        kinds.push(format!("DECIMAL({precision},{})", random.random_range(0..=precision.min(30))));
        kinds.push(format!("BIT({})", random.random_range(1..=64)));
    }
    for charset in CHARSETS {
        let kind = ["CHAR(20)", "VARCHAR(20)", "TEXT"].choose(random).unwrap();
        kinds.push(format!("{kind} CHARSET {charset}"));
    }
    kinds
}

/// The server cuts down what doesn't fit.
fn value(random: &mut StdRng, kind: &str) -> String {
    let sign = if random.random() { "-" } else { "" };
    let mut below = |limit: u32| random.random_range(0..limit);
    let (fraction, hours) = (below(1_000_000) / 10_u32.pow(below(7)), below(839) >> below(12));
    let clock = format!("{:02}:{:02}.{fraction:06}", below(60), below(60));
    let day = format!("{:02}-{:02}", below(13), below(32));
    match kind.split(['(', ' ']).next().unwrap() {
        "FLOAT" | "DOUBLE" => double(random),
        "YEAR" => (1900 + below(256)).to_string(),
        "DATE" | "DATETIME" => format!("'{:04}-{day} {:02}:{clock}'", below(9999), hours % 24),
        "TIMESTAMP" => format!("'{}-{day} {:02}:{clock}'", 1970 + below(68), hours % 24),
        "TIME" => format!("'{sign}{hours}:{clock}'"),
        "DECIMAL" => format!("{sign}0{}.{}0", digits(random, 10), digits(random, 10)),
        "ENUM" => below(4).to_string(),
        "SET" => below(512).to_string(),
        "UUID" => format!("'{:08x}-0000-1000-8000-{:x}00000000000'", below(u32::MAX), below(16)),
        "INET4" => format!("'{}.0.{}.0'", below(256), below(2)),
        "JSON" => document(random, 3),
        name if name.contains("INT") || name == "BIT" => {
            format!("{sign}{}", random.random::<u64>() >> random.random_range(0..64))
        }
        name if name.contains("BINARY") || name.contains("BLOB") => bytes(random),
        _ => match kind.split_once("CHARSET ") {
            Some((_, set)) if !set.starts_with("utf") && set != "ucs2" && random.random() => {
                let codes =
                    (0..6).map(|_| random.random_range(0x8140..0xff00) >> (8 * (fraction % 2)));
                let characters = codes.map(|code| format!("CHAR({code} USING {set})"));
                format!("CONCAT({})", Vec::from_iter(characters).join(", "))
            }
            _ => text(random),
        },
    }
}

fn digits(random: &mut StdRng, base: u32) -> String {
    let count = random.random_range(0..32) >> random.random_range(0..3);
    (0..count).map(|_| char::from_digit(random.random_range(0..base), base).unwrap()).collect()
}

fn bytes(random: &mut StdRng) -> String {
    format!("UNHEX('{}00')", digits(random, 16).repeat(random.random_range(1..20)))
}

fn double(random: &mut StdRng) -> String {
    let reach = *[3, 18, 300].choose(random).unwrap();
    let precision = *[0, 3, 16].choose(random).unwrap();
    let mantissa = random.random_range(-10.0..10.0);
    format!("{mantissa:.precision$}e{}", random.random_range(-reach..reach))
}

fn text(random: &mut StdRng) -> String {
    let pool: Vec<_> = "ab \"\\/\n\t\u{1}\u{8}\u{7f}~[é€ßЖő中東ｱ한丂¥🦀".chars().collect();
    let text: String =
        (0..random.random_range(0..12)).map(|_| pool.choose(random).unwrap()).collect();
    format!("'{}'", text.replace('\\', "\\\\"))
}

fn document(random: &mut StdRng, depth: u32) -> String {
    format!("JSON_EXTRACT(JSON_ARRAY({}), '$[0]')", element(random, depth))
}

fn element(random: &mut StdRng, depth: u32) -> String {
    let (choice, count) = (random.random_range(0..10 + 4 * depth), random.random_range(0..5));
    match choice {
        0 => ["TRUE", "FALSE", "NULL", "18446744073709551615"].choose(random).unwrap().to_string(),
        1 => value(random, "INT"),
        2 | 3 => double(random),
        4 => value(random, "DECIMAL"),
        5 => bytes(random),
        6 => format!("CAST({} AS TIME(6))", value(random, "TIME")),
        7 => format!("CAST({} AS {})", value(random, "DATE"), ["DATE", "DATETIME(6)"][count % 2]),
        // A container with this in it has offsets of four bytes.
        8 if count == 0 && depth == 2 => "REPEAT('x', 70000)".into(),
        8 | 9 => text(random),
        _ => {
            let is_object = choice % 2 == 0;
            let item = |_| {
                let key = if is_object { text(random) + ", " } else { String::new() };
                key + &element(random, depth - 1)
            };
            let items = Vec::from_iter((0..count).map(item)).join(", ");
            format!("JSON_{}({items})", if is_object { "OBJECT" } else { "ARRAY" })
        }
    }
}
