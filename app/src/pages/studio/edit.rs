//! The changes that can be made to a workflow.

use std::collections::{HashMap, HashSet};

use headrace_api::{
    Problem, Result,
    database_sync::DatabaseSync,
    sync::SyncJob,
    workflow::{Definition, Node, NodeSettings, Point, Task, WorkflowSettings, check_graph},
};

use crate::graph::Edge;

#[derive(Debug, Clone, PartialEq)]
pub enum Edit {
    Add {
        nodes: Vec<Node>,
        /// Where other cards are to stay.
        pins: Vec<(String, Point)>,
    },
    Rename {
        node: String,
        name: String,
    },
    Remove(Vec<String>),
    /// Of two places for one node, the later counts.
    Move(Vec<(String, Point)>),
    Connect(Edge),
    Disconnect(Edge),
    /// Hands every position back to the automatic layout.
    Tidy,
    Configure {
        node: String,
        job: Box<SyncJob>,
    },
    ConfigureDatabase {
        node: String,
        sync: Box<DatabaseSync>,
    },
    SetCode {
        node: String,
        code: String,
    },
    SetSettings {
        node: String,
        settings: Box<NodeSettings>,
    },
    SetWorkflowSettings(WorkflowSettings),
    Describe(String),
    Replace(Definition),
}

/// What is being typed into. Edits to it in quick succession count as one.
#[derive(Debug, Clone, PartialEq)]
pub enum Typing {
    Task(String),
    Settings(Option<String>),
    Description,
}

impl Edit {
    pub fn typing(&self) -> Option<Typing> {
        match self {
            Self::Configure { node, .. }
            | Self::ConfigureDatabase { node, .. }
            | Self::SetCode { node, .. } => Some(Typing::Task(node.clone())),
            Self::SetSettings { node, .. } => Some(Typing::Settings(Some(node.clone()))),
            Self::SetWorkflowSettings(_) => Some(Typing::Settings(None)),
            Self::Describe(_) => Some(Typing::Description),
            _ => None,
        }
    }

    /// The workflow after this edit, unless it would be one that can't be saved.
    pub fn apply(self, mut workflow: Definition) -> Result<Definition> {
        let (nodes, keeps_graph) = (&mut workflow.nodes, self.typing().is_some());
        match self {
            Self::Add { nodes: added, pins } => {
                place(nodes, pins);
                nodes.extend(added);
            }
            Self::Rename { node, name } => {
                find(nodes, &node)?;
                rename(nodes, &HashMap::from([(node, name)]));
            }
            Self::Remove(names) => {
                let names: HashSet<_> = names.into_iter().collect();
                nodes.retain(|node| !names.contains(&node.name));
                nodes.iter_mut().for_each(|node| node.after.retain(|it| !names.contains(it)));
            }
            Self::Move(places) => place(nodes, places),
            Self::Connect(Edge { from, to }) => {
                let after = &mut find(nodes, &to)?.after;
                if !after.contains(&from) {
                    after.push(from);
                }
            }
            Self::Disconnect(Edge { from, to }) => {
                find(nodes, &to)?.after.retain(|parent| *parent != from);
            }
            Self::Tidy => nodes.iter_mut().for_each(|node| node.position = None),
            Self::Configure { node, job } => find(nodes, &node)?.task = Task::Sync { job },
            Self::ConfigureDatabase { node, sync } => {
                find(nodes, &node)?.task = Task::DatabaseSync { sync };
            }
            Self::SetCode { node, code: new } => match &mut find(nodes, &node)?.task {
                Task::Shell { code } | Task::Python { code } => *code = new,
                task => *task = Task::Sql { code: new },
            },
            Self::SetSettings { node, settings } => {
                settings.check()?;
                find(nodes, &node)?.settings = *settings;
            }
            Self::SetWorkflowSettings(settings) => workflow.settings = settings,
            Self::Describe(description) => workflow.description = description,
            Self::Replace(other) => workflow = other,
        }
        if !keeps_graph {
            check_graph(&workflow.nodes)?;
        }
        Ok(workflow)
    }
}

