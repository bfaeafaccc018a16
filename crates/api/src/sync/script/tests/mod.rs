mod accepted;
mod inline;
mod refused;
mod round_trip;
mod shards;

use serde_json::{Value, json};

use super::*;

/// A job in DataX's shape.
fn datax(reader: &str, reads: Value, writer: &str, writes: Value) -> Value {
    json!({"job": {"content": [{
        "reader": {"name": format!("{reader}reader"), "parameter": reads},
        "writer": {"name": format!("{writer}writer"), "parameter": writes},
    }]}})
}

fn script_mode(reader: &str, reads: Value, writer: &str, writes: Value) -> Value {
    json!({"type": "job", "version": "2.0", "steps": [
        {"stepType": reader, "category": "reader", "parameter": reads},
        {"stepType": writer, "category": "writer", "parameter": writes},
    ]})
}

fn orders() -> Value {
    json!({"datasource": "shop", "table": "orders", "column": ["id"]})
}

fn into_warehouse(reader: &str, reads: Value) -> Value {
    script_mode(reader, reads, "odps", json!({"table": "ods", "column": ["id"], "truncate": true}))
}

fn mysql_job() -> Value {
    into_warehouse("mysql", orders())
}

fn file_job() -> Value {
    let reads = json!({"datasource": "files", "fileName": "/a.csv", "column": [{"index": 0}]});
    into_warehouse("httpfile", reads)
}

/// `job` with the value at a path such as `steps.0.name` set.
fn with(mut job: Value, path: &str, value: Value) -> Value {
    let place = path.split('.').fold(&mut job, |place, key| match key.parse::<usize>() {
        Ok(index) => &mut place[index],
        Err(_) => &mut place[key],
    });
    *place = value;
    job
}

fn parsed(job: &Value) -> Result<Script> {
    parse(&job.to_string(), &Params::new())
}

fn params<const N: usize>(pairs: [(&str, &str); N]) -> Params {
    pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
}

/// Checks the parts of a job that `expected` has, in the API's JSON.
#[track_caller]
fn assert_has(actual: &impl serde::Serialize, expected: Value) {
    fn pick(actual: &Value, expected: &Value) -> Value {
        let Value::Object(keys) = expected else { return actual.clone() };
        keys.iter().map(|(key, part)| (key.clone(), pick(&actual[key], part))).collect()
    }
    assert_eq!(pick(&json!(actual), &expected), expected);
}
