//! A workflow's dependencies, by the nodes' places in its list.

use std::collections::HashMap;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Links {
    parents: Vec<Vec<usize>>,
    children: Vec<Vec<usize>>,
}

impl Links {
    /// From each node's name and the names it runs after. A parent that is not listed is left
    /// out, as in a run of only some nodes.
    pub fn new<'a>(nodes: impl Iterator<Item = (&'a String, &'a Vec<String>)> + Clone) -> Self {
        let index_of: HashMap<_, _> =
            nodes.clone().enumerate().map(|(index, (name, _))| (name, index)).collect();
        let parents_of = |after: &Vec<String>| -> Vec<usize> {
            after.iter().filter_map(|parent| index_of.get(parent).copied()).collect()
        };
        Self::from_parents(nodes.map(|(_, after)| parents_of(after)).collect())
    }

    pub(super) fn from_parents(parents: Vec<Vec<usize>>) -> Self {
        let mut children = vec![Vec::new(); parents.len()];
        for (node, parents) in parents.iter().enumerate() {
            parents.iter().for_each(|&parent| children[parent].push(node));
        }
        Self { parents, children }
    }

    pub fn parents(&self, node: usize) -> &[usize] {
        &self.parents[node]
    }

    /// The nodes in running order: those without parents, then those that wait only for them, and
    /// so on.
    pub fn columns(&self) -> Vec<Vec<usize>> {
        let mut waiting: Vec<usize> = self.parents.iter().map(Vec::len).collect();
        let mut column: Vec<usize> =
            (0..waiting.len()).filter(|&node| waiting[node] == 0).collect();
        let mut columns = Vec::new();
        while !column.is_empty() {
            let mut next = Vec::new();
            for &child in column.iter().flat_map(|&node| &self.children[node]) {
                waiting[child] -= 1;
                if waiting[child] == 0 {
                    next.push(child);
                }
            }
            columns.push(std::mem::replace(&mut column, next));
        }
        columns
    }

    /// For each node, whether it is `node` itself, upstream of it or downstream of it.
    pub fn lineage(&self, node: usize) -> Vec<bool> {
        let mut reached = vec![false; self.parents.len()];
        for direction in [&self.parents, &self.children] {
            let mut pending = vec![node];
            while let Some(next) = pending.pop() {
                if next == node || !reached[next] {
                    pending.extend(&direction[next]);
                }
                reached[next] = true;
            }
        }
        reached
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sibling_is_neither_upstream_nor_downstream() {
        let links = Links::from_parents(vec![vec![], vec![0], vec![0], vec![1, 2], vec![3]]);
        assert_eq!(links.lineage(1), [true, true, false, true, true]);
    }

    #[test]
    fn a_node_comes_after_its_last_parent() {
        let links = Links::from_parents(vec![vec![1, 2], vec![2], vec![], vec![]]);
        assert_eq!(links.columns(), [vec![2, 3], vec![1], vec![0]]);
    }

    #[test]
    fn a_parent_that_did_not_run_is_left_out() {
        let (name, after) = ("load".to_owned(), vec!["start".to_owned()]);
        assert_eq!(Links::new([(&name, &after)].into_iter()).columns(), [[0]]);
    }
}
