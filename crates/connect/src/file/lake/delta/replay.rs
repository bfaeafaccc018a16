//! From a checkpoint and the commits after it to the state of a table.

use std::{
    collections::BTreeMap,
    io::{BufRead, Read},
    mem::take,
    sync::Arc,
};

use headrace_api::{Problem, ProblemKind, Result, words::grouped};

use super::{
    LOG_FOLDER, Table,
    actions::{Action, Add, CHECKPOINT_COLUMNS, Metadata, Protocol},
    damaged, decoded,
    segment::Segment,
};
use crate::file::{Files, Object, lake::side_by_side, parquet::Opened, unreadable};

const MAX_DATA_FILES: usize = 100_000;
const MAX_ENTRY_BYTES: u64 = 64 << 20;
const COMMITS_AT_ONCE: usize = 32;

#[derive(Default)]
pub struct Snapshot {
    pub protocol: Option<Protocol>,
    pub metadata: Option<Box<Metadata>>,
    /// By path. A version has each file once, whatever its deletion vector.
    pub added: BTreeMap<String, Add>,
}

pub fn replay(log: &Files, segment: &Segment, table: &Table) -> Result<Snapshot> {
    let (mut snapshot, mut sidecars) = (Snapshot::default(), Vec::new());
    for part in &segment.checkpoint {
        let mut actions = read(log, part)?;
        for sidecar in actions.iter_mut().filter_map(|action| action.sidecar.take()) {
            let name = decoded(sidecar.path.rsplit('/').next().unwrap_or_default());
            let path = table.path_of(&format!("{LOG_FOLDER}/_sidecars/{name}"))?;
            sidecars.push((path, sidecar.size_in_bytes));
        }
        // A checkpoint's removals are of files that are gone already.
        snapshot.add(actions)?;
    }
    for sidecar in (table.locate)(sidecars)? {
        snapshot.add(read(log, &sidecar)?)?;
    }
    for commits in segment.commits.chunks(COMMITS_AT_ONCE) {
        for actions in side_by_side(commits, |commit| read(log, commit))? {
            // A commit's actions have no order, and one may remove a file and add it anew.
            for removed in actions.iter().filter_map(|action| action.remove.as_ref()) {
                snapshot.added.remove(&decoded(&removed.path));
            }
            snapshot.add(actions)?;
        }
    }
    Ok(snapshot)
}

impl Snapshot {
    fn add(&mut self, actions: Vec<Action>) -> Result<()> {
        for Action { add, meta_data, protocol, .. } in actions {
            self.protocol = protocol.or(self.protocol.take());
            self.metadata = meta_data.or(self.metadata.take());
            self.added.extend(add.map(|mut add| (decoded(&take(&mut add.path)), add)));
        }
        check_count(self.added.len())
    }
}

fn check_count(files: usize) -> Result<()> {
    if files <= MAX_DATA_FILES {
        return Ok(());
    }
    let message =
        format!("The Delta table has more than {} files.", grouped(MAX_DATA_FILES as u64));
    Err(Problem::new(ProblemKind::TooLarge, message)
        .fix("Have it compacted with OPTIMIZE.")
        .field("paths"))
}

fn read(log: &Files, object: &Arc<dyn Object>) -> Result<Vec<Action>> {
    log.check_stop()?;
    let (name, mut actions, mut added) = (object.name(), Vec::new(), 0);
    let mut parse = |json: &[u8]| {
        let action: Action = serde_json::from_slice(json).map_err(|_| damaged(&name))?;
        added += usize::from(action.add.is_some());
        let Action { add, remove, meta_data, protocol, sidecar } = &action;
        if add.is_some()
            || remove.is_some()
            || meta_data.is_some()
            || protocol.is_some()
            || sidecar.is_some()
        {
            actions.push(action);
        }
        check_count(added)
    };
    if name.ends_with(".parquet") {
        Opened::new(log, &**object)?
            .rows_as_json(&CHECKPOINT_COLUMNS, |row| parse(row.as_bytes()))?;
        return Ok(actions);
    }
    let (mut bytes, mut line) = (object.stream()?, Vec::new());
    loop {
        line.clear();
        let length = (&mut bytes).take(MAX_ENTRY_BYTES).read_until(b'\n', &mut line);
        match length.map_err(|error| unreadable(error, &name))? {
            0 if object.size() == Some(0) => return Err(damaged(&name)),
            0 => return Ok(actions),
            _ if line.trim_ascii().is_empty() => {}
            _ => parse(&line)?,
        }
    }
}
