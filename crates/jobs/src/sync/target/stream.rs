//! A target that discards its rows, and may print the first.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use headrace_api::{
    Result,
    job::{LogEntry, Output, SyncWork},
    sync::StreamTarget,
    words::grouped,
};

use crate::{
    Context,
    sync::{
        pairing::Targets,
        read::{Outlet, Reading},
        rows::{Rows, shortened, text_at},
        tally::Tally,
    },
};

const PRINTED_ROWS: usize = 1000;
const PRINTED_CHARS: usize = 2000;

pub async fn to_stream(
    context: &Context,
    work: &SyncWork,
    target: &StreamTarget,
) -> Result<Output> {
    let targets = Targets::elsewhere(&work.job.writer, None);
    let mut reading = Reading::start(context, work, targets).await?;
    let printer = Printer {
        context: context.clone(),
        tally: reading.tally.clone(),
        target: target.clone(),
        columns: reading.mapping.written(),
        seen: Arc::default(),
    };
    reading.drain(|| printer.clone()).await?;
    reading.tally.check_all()?;
    Ok(Output::Synced { write: None, source_columns: reading.available })
}

#[derive(Clone)]
struct Printer {
    context: Context,
    tally: Arc<Tally>,
    target: StreamTarget,
    columns: Vec<usize>,
    seen: Arc<AtomicUsize>,
}

impl Outlet for Printer {
    fn write(&mut self, rows: &Rows) -> Result<()> {
        self.tally.written(rows.remaining);
        if !self.target.print {
            return Ok(());
        }
        let Context { host, timezone, .. } = &self.context;
        let before = self.seen.fetch_add(rows.remaining, Relaxed);
        let delimiter = Some(self.target.delimiter.as_str()).filter(|it| !it.is_empty());
        for row in 0..rows.remaining.min(PRINTED_ROWS.saturating_sub(before)) {
            let text = |&index: &usize| {
                text_at(&rows.columns[index], row, *timezone).unwrap_or("null".into())
            };
            let line =
                self.columns.iter().map(text).collect::<Vec<_>>().join(delimiter.unwrap_or("\t"));
            let entry = LogEntry::info(format!("Row {}:", grouped((before + row + 1) as u64)));
            host.log(LogEntry { row_data: Some(shortened(line, PRINTED_CHARS)), ..entry });
        }
        if (before..before + rows.remaining).contains(&PRINTED_ROWS) {
            let printed = grouped(PRINTED_ROWS as u64);
            host.log(LogEntry::info(format!("Only the first {printed} rows are printed.")));
        }
        Ok(())
    }
}
