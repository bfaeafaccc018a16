use super::*;
use crate::sync::{Channel, DirtyLimit};

#[test]
fn a_job_as_dataworks_exports_it_is_read() {
    let script = r#"{
      "type": "job", "version": "2.0", "extend": {"mode": "wizard"},
      "steps": [
        // The writer may come first.
        {"stepType": "odps", "category": "writer", "name": "Writer", "copies": 1, "parameter": {
          "datasource": "odps_first", "table": "ods_user", "column": ["uid", "`from`", "one",],
          "partition": "dt='${bizdate}'", "truncate": "false", "emptyAsNull": "TRUE",
          "isCompress": false, "tunnelQuota": "default", "schema": "default", "preSql": []}},
        {"stepType": "mysql", "category": "reader", "name": "Reader", "parameter": {
          "envType": 0, "tableComment": "ユーザー", "indexes": [{"type": "unique"}],
          "connection": [{"datasource": "shop", "table": ["`user`"], "querySql": ""}],
          "column": ["uid", "'web'", 1], "where": "age > 0", "splitPk": "uid"}},
        {"stepType": null, "category": "processor", "parameter": {"nodes": [], "version": "2.0"}},
      ], /* Numbers come as strings. */
      "setting": {"executeMode": null, "errorLimit": {"record": "0"},
                  "speed": {"concurrent": "3", "throttle": "false", "mbps": "12", "dmu": 1}},
      "order": {"hops": [{"from": "Reader", "to": "Writer"}]},
    }"#;
    let Script { job, notes, .. } = parse(&format!("\u{feff}{script}"), &Params::new()).unwrap();
    let expected = json!({
        "reader": {"kind": "mysql", "source": "shop", "table": "user", "filter": "age > 0",
                   "columns": ["uid", "'web'", "1"], "split_key": "uid"},
        "writer": {"columns": ["uid", "from", "one"], "target": {
            "kind": "warehouse", "table": "ods_user", "mode": "append", "empty_as_null": true,
            "partition": [{"column": "dt", "value": "${bizdate}"}], "dynamic_partitions": false}},
    });
    assert_has(&job, expected);
    assert_eq!(
        (job.channel, notes),
        (Channel { concurrency: Some(3), ..Channel::default() }, vec![])
    );
}

#[test]
fn the_three_shapes_give_the_same_job() {
    let steps = json!([
        {"name": "dx_substr", "parameter": {"columnIndex": 0, "paras": ["4", 3]}},
        {"name": "dx_pad", "parameter": {"columnIndex": "0", "paras": ["l", "5", "0"]}},
        {"name": "dx_replace", "parameter": {"columnIndex": 0, "paras": ["3", "4", ""]}},
        {"name": "dx_filter", "parameter": {"columnIndex": 0, "paras": ["==", "null"]}},
        {"name": "dx_digest", "parameter": {"columnIndex": 0, "paras": ["MD5", "toUpperCase"]}},
    ]);
    let older = json!({"version": "1.0", "configuration": {
        "reader": {"plugin": "mysql", "parameter": orders()}, "writer": {"plugin": "stream"}}});
    let expected = json!({"steps": [
        {"kind": "dx_substr", "column": 0, "start": 4, "length": 3},
        {"kind": "dx_pad", "column": 0, "side": "l", "length": 5, "filler": "0"},
        {"kind": "dx_replace", "column": 0, "start": 3, "length": 4, "with": ""},
        {"kind": "dx_filter", "column": 0, "comparison": "=", "value": "null"},
        {"kind": "dx_digest", "column": 0, "digest": "md5", "upper_case": true},
    ], "reader": {"table": "orders"}, "writer": {"target": {"kind": "stream", "print": true}}});
    for (job, place) in [
        (datax("mysql", orders(), "stream", json!({})), "job.content.0.transformer"),
        (script_mode("mysql", orders(), "stream", json!({})), "transformer"),
        (script_mode("mysql", orders(), "stream", json!({})), "steps.0.transformer"),
        (older, "configuration.transformer"),
    ] {
        assert_has(&parsed(&with(job, place, steps.clone())).unwrap().job, expected.clone());
    }
}

