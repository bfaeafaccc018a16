//! A workflow's cards: its nodes with what the server has found out about them.

use std::collections::{BTreeMap, HashMap, HashSet};

use headrace_api::{
    instance::Pause,
    run::Run,
    workflow::{Links, Mode, Neighbour, Node, NodeLinks, NodeName},
};

use crate::graph::Card;

/// How many of a node's parents, and of its children, in other workflows get a card.
const MAX_ELSEWHERE: usize = 8;

/// `href` leads to a node of another workflow.
pub fn cards(
    workflow: &str,
    nodes: &[Node],
    links: Option<&Links>,
    href: impl Fn(&NodeName) -> String,
) -> Vec<Card> {
    let known = links.iter().flat_map(|links| &links.nodes);
    let known: HashMap<_, _> = known.map(|node| (&node.name, node)).collect();
    let mut findings = HashMap::<_, Vec<_>>::new();
    for finding in links.iter().flat_map(|links| &links.findings) {
        findings.entry(finding.node.as_ref()).or_default().push(finding.clone());
    }
    let (mut cards, mut ghosts) = (Vec::new(), BTreeMap::new());
    for node in nodes {
        let links = known.get(&node.name).copied();
        let mut card = Card {
            table: table(node, links),
            after: node.after.clone(),
            position: node.position,
            mode: node.settings.mode,
            findings: findings.remove(&Some(&node.name)).unwrap_or_default(),
            ..Card::new(node.name.clone(), node.task.kind())
        };
        let (parents, children) =
            links.map_or((&[][..], &[][..]), |it| (&it.parents, &it.children));
        let mut seen: HashSet<_> = node.after.iter().collect();
        for Neighbour { name, via } in parents {
            if name.workflow == workflow && via.is_some() && seen.insert(&name.node) {
                card.inferred.push(name.node.clone());
            }
        }
        for name in elsewhere(workflow, parents) {
            let ghost = ghosts.entry(name).or_insert_with(|| Card::elsewhere(name, href(name)));
            card.inferred.push(ghost.name.clone());
        }
        for name in elsewhere(workflow, children) {
            let ghost = ghosts.entry(name).or_insert_with(|| Card::elsewhere(name, href(name)));
            ghost.after.push(node.name.clone());
            ghost.inferred.push(node.name.clone());
        }
        card.after.extend(card.inferred.iter().cloned());
        cards.push(card);
    }
    cards.extend(ghosts.into_values());
    cards
}

fn elsewhere<'a>(workflow: &str, neighbours: &'a [Neighbour]) -> Vec<&'a NodeName> {
    let mut seen = HashSet::new();
    let names = neighbours.iter().map(|neighbour| &neighbour.name);
    names
        .filter(|name| name.workflow != workflow && seen.insert(*name))
        .take(MAX_ELSEWHERE)
        .collect()
}

fn table(node: &Node, links: Option<&NodeLinks>) -> Option<String> {
    if let Some(job) = node.task.sync_job() {
        return Some(job.writer.target.object().to_owned()).filter(|table| !table.is_empty());
    }
    if let Some(sync) = node.task.database_sync() {
        return (!sync.source.is_empty()).then(|| format!("From {}", sync.source));
    }
    // The node's own output, `workspace.workflow.node`, is no table.
    let names = links?.outputs.iter().filter_map(|output| Some(output.name.split_once('.')?.1));
    let mut tables = names.filter(|name| !name.contains('.'));
    Some(match (tables.next()?, tables.count()) {
        (table, 0) => table.into(),
        (table, more) => format!("{table} +{more}"),
    })
}

pub fn show_run(cards: &mut [Card], run: &Run) {
    let ran = Card::of_run(&run.nodes);
    let ran: HashMap<_, _> = ran.iter().map(|card| (&card.name, card)).collect();
    for card in cards {
        if let Some(&&Card { state, tally, rows, progress, .. }) = ran.get(&card.name) {
            (card.state, card.tally, card.rows, card.progress) = (state, tally, rows, progress);
        }
    }
}

pub fn show_pauses(cards: &mut [Card], workflow: &str, pauses: &[Pause]) {
    let here = pauses.iter().filter(|pause| pause.name.workflow == workflow);
    let paused: HashSet<_> = here.map(|pause| &pause.name.node).collect();
    cards
        .iter_mut()
        .filter(|card| paused.contains(&card.name))
        .for_each(|it| it.mode = Mode::Paused);
}
