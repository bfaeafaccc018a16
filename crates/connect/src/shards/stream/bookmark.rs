//! One bookmark for all the logs, and for the groups as they stood there.

use std::collections::BTreeMap;

use headrace_api::{Result, Uuid, job::Bookmark, problem::OrInternal, shards::Positions};
use serde::{Deserialize, Serialize};

use super::{group::Group, logs::Log};

pub type Groups = BTreeMap<Uuid, Group>;

#[derive(Serialize, Deserialize)]
struct Schemas<T, G> {
    logs: BTreeMap<String, T>,
    groups: G,
}

#[derive(Default)]
pub struct Stored {
    positions: Positions,
    schemas: BTreeMap<String, String>,
    pub groups: Groups,
}

impl Stored {
    /// A bookmark from before the stream had shards is that of its `own` data source.
    pub fn positions(bookmark: &Bookmark, own: &str) -> Self {
        let of_own = || Positions { of: [(own.to_lowercase(), bookmark.position.clone())].into() };
        Self {
            positions: Positions::in_bookmark(bookmark).unwrap_or_else(of_own),
            ..Self::default()
        }
    }

    pub fn of(bookmark: Option<&Bookmark>, own: &str) -> Result<Self> {
        let Some(bookmark) = bookmark else { return Ok(Self::default()) };
        let stored = Self::positions(bookmark, own);
        let Schemas { logs, groups } = match &bookmark.schemas {
            None => return Ok(stored),
            Some(all) if Positions::in_bookmark(bookmark).is_some() => {
                serde_json::from_str(all).or_internal()?
            }
            Some(of_own) => Schemas {
                logs: [(own.to_lowercase(), of_own.clone())].into(),
                groups: Groups::new(),
            },
        };
        Ok(Self { schemas: logs, groups, ..stored })
    }

    pub fn bookmark(&self, source: &str) -> Option<Bookmark> {
        let name = source.to_lowercase();
        let position = self.positions.of.get(&name)?.clone();
        Some(Bookmark { position, label: String::new(), schemas: self.schemas.get(&name).cloned() })
    }
}

/// It has the schemas if it is given the groups.
pub fn written(logs: &[Log], groups: Option<&Groups>) -> Result<Bookmark> {
    let of = logs.iter().map(|log| (log.name.to_lowercase(), log.bookmark.position.clone()));
    let position = serde_json::to_string(&Positions { of: of.collect() }).or_internal()?;
    let label = match logs {
        [only] => only.bookmark.label.clone(),
        _ => Vec::from_iter(logs.iter().map(|it| format!("{}: {}", it.name, it.bookmark.label)))
            .join("; "),
    };
    let schemas = groups.map(|groups| {
        let logs = logs
            .iter()
            .filter_map(|it| Some((it.name.to_lowercase(), it.bookmark.schemas.as_ref()?)));
        serde_json::to_string(&Schemas { logs: logs.collect(), groups }).or_internal()
    });
    Ok(Bookmark { position, label, schemas: schemas.transpose()? })
}
