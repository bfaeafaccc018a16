//! A format for a file that nobody has described yet.

use headrace_api::{
    Result,
    sync::{FileFormat, FileType},
};

use super::{
    dialect::{Dialect, escape},
    start::{Sample, USUAL_DELIMITERS, is_blank, named_delimiter},
    stream::Stream,
};
use crate::file::header::{self, commonest};

const MOST_TITLE_ROWS: usize = 10;

/// Keeps all of `stated` but file type, delimiter, lines to skip and header.
pub fn format(stream: &mut Stream, stated: &FileFormat) -> Result<FileFormat> {
    let named = named_delimiter(stream);
    let skip_lines = u32::from(named.is_some());
    stream.skip_lines(skip_lines.into())?;
    let mut delimiters = Vec::from_iter(named);
    if delimiters.is_empty() {
        delimiters
            .extend(["\u{1}"].iter().chain(&USUAL_DELIMITERS).map(|usual| (*usual).to_owned()));
        delimiters.push(stream.dialect.delimiter.clone());
        if let Some(long) = long_delimiter(stream.place().text) {
            // `||` would otherwise lose to `|`, which gives more fields.
            delimiters.retain(|short| !long.contains(short));
            delimiters.insert(0, long);
        }
    }
    let attempt = |file_type, delimiter: &str| {
        let format = FileFormat {
            file_type,
            delimiter: escape(delimiter),
            skip_lines,
            header: false,
            ..stated.clone()
        };
        let (ends, own) = (&stream.dialect, Dialect::new(&format).ok()?);
        let lone_cr_ends_line = ends.lone_cr_ends_line;
        let dialect =
            Dialect { line_delimiter: ends.line_delimiter.clone(), lone_cr_ends_line, ..own };
        Some((format, Sample::of(stream, &dialect)))
    };
    // Quotes are taken for ordinary characters only if no delimiter makes sense of them.
    let best = [FileType::Csv, FileType::Text].into_iter().find_map(|file_type| {
        let attempts = delimiters.iter().filter_map(|delimiter| attempt(file_type, delimiter));
        let scored =
            attempts.filter_map(|(format, sample)| Some((score(&sample)?, format, sample)));
        scored.rev().max_by_key(|(score, ..)| *score).map(|(_, format, sample)| (format, sample))
    });
    let one_column = || {
        attempt(FileType::Csv, ",").filter(|(_, sample)| {
            stream.name.to_lowercase().contains(".csv")
                && is_clean(sample)
                && sample.rows.iter().all(|row| row.len() <= 1)
        })
    };
    let Some((mut format, sample)) = best.or_else(one_column) else {
        return Ok(FileFormat {
            file_type: FileType::Lines,
            skip_lines: 0,
            header: false,
            ..stated.clone()
        });
    };
    if let Some(at) = header::propose(&sample.rows) {
        format.header = true;
        format.skip_lines += sample.starts[at].1 as u32;
    }
    Ok(format)
}

fn is_clean(sample: &Sample) -> bool {
    sample.fault.is_none() && sample.misquoted * 10 <= sample.rows.len()
}

/// How many rows agree on their fields, and on how many. `None` unless nearly all below the titles do.
fn score(sample: &Sample) -> Option<(usize, usize)> {
    let widths: Vec<_> = sample.rows.iter().filter(|row| !is_blank(row)).map(Vec::len).collect();
    let usual = commonest(widths.iter().copied().filter(|width| *width > 1))?;
    let titles = widths.iter().take(MOST_TITLE_ROWS).take_while(|width| **width < usual).count();
    let agreeing = widths.iter().filter(|width| **width == usual).count();
    let is_table = agreeing * 4 >= (widths.len() - titles) * 3 && (titles == 0 || agreeing > 1);
    (is_table && is_clean(sample)).then_some((agreeing, usual))
}

/// A run of marks such as `||` or `##@@`, if the first line has no other.
fn long_delimiter(head: &[u8]) -> Option<String> {
    let line = head.split(|byte| matches!(byte, b'\n' | b'\r')).next()?;
    let mut runs = line.split(|byte| !b"|#@~^$&*!".contains(byte)).filter(|run| !run.is_empty());
    let first = runs.next().filter(|first| (2..=8).contains(&first.len()))?;
    runs.all(|run| run == first).then(|| String::from_utf8_lossy(first).into_owned())
}
