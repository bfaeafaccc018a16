//! JSON Lines: one object on each line, whose values are read as text.

mod keys;
mod lines;

use std::{
    borrow::Cow,
    collections::{BTreeSet, HashSet},
    sync::Mutex,
};

use headrace_api::{
    Problem, Result,
    job::LogEntry,
    problem::OrInternal,
    sync::DecimalMark,
    table::{Column, MAX_COLUMNS},
    words::count,
};

use self::{
    keys::Keys,
    lines::{Chunk, Lines},
};
use super::{
    Files,
    header::Wanted,
    share::{self, Reading},
    text_rows::TextRows,
};
use crate::{
    Batch, Parallelism, Sample, Scan, Sink,
    records::{
        note_on_keys,
        object::{self, Members},
    },
};

/// A guess, to judge from the files' size whether they are worth several threads.
const BYTES_PER_ROW: u64 = 200;
const MOST_KEYS_NAMED: usize = 10;
const FIX: &str = "Each line holds one JSON object, in the reader's encoding.";

pub fn preview(files: Files) -> Result<Sample> {
    let (jsonl, first) = Jsonl::new(files, &[])?;
    let batches = jsonl.head(&first)?.into_iter().collect();
    Ok(Sample { columns: jsonl.keys.columns(), batches, ..Sample::default() })
}

pub fn scan(files: Files, most: Parallelism, expected: &[Column]) -> Result<Scan> {
    let note = format!("Reading {}.", count(files.objects.len() as u64, "JSON Lines file"));
    let (extent, file_count) = (files.extent(), files.objects.len());
    let bytes = files.objects.iter().map(|object| object.size().unwrap_or(1 << 30)).sum::<u64>();
    let readers = most.readers_for(bytes / BYTES_PER_ROW).max(file_count.min(most.readers));
    let (jsonl, first) = Jsonl::new(files, expected)?;
    Ok(Scan {
        columns: jsonl.keys.columns(),
        notes: vec![LogEntry::info(note)],
        available: jsonl.keys.available(),
        extent,
        head: jsonl.head(&first)?,
        splits: share::splits(jsonl, Mutex::new(first), readers),
    })
}

struct Jsonl {
    files: Files,
    keys: Keys,
    met: Mutex<Met>,
}

/// Which keys have come up.
#[derive(Default)]
struct Met {
    /// By position among those that are read.
    read: Vec<bool>,
    left_out: BTreeSet<String>,
}

impl Jsonl {
    /// Passes over blank files, since the first lines have to tell the keys.
    fn new(mut files: Files, expected: &[Column]) -> Result<(Self, Lines)> {
        let (mut first, mut blank) = (Lines::open(&files, &*files.objects[0])?, 0);
        while first.ahead.is_none() && blank + 1 < files.objects.len() {
            blank += 1;
            first = Lines::open(&files, &*files.objects[blank])?;
        }
        files.objects.drain(..blank);
        let name = files.objects[0].name();
        let seen = first.ahead.as_ref().map_or(Ok(Vec::new()), keys_of)?;
        let keys = Keys::choose(&name, seen, Wanted { reader: &files.reader, expected })?;
        Ok((Self { files, keys, met: Mutex::default() }, first))
    }

    fn head(&self, first: &Lines) -> Result<Option<Batch>> {
        let mut head = None;
        if let Some(chunk) = &first.ahead {
            self.parse(chunk, &mut |batch| {
                head.get_or_insert(batch);
                Ok(())
            })?;
        }
        Ok(head)
    }

