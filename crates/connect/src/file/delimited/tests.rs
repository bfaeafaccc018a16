//! Whatever rows are written, and wherever the network cuts the bytes, the same rows come back.

use std::io::{BufReader, Cursor};

use arrow::array::AsArray;
use headrace_api::sync::FileType;
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

use super::*;

/// Each row with its line.
fn read(bytes: Vec<u8>, format: &FileFormat, chunk: usize) -> Result<Vec<(String, Vec<String>)>> {
    let bytes = Box::new(BufReader::with_capacity(chunk, Trickle(Cursor::new(bytes), chunk)));
    let mut file =
        Format::check(format)?.open(Input { name: "f".into(), size: None, bytes }, &[])?;
    let mut rows = Vec::new();
    while let Some(batch) = file.next_batch(3)? {
        for row in 0..batch.rows {
            let fields =
                batch.columns.iter().map(|cells| cells.values.as_string::<i32>().value(row));
            rows.push((batch.origin.describe(row), fields.map(Into::into).collect()));
        }
    }
    Ok(rows)
}

/// Gives at most this many bytes at a time.
struct Trickle(Cursor<Vec<u8>>, usize);

impl io::Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = buffer.len().min(self.1);
        self.0.read(&mut buffer[..length])
    }
}

const DELIMITERS: &[&str] = &[",", "|", "##@@", "、"];
const AWKWARD_TEXT: &str = "[ab ,|#@、。億\"\r\n]";

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(500)
    })]

    #[test]
    fn written_rows_read_back_with_their_lines(
        rows in (1..5_usize).prop_flat_map(|width| {
            let field = proptest::string::string_regex(&format!("{AWKWARD_TEXT}{{0,6}}")).unwrap();
            vec(vec((field, any::<bool>()), width), 0..8)
        }),
        delimiter in select(DELIMITERS),
        line_end in select(&["\n", "\r\n", "\n\n"][..]),
        ends_last_line: bool,
        encoding in select(&["UTF-8", "GBK"][..]),
        chunk in 1..40_usize,
    ) {
        let (mut text, mut expected) = (String::new(), Vec::new());
        for (index, row) in rows.iter().enumerate() {
            let write = |(field, quote_anyway): &(String, bool)| {
                let needs_quotes = field.contains(['"', '\r', '\n'])
                    || field.contains(delimiter)
                    || row.iter().all(|(field, _)| field.is_empty());
                match needs_quotes || *quote_anyway {
                    true => format!("\"{}\"", field.replace('"', "\"\"")),
                    false => field.clone(),
                }
            };
            let line = format!("line {}", text.matches('\n').count() + 1);
            expected.push((line, row.iter().map(|(field, _)| field.clone()).collect::<Vec<_>>()));
            text += &row.iter().map(write).collect::<Vec<_>>().join(delimiter);
            text += if index + 1 < rows.len() || ends_last_line { line_end } else { "" };
        }
        let bytes = text::encoding(encoding)?.encode(&text).0.into_owned();
        let format =
            FileFormat { delimiter: delimiter.into(), encoding: encoding.into(), ..Default::default() };

        prop_assert_eq!(read(bytes, &format, chunk)?, expected);
    }

    #[test]
    fn any_text_reads_the_same_however_it_arrives(
        text in proptest::string::string_regex(&format!("{AWKWARD_TEXT}{{0,40}}")).unwrap(),
        file_type in select(FileType::ALL),
        delimiter in select(DELIMITERS),
        chunk in 1..8_usize,
    ) {
        let format = FileFormat { file_type, delimiter: delimiter.into(), ..Default::default() };
        let outcome = |chunk| read(text.clone().into(), &format, chunk).map_err(|p| p.message);

        prop_assert_eq!(outcome(chunk), outcome(1000));
    }
}
