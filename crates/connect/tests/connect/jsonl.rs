//! JSON Lines keep their digits, follow their keys, and lose no line.

use headrace_api::sync::{Field, FileFormat, FileType};

use crate::{disk::*, support::*};

fn jsonl() -> FileFormat {
    of_type(FileType::Jsonl)
}

#[tokio::test]
async fn values_stay_as_they_are_written() {
    let disk = Disk::new();
    let lines = [
        "\u{feff}{\"n\": 18446744073709551615123, \"s\": \"a\\\"\\u00e9\\n\", \"o\": {\"x\": [1.10]}}",
        "",
        r#"{"o": true, "n": 1.10, "s": "null"}"#,
        r#"{"n": null, "s": ""}"#,
    ];
    disk.put("a", lines.join("\r\n"));

    let scan = disk.scan("a", jsonl(), &[], &[]).await.unwrap();

    let expected = rows(&[
        ["18446744073709551615123", "a\"é\n", r#"{"x": [1.10]}"#],
        ["1.10", "null", "true"],
        ["NULL", "", "NULL"],
    ]);
    assert_eq!(rows_of(&[scan.head.clone().unwrap()]), expected);
    assert_eq!(drain(scan).await.unwrap().rows(), expected);
    assert_eq!(rows_of(&disk.propose("a").await.batches), expected);
}

#[tokio::test]
async fn keys_feed_the_columns_that_they_name() {
    let disk = Disk::new();
    disk.put("a", "{\"Name\": \"a\", \"orderId\": 1}\n{\"orderId\": 2}\n");
    let read = async |fields: &[Field], expected: &[&str]| {
        drain(disk.scan("a", jsonl(), fields, expected).await?).await
    };

    let by_name = read(&[], &["order_id", "name", "note"]).await.unwrap();
    assert_eq!(by_name.rows(), rows(&[["1", "a", "NULL"], ["2", "NULL", "NULL"]]));
    assert!(by_name.log.contains("NULL: `note`"), "{}", by_name.log);
    let fields = [Field::Constant("web".into()), Field::Name("ORDER ID".into()), Field::Index(0)];
    let listed = read(&fields, &[]).await.unwrap();
    assert_eq!(listed.rows(), rows(&[["web", "1", "a"], ["web", "2", "NULL"]]));
    assert_refused(read(&[], &["order_id", "nme"]).await, "columns", "no key `nme`");
}

#[tokio::test]
async fn a_bad_line_is_a_reject_with_its_number() {
    let disk = Disk::new();
    disk.put(
        "a",
        b"{\"a\":1}\n{\"a\":\n7\n{\"a\":2,\"a\":3}\n{\"a\":\"\xff\"}\n{\"a\":4}x\n{\"a\":5}",
    );

    let read = disk.read("a", jsonl()).await.unwrap();

    assert_eq!(read.rows(), rows(&[["1"], ["5"]]));
    let reasons = ["ends before", "not a JSON object", "twice", "encoding", "not valid JSON"];
    assert_eq!(rejects(&read).len(), reasons.len());
    for ((reject, reason), line) in rejects(&read).iter().zip(reasons).zip(2..) {
        assert!(
            reject.starts_with(&format!("a, line {line}:")) && reject.contains(reason),
            "{reject}"
        );
    }
}

#[tokio::test]
async fn readers_share_files_and_report_a_key_that_comes_late() {
    let disk = Disk::new();
    let line = |n: usize| format!("{{\"id\": \"{n:0100}\"}}\n");
    disk.put("a", "\n");
    disk.put("b", (0..30_000).map(line).collect::<String>());
    disk.put("c", format!("{{\"late\": 1, \"ID\": \"{:0100}\"}}", 30_000));

    let read = disk.read("*", jsonl()).await.unwrap();

    let expected: Vec<Row> = (0..=30_000).map(|n| vec![Some(format!("{n:0100}"))]).collect();
    assert!(sorted(read.rows()) == expected && read.splits == 8);
    assert_eq!(read.log.matches("leaves out these keys: `late`").count(), 1, "{}", read.log);
    let last = |batch: &headrace_connect::Batch| batch.origin.describe(batch.rows - 1);
    assert!(read.batches.iter().any(|batch| last(batch).ends_with("/b, line 30,000")));
}

#[tokio::test]
async fn other_encodings_are_read_and_other_files_are_named() {
    let gbk = FileFormat { encoding: "GBK".into(), ..jsonl() };
    assert_eq!(read_file(b"{\"a\":\"\x83\x5c\xd6\xd0\"}", gbk).await.unwrap(), rows(&[["僜中"]]));
    for (text, words) in [
        ("[\n{\"a\": 1}\n]", "is a JSON array"),
        ("{\n  \"a\": 1\n}", "over several lines"),
        ("a,b\n", "no JSON object"),
    ] {
        assert_refused(read_file(text, jsonl()).await, "format.file_type", words);
    }
}
