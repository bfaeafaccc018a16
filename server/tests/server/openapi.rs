use std::collections::BTreeSet;

use headrace_api::{
    endpoint::{Transfer, placeholders},
    endpoints,
};
use serde_json::Value;

use crate::support::{Browser, Server, Store};

fn references(value: &Value) -> Vec<&str> {
    match value {
        Value::Object(fields) => {
            let own = fields.get("$ref").and_then(Value::as_str);
            fields.values().flat_map(references).chain(own).collect()
        }
        Value::Array(items) => items.iter().flat_map(references).collect(),
        _ => Vec::new(),
    }
}

#[tokio::test]
async fn the_document_covers_every_endpoint_and_resolves_every_reference() {
    let server = Server::start(Store::Sqlite).await;
    let reply = Browser::signed_out(&server).get("/api/openapi.json").await;
    let document: Value = reply.json().await.unwrap();
    assert!(document["openapi"].as_str().unwrap().starts_with("3."));

    for endpoint in endpoints() {
        let operation = &document["paths"][endpoint.path][endpoint.method.as_str().to_lowercase()];
        assert_eq!(operation["operationId"], endpoint.name);
        let is_file = endpoint.transfer == Transfer::Download;
        let media = if is_file { "text/csv" } else { "application/json" };
        let response = &operation["responses"]["200"]["content"][media]["schema"];
        assert!(response.is_object(), "{}", endpoint.name);
        let parameters = operation["parameters"].as_array().into_iter().flatten();
        let in_path = parameters.filter(|it| it["in"] == "path" && it["required"] == true);
        let names: BTreeSet<_> = in_path.filter_map(|it| it["name"].as_str()).collect();
        assert_eq!(names, placeholders(endpoint.path).collect(), "{}", endpoint.name);
    }
    let references = references(&document);
    assert!(references.contains(&"#/components/schemas/SyncJob"));
    for reference in references {
        let target = reference.strip_prefix('#').and_then(|pointer| document.pointer(pointer));
        assert!(target.is_some(), "{reference} leads nowhere");
    }
}
