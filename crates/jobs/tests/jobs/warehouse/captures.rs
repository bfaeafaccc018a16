//! What the catalog knows of captured tables.

use headrace_api::{
    capture::{Captured, Facet},
    job::*,
    stream::{SourceTable, TablePhase},
};

use super::Catalog;

#[derive(Clone)]
pub struct Capture {
    /// The base, and all of the log.
    pub files: CaptureFiles,
    pub checkpoints: Vec<Checkpoint>,
    /// The last record that the next reading sees, as if the rest were committed just after it.
    pub lagging_at: Option<i64>,
    /// Replaces the base just after the next reading.
    pub next_base: Option<Checkpoint>,
}

impl Capture {
    pub fn read(&mut self, facet: Facet, moment: CaptureMoment) -> CaptureFiles {
        let mut files = self.files.clone();
        self.files.start = self.next_base.take().unwrap_or(files.start.clone());
        match moment {
            CaptureMoment::Latest => {
                files.last_record = self.lagging_at.take().unwrap_or(files.last_record);
            }
            CaptureMoment::Record(record) => files.last_record = record,
            CaptureMoment::Before(time) => files.before = Some(time),
        }
        let (last, before) = (files.last_record, files.before);
        let is_past = |record, at| record <= last && before.is_none_or(|before| at < before);
        files.shapes.0.retain(|shape| is_past(shape.record, shape.at));
        let checkpoint = self.checkpoints.iter().rfind(|it| is_past(it.record, it.at));
        if let Some(checkpoint) = checkpoint.filter(|_| facet == Facet::State) {
            files.start = checkpoint.clone();
        }
        files.log_files.retain(|it| {
            matches!(facet, Facet::State | Facet::History) && it.last_record > files.start.record
        });
        files
    }
}

impl Catalog {
    pub(super) fn captured(&self, name: &str) -> Option<Captured> {
        self.captures.lock().unwrap().iter().find_map(|(target, Capture { files, .. })| {
            Some(Captured {
                id: files.capture,
                facet: *Facet::ALL.iter().find(|facet| facet.name(target) == name)?,
                target: target.clone(),
                stream: Some("orders".into()),
                from: SourceTable { database: "shop".into(), table: target.clone() },
                phase: TablePhase::Live,
                key: files.shapes.0.last()?.key().map(|column| column.name.clone()).collect(),
                since: Some(files.start.at),
                until: None,
                gaps: Vec::new(),
            })
        })
    }
}
