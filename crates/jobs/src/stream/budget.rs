//! Keeps the memory that all tables' changes take within bounds.

use std::cmp::Reverse;

use headrace_api::Result;

use super::{
    engine::Common,
    log::{CLOSED_TOGETHER, Log},
    table::Table,
};

/// The changes that all tables together may hold.
const HELD_BYTES: usize = 24 << 20;
/// A table with this much is encoded as it comes, if it can have an open file.
const BYTES_TO_ENCODE: usize = 1 << 20;
/// Each holds a row group in memory.
const OPEN_FILES: usize = 3;

pub fn encode_some(mut tables: Vec<&mut Table>, common: &mut Common) -> Result<()> {
    let mut open = tables.iter().filter(|table| table.log.is_open()).count();
    for table in &mut tables {
        let log = &table.log;
        // Values are looked up for as many rows at once as can be.
        if log.held_bytes() >= BYTES_TO_ENCODE
            && (log.is_open() || open < OPEN_FILES)
            && !log.lacks_values()
        {
            open += usize::from(!log.is_open());
            table.encode(common)?;
        }
    }
    if held_bytes(&tables) > HELD_BYTES { stage_largest(tables, common) } else { Ok(()) }
}

fn stage_largest(mut tables: Vec<&mut Table>, common: &mut Common) -> Result<()> {
    tables.iter_mut().try_for_each(|table| table.log.pack())?;
    tables.sort_by_key(|table| Reverse(table.log.held_bytes()));
    let (mut held, mut opened) = (held_bytes(&tables), Vec::new());
    for table in tables {
        if held <= HELD_BYTES / 2 {
            break;
        }
        held -= table.log.held_bytes();
        let was_open = table.log.is_open();
        table.encode(common)?;
        opened.extend((!was_open).then_some(&mut table.log));
        if opened.len() == CLOSED_TOGETHER {
            Log::close_all(opened.drain(..))?;
        }
    }
    Log::close_all(opened)
}

fn held_bytes(tables: &[&mut Table]) -> usize {
    tables.iter().map(|table| table.log.held_bytes()).sum()
}
