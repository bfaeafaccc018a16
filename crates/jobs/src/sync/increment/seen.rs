//! What a cursor remembers: sorted pairs of digests, in a file that never changes.

use std::{
    fs::{self, File},
    io::{self, BufReader, BufWriter, Read, Write},
    path::Path,
};

use headrace_api::{
    Problem, Result, Uuid,
    cursor::{CursorState, SeenFile},
    job::{Storage, SyncWork},
    problem::OrInternal,
};
use tokio::task::spawn_blocking;

use crate::{Context, sync::disk_failed};

/// Rows in the overlap, or files.
pub const MAX_ENTRIES: usize = 5_000_000;

/// The digests of a shard and of a row, or of a file's path and of its content.
pub type Entry = (u64, u64);

pub async fn read(
    context: &Context,
    work: &SyncWork,
    state: Option<&CursorState>,
) -> Result<Vec<Entry>> {
    let Some((file, table)) = state.and_then(|it| it.seen.as_ref()).zip(work.table.as_ref()) else {
        return Ok(Vec::new());
    };
    let (path, count) = (context.storage.table(table.id).join(&file.name), file.entries);
    let entries = spawn_blocking(move || entries(&path, count)?.collect::<io::Result<_>>());
    entries.await.or_internal()?.map_err(|error| {
        let name = &table.definition.name;
        Problem::internal(format!("can't read what the cursor of `{name}` remembers: {error}."))
            .fix("Put the table's folder back from a backup, or reset the cursor.")
    })
}

fn entries(path: &Path, count: u64) -> io::Result<impl Iterator<Item = io::Result<Entry>> + use<>> {
    let mut file = BufReader::new(File::open(path)?);
    let mut number = move || {
        let mut bytes = [0; 8];
        file.read_exact(&mut bytes).map(|()| u64::from_le_bytes(bytes))
    };
    Ok((0..count).map(move |_| Ok((number()?, number()?))))
}

/// Puts the entries on disk, unless they are those of `before`. It blocks.
pub fn write(
    context: &Context,
    table: Uuid,
    mut all: Vec<Entry>,
    before: Option<&SeenFile>,
) -> Result<Option<SeenFile>> {
    if all.is_empty() {
        return Ok(None);
    }
    all.sort_unstable();
    let (folder, count) = (context.storage.table(table), all.len() as u64);
    let is_same = |file: &&SeenFile| {
        let stored = entries(&folder.join(&file.name), file.entries);
        file.entries == count
            && stored.is_ok_and(|it| it.map_while(Result::ok).eq(all.iter().copied()))
    };
    if let Some(file) = before.filter(is_same) {
        return Ok(Some(file.clone()));
    }
    let name = format!("{}{:016x}.seen", Storage::file_prefix(context.job), rand::random::<u64>());
    let store = || -> io::Result<()> {
        fs::create_dir_all(&folder)?;
        let mut file = BufWriter::new(File::create_new(folder.join(&name))?);
        let mut numbers = all.iter().flat_map(|&(one, other)| [one, other]);
        numbers.try_for_each(|number| file.write_all(&number.to_le_bytes()))?;
        file.into_inner()?.sync_all()?;
        let mut folders = folder.ancestors().filter(|it| it.starts_with(&context.storage.root));
        folders.try_for_each(|folder| File::open(folder)?.sync_all())
    };
    store().map_err(|error| disk_failed("what the cursor remembers", error))?;
    Ok(Some(SeenFile { name, entries: count }))
}
