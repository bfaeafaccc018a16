use super::*;
use crate::names::check_source;

fn database(urls: Value, password: &str) -> Value {
    json!({"username": "etl", "password": password, "column": ["id"],
           "connection": [{"jdbcUrl": urls, "table": ["t"]}]})
}

/// All that may be stored or shown.
fn public(script: &Script) -> String {
    format!("{} {:?} {:?}", json!(script.job), script.notes, script.inline_sources)
}

#[test]
fn credentials_become_sources_and_stay_out_of_the_job() {
    let urls = json!([
        "jdbc:mysql://a:port/shop?password=canary",
        "jdbc:mysql://a/shop?useUnicode=true&zeroDateTimeBehavior=convertToNull",
        "jdbc:mysql://b:3307/shop",
    ]);
    let target = database(json!("jdbc:postgresql://c/bi-2?currentSchema=sales,public"), "canary$2");
    let script =
        parsed(&datax("mysql", database(urls, "canary${1}"), "postgresql", target)).unwrap();
    let [read, written] = &script.inline_sources[..] else { panic!("{script:?}") };
    assert_eq!(read.connection.to_string(), "mysql://etl@a:3306/shop");
    assert_eq!(json!(read.alternatives)[0]["port"], 3307);
    assert_eq!(written.connection.to_string(), "postgres://etl@c:5432/bi-2");
    let passwords = [read, written].map(|source| source.credentials.password.expose());
    assert_eq!(passwords, ["canary${1}", "canary$2"]);
    assert_eq!(script.job.sources().collect::<Vec<_>>(), [&read.name, &written.name]);
    assert_eq!(check_source(&written.name), Ok(()));
    assert_has(
        &script.job.writer.target,
        json!({"session_sql": ["SET search_path TO sales,public"]}),
    );
    assert_eq!(script.notes.len(), 1, "{:?}", script.notes);
    assert!(!public(&script).contains("canary"));
}

#[test]
fn a_reader_s_url_says_what_becomes_of_zero_dates() {
    for (behavior, as_null) in [
        ("convertToNull", Some(true)),
        ("CONVERT_TO_NULL", Some(true)),
        ("exception", Some(false)),
        ("round", None),
    ] {
        let url = json!(format!("jdbc:mysql://a/shop?zeroDateTimeBehavior={behavior}"));
        let script = parsed(&datax("mysql", database(url, ""), "stream", json!({})));
        let found = script.ok().map(|it| json!(it.job.reader)["zero_dates_as_null"].clone());
        assert_eq!(found, as_null.map(Value::from), "{behavior}");
    }
}

#[test]
fn a_bucket_or_a_project_is_not_taken_for_another() {
    let files = json!({"datasource": "files", "bucket": "raw", "object": "a", "column": ["*"]});
    let problem = parsed(&into_warehouse("oss", files)).unwrap_err();
    assert_eq!(problem.field.as_deref(), Some("steps.0.parameter.bucket"));

    let copy = |project: &str, table: &str| {
        let reads = json!({"project": "lake", "table": "t", "column": ["*"]});
        let writes =
            json!({"project": project, "table": table, "column": ["*"], "truncate": false});
        parsed(&datax("odps", reads, "odps", writes))
    };
    assert!(copy("lake", "t").is_ok() && copy("backup", "u").is_ok());
    assert!(copy("backup", "T").unwrap_err().message.contains("into another project"));
}

#[test]
fn the_two_sides_share_a_name_only_if_they_share_the_connection() {
    let side = |host: &str| database(json!(format!("jdbc:mysql://{host}/shop")), "pw");
    let registered = with(orders(), "datasource", json!("mysql_shop"));
    for (writer, is_shared) in [(side("a"), true), (side("b"), false), (registered, false)] {
        let script = parsed(&datax("mysql", side("a"), "mysql", writer)).unwrap();
        let names: Vec<&str> = script.job.sources().collect();
        assert_eq!(names[0] == names[1], is_shared, "{names:?}");
        assert!(!is_shared || script.inline_sources.len() == 1);
    }
}

#[test]
fn parameters_in_secrets_are_marked_and_a_warehouses_keys_are_dropped() {
    let bucket = json!({"endpoint": "oss.example", "bucket": "${bucket}", "accessId": "id",
                        "accessKey": "${key}", "object": "a", "column": ["*"]});
    let warehouse = json!({"project": "lake", "accessId": "canary", "accessKey": "$odps",
                           "table": "t", "column": ["*"], "truncate": true});
    let given = params([("bucket", "raw"), ("key", "canary-1"), ("odps", "canary-2")]);
    let script = parse(&datax("oss", bucket, "odps", warehouse).to_string(), &given).unwrap();
    let [source] = &script.inline_sources[..] else { panic!("{script:?}") };
    assert_eq!(source.connection.to_string(), "s3://raw/ at https://oss.example");
    assert_eq!(source.credentials.password.expose(), "canary-1");
    assert_eq!(script.secret_params, ["key", "odps"]);
    assert!(!public(&script).contains("canary"));
}

#[test]
fn a_faulty_connection_is_refused_without_its_secrets() {
    for (url, password, cause) in [
        ("jdbc:mysql://a:port/shop?password=canary", "canary", "port"),
        ("jdbc:mysql://a/shop?password=x&canary", "", "option number 2"),
        ("jdbc:mysql://a/shop?password=x${canary}", "", "parameter without a value"),
        ("jdbc:mysql://a/${db}", "canary", "`${db}` has no value"),
        ("jdbc:mysql://a/shop", "${password}", "`${password}` has no value"),
        ("jdbc:postgresql://a/shop", "canary", "PostgreSQL URL, in a MySQL step"),
        ("", "canary", "without a `jdbcUrl`"),
    ] {
        let job = datax("mysql", database(json!(url), password), "stream", json!({}));
        let problem = parsed(&job).unwrap_err();
        assert!(problem.message.contains(cause) && problem.position.is_some(), "{problem}");
        assert!(!format!("{problem:?}").contains("canary"), "{problem}");
    }
    let reader = database(json!("jdbc:postgresql://a/b?currentSchema=a;drop"), "");
    assert!(parsed(&datax("postgresql", reader, "stream", json!({}))).is_err());
}
