//! Merging the nodes: which there are, what they are called and what they run after.

use std::collections::{HashMap, HashSet};

use headrace_api::workflow::{Node, Task};

use super::{Difference, Merger, Side, Spot, Three, changer, json};
use crate::pages::studio::edit::rename;

/// One side's nodes, under the names that they have in the base.
struct Listing {
    nodes: Vec<Node>,
    index_of: HashMap<String, usize>,
    new_names: HashMap<String, String>,
}

fn names(nodes: &[Node]) -> HashSet<&String> {
    nodes.iter().map(|node| &node.name).collect()
}

impl Listing {
    /// A node counts as renamed if it has taken the place of one that is gone, and is like it.
    fn new(side: &[Node], base: &[Node]) -> Self {
        let (old, new) = (names(base), names(side));
        let is_renamed = |(was, is): &(&Node, &Node)| {
            !new.contains(&was.name)
                && !old.contains(&is.name)
                && (&was.task, &was.settings, was.position, was.after.len())
                    == (&is.task, &is.settings, is.position, is.after.len())
        };
        let pairs = base.iter().zip(side).filter(is_renamed);
        let new_names: HashMap<_, _> =
            pairs.map(|(a, b)| (a.name.clone(), b.name.clone())).collect();
        let mut nodes = side.to_vec();
        rename(&mut nodes, &new_names.iter().map(|(a, b)| (b.clone(), a.clone())).collect());
        let index_of = nodes.iter().map(|node| node.name.clone()).zip(0..).collect();
        Self { nodes, index_of, new_names }
    }

    fn get(&self, name: &str) -> Option<&Node> {
        self.index_of.get(name).map(|&at| &self.nodes[at])
    }

    fn name_of<'a>(&'a self, name: &'a String) -> &'a String {
        self.new_names.get(name).unwrap_or(name)
    }

    /// The nodes of the base that this side has changed, or has connected to another.
    fn touched<'a>(&'a self, base: &Self) -> HashSet<&'a String> {
        let mut touched: HashSet<_> = self.new_names.keys().collect();
        for node in &self.nodes {
            let was = base.get(&node.name);
            let had: HashSet<_> = was.iter().flat_map(|was| &was.after).collect();
            for parent in node.after.iter().filter(|parent| !had.contains(parent)) {
                touched.extend([parent, &node.name]);
            }
            if was.is_some_and(|was| was.task != node.task || was.settings != node.settings) {
                touched.insert(&node.name);
            }
        }
        touched
    }
}

impl Merger<'_> {
    pub(super) fn nodes(&mut self, sides: Three<&[Node]>) -> Vec<Node> {
        let listings = sides.map(|side| Listing::new(side, sides.base));
        let sides = listings.as_ref();
        let touched = sides.map(|side| side.touched(sides.base));
        let mut kept = order(sides);
        kept.retain(|name| self.keeps(name, sides, &touched));
        let present: HashSet<_> = kept.iter().copied().collect();
        let (mut nodes, mut new_names) = (Vec::new(), HashMap::new());
        for name in kept {
            let new_name = match (sides.mine.get(name), sides.theirs.get(name)) {
                (Some(mine), Some(theirs)) => {
                    nodes.push(self.node(mine, theirs, sides, &present));
                    let called = sides.map(|side| side.name_of(name));
                    self.field(Some(name), "name", called, |it| (*it).clone())
                }
                (mine, theirs) => {
                    nodes.extend(mine.or(theirs).cloned());
                    if mine.is_some() { sides.mine } else { sides.theirs }.name_of(name)
                }
            };
            new_names.insert(name.clone(), new_name.clone());
        }
        nodes.iter_mut().for_each(|node| node.after.retain(|parent| present.contains(parent)));
        rename(&mut nodes, &new_names);
        nodes
    }

    /// Removing a node that the other side has worked on is a clash.
    fn keeps(
        &mut self,
        name: &String,
        sides: Three<&Listing>,
        touched: &Three<HashSet<&String>>,
    ) -> bool {
        let found = sides.map(|side| side.get(name));
        if found.mine.is_some() && found.theirs.is_some() {
            return true;
        }
        let holder = if found.mine.is_some() { Side::Mine } else { Side::Theirs };
        let is_contested = found.base.is_some() && touched.as_ref().of(holder).contains(name);
        let side = self.decide(Difference {
            spot: Spot { node: Some(name.clone()), field: None },
            mine: found.mine.map(outline).unwrap_or_default(),
            theirs: found.theirs.map(outline).unwrap_or_default(),
            changed_by: changer(&found.map(|node| node.is_some())).filter(|_| !is_contested),
        });
        side == holder
    }

    fn node(
        &mut self,
        mine: &Node,
        theirs: &Node,
        sides: Three<&Listing>,
        present: &HashSet<&String>,
    ) -> Node {
        let name = mine.name.as_str();
        let blank = Node::new(name, Task::ZeroLoad, Vec::new());
        let was = sides.base.get(name);
        let nodes = Three { base: was.unwrap_or(&blank), mine, theirs };
        let parents = nodes.map(|node| node.after.iter().collect::<HashSet<_>>());
        let added = theirs.after.iter().filter(|parent| !parents.mine.contains(parent));
        let mut after: Vec<_> = mine.after.iter().chain(added).cloned().collect();
        after.retain(|parent| {
            // An edge whose parent only one side has stands or falls with that parent.
            if sides.mine.get(parent).is_none() || sides.theirs.get(parent).is_none() {
                return present.contains(parent);
            }
            let has = parents.as_ref().map(|all| all.contains(&*parent));
            let text = |has: &bool| if *has { parent.clone() } else { String::new() };
            self.field(Some(name), &format!("after {parent}"), has, text)
        });
        let tasks = Three { base: was.map(|was| &was.task), ..nodes.map(|node| Some(&node.task)) };
        let task = self.field(Some(name), "code", tasks, |task| task.map(code).unwrap_or_default());
        // Nobody is asked about a card that both have moved.
        let places = nodes.map(|node| node.position);
        Node {
            name: name.into(),
            task: task.unwrap_or(&mine.task).clone(),
            after,
            position: places.of(changer(&places).unwrap_or(Side::Mine)),
            settings: self.settings(Some(name), nodes.map(|node| &node.settings)),
        }
    }
}

/// Mine in their order, with each that only they have after the one that it follows there.
fn order(sides: Three<&Listing>) -> Vec<&String> {
    let (mut followers, mut anchor) = (HashMap::<_, Vec<_>>::new(), None);
    for Node { name, .. } in &sides.theirs.nodes {
        match sides.mine.get(name) {
            Some(_) => anchor = Some(name),
            None => followers.entry(anchor).or_default().push(name),
        }
    }
    let mut order = followers.remove(&None).unwrap_or_default();
    for Node { name, .. } in &sides.mine.nodes {
        order.push(name);
        order.extend(followers.remove(&Some(name)).unwrap_or_default());
    }
    order
}

fn code(task: &Task) -> String {
    match task {
        Task::ZeroLoad => String::new(),
        Task::Sql { code } | Task::Shell { code } | Task::Python { code } => code.clone(),
        Task::DatabaseSync { sync } => sync.to_json(),
        Task::Sync { job } => format!("{:#}", json(job)),
    }
}

fn outline(node: &Node) -> String {
    let Node { task, after, settings, .. } = node;
    let (kind, after) = (task.kind(), after.join(", "));
    format!("kind: {kind}\nafter: {after}\nsettings: {}\n{}", json(settings), code(task))
}
