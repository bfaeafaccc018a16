//! What a cursor remembers: sorted pairs of digests, in a file that never changes.

use std::io::{self, BufWriter, Write};

use headrace_api::{
    Result, Uuid,
    cursor::{CursorState, SeenFile},
    job::{Storage, SyncWork},
    problem::OrInternal,
};
use headrace_warehouse::depot::Shelf;
use tokio::task::spawn_blocking;

use crate::Context;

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
    let (shelf, file) = (context.storage.shelf(table.id), file.clone());
    let entries = spawn_blocking(move || entries(&shelf, &file).map(Vec::from_iter));
    entries.await.or_internal()?.map_err(|error| {
        let what = format!("what the cursor of `{}` remembers", table.definition.name);
        let problem = context.storage.shelf(table.id).read_failed(&what, error);
        problem
            .fix("If it is lost, put the table's folder back from a backup, or reset the cursor.")
    })
}

fn entries(shelf: &Shelf, file: &SeenFile) -> io::Result<impl Iterator<Item = Entry> + use<>> {
    let bytes = shelf.get(&file.name)?;
    if bytes.len() as u64 / 16 < file.entries {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok((0..file.entries as usize).map(move |index| {
        let number = |at: usize| u64::from_le_bytes(bytes.as_chunks().0[at]);
        (number(2 * index), number(2 * index + 1))
    }))
}

/// Stores the entries, unless they are those of `before`. It blocks.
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
    let (shelf, count) = (context.storage.shelf(table), all.len() as u64);
    let is_same = |file: &&SeenFile| {
        file.entries == count && entries(&shelf, file).is_ok_and(|it| it.eq(all.iter().copied()))
    };
    if let Some(file) = before.filter(is_same) {
        return Ok(Some(file.clone()));
    }
    let name = format!("{}{:016x}.seen", Storage::file_prefix(context.job), rand::random::<u64>());
    let store = || -> io::Result<()> {
        let mut file = BufWriter::new(shelf.create(&name)?);
        let mut numbers = all.iter().flat_map(|&(one, other)| [one, other]);
        numbers.try_for_each(|number| file.write_all(&number.to_le_bytes()))?;
        file.into_inner()?.finish()?;
        shelf.sync()
    };
    store().map_err(|error| shelf.write_failed("what the cursor remembers", error))?;
    Ok(Some(SeenFile { name, entries: count }))
}
