use super::*;

fn sets(reads: Value, kind: &str) -> (Vec<String>, Script) {
    let reads = with(reads, "column", json!(["id"]));
    let script = parsed(&into_warehouse(kind, reads)).unwrap();
    (script.job.reader.shards().iter().map(ToString::to_string).collect(), script)
}

#[test]
fn lists_ranges_and_connections_are_shards() {
    let at = |source: &str, table: Value| json!({"datasource": source, "table": table});
    for (reads, expected) in [
        (at("shop", json!(["a", "`b`"])), &["a,`b`"][..]),
        (at("shop", json!("a, old.b_[00-15]_x")), &["a", "old.b_[00-15]_x"]),
        (at("shop", json!(["`t_[0-9]`", "u"])), &["t_[0-9],u"]),
        (json!({"connection": [at("a", json!(["t"])), at("b", json!("t"))]}), &["t", "b:t"]),
        (at("shop", json!(["one"])), &[]),
    ] {
        let (found, script) = sets(reads, "mysql");
        assert_eq!(found, expected);
        let without_origin = json!(script.job.reader)["without_origin"] == true;
        assert_eq!(without_origin, !expected.is_empty());
    }
}

#[test]
fn a_query_for_each_connection_is_refused() {
    let shard = json!({"datasource": "shop", "querySql": ["select 1"]});
    let job = into_warehouse("mysql", json!({"connection": [shard, shard]}));
    let problem = parsed(&job).err().unwrap();
    assert_eq!(problem.field.as_deref(), Some("steps.0.parameter.connection.0.querySql"));
    assert!(problem.message.contains("several queries"), "{problem}");
}

#[test]
fn each_server_is_a_data_source_of_its_own_even_where_the_databases_have_one_name() {
    let at = |host: &str| {
        let url = format!("jdbc:postgresql://{host}.example/shop?currentSchema=sales");
        json!({"jdbcUrl": [url], "table": ["t_[0-1]"]})
    };
    let reads =
        json!({"username": "u", "password": "p", "connection": [at("a"), at("b"), at("c")]});
    let (found, script) = sets(reads, "postgresql");
    let names = Vec::from_iter(script.inline_sources.iter().map(|source| source.name.as_str()));
    assert_eq!(script.job.reader.sources(), names);
    let [_, second, third] = names[..] else { panic!("{names:?}") };
    let of = |source: &str| format!("{source}:sales.t_[0-1]");
    assert_eq!(found, ["sales.t_[0-1]".into(), of(second), of(third)]);
}
