//! How readers share files: each takes one of its own while any are left, then helps with the rest.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use headrace_api::{
    Problem, Result, job::LogEntry, problem::OrInternal, table::Column, words::count,
};

use super::{
    cut::{Cutter, Skipped},
    faults::Place,
    start::Plan,
    stream::Stream,
    text::Buffer,
};
use crate::{
    Sink, Split,
    file::{
        Files,
        header::{SAMPLE_ROWS, Wanted},
        share::Notes,
    },
};

pub struct Turns {
    files: Files,
    expected: Vec<Column>,
    first: Arc<Plan>,
    chunk_bytes: usize,
    slots: Vec<Mutex<Slot>>,
    /// The first file that no reader has taken.
    next: AtomicUsize,
    notes: Notes,
    report: Mutex<Report>,
}

enum Slot {
    Unopened,
    Open(Box<Stream>, Arc<Plan>),
    Done,
    /// What follows a failure can't be trusted, so every reader that comes here fails too.
    Failed(Box<Problem>),
}

/// What the last reader to finish tells the log.
#[derive(Default)]
struct Report {
    readers_left: usize,
    skipped: Skipped,
}

/// The first file that holds anything. Those before it are empty.
pub struct First {
    pub index: usize,
    pub stream: Stream,
    pub plan: Arc<Plan>,
}

impl Turns {
    pub fn splits(
        files: Files,
        expected: &[Column],
        first: First,
        readers: usize,
        chunk_bytes: usize,
    ) -> Vec<Box<dyn Split>> {
        let First { index, stream, plan } = first;
        let mut slots: Vec<_> = (0..index).map(|_| Slot::Done).collect();
        slots.push(Slot::Open(Box::new(stream), plan.clone()));
        slots.resize_with(files.objects.len(), || Slot::Unopened);
        for other in (0..slots.len()).filter(|&index| !files.is_own(index)) {
            slots[other] = Slot::Done;
        }
        let turns = Arc::new(Self {
            files,
            expected: expected.to_vec(),
            first: plan,
            chunk_bytes,
            slots: slots.into_iter().map(Mutex::new).collect(),
            next: index.into(),
            notes: Notes::default(),
            report: Mutex::new(Report { readers_left: readers, ..Report::default() }),
        });
        (0..readers).map(|_| Box::new(Reader(turns.clone())) as Box<dyn Split>).collect()
    }

    /// Fills `chunk` from the file, and gives its first line. Only this part is under a lock.
    fn next_chunk(&self, index: usize, chunk: &mut Buffer) -> Result<Option<(Arc<Plan>, u64)>> {
        self.files.check_stop()?;
        let mut slot = self.slots[index].lock().or_internal()?;
        let mut read = || {
            if matches!(*slot, Slot::Unopened) {
                *slot = self.open(index)?;
            }
            match &mut *slot {
                Slot::Open(stream, plan) => {
                    Ok(stream.next_chunk(chunk, self.chunk_bytes)?.map(|line| (plan.clone(), line)))
                }
                Slot::Failed(problem) => Err((**problem).clone()),
                Slot::Unopened | Slot::Done => Ok(None),
            }
        };
        let outcome = read();
        match &outcome {
            Ok(Some(_)) => {}
            Ok(None) => *slot = Slot::Done,
            Err(problem) => *slot = Slot::Failed(Box::new(problem.clone())),
        }
        outcome
    }

    fn open(&self, index: usize) -> Result<Slot> {
        let wanted = Wanted { reader: &self.files.reader, expected: &self.expected };
        let mut stream =
            Stream::open(&self.files, &*self.files.objects[index], SAMPLE_ROWS as u64)?;
        let mut plan =
            Plan::make(&mut stream, SAMPLE_ROWS as u64, wanted, Some(&self.first.layout))?;
        self.notes.add(plan.layout.notes.drain(..));
        Ok(Slot::Open(Box::new(stream), Arc::new(plan)))
    }

    fn finish(&self, skipped: Skipped) -> Result<Vec<LogEntry>> {
        let mut report = self.report.lock().or_internal()?;
        report.skipped.blanks += skipped.blanks;
        report.skipped.headers += skipped.headers;
        report.readers_left -= 1;
        if report.readers_left > 0 {
            return Ok(Vec::new());
        }
        let (mut notes, skipped) = (self.notes.all(), &report.skipped);
        if skipped.blanks > 0 {
            let lines = count(skipped.blanks, "line");
            notes.push(LogEntry::warn(format!(
                "Skipped {lines} of nothing, or of nothing but delimiters."
            )));
        }
        if skipped.headers > 0 {
            notes.push(LogEntry::warn(format!(
                "Skipped {}.",
                count(skipped.headers, "repeated header")
            )));
        }
        Ok(notes)
    }
}

struct Reader(Arc<Turns>);

impl Split for Reader {
    fn read(self: Box<Self>, sink: Sink) -> Result<Vec<LogEntry>> {
        let turns = &*self.0;
        let (mut cutter, mut chunk) = (Cutter::new(&turns.files.reader), Buffer::default());
        let own = std::iter::repeat_with(|| turns.next.fetch_add(1, Relaxed));
        let files = turns.slots.len();
        for index in own.take_while(|index| *index < files).chain(0..files) {
            while let Some((plan, line)) = turns.next_chunk(index, &mut chunk)? {
                cutter.cut(&plan, &Place { file: &plan.name, line, text: chunk.bytes() }, sink)?;
                chunk.clear(4 * turns.chunk_bytes);
            }
        }
        turns.finish(cutter.skipped)
    }
}
