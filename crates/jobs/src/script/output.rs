//! Turns what a script prints into a log of bounded size: its start as it comes, and its end.

use std::{collections::VecDeque, sync::LazyLock};

use headrace_api::{Secret, job::LogEntry, words::count};
use regex::Regex;

const START_BYTES: usize = 1 << 20;
const END_BYTES: usize = 64 << 10;
/// The rest of a longer line is left out.
const LINE_BYTES: usize = 8 << 10;
/// Lines that come together share an entry, up to these sizes.
const ENTRY_LINES: usize = 50;
const ENTRY_BYTES: usize = 16 << 10;
/// What a line counts for at least, which bounds the number of entries.
const LEAST_BYTES: usize = 64;

/// A terminal's colours and movements, and the control characters but for the tab.
static UNPRINTABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\x1b\[[0-?]*[ -/]*[@-~]|[\p{Cc}&&[^\t]]").expect("the pattern is valid")
});

pub(super) struct Output<L> {
    log: L,
    token: Option<Secret>,
    /// The line that has not ended yet, and whether some of it is missing.
    line: Vec<u8>,
    is_cut: bool,
    unlogged: Vec<String>,
    start_bytes: usize,
    end: VecDeque<String>,
    end_bytes: usize,
    left_out: u64,
}

fn weight(line: &str) -> usize {
    line.len().max(LEAST_BYTES)
}

impl<L: FnMut(LogEntry)> Output<L> {
    pub fn new(token: Option<Secret>, log: L) -> Self {
        let (line, unlogged, end) = Default::default();
        let (start_bytes, end_bytes, left_out) = Default::default();
        Self { log, token, line, is_cut: false, unlogged, start_bytes, end, end_bytes, left_out }
    }

    pub fn add(&mut self, bytes: &[u8]) {
        for part in bytes.split_inclusive(|byte| *byte == b'\n') {
            let text = part.strip_suffix(b"\n").unwrap_or(part);
            let room = LINE_BYTES - self.line.len();
            self.is_cut |= text.len() > room;
            self.line.extend(&text[..text.len().min(room)]);
            if text.len() < part.len() {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        let line = self.printable();
        if self.start_bytes < START_BYTES {
            self.start_bytes += weight(&line);
            self.push(line);
            if self.start_bytes >= START_BYTES {
                self.warn("The log is full. The last lines follow once the script has ended.");
            }
            return;
        }
        self.end_bytes += weight(&line);
        self.end.push_back(line);
        while self.end_bytes > END_BYTES
            && let Some(oldest) = self.end.pop_front()
        {
            self.end_bytes -= weight(&oldest);
            self.left_out += 1;
        }
    }

    /// Takes the line. Of a progress bar that redraws itself, its last state is kept.
    fn printable(&mut self) -> String {
        let bytes = std::mem::take(&mut self.line);
        let text = String::from_utf8_lossy(&bytes);
        let last = text.trim_end_matches('\r').rsplit('\r').next().unwrap_or_default();
        let mut line = UNPRINTABLE.replace_all(last, "").into_owned();
        if let Some(token) = self.token.as_ref().filter(|it| line.contains(it.expose())) {
            line = line.replace(token.expose(), "<token>");
        }
        if std::mem::take(&mut self.is_cut) { line + " …" } else { line }
    }

    fn push(&mut self, line: String) {
        self.unlogged.push(line);
        let bytes: usize = self.unlogged.iter().map(String::len).sum();
        if self.unlogged.len() >= ENTRY_LINES || bytes >= ENTRY_BYTES {
            self.flush();
        }
    }

    /// Logs the whole lines so far, as row data: the server decides who may read them.
    pub fn flush(&mut self) {
        if !self.unlogged.is_empty() {
            let row_data = Some(std::mem::take(&mut self.unlogged).join("\n"));
            (self.log)(LogEntry { row_data, ..LogEntry::info("") });
        }
    }

    fn warn(&mut self, message: &str) {
        self.flush();
        (self.log)(LogEntry::warn(message));
    }

    pub fn finish(mut self) {
        if !self.line.is_empty() {
            self.end_line();
        }
        if self.left_out > 0 {
            self.warn(&format!("Left out: {}.", count(self.left_out, "line")));
        }
        std::mem::take(&mut self.end).into_iter().for_each(|line| self.push(line));
        self.flush();
    }
}
