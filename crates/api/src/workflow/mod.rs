//! Workflows: nodes, and the order among them. Their drafts are edited in development.

mod difference;
pub(crate) mod links;
pub mod settings;
mod usage;

use std::collections::{HashMap, HashSet};

pub use difference::{Change, ChangeKind, FieldChange};
pub use links::{Finding, GetLinks, Links, Neighbour, NodeLinks, NodeName, Port};
use serde::{Deserialize, Serialize};
pub use settings::{Mode, NodeSettings, PreviousCycle, RerunPolicy, WorkflowSettings};
pub use usage::Usage;
use utoipa::ToSchema;

use crate::{
    Done, Problem, Result, Timestamp,
    access::{
        Access::Member,
        Permission::{Develop, View},
    },
    database_sync::DatabaseSync,
    deploy::Release,
    names,
    run::RunSummary,
    sync::SyncJob,
    words::keywords,
};

pub const MAX_NODES: usize = 2000;
pub const MAX_DEPENDENCIES: usize = 10_000;

keywords! {
    NodeKind as "a kind of node" {
        ZeroLoad = "zero-load",
        Sync = "sync",
        DatabaseSync = "database-sync",
        Sql = "sql",
        Shell = "shell",
        Python = "python",
    }
}

impl NodeKind {
    /// Whether it runs a user's own program, which only some workers allow.
    pub fn is_script(self) -> bool {
        matches!(self, Self::Shell | Self::Python)
    }

    /// Whether what it does is written as text, in an editor.
    pub fn has_code(self) -> bool {
        self == Self::Sql || self.is_script()
    }
}

/// What a node does.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Task {
    /// Succeeds at once. It gives a workflow one place to start.
    ZeroLoad,
    Sync {
        job: Box<SyncJob>,
    },
    /// Copies many tables of a data source, each with a commit of its own.
    DatabaseSync {
        sync: Box<DatabaseSync>,
    },
    /// A script, whose statements run one by one.
    Sql {
        code: String,
    },
    /// A Bash script, for a worker that allows scripts.
    Shell {
        code: String,
    },
    /// A Python program, for such a worker.
    Python {
        code: String,
    },
}

impl Task {
    pub fn kind(&self) -> NodeKind {
        match self {
            Self::ZeroLoad => NodeKind::ZeroLoad,
            Self::Sync { .. } => NodeKind::Sync,
            Self::DatabaseSync { .. } => NodeKind::DatabaseSync,
            Self::Sql { .. } => NodeKind::Sql,
            Self::Shell { .. } => NodeKind::Shell,
            Self::Python { .. } => NodeKind::Python,
        }
    }

    pub fn sync_job(&self) -> Option<&SyncJob> {
        if let Self::Sync { job } = self { Some(job) } else { None }
    }

    pub fn database_sync(&self) -> Option<&DatabaseSync> {
        if let Self::DatabaseSync { sync } = self { Some(sync) } else { None }
    }
}

/// The top left corner of a node's card on the canvas, in pixels.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Point {
    pub x: i32,
    pub y: i32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Node {
    pub name: String,
    pub task: Task,
    /// The nodes that must succeed first.
    #[serde(default)]
    pub after: Vec<String>,
    /// Unless set, the canvas chooses.
    #[serde(default)]
    pub position: Option<Point>,
    #[serde(default, skip_serializing_if = "settings::is_default")]
    pub settings: NodeSettings,
}

impl Node {
    pub fn new(name: impl Into<String>, task: Task, after: Vec<String>) -> Self {
        Self { name: name.into(), task, after, position: None, settings: NodeSettings::default() }
    }
}

/// All that a version fixes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Definition {
    pub description: String,
    pub settings: WorkflowSettings,
    pub nodes: Vec<Node>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Workflow {
    pub name: String,
    pub description: String,
    pub settings: WorkflowSettings,
    pub nodes: Vec<Node>,
    /// Rises with each save.
    pub revision: u64,
    pub updated_by: String,
    #[schema(value_type = String, format = DateTime)]
    pub updated_at: Timestamp,
}

