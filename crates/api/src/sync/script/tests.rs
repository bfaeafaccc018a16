use serde_json::{Value, json};

use super::*;
use crate::{
    problem::Position,
    sync::{
        Compression, FileColumn, FileFormat, FileType, HttpFileReader, DatabaseReader, WriteMode,
        Writer,
    },
    table::PartitionPart,
};

fn mysql_job() -> Value {
    json!({"type": "job", "version": "2.0", "setting": {"speed": {}, "errorLimit": {}}, "steps": [
        {"stepType": "mysql", "category": "reader", "parameter":
            {"datasource": "shop", "table": "orders", "column": ["id"]}},
        {"stepType": "odps", "category": "writer", "parameter":
            {"table": "ods_orders", "column": ["id"], "truncate": true}},
    ]})
}

fn file_job() -> Value {
    let mut job = mysql_job();
    job["steps"][0] = json!({"stepType": "httpfile", "category": "reader", "parameter":
        {"datasource": "files", "fileName": "/a.csv", "column": [{"index": 0}]}});
    job
}

/// Parses `job` with the value at a path such as `steps.0.name` set.
fn parse_with(mut job: Value, path: &str, value: Value) -> Result<SyncJob> {
    let place = path.split('.').fold(&mut job, |place, key| match key.parse::<usize>() {
        Ok(index) => &mut place[index],
        Err(_) => &mut place[key],
    });
    *place = value;
    parse(&job.to_string())
}

#[test]
fn a_job_as_dataworks_exports_it_is_read() {
    let script = r#"{
      "type": "job", "version": "2.0", "extend": {"mode": "wizard"},
      "steps": [
        // The writer may come first.
        {"stepType": "odps", "category": "writer", "name": "Writer", "copies": 1, "parameter": {
          "datasource": "odps_first", "table": "ods_user", "column": ["uid", "`from`", "one",],
          "partition": "dt='${bizdate}'", "truncate": "false", "emptyAsNull": "TRUE",
          "isCompress": false, "tunnelQuota": "default", "preSql": []}},
        {"stepType": "mysql", "category": "reader", "name": "Reader", "parameter": {
          "envType": 0, "tableComment": "ユーザー", "indexes": [{"type": "unique"}],
          "connection": [{"datasource": "shop", "table": ["`user`"], "querySql": ""}],
          "column": ["uid", "'web'", 1], "where": "age > 0 ", "splitPk": "uid"}},
        {"stepType": null, "category": "processor", "parameter": {"nodes": [], "version": "2.0"}},
      ], /* Numbers come as strings. */
      "setting": {"executeMode": null, "errorLimit": {"record": ""},
                  "speed": {"concurrent": "3", "throttle": "false", "mbps": "12", "dmu": 1}},
      "order": {"hops": [{"from": "Reader", "to": "Writer"}]},
    }"#;
    let expected = SyncJob {
        reader: Reader::Mysql(DatabaseReader {
            source: "shop".into(),
            table: "user".into(),
            columns: vec!["uid".into(), "'web'".into(), "1".into()],
            filter: "age > 0".into(),
            split_key: "uid".into(),
        }),
        writer: Writer {
            table: "ods_user".into(),
            partition: vec![PartitionPart { column: "dt".into(), value: "${bizdate}".into() }],
            mode: WriteMode::Append,
            empty_as_null: true,
            columns: vec!["uid".into(), "from".into(), "one".into()],
        },
        concurrency: Some(3),
    };
    assert_eq!(parse(&format!("\u{feff}{script}")), Ok(expected));
}

#[test]
fn a_file_is_read_by_index_or_constant() {
    let mut job = file_job();
    job["steps"][1]["parameter"]["column"] = json!(["*"]);
    let parameters = json!({
        "datasource": "files", "fileName": "/log.gz", "requestMethod": "get", "requestHeaders": {},
        "fileFormat": "TEXT", "fieldDelimiter": "\t", "encoding": "GBK", "compress": "gzip",
        "skipHeader": "true", "nullFormat": "\\N", "socketTimeoutSeconds": 3600,
        "column": [{"type": "Long", "index": "2", "value": ""}, {"value": "web"}, {"value": ""}],
    });
    let job = parse_with(job, "steps.0.parameter", parameters).unwrap();
    let constant = |text: &str| FileColumn::Constant(text.into());
    let expected = HttpFileReader {
        source: "files".into(),
        path: "/log.gz".into(),
        format: FileFormat {
            file_type: FileType::Text,
            delimiter: "\t".into(),
            encoding: "GBK".into(),
            compression: Compression::Gzip,
            skip_header: true,
            null_text: Some("\\N".into()),
        },
        columns: vec![FileColumn::Field(2), constant("web"), constant("")],
    };
    assert_eq!(job.reader, Reader::HttpFile(expected));
    assert_eq!((job.writer.mode, job.writer.columns.len()), (WriteMode::Overwrite, 0));
}