#[test]
fn each_readers_keys_are_honoured() {
    let field = |field: Value, value_type: Value, date_format: &str| json!({"field": field, "type": value_type, "date_format": date_format});
    for (plugin, keys, expected) in [
        (
            "postgresql",
            json!({"datasource": "bi", "connection": [{"querySql": ["select 1"]}], "fetchSize": 9}),
            json!({"kind": "postgresql", "query": "select 1", "columns": []}),
        ),
        (
            "mysql",
            json!({"datasource": "shop", "table": "t", "column": "a, `b`", "session": ["SET x=1", ""]}),
            json!({"columns": ["a", "`b`"], "session_sql": ["SET x=1"]}),
        ),
        (
            "txtfile",
            json!({"path": "/in/*.csv", "column": ["*"], "nullFormat": "", "compress": ""}),
            json!({"store": "folder", "paths": ["/in/*.csv"], "columns": [],
                   "format": {"file_type": "csv", "trim": true, "null_text": "", "header": false}}),
        ),
        (
            "oss",
            json!({"datasource": "lake", "object": ["a", "b"], "fileFormat": "TEXT", "encoding": "GBK",
                   "fieldDelimiter": "\t", "compress": "gzip", "skipHeader": "true", "column": [
                {"type": "Date", "index": "2", "value": "", "name": 2, "format": "yyyy.MM.dd"},
                {"type": "bool", "value": true}, {"value": ""}, {"name": "id"}, "sku", 4]}),
            json!({"store": "s3", "source": "lake", "paths": ["a", "b"], "columns": [
                field(json!({"index": 2}), json!("date"), "yyyy.MM.dd"),
                field(json!({"constant": "true"}), json!("boolean"), ""),
                field(json!({"constant": ""}), Value::Null, ""),
                field(json!({"name": "id"}), Value::Null, ""),
                field(json!({"name": "sku"}), Value::Null, ""),
                field(json!({"index": 4}), Value::Null, ""),
            ], "format": {"file_type": "text", "delimiter": "\t", "encoding": "GBK", "trim": false,
                          "compression": "gzip", "header": true, "null_text": null}}),
        ),
        (
            "txtfile",
            json!({"path": "/a", "column": [{"index": 1}], "csvReaderConfig":
                {"safetySwitch": false, "skipEmptyRecords": false, "useTextQualifier": false}}),
            json!({"format": {"file_type": "text", "trim": true}}),
        ),
        (
            "odps",
            json!({"table": "t", "column": ["a"], "partition": ["dt=2027*"], "where": "a > 1",
                   "enableWhere": false}),
            json!({"kind": "warehouse", "partitions": ["dt=2027*"], "filter": ""}),
        ),
        (
            "odps",
            json!({"table": "t", "column": ["a"], "partition": "dt=1", "where": "a > 1",
                   "enableWhere": true}),
            json!({"partitions": [], "filter": "a > 1"}),
        ),
        (
            "stream",
            json!({"sliceRecordCount": "5", "column": [
                {"value": 9007199254740993u64, "type": "long"}, {"random": "1, 9"}]}),
            json!({"rows_per_reader": 5, "columns": [
                {"type": "long", "value": {"constant": "9007199254740993"}, "date_format": ""},
                {"type": "string", "value": {"random": {"from": "1", "to": "9"}}, "date_format": ""},
            ]}),
        ),
    ] {
        assert_has(
            &parsed(&datax(plugin, keys, "stream", json!({}))).unwrap().job.reader,
            expected,
        );
    }
}

#[test]
fn each_writers_keys_are_honoured() {
    for (plugin, keys, columns, target) in [
        (
            "postgresql",
            json!({"connection": {"datasource": "bi", "table": ["t"]}, "column": ["a", "\"B\""],
                   "writeMode": "update (a, \"B\")", "preSql": "truncate @table", "batchSize": "9"}),
            json!(["a", "B"]),
            json!({"mode": "upsert", "key": ["a", "B"], "pre_sql": ["truncate @table"]}),
        ),
        (
            "mysql",
            json!({"datasource": "bi", "table": "t", "column": ["a", null], "writeMode": "REPLACE",
                   "nullMode": "skipNull"}),
            json!(["a", null]),
            json!({"mode": "replace", "default_for_null": ["*"]}),
        ),
        (
            "odps",
            json!({"table": "t", "column": ["a"], "partition": "site=eu/dt=*", "truncate": true}),
            json!(["a", "dt"]),
            json!({"partition": [{"column": "site", "value": "eu"}], "dynamic_partitions": true}),
        ),
        (
            "odps",
            json!({"table": "t", "column": ["*"], "partition": "dt", "truncate": true}),
            json!([]),
            json!({"partition": [], "dynamic_partitions": true, "mode": "overwrite"}),
        ),
        (
            "txtfile",
            json!({"path": "/out/", "fileName": "a", "suffix": ".txt", "writeMode": "nonConflict",
                   "format": "yyyy", "header": ["Id", "a b"]}),
            json!(["Id", "a b"]),
            json!({"store": "folder", "path": "/out/a.txt", "mode": "refuse", "format":
                {"file_type": "csv", "null_text": null, "header": true, "date_format": "yyyy"}}),
        ),
        (
            "s3",
            json!({"datasource": "lake", "object": "a.csv", "writeMode": "append",
                   "fileFormat": "csv", "nullFormat": "", "header": true}),
            json!([]),
            json!({"path": "a.csv", "mode": "append", "format": {"null_text": null, "header": true}}),
        ),
    ] {
        let job = datax("mysql", with(orders(), "column", json!(["*"])), plugin, keys);
        assert_has(
            &parsed(&job).unwrap().job.writer,
            json!({"columns": columns, "target": target}),
        );
    }
}

