//! The files that metadata names.

use std::collections::BTreeMap;

use headrace_api::{Result, Uuid, job::CatalogChange};

use super::Metadata;
use crate::store::Db;

#[derive(Default)]
pub struct Contents {
    pub tables: BTreeMap<Uuid, TableContents>,
    /// The saved files, with their sizes.
    pub saved_files: Vec<(Uuid, u64)>,
    /// The jobs that have had dirty rows, which may have expired since.
    pub dirty_jobs: Vec<Uuid>,
}

#[derive(Default)]
pub struct TableContents {
    /// Those of past versions and of held batches too, with their sizes where those are recorded.
    pub files: BTreeMap<String, Option<u64>>,
    /// The Delta log's entries from this version on are not part of this metadata's history.
    pub logged_versions: u64,
}

impl Metadata {
    /// For metadata that nothing changes meanwhile.
    pub async fn contents(&mut self) -> Result<Contents> {
        let db = &mut self.db;
        let mut contents = Contents::default();
        let tables = sql!("SELECT id, logged_versions FROM tables WHERE versions > 0");
        let tables = tables.all(db, |row| Ok((row.get("id")?, row.get("logged_versions")?)));
        for (id, logged_versions) in tables.await? {
            let files = sql!(
                "SELECT name, byte_count FROM files WHERE table_id = $1
                 UNION ALL SELECT seen_file, NULL FROM cursors
                   WHERE table_id = $1 AND seen_file IS NOT NULL",
                id
            );
            let files = files.all(db, |row| Ok((row.get("name")?, row.get("byte_count")?))).await?;
            let files = files.into_iter().collect();
            contents.tables.insert(id, TableContents { files, logged_versions });
        }
        add_held(db, &mut contents).await?;
        let saved = sql!("SELECT id, bytes FROM saved_files");
        contents.saved_files = saved.all(db, |row| Ok((row.get("id")?, row.get("bytes")?))).await?;
        let dirty = sql!("SELECT id FROM jobs WHERE rows_dirty > 0 AND finished_at IS NOT NULL");
        contents.dirty_jobs = dirty.column(db).await?;
        Ok(contents)
    }
}

async fn add_held(db: &mut Db, contents: &mut Contents) -> Result<()> {
    let held = sql!("SELECT changes FROM held_batches WHERE state = 'held'");
    let held = held.all(db, |row| row.json::<Vec<CatalogChange>>("changes")).await?;
    for write in held.iter().flatten().filter_map(CatalogChange::write) {
        // A batch outlasts its table, whose folder is then gone.
        if sql!("SELECT COUNT(*) FROM tables WHERE id = $1", write.table).count(db).await? == 0 {
            continue;
        }
        let files = &mut contents.tables.entry(write.table).or_default().files;
        files.extend(write.files.iter().map(|file| (file.name.clone(), Some(file.bytes))));
        let state = write.cursor.as_ref().and_then(|cursor| cursor.state.as_ref());
        files.extend(state.and_then(|state| state.seen.as_ref()).map(|it| (it.name.clone(), None)));
    }
    Ok(())
}
