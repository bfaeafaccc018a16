//! The workflow's nodes, and changing them around what users have made of them.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use headrace_api::{
    schedule::{Schedule, TimeOfDay},
    table::TableDefinition,
    workflow::{Definition, Node, Task, WorkflowSettings},
};

use super::{
    daily,
    tables::{LEVEL, RENAMED_LEVEL},
};

/// The start of the day after the business date. It is reached from noon, as a zone's clocks may
/// skip 00:00.
const MIDNIGHT: &str =
    "DATETRUNC(DATEADD(CAST(TO_DATE('${bizdate}12', 'yyyymmddhh') AS TIMESTAMP), 1, 'dd'), 'dd')";

/// Each node's code, by its name, which is its captured table's.
pub(super) type Codes = BTreeMap<String, String>;

/// The workflow without nodes.
pub(super) fn blank(stream: &str) -> Definition {
    let schedule = TimeOfDay::new(0, 5).map(|at| Schedule::Day { at });
    Definition {
        description: format!("Writes each midnight's state of the tables of the stream {stream}."),
        settings: WorkflowSettings { schedule, ..WorkflowSettings::default() },
        nodes: Vec::new(),
    }
}

/// `has_level` tells that the table has a column of the partition column's name.
pub(super) fn code(target: &str, has_level: bool) -> String {
    let quoted = |name| TableDefinition { name, ..TableDefinition::default() }.sql_name();
    let (from, into) = (quoted(target.into()), quoted(daily(target)));
    let columns = match has_level {
        true => format!("* EXCEPT ({LEVEL}), {LEVEL} AS {RENAMED_LEVEL}"),
        false => "*".into(),
    };
    format!(
        "-- The state at the midnight that ends the business date.\n\
         INSERT OVERWRITE TABLE {into} PARTITION ({LEVEL} = '${{bizdate}}') BY NAME\n\
         SELECT {columns} FROM {from}\n\
         TIMESTAMP AS OF {MIDNIGHT};\n"
    )
}

fn has_code(node: &Node, wanted: &str) -> bool {
    matches!(&node.task, Task::Sql { code } if code == wanted)
}

/// Makes the changes that lead from `given` to `wanted`, but for nodes that a user has edited,
/// removed or built on. Gives a remark for each that stays against the stream's wish.
pub(super) fn revise(definition: &mut Definition, given: &Codes, wanted: &Codes) -> Vec<String> {
    let (nodes, mut remarks) = (&mut definition.nodes, Vec::new());
    for (name, old) in given.iter().filter(|(name, old)| wanted.get(*name) != Some(old)) {
        let Some(index) = nodes.iter().position(|node| node.name == *name) else { continue };
        let has_children = nodes.iter().any(|node| node.after.contains(name));
        match (has_code(&nodes[index], old), wanted.get(name)) {
            (true, Some(code)) => nodes[index].task = Task::Sql { code: code.clone() },
            (true, None) if !has_children => drop(nodes.remove(index)),
            (_, wish) => remarks.push(format!(
                "The daily snapshot's node `{name}` stays as it is, since it has been edited or \
                 others run after it. {} it yourself.",
                if wish.is_some() { "Update" } else { "Remove" }
            )),
        }
    }
    for (name, code) in wanted.iter().filter(|(name, _)| !given.contains_key(*name)) {
        match nodes.iter().find(|node| node.name == *name) {
            Some(node) if has_code(node, code) => {}
            Some(_) => remarks.push(format!(
                "The daily snapshot has a node `{name}` with other code, so none was added."
            )),
            None => {
                let mut node = Node::new(name, Task::Sql { code: code.clone() }, Vec::new());
                // It waits for the stream, and not for a node.
                node.settings.exclude_inputs.push(name.clone());
                nodes.push(node);
            }
        }
    }
    remarks
}

/// Gives a node its first day, unless a user has set one.
pub(super) fn begin_on(definition: &mut Definition, name: &str, day: NaiveDate) {
    if let Some(node) = definition.nodes.iter_mut().find(|node| node.name == name) {
        node.settings.effective.from.get_or_insert(day);
    }
}