#[test]
fn no_row_may_be_dirty_unless_the_job_says_so() {
    use DirtyLimit::{Rows, Share};
    for (limit, expected, notes) in [
        (json!({}), Rows(0), 0),
        (json!({"record": ""}), Rows(0), 1),
        (json!({"record": "7"}), Rows(7), 0),
        (json!({"record": 0, "percentage": 0.02}), Rows(0), 1),
        (json!({"record": "", "percentage": "0.02"}), Share(0.02), 0),
        (json!({"strategy": "Ignore"}), Share(1.0), 0),
        (json!({"strategy": "Tolerance", "record": 3}), Rows(3), 0),
        (json!({"strategy": "ZeroTolerance", "record": 3}), Rows(0), 0),
    ] {
        let script = parsed(&with(mysql_job(), "setting.errorLimit", limit.clone())).unwrap();
        assert_eq!(
            (script.job.channel.dirty_limit, script.notes.len()),
            (expected, notes),
            "{limit}"
        );
    }
}

#[test]
fn speeds_become_readers_and_rate_limits() {
    for (speed, each, expected) in [
        (json!({"channel": 4, "byte": -1, "record": 0}), json!({}), (Some(4), None, None)),
        (json!({"byte": 1048576, "record": "50"}), json!({}), (None, Some(1_048_576), Some(50))),
        (json!({"throttle": true, "mbps": "1.5"}), json!({}), (None, Some(1_500_000), None)),
        (json!({"throttle": true, "mbps": -1, "bytes": -1}), json!({}), (None, None, None)),
        (json!({"channel": 64}), json!({}), (Some(32), None, None)),
        (json!({"channel": 9, "byte": 600}), json!({"byte": 200}), (Some(3), Some(600), None)),
        (json!({"channel": 2}), json!({"record": 50}), (Some(2), None, Some(100))),
    ] {
        let job = with(mysql_job(), "setting.speed", speed.clone());
        let channel = parsed(&with(job, "core.transport.channel.speed", each)).unwrap().job.channel;
        let read = (channel.concurrency, channel.bytes_per_second, channel.rows_per_second);
        assert_eq!(read, expected, "{speed}");
    }
}

#[test]
fn parameters_fill_settings_now_and_sql_when_the_job_runs() {
    let script = r#"{"job": {"setting": {"speed": {"channel": ${n}, "record": $n}}, "content": [{
        "reader": {"name": "mysqlreader", "parameter": {"datasource": "${site}_db", "table": "t_$site",
            "column": ["j->'$.a'", "'$other'"], "where": "dt = '$bizdate' and n < ${n} // $n"}},
        "writer": {"name": "odpswriter", "parameter":
            {"table": "t", "column": ["*"], "partition": "${part}", "truncate": ${fresh}}}}]}}"#;
    let given = params([("n", "4"), ("site", "eu"), ("part", "dt=1"), ("fresh", "false")]);
    let expected = json!({
        "reader": {"source": "eu_db", "table": "t_${site}", "columns": ["j->'$.a'", "'$other'"],
                   "filter": "dt = '${bizdate}' and n < ${n} // ${n}"},
        "writer": {"target": {"partition": [{"column": "dt", "value": "1"}], "mode": "append"}},
        "channel": {"concurrency": 4, "rows_per_second": 4},
    });
    assert_has(&parse(script, &given).unwrap().job, expected);
}

#[test]
fn a_selected_database_stays_with_its_side() {
    let reads = json!({"column": ["id"], "connection":
        [{"datasource": "shop", "table": ["orders"], "selectedDatabase": "eu"}]});
    let writes = with(orders(), "selectedDatabase", json!("bi"));
    assert_has(
        &parsed(&script_mode("mysql", reads, "postgresql", writes)).unwrap().job,
        json!({"reader": {"database": "eu"}, "writer": {"target": {"database": "bi"}}}),
    );
}

#[test]
fn a_key_without_effect_gets_a_note() {
    let script = with(mysql_job(), "steps.1.parameter.project", json!("lake"));
    let Script { job, notes, .. } = parsed(&script).unwrap();
    assert_eq!(job, parsed(&mysql_job()).unwrap().job);
    assert!(matches!(&notes[..], [note] if note.contains("project` has no effect")));
}

#[test]
fn a_job_asks_to_be_distributed() {
    let script = with(mysql_job(), "setting.executeMode", json!("distribute"));
    assert_has(&parsed(&script).unwrap().job, json!({"channel": {"execute_mode": "distribute"}}));
}