fn find<'a>(nodes: &'a mut [Node], name: &str) -> Result<&'a mut Node> {
    nodes.iter_mut().find(|node| node.name == name).ok_or_else(|| Problem::not_found("node", name))
}

fn place(nodes: &mut [Node], places: Vec<(String, Point)>) {
    let places: HashMap<_, _> = places.into_iter().collect();
    for node in nodes {
        node.position = places.get(&node.name).copied().or(node.position);
    }
}

/// Gives nodes new names, among their children's parents too.
pub fn rename(nodes: &mut [Node], names: &HashMap<String, String>) {
    for name in nodes.iter_mut().flat_map(|node| node.after.iter_mut().chain([&mut node.name])) {
        if let Some(new) = names.get(name) {
            name.clone_from(new);
        }
    }
}

/// Copies that can join `present`. They keep their parents among each other and among those.
pub fn copies(mut nodes: Vec<Node>, present: &[Node]) -> Vec<Node> {
    let mut taken: HashSet<_> = present.iter().map(|node| node.name.clone()).collect();
    let mut names = HashMap::new();
    for Node { name, .. } in &nodes {
        let numbered = (2..).map(|number| format!("{name}_{number}"));
        let free = [name.clone()].into_iter().chain(numbered).find(|it| taken.insert(it.clone()));
        names.extend(free.map(|free| (name.clone(), free)));
    }
    rename(&mut nodes, &names);
    for node in &mut nodes {
        node.after.retain(|parent| taken.contains(parent));
        node.position = None;
    }
    nodes
}

#[cfg(test)]
mod tests {
    use super::*;

    fn node(name: &str, after: &[&str]) -> Node {
        Node::new(name, Task::ZeroLoad, after.iter().map(|&parent| parent.into()).collect())
    }

    fn connect(from: &str, to: &str) -> Edit {
        Edit::Connect(Edge { from: from.into(), to: to.into() })
    }

    fn chain() -> Vec<Node> {
        vec![node("a", &[]), node("b", &["a"]), node("c", &["b"])]
    }

    fn chain_after(edit: Edit) -> Result<Vec<Node>> {
        Ok(edit.apply(Definition { nodes: chain(), ..Definition::default() })?.nodes)
    }

    fn outline(edit: Edit) -> Vec<String> {
        let line = |node: &Node| format!("{}<{}", node.name, node.after.join(","));
        chain_after(edit).unwrap().iter().map(line).collect()
    }

    #[test]
    fn dependencies_follow_a_rename_and_go_with_a_removal() {
        let rename = Edit::Rename { node: "b".into(), name: "x".into() };
        assert_eq!(outline(rename), ["a<", "x<a", "c<x"]);
        assert_eq!(outline(Edit::Remove(vec!["b".into()])), ["a<", "c<"]);
    }

    #[test]
    fn connecting_twice_makes_one_edge() {
        assert_eq!(outline(connect("a", "b")), ["a<", "b<a", "c<b"]);
    }

    #[test]
    fn a_cycle_and_a_taken_name_are_refused() {
        let refusal = |edit| chain_after(edit).unwrap_err().message;
        assert_eq!(refusal(connect("c", "a")), "That makes a cycle: a → b → c → a.");
        assert_eq!(
            refusal(Edit::Rename { node: "b".into(), name: "c".into() }),
            "The workflow already has a node `c`."
        );
    }

    #[test]
    fn copies_get_free_names_and_keep_the_parents_that_are_there() {
        let copied = vec![node("b", &["a"]), node("c", &["b", "gone"]), node("new", &["c"])];
        let add = Edit::Add { nodes: copies(copied, &chain()), pins: Vec::new() };
        assert_eq!(outline(add)[3..], ["b_2<a", "c_2<b_2", "new<c_2"]);
    }
}