#[test]
fn what_cannot_be_honoured_is_refused_at_its_path() {
    let shard = json!({"datasource": "shop", "table": ["orders"]});
    let in_mysql_job = [
        ("job", json!({"content": []}), "DataX"),
        ("transformer", json!([{"name": "dx_filter"}]), "transformer"),
        ("steps.0.stepType", json!("oss"), "`oss`"),
        ("steps.1.stepType", json!("mysql"), "writer `mysql`"),
        ("steps.1.category", json!("filter"), "`filter`"),
        ("steps.0.parameter.querySql", json!("select 1"), "query"),
        ("steps.0.parameter.password", json!("canary"), "connection"),
        ("steps.0.parameter.connection", json!([shard, shard]), "several connections"),
        ("steps.0.parameter.table", json!(["a", "b"]), "several tables"),
        ("steps.0.parameter.table", json!("a,b"), "several tables"),
        ("steps.0.parameter.table", json!("orders_[0-9]"), "several tables"),
        ("steps.0.parameter.were", json!("id > 1"), "Did you mean `where`?"),
        ("steps.1.parameter.truncate", json!("yes"), "true or false"),
        ("steps.1.parameter.partition", json!("20270101"), "partition"),
        ("steps.1.parameter.overLengthRule", json!("setNull"), "`setNull`"),
        ("steps.1.parameter.column", json!(["a", "b"]), "reads 1 column but writes 2"),
        ("setting.timeZone", json!("Asia/Tokyo"), "not a key"),
        ("setting.speed.throttle", json!(true), "speed limit"),
        ("setting.speed.concurrent", json!(33), "1 to 32"),
        ("setting.errorLimit.record", json!("few"), "whole number"),
    ];
    let in_file_job = [
        ("steps.0.parameter.fileFormat", json!("parquet"), "`parquet`"),
        ("steps.0.parameter.compress", json!("lzo"), "`lzo`"),
        ("steps.0.parameter.requestMethod", json!("POST"), "`POST`"),
        ("steps.0.parameter.requestHeaders", json!({"Authorization": "canary"}), "data source"),
        ("steps.0.parameter.lineDelimiter", json!(";"), "`;`"),
        ("steps.0.parameter.csvReaderConfig.useTextQualifier", json!(false), "not a key"),
        ("steps.0.parameter.column.0.format", json!("dd/MM/yyyy"), "date format"),
        ("steps.0.parameter.column.0.index", json!(-1), "whole number"),
        ("steps.0.parameter.column.0", json!({"index": 0, "value": "a"}), "either"),
    ];
    for (job, cases) in [(mysql_job(), &in_mysql_job[..]), (file_job(), &in_file_job)] {
        assert!(parse(&job.to_string()).is_ok());
        for (path, value, cause) in cases {
            let problem = parse_with(job.clone(), path, value.clone()).unwrap_err();
            let text = problem.to_string();
            assert_eq!(problem.field.as_deref(), Some(*path), "{text}");
            assert!(text.contains(cause) && !text.contains("canary"), "{text}");
        }
    }
}

#[test]
fn a_job_that_leaves_its_meaning_open_is_refused() {
    let processor = json!({"category": "processor", "parameter": {"nodes": [{}]}});
    let reader = &mysql_job()["steps"][0];
    for (path, value, cause) in [
        ("steps.1.parameter.truncate", json!(""), "`steps[1].parameter` needs `truncate`"),
        ("steps.0.parameter.column", json!([]), "needs `column`"),
        ("steps.0.parameter.column", json!(["*", "1"]), "beside other columns"),
        ("steps.0.parameter.connection", json!([{"table": "other"}]), "differs"),
        ("steps.1", processor, "`steps[1].parameter.nodes` asks for a processor"),
        ("steps.1", reader.clone(), "several readers"),
        ("steps", json!([reader]), "needs a reader and a writer"),
    ] {
        let problem = parse_with(mysql_job(), path, value).unwrap_err();
        assert!(problem.message.contains(cause), "{problem}");
    }
}

#[test]
fn broken_text_is_refused_with_its_position() {
    for (script, line, column) in [
        ("{\n  \"名\": ?}", 2, 8),
        ("{\"type\": \"job\",\r\n \"type\": \"job\"}", 2, 2),
        ("\u{feff}[]", 1, 1),
        (&"[".repeat(500_000), 1, 33),
    ] {
        assert_eq!(parse(script).unwrap_err().position, Some(Position { line, column }));
    }
    assert_eq!(parse("// nothing").unwrap_err().message, "The job is empty.");
    assert_eq!(parse(&" ".repeat(MAX_SCRIPT_BYTES + 1)).unwrap_err().kind, ProblemKind::TooLarge);
}

#[test]
fn a_job_cut_short_anywhere_is_refused() {
    let script = r#"{"extend": ["東京\u00e9\ud83d\ude00", -1.5e3, /* é */ null],"#.to_owned()
        + &mysql_job().to_string()[1..];
    assert!(parse(&script).is_ok());
    for (end, _) in script.char_indices() {
        assert!(parse(&script[..end]).is_err(), "{end}");
        assert!(parse(&format!("{}東", &script[..end])).is_err(), "{end}");
    }
}
