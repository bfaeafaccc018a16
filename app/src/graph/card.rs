//! What a node's card says.

use std::collections::{BTreeSet, HashMap};

use headrace_api::{
    run::{Instance, Progress, State},
    workflow::{Finding, Mode, NodeKind, NodeName, Point},
};

use crate::ui::Glyph;

pub fn kind_glyph(kind: NodeKind) -> Glyph {
    match kind {
        NodeKind::ZeroLoad => Glyph::Start,
        NodeKind::Sync => Glyph::Sync,
        NodeKind::DatabaseSync => Glyph::Database,
        NodeKind::Sql => Glyph::Code,
        NodeKind::Shell => Glyph::Terminal,
        NodeKind::Python => Glyph::Snake,
    }
}

pub fn kind_label(kind: NodeKind) -> &'static str {
    match kind {
        NodeKind::ZeroLoad => "Zero-load",
        NodeKind::Sync => "Batch sync",
        NodeKind::DatabaseSync => "Database sync",
        NodeKind::Sql => "SQL",
        NodeKind::Shell => "Shell",
        NodeKind::Python => "Python",
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Card {
    /// Unique on its canvas.
    pub name: String,
    /// Shown in place of the name.
    pub title: Option<String>,
    pub kind: NodeKind,
    /// The table that it writes.
    pub table: Option<String>,
    pub after: Vec<String>,
    /// Those of `after` that were not drawn, but follow from its inputs.
    pub inferred: Vec<String>,
    pub position: Option<Point>,
    /// Where a node of another workflow is to be found.
    pub href: Option<String>,
    pub mode: Mode,
    pub findings: Vec<Finding>,
    /// Absent unless the node is part of the run on show.
    pub state: Option<State>,
    /// How many of its instances have succeeded, of how many, if it has several.
    pub tally: Option<(usize, usize)>,
    pub rows: Option<u64>,
    pub progress: Progress,
    pub look: Option<Look>,
}

/// For a card that stands for a table. Its `table` is then any line of detail.
#[derive(Debug, Clone, PartialEq)]
pub struct Look {
    pub glyph: Glyph,
    /// The graph is about this one.
    pub is_main: bool,
    /// Set while a path is lit, which a selection then leaves as it is.
    pub is_on_path: Option<bool>,
    /// The cards from which that path leads here.
    pub path_from: BTreeSet<String>,
}

impl Card {
    pub fn new(name: String, kind: NodeKind) -> Self {
        Self {
            name,
            title: None,
            kind,
            table: None,
            after: Vec::new(),
            inferred: Vec::new(),
            position: None,
            href: None,
            mode: Mode::Normal,
            findings: Vec::new(),
            state: None,
            tally: None,
            rows: None,
            progress: Progress::default(),
            look: None,
        }
    }

    /// A node of another workflow.
    pub fn elsewhere(NodeName { workflow, node }: &NodeName, href: String) -> Self {
        Self {
            title: Some(node.clone()),
            table: Some(workflow.clone()),
            href: Some(href),
            ..Self::new(format!("{workflow}/{node}"), NodeKind::ZeroLoad)
        }
    }

    /// A node as it was when it ran.
    pub fn ran(node: &Instance) -> Self {
        let rows = match (node.kind, node.state) {
            (NodeKind::Sync | NodeKind::DatabaseSync, State::Running) => {
                Some(node.progress.rows_read)
            }
            (NodeKind::Sync | NodeKind::DatabaseSync, State::Succeeded) => {
                Some(node.progress.rows_written)
            }
            (NodeKind::Sql, State::Succeeded) => {
                Some(node.progress.rows_written).filter(|n| *n > 0)
            }
            _ => None,
        };
        Self {
            table: node.table.clone().filter(|table| !table.is_empty()),
            after: node.after.clone(),
            inferred: node.inferred.clone(),
            position: node.position,
            mode: if node.dry { Mode::DryRun } else { Mode::Normal },
            state: Some(node.state),
            rows: rows.filter(|_| !node.dry),
            progress: node.progress,
            ..Self::new(node.name.clone(), node.kind)
        }
    }

    /// One card for each node of a run, however many instances it has.
    pub fn of_run(instances: &[Instance]) -> Vec<Self> {
        let mut by_node = HashMap::<_, Vec<_>>::new();
        instances.iter().for_each(|one| by_node.entry(&one.name).or_default().push(one));
        let card = |first: &Instance| {
            let all = by_node.remove(&first.name)?;
            let succeeded = all.iter().filter(|one| one.state == State::Succeeded).count();
            let tally = (all.len() > 1).then_some((succeeded, all.len()));
            Some(Self { tally, ..Self::ran(most_telling(all)?) })
        };
        instances.iter().filter_map(card).collect()
    }

    pub(super) fn is_on_path(&self) -> Option<bool> {
        self.look.as_ref()?.is_on_path
    }

    pub(super) fn label(&self) -> String {
        self.title.as_ref().unwrap_or(&self.name).clone()
    }
}

/// Of one node's instances, the first that is most in need of a look, or else the last.
pub fn most_telling<'a>(instances: impl IntoIterator<Item = &'a Instance>) -> Option<&'a Instance> {
    let rank = |at: usize, state| match state {
        State::Failed => (0, at),
        State::Running => (1, at),
        State::Stopped => (2, at),
        State::Frozen => (3, at),
        State::Blocked => (4, at),
        State::Waiting => (5, at),
        State::Skipped => (6, at),
        State::Succeeded => (7, usize::MAX - at),
    };
    instances.into_iter().enumerate().min_by_key(|(at, one)| rank(*at, one.state)).map(|it| it.1)
}