    fn parse(&self, chunk: &Chunk, sink: Sink) -> Result<()> {
        let mut rows = TextRows::of_lines(chunk.file.clone(), &self.keys.feeds);
        let mut met = Met { read: vec![false; self.keys.read.len()], ..Met::default() };
        let (mut members, mut values) = (Members::new(), Vec::new());
        for (number, line) in chunk.lines() {
            let parsed = object::parse(line, &mut members);
            match parsed.and_then(|()| self.sort(&members, &mut values, &mut met)) {
                Ok(()) => rows.push(number, |position| values[position].as_ref()?.as_deref()),
                Err(reason) => {
                    rows.reject(number, reason, FIX, String::from_utf8_lossy(line).into())
                }
            }
            if rows.is_full() {
                rows.take().map_or(Ok(()), &mut *sink)?;
            }
        }
        let mut all = self.met.lock().or_internal()?;
        all.read.resize(met.read.len(), false);
        all.read.iter_mut().zip(met.read).for_each(|(all, here)| *all |= here);
        met.left_out.iter().for_each(|name| all.leave_out(name));
        drop(all);
        rows.take().map_or(Ok(()), sink)
    }

    /// Puts each value at its key's position: `None` if the key is missing.
    fn sort<'a>(
        &self,
        members: &Members<'a>,
        values: &mut Vec<Option<Option<Cow<'a, str>>>>,
        met: &mut Met,
    ) -> Result<(), String> {
        let (format, read) = (&self.files.reader.format, &self.keys.read);
        values.clear();
        values.resize(read.len(), None);
        for (index, (name, value)) in members.iter().enumerate() {
            let is_in_order = read.get(index).is_some_and(|usual| usual == name);
            let Some(position) = is_in_order.then_some(index).or_else(|| self.keys.position(name))
            else {
                met.leave_out(name);
                continue;
            };
            let text = object::text(value.get(), format.decimal_mark == Some(DecimalMark::Comma))?;
            let text = text.filter(|text| format.null_text.as_deref() != Some(text));
            if values[position].replace(text).is_some() {
                return Err(format!("It has the key `{}` twice.", read[position]));
            }
            met.read[position] = true;
        }
        Ok(())
    }
}

impl Met {
    fn leave_out(&mut self, name: &str) {
        if self.left_out.len() <= MOST_KEYS_NAMED && !self.left_out.contains(name) {
            self.left_out.insert(name.into());
        }
    }
}

impl Reading for Jsonl {
    type File = Mutex<Lines>;

    fn files(&self) -> &Files {
        &self.files
    }

    fn open(&self, index: usize) -> Result<Self::File> {
        Lines::open(&self.files, &*self.files.objects[index]).map(Mutex::new)
    }

    fn read_part(&self, file: &Self::File, sink: Sink) -> Result<bool> {
        let chunk = file.lock().or_internal()?.next()?;
        chunk.map_or(Ok(false), |chunk| self.parse(&chunk, sink).map(|()| true))
    }

    fn closing_notes(&self) -> Vec<LogEntry> {
        let Ok(met) = self.met.lock() else { return Vec::new() };
        let absent = self.keys.read.iter().zip(&met.read).filter(|(_, was_met)| !**was_met);
        let absent = absent.map(|(name, _)| name);
        let notes = [
            note_on_keys("The job leaves out these keys", met.left_out.iter()),
            note_on_keys("No line has these keys, so their columns are NULL", absent),
        ];
        notes.into_iter().flatten().collect()
    }
}

/// In the order in which they first appear.
fn keys_of(chunk: &Chunk) -> Result<Vec<String>> {
    let (mut members, mut known, mut keys) = (Members::new(), HashSet::new(), Vec::new());
    for (_, line) in chunk.lines() {
        if object::parse(line, &mut members).is_ok() {
            let new = members.drain(..).filter(|(name, _)| known.insert(name.clone()));
            keys.extend(new.map(|(name, _)| name.into_owned()));
        }
    }
    let cause = match keys.len() {
        0 => "hold no JSON object with a key".into(),
        length if length > MAX_COLUMNS => format!("have more than {MAX_COLUMNS} different keys"),
        _ => return Ok(keys),
    };
    Err(Problem::invalid(format!("The first lines of `{}` {cause}.", chunk.file))
        .fix("Check the file type and the encoding. The type `lines` keeps each line whole.")
        .field("format.file_type"))
}