impl Workflow {
    pub fn into_definition(self) -> Definition {
        Definition { description: self.description, settings: self.settings, nodes: self.nodes }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct WorkflowSummary {
    pub name: String,
    pub description: String,
    pub node_count: u64,
    #[schema(value_type = String, format = DateTime)]
    pub updated_at: Timestamp,
    pub release: Release,
    /// In development.
    pub last_run: Option<RunSummary>,
}

/// Checks that names are unique, that every parent exists and that no node waits for itself.
pub fn check_graph(nodes: &[Node]) -> Result<()> {
    let dependencies: usize = nodes.iter().map(|node| node.after.len()).sum();
    if nodes.len() > MAX_NODES || dependencies > MAX_DEPENDENCIES {
        let limits = format!("{MAX_NODES} nodes and {MAX_DEPENDENCIES} dependencies");
        return Err(Problem::invalid(format!("A workflow has at most {limits}."))
            .fix("Split it into several."));
    }
    let mut index_of = HashMap::new();
    for (index, Node { name, .. }) in nodes.iter().enumerate() {
        names::check_node(name)?;
        if index_of.insert(name.as_str(), index).is_some() {
            let message = format!("The workflow already has a node `{name}`.");
            return Err(Problem::invalid(message).fix("Choose another name.").field("name"));
        }
    }
    let parents_of = |node: &Node| -> Result<Vec<usize>> {
        let find = |parent: &String| {
            index_of.get(parent.as_str()).copied().ok_or_else(|| {
                Problem::invalid(format!(
                    "`{}` runs after `{parent}`, which is no node.",
                    node.name
                ))
                .suggest(parent, index_of.keys().copied())
            })
        };
        if node.after.iter().collect::<HashSet<_>>().len() < node.after.len() {
            return Err(Problem::invalid(format!("`{}` lists a parent twice.", node.name)));
        }
        node.after.iter().map(find).collect()
    };
    let parents = nodes.iter().map(parents_of).collect::<Result<Vec<_>>>()?;
    match find_cycle(&parents) {
        None => Ok(()),
        Some(cycle) => {
            let path: Vec<_> = cycle.iter().map(|&index| nodes[index].name.as_str()).collect();
            Err(Problem::invalid(format!("That makes a cycle: {}.", path.join(" → ")))
                .fix("Remove one of these dependencies."))
        }
    }
}

/// A path in running order that ends where it starts, if the graph has one.
pub fn find_cycle(parents: &[Vec<usize>]) -> Option<Vec<usize>> {
    let mut cleared = vec![false; parents.len()];
    let mut on_path = vec![false; parents.len()];
    for start in 0..parents.len() {
        let mut path = vec![(start, parents[start].iter())];
        while let Some((node, unvisited)) = path.last_mut() {
            on_path[*node] = true;
            match unvisited.find(|&&parent| !cleared[parent]) {
                Some(&parent) if on_path[parent] => {
                    let between =
                        path.iter().rev().map(|(node, _)| *node).take_while(|&n| n != parent);
                    return Some([parent].into_iter().chain(between).chain([parent]).collect());
                }
                Some(&parent) => path.push((parent, parents[parent].iter())),
                None => {
                    (cleared[*node], on_path[*node]) = (true, false);
                    path.pop();
                }
            }
        }
    }
    None
}

endpoints! {
    /// Lists the workflows, by name.
    Get "/workspaces/{workspace}/workflows" for Member(View);
    ListWorkflows { workspace: String } -> Vec<WorkflowSummary>;

    /// Creates a workflow.
    Post "/workspaces/{workspace}/workflows" for Member(Develop);
    CreateWorkflow {
        workspace: String,
        name: String,
        #[serde(default)]
        description: String,
        #[serde(default)]
        settings: WorkflowSettings,
        #[serde(default)]
        nodes: Vec<Node>,
    } -> Workflow;

    /// Describes a workflow with its nodes.
    Get "/workspaces/{workspace}/workflows/{workflow}" for Member(View);
    GetWorkflow { workspace: String, workflow: String } -> Workflow;

    /// Replaces a workflow, unless someone has saved it since `revision`.
    Put "/workspaces/{workspace}/workflows/{workflow}" for Member(Develop);
    SaveWorkflow {
        workspace: String,
        workflow: String,
        revision: u64,
        /// Renames it.
        name: Option<String>,
        #[serde(default)]
        description: String,
        #[serde(default)]
        settings: WorkflowSettings,
        nodes: Vec<Node>,
    } -> Workflow;

    /// Creates or replaces a workflow from a file. Edits that were made in another way and are in
    /// no version are not overwritten.
    Put "/workspaces/{workspace}/workflows/{workflow}/file" for Member(Develop);
    ApplyWorkflow {
        workspace: String,
        workflow: String,
        definition: Definition,
        /// Overwrites such edits.
        #[serde(default)]
        force: bool,
    } -> Workflow;

    /// Deletes a workflow that is not in production, with its versions. Its past runs and its tables stay.
    Delete "/workspaces/{workspace}/workflows/{workflow}" for Member(Develop);
    DeleteWorkflow { workspace: String, workflow: String } -> Done;
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(graph: &[(&str, &[&str])]) -> Result<(), String> {
        let node = |&(name, after): &(&str, &[&str])| {
            Node::new(name, Task::ZeroLoad, after.iter().map(|&parent| parent.into()).collect())
        };
        check_graph(&graph.iter().map(node).collect::<Vec<_>>()).map_err(|problem| problem.message)
    }

    #[test]
    fn a_cycle_is_refused_with_its_path() {
        assert_eq!(check(&[("a", &[]), ("b", &["a"]), ("c", &["a"]), ("d", &["b", "c"])]), Ok(()));
        assert_eq!(check(&[("a", &["a"])]).unwrap_err(), "That makes a cycle: a → a.");
        let cycle = check(&[("d", &["a"]), ("a", &["c"]), ("b", &["a"]), ("c", &["b"])]);
        assert_eq!(cycle.unwrap_err(), "That makes a cycle: a → b → c → a.");
    }

    #[test]
    fn names_are_unique_and_parents_exist() {
        assert!(check(&[("a", &[]), ("a", &[])]).is_err());
        assert!(check(&[("a", &["b"])]).is_err());
        assert!(check(&[("a", &[]), ("b", &["a", "a"])]).is_err());
    }
}
