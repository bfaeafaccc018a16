use super::*;
use crate::problem::Position;

#[test]
fn what_cannot_be_honoured_is_refused_at_its_path() {
    let in_mysql_job = [
        ("steps.0.stepType", json!("oracle"), "`oracle`"),
        ("steps.1.category", json!("filter"), "`filter`"),
        ("steps.0.parameter.querySql", json!(["select 1", "select 2"]), "several queries"),
        ("steps.0.parameter.password", json!("canary"), "`datasource` names one"),
        ("steps.0.parameter.table", json!("east:orders_[0-9]"), "a colon"),
        ("steps.0.parameter.were", json!("id > 1"), "Did you mean `where`?"),
        ("steps.0.parameter.mandatoryEncoding", json!("GBK"), "another encoding"),
        ("steps.1.parameter.truncate", json!("yes"), "true or false"),
        ("steps.1.parameter.partition", json!("20270101"), "partition"),
        ("steps.1.parameter.overLengthRule", json!("truncate"), "`truncate`"),
        ("steps.1.parameter.schema", json!("sales"), "`sales`"),
        ("steps.1.parameter.tunnelQuota", json!("fast"), "`fast`"),
        ("steps.1.parameter.column", json!(["a", "b"]), "reads 1 column but writes 2"),
        ("setting.timeZone", json!("Asia/Tokyo"), "workspace's time zone"),
        ("setting.dryRun", json!(true), "sync check"),
        ("setting.speed.concurrent", json!(33), "1 to 32"),
        ("setting.speed.concurrent", json!("${n}"), "`${n}` has no value"),
        ("setting.errorLimit.record", json!("few"), "whole number"),
        ("setting.errorLimit.percentage", json!(5), "0 to 100%"),
        ("common", json!({"column": {"timeZone": "GMT+8"}}), "conversions"),
    ];
    let in_file_job = [
        ("steps.0.parameter.fileFormat", json!("orc"), "`orc`"),
        ("steps.0.parameter.compress", json!("lzo"), "`lzo`"),
        ("steps.0.parameter.requestMethod", json!("POST"), "`POST`"),
        ("steps.0.parameter.requestHeaders", json!({"Authorization": "canary"}), "data source"),
        ("steps.0.parameter.csvReaderConfig.useComments", json!(true), "skipLines"),
        ("steps.0.parameter.csvReaderConfig.skipEmptyRecords", json!(false), "empty lines"),
        ("steps.0.parameter.column.0.index", json!(-1), "whole number"),
        ("steps.0.parameter.column.0", json!({"index": 0, "value": "a"}), "one of"),
    ];
    let in_export = [
        ("steps.1.parameter.writeMode", json!("insert ignore"), "`insert ignore`"),
        ("steps.1.parameter.nullMode", json!("zero"), "`zero`"),
        ("transformer.0.name", json!("dx_groovy"), "`dx_groovy`"),
        ("transformer.0.parameter.paras", json!(["1"]), "an operator and a value"),
        ("transformer.0.parameter.paras.0", json!("<>"), "`<>`"),
    ];
    let filter =
        json!([{"name": "dx_filter", "parameter": {"columnIndex": 0, "paras": ["<", "1"]}}]);
    let export = with(script_mode("mysql", orders(), "mysql", orders()), "transformer", filter);
    for (job, cases) in
        [(mysql_job(), &in_mysql_job[..]), (file_job(), &in_file_job), (export, &in_export)]
    {
        assert!(parsed(&job).is_ok());
        for (path, value, cause) in cases {
            let problem = parsed(&with(job.clone(), path, value.clone())).unwrap_err();
            let text = problem.to_string();
            assert_eq!(problem.field.as_deref(), Some(*path), "{text}");
            assert!(text.starts_with("Line 1, column "), "{text}");
            assert!(text.contains(cause) && !text.contains("canary"), "{text}");
        }
    }
}

#[test]
fn a_job_that_leaves_its_meaning_open_is_refused() {
    let processor = json!({"category": "processor", "parameter": {"nodes": [{}]}});
    let reader = &mysql_job()["steps"][0];
    let beyond = json!({"name": "dx_substr", "parameter": {"columnIndex": 1, "paras": [0, 1]}});
    let file = json!({"stepType": "s3", "category": "writer", "parameter": {"object": "a"}});
    for (path, value, cause) in [
        ("steps.1.parameter.truncate", json!(""), "`steps[1].parameter` needs `truncate`"),
        ("steps.1", file, "needs `writeMode`"),
        ("steps.0.parameter.column", json!([]), "needs `column`"),
        ("steps.0.parameter.column", json!(["*", "1"]), "beside other columns"),
        ("steps.0.parameter.connection", json!([{"table": "other"}]), "differs"),
        ("steps.0.parameter.datasource", json!(""), "No data source"),
        ("steps.1", processor, "`steps[1].parameter.nodes` asks for a processor"),
        ("steps.1", reader.clone(), "several readers"),
        ("steps", json!([reader]), "needs a reader and a writer"),
        ("transformer", beyond, "index 1"),
    ] {
        let problem = parsed(&with(mysql_job(), path, value)).unwrap_err();
        assert!(problem.message.contains(cause) && problem.position.is_some(), "{problem}");
    }
}

#[test]
fn broken_text_is_refused_with_its_position() {
    let refusal = |script: &str| parse(script, &Params::new()).unwrap_err();
    for (script, line, column, cause) in [
        ("{\n  \"名\": ?}", 2, 8, "not valid JSON"),
        ("{\"a\": ${名}, \"b\": ?}", 1, 18, "not valid JSON"),
        ("{\"type\": \"job\",\r\n \"type\": \"job\"}", 2, 2, "twice"),
        ("{\n “type”: \"job\"}", 2, 2, "curly quote"),
        ("{\"type\": \"job”,\n \"version\": \"2.0\"}", 1, 14, "curly quote"),
        ("{\"type\": \"job\"，\"version\": 2}", 1, 15, "full-width comma"),
        ("\u{feff}[]", 1, 1, "must be an object"),
        (&"[".repeat(500_000), 1, 33, "nested"),
    ] {
        let problem = refusal(script);
        assert_eq!(problem.position, Some(Position { line, column }), "{problem}");
        assert!(problem.message.contains(cause), "{problem}");
    }
    assert_eq!(refusal("// nothing").message, "The job is empty.");
    assert_eq!(refusal(&" ".repeat(MAX_SCRIPT_BYTES + 1)).kind, ProblemKind::TooLarge);
}

#[test]
fn a_job_cut_short_anywhere_is_refused() {
    let script = r#"{"extend": ["東京\u00e9\ud83d\ude00", -1.5e3, ${名}, /* é */ null],"#
        .to_owned()
        + &mysql_job().to_string()[1..];
    let parse = |script: &str| parse(script, &Params::new());
    assert!(parse(&script).is_ok());
    for (end, _) in script.char_indices() {
        assert!(parse(&script[..end]).is_err(), "{end}");
        assert!(parse(&format!("{}東", &script[..end])).is_err(), "{end}");
    }
}

#[test]
fn parameters_cannot_make_a_job_huge() {
    let job = with(mysql_job(), "steps.1.parameter.column", json!(vec!["${v}"; 20]));
    let problem = parse(&job.to_string(), &params([("v", &"x".repeat(60_000))])).unwrap_err();
    assert_eq!(problem.kind, ProblemKind::TooLarge);
}
