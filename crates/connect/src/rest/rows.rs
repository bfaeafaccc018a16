//! Pages into batches. The next page is fetched while one is decoded.

use std::{mem::take, sync::Arc};

use headrace_api::{Problem, Result, job::LogEntry, problem::OrInternal, source::SourceColumn};
use tokio::{runtime::Handle, sync::mpsc};
use tokio_util::task::AbortOnDropHandle;

use super::{page::Page, pager::Pager};
use crate::{
    BATCH_ROWS, Batch, Control, Origin, Reject, Sink, Split, batch::BATCH_BYTES, records::Records,
};

/// A list whose first pages have come.
pub struct Start {
    pub pager: Pager,
    pub pages: Vec<Page>,
    pub columns: Vec<SourceColumn>,
    pub rows: Rows,
    pub control: Control,
    pub runtime: Handle,
}

impl Split for Start {
    fn read(self: Box<Self>, sink: Sink) -> Result<Vec<LogEntry>> {
        let Self { mut pager, pages, mut rows, control, runtime, .. } = *self;
        let (sender, mut later) = mpsc::channel(1);
        let fetch = AbortOnDropHandle::new(runtime.spawn(async move {
            while let Some(page) = pager.next().await? {
                sender.send(page).await.map_err(|_| Problem::cancelled())?;
            }
            Ok::<_, Problem>(pager.tally.notes())
        }));
        for page in pages.into_iter().chain(std::iter::from_fn(|| later.blocking_recv())) {
            if control.stop.is_cancelled() {
                return Err(Problem::cancelled());
            }
            for record in page.records() {
                rows.push(record);
                if rows.is_full() {
                    rows.take().map_or(Ok(()), &mut *sink)?;
                }
            }
            rows.check_none_left_out()?;
        }
        let mut notes = runtime.block_on(fetch).or_internal()??;
        rows.take().map_or(Ok(()), sink)?;
        notes.extend(rows.records.notes().into_iter().filter(|_| rows.last_number > 0));
        Ok(notes)
    }
}

pub struct Rows {
    name: Arc<str>,
    records: Records,
    /// Whether the job means to have every key, so that none may be left out.
    takes_all: bool,
    last_number: u64,
    numbers: Vec<u64>,
    rejects: Vec<Reject>,
    rejected_bytes: usize,
}

impl Rows {
    pub fn new(name: &str, records: Records, takes_all: bool) -> Self {
        let (numbers, rejects) = Default::default();
        Self {
            name: name.into(),
            records,
            takes_all,
            last_number: 0,
            numbers,
            rejects,
            rejected_bytes: 0,
        }
    }

    pub fn push(&mut self, record: &str) {
        self.last_number += 1;
        match self.records.push(record) {
            Ok(()) => self.numbers.push(self.last_number),
            Err(reason) => {
                let origin =
                    Origin::FileRows { file: self.name.clone(), rows: vec![self.last_number] };
                let fix = "Each record is one JSON object. Check the path to the records.".into();
                self.rejected_bytes += record.len();
                self.rejects.push(Reject {
                    position: origin.describe(0),
                    reason,
                    fix,
                    text: record.into(),
                });
            }
        }
    }

    fn is_full(&self) -> bool {
        self.records.is_full()
            || self.rejects.len() >= BATCH_ROWS
            || self.rejected_bytes >= BATCH_BYTES
    }

    /// The rows since the last call, if there are any.
    pub fn take(&mut self) -> Option<Batch> {
        (self.numbers.len() + self.rejects.len() > 0).then(|| {
            let (columns, bytes) = self.records.take();
            Batch {
                columns,
                rows: self.numbers.len(),
                bytes: bytes + take(&mut self.rejected_bytes),
                origin: Origin::FileRows { file: self.name.clone(), rows: take(&mut self.numbers) },
                rejects: take(&mut self.rejects),
            }
        })
    }

    fn check_none_left_out(&self) -> Result<()> {
        let Some(key) = self.records.left_out().next().filter(|_| self.takes_all) else {
            return Ok(());
        };
        let message = format!(
            "A later record of `{}` has the key `{key}`, which the first pages lack.",
            self.name
        );
        Err(Problem::invalid(message)
            .fix("List the columns to read, with or without it.")
            .field("columns"))
    }
}
