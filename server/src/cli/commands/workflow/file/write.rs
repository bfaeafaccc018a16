//! From a definition to a file, which reads back as the same definition.

use headrace_api::{
    sync::script,
    workflow::{Definition, Node, Task},
};
use serde::Serialize;
use serde_json::{Value, json};

pub fn write(name: &str, definition: &Definition) -> String {
    let mut file = line("name", &name.into());
    if !definition.description.is_empty() {
        file += &line("description", &definition.description.as_str().into());
    }
    file += &settings(&definition.settings);
    file.extend(definition.nodes.iter().map(node));
    file
}

fn node(node: &Node) -> String {
    let mut text = String::from("\n[[node]]\n");
    text += &line("name", &node.name.as_str().into());
    text += &line("kind", &node.task.kind().as_str().into());
    if !node.after.is_empty() {
        text += &line("after", &json!(node.after));
    }
    text += &settings(&node.settings);
    text.extend(node.position.map(|at| line("position", &json!([at.x, at.y]))));
    match &node.task {
        Task::ZeroLoad => {}
        Task::Sql { code } | Task::Shell { code } | Task::Python { code } => {
            text += &line("code", &code.as_str().into());
        }
        Task::DatabaseSync { sync } => text += &line("code", &(sync.to_json() + "\n").into()),
        Task::Sync { job } => {
            text += &line("code", &(script::render(job) + "\n").into());
            if !job.source_columns.is_empty() {
                let row = |column| format!("  {},\n", inline(&json!(column)));
                let rows: String = job.source_columns.iter().map(row).collect();
                text += &format!("source_columns = [\n{rows}]\n");
            }
        }
    }
    text
}

fn settings(settings: &impl Serialize) -> String {
    let setting = |(key, value): (&String, &Value)| match key.as_str() {
        "schedule" if value["cycle"] == "cron" => line(key, &value["expression"]),
        _ => line(key, value),
    };
    json!(settings).as_object().into_iter().flatten().map(setting).collect()
}

fn line(key: &str, value: &Value) -> String {
    format!("{key} = {}\n", inline(value))
}

fn inline(value: &Value) -> String {
    match value {
        Value::String(text) => toml::Value::from(text.as_str()).to_string(),
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(inline)).join(", ")),
        Value::Object(table) => {
            let pair = |(name, value): (&String, _)| format!("{} = {}", key(name), inline(value));
            format!("{{ {} }}", Vec::from_iter(table.iter().map(pair)).join(", "))
        }
        Value::Bool(_) | Value::Number(_) | Value::Null => value.to_string(),
    }
}

/// The name as TOML spells a key, in quotes if it needs them.
fn key(name: &str) -> String {
    let table = toml::Table::from_iter([(name.to_owned(), true.into())]);
    table.to_string().trim_end_matches(" = true\n").to_owned()
}
