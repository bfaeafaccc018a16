//! How two definitions of a workflow differ. Where cards lie on the canvas doesn't count.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use super::{Definition, Node, Task};
use crate::{source::SourceColumn, sync::script, words::keywords};

keywords! {
    ChangeKind as "a kind of change" {
        Added = "added",
        Changed = "changed",
        Removed = "removed",
    }
}

/// A setting, or `code`, as text. It is empty where it is at its default.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FieldChange {
    pub field: String,
    pub before: String,
    pub after: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Change {
    /// Absent for the workflow's own settings.
    pub node: Option<String>,
    pub kind: ChangeKind,
    pub fields: Vec<FieldChange>,
}

impl Definition {
    /// What turns `self` into `after`.
    pub fn changes_to(&self, after: &Self) -> Vec<Change> {
        let mut old: HashMap<_, _> = self.nodes.iter().map(|node| (&node.name, node)).collect();
        let own = differing(self.fields(), after.fields());
        let mut changes = vec![Change { node: None, kind: ChangeKind::Changed, fields: own }];
        let mut note = |node: &Node, kind, fields| {
            changes.push(Change { node: Some(node.name.clone()), kind, fields });
        };
        for node in &after.nodes {
            match old.remove(&node.name) {
                None => note(node, ChangeKind::Added, differing(Map::new(), node.fields())),
                Some(was) if was == node => {}
                Some(was) => {
                    note(node, ChangeKind::Changed, differing(was.fields(), node.fields()))
                }
            }
        }
        for node in self.nodes.iter().filter(|node| old.contains_key(&node.name)) {
            note(node, ChangeKind::Removed, differing(node.fields(), Map::new()));
        }
        changes.retain(|change| !change.fields.is_empty());
        changes
    }

    fn fields(&self) -> Map<String, Value> {
        let mut fields = fields_of(&self.settings);
        fields.insert("description".into(), self.description.as_str().into());
        fields
    }
}

impl Node {
    fn fields(&self) -> Map<String, Value> {
        let mut fields = fields_of(&self.settings);
        let parents: BTreeSet<_> = self.after.iter().map(String::as_str).collect();
        let code = match &self.task {
            Task::ZeroLoad => String::new(),
            Task::Sql { code } | Task::Shell { code } | Task::Python { code } => code.clone(),
            Task::DatabaseSync { sync } => sync.to_json(),
            Task::Sync { job } => {
                let column = |it: &SourceColumn| format!("{} {}", it.name, it.source_type);
                let columns = Vec::from_iter(job.source_columns.iter().map(column));
                fields.insert("source_columns".into(), columns.join(", ").into());
                script::render(job)
            }
        };
        fields.insert("kind".into(), self.task.kind().as_str().into());
        fields.insert("after".into(), Vec::from_iter(parents).join(", ").into());
        fields.insert("code".into(), code.into());
        fields
    }
}

fn fields_of(value: &impl Serialize) -> Map<String, Value> {
    serde_json::to_value(value).and_then(serde_json::from_value).expect("a struct is an object")
}

fn differing(before: Map<String, Value>, after: Map<String, Value>) -> Vec<FieldChange> {
    let text = |fields: &Map<String, Value>, field: &str| match fields.get(field) {
        None => String::new(),
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
    };
    let change = |field: &String| FieldChange {
        field: field.clone(),
        before: text(&before, field),
        after: text(&after, field),
    };
    let names: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    names.into_iter().map(change).filter(|change| change.before != change.after).collect()
}
