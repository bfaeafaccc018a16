//! What each method shows, in a query and in a sync's step.

use headrace_api::{
    Env::{Dev, Prod},
    ProblemKind,
    access::Role,
    mask::{ScanForMasks, SuggestMasks},
    run::State,
};
use serde_json::json;

use super::{command, masking};
use crate::support::{Shop, Store, User, assert_mentions, file_job, shop};

#[tokio::test]
async fn each_method_shows_what_it_says_and_hashes_still_join() {
    let fixture = Shop::open(Store::Sqlite).await;
    let Shop { server, admin, .. } = &fixture;
    let analyst = admin.add_member(server, Role::Analyst).await;
    let script = "
        CREATE TABLE people (id INT, big BIGINT, contact STRING, phone VARCHAR(11), note STRING,
          photo BINARY, born DATE, tags ARRAY<STRING>) PARTITIONED BY (dt STRING);
        INSERT INTO people PARTITION (dt='1') VALUES
          (1, 1, 'ann@example.com', '13812345678', 'a', unhex('01'), DATE '1990-01-01', array('x')),
          (-2, 9000000000, 'bo@example.com', '张三李四', NULL, NULL, NULL, NULL),
          (NULL, -9000000000, NULL, NULL, '', unhex(''), NULL, NULL);
        CREATE TABLE numbers AS SELECT CAST(pos - 2000 AS BIGINT) AS n, 'ann@example.com' AS mail
          FROM (SELECT 1) one LATERAL VIEW posexplode(split(repeat('x,', 4000), ',')) p AS pos, x";
    admin.rows(Prod, script).await;

    let named = admin.call(SuggestMasks { workspace: shop(), table: Some("people".into()) }).await;
    let read = admin.call(ScanForMasks { workspace: shop(), table: "people".into() }).await;
    let [named, read] = [named, read].map(|all| {
        Vec::from_iter(all.iter().map(|it| format!("{} {} {}", it.column, it.holds, it.method)))
    });
    assert_eq!(named, ["phone phone keep-ends:3,4"]);
    assert_eq!(read, ["contact email hash", "phone phone keep-ends:3,4"]);

    for (line, words) in [
        ("mask set people.born --method hash", &["DATE", "Use null"][..]),
        ("mask set people.dt --method null", &["partition column"]),
        ("mask set people.contct --method hash", &["contact"]),
        ("mask set people.note --method keep-ends:3", &["keep-ends:3,4"]),
        ("mask set people --method hash", &["TABLE.COLUMN"]),
        ("mask remove people.note", &["no mask"]),
    ] {
        assert_mentions(command(admin, line, 1).await, words);
    }
    analyst.refused(ProblemKind::Forbidden, masking("people.note", "null")).await;
    for (column, method) in [
        ("people.id", "hash"),
        ("people.big", "hash"),
        ("people.contact", "hash"),
        ("people.phone", "keep-ends:3,4"),
        ("people.note", "redact"),
        ("people.photo", "redact"),
        ("people.born", "null"),
        ("people.tags", "null"),
        ("numbers.n", "hash"),
        ("numbers.mail", "hash"),
    ] {
        admin.call(masking(column, method)).await;
    }
    for (sql, expected) in [
        (
            "SELECT phone, note, hex(photo), born, tags, length(contact) FROM people",
            &[
                "****|****|2A2A2A2A|NULL|NULL|32",
                "138****5678|****|2A2A2A2A|NULL|NULL|32",
                "NULL|****|2A2A2A2A|NULL|NULL|NULL",
            ][..],
        ),
        (
            "SELECT count(id), count(DISTINCT big), count(born), count(note) FROM people",
            &["2|3|0|3"],
        ),
        ("SELECT count(*) FROM people WHERE id IN (1, -2) OR abs(big) = 9000000000", &["0"]),
        ("SELECT count(*) FROM people WHERE phone = '138****5678' AND born IS NULL", &["1"]),
        ("SELECT count(DISTINCT n), max(n) > 1000000 FROM numbers", &["4000|true"]),
        ("SELECT count(*) FROM people JOIN numbers ON id = n", &["2"]),
        (
            "SELECT count(*) FROM people LEFT JOIN numbers ON contact = mail WHERE mail > ''",
            &["4000"],
        ),
    ] {
        assert_eq!(analyst.rows(Prod, sql).await, expected, "{sql}");
    }
    let sql =
        "SELECT dt, phone AS p, upper(phone) FROM (SELECT * FROM people) t ORDER BY 1 LIMIT 2";
    assert_eq!(marked(&analyst, sql).await, [false, true, false]);
    assert_eq!(marked(admin, sql).await, [false; 3]);
    command(admin, "mask remove people.phone", 0).await;
    assert_eq!(analyst.rows(Prod, "SELECT min(phone) FROM people").await, ["13812345678"]);

    masks_as_it_loads(&fixture).await;
}

async fn marked(user: &User, sql: &str) -> Vec<bool> {
    let query = user.query(Prod, sql).await.unwrap();
    query.results[0].columns.iter().map(|column| column.masked).collect()
}

async fn masks_as_it_loads(Shop { admin, files, .. }: &Shop) {
    files.file("/orders.csv", "id,note\n1,13812345678\n1,\nx,13900001111\n");
    let mut job = file_job("/orders.csv", "1");
    let step =
        |column, method| json!({"name": "mask", "parameter": {"column": column, "method": method}});
    job["steps"][0]["parameter"]["skipHeader"] = true.into();
    job["transformer"] = json!([step("id", "hash"), step("note", "keep-ends:3,4")]);
    job["setting"] = json!({"errorLimit": {"record": 1}});
    let run = admin.sync(Dev, &job, State::Succeeded).await;
    let stored = "SELECT count(*), count(DISTINCT id), min(id) <> 1, max(note) FROM orders";
    assert_eq!(admin.rows(Dev, stored).await, ["2|1|true|138****5678"]);
    let dirty = command(admin, &format!("run dirty {}", run.summary.id), 0).await;
    assert!(dirty.contains("line 4") && !dirty.contains("13900001111"), "{dirty}");
}
