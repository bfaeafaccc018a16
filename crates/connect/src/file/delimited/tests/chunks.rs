//! Where a chunk ends never changes the rows.

use proptest::{
    collection::vec,
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};

use super::*;
use crate::file::delimited::{
    dialect::Dialect,
    split::{Splitter, complete_rows},
};

const PIECES: &[&str] = &["a", "億", " ", ",", "|", "\"", "\"\"", "\\", "\n", "\r\n", "\r", ";"];

fn config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(48), failure_persistence: None, ..Config::default() }
}

fn texts(most_pieces: usize) -> impl Strategy<Value = String> {
    vec(select(PIECES), 0..most_pieces).prop_map(|pieces| pieces.concat())
}

fn formats() -> impl Strategy<Value = FileFormat> {
    let delimiters = (select(&[",", "||", "億"][..]), select(&["", "", ";\n"][..]));
    (delimiters, any::<[bool; 2]>()).prop_map(|((delimiter, end), [trim, backslash_escapes])| {
        FileFormat {
            delimiter: delimiter.into(),
            line_delimiter: end.into(),
            trim,
            backslash_escapes,
            ..FileFormat::default()
        }
    })
}

proptest! {
    #![proptest_config(config(400))]

    #[test]
    fn any_start_of_any_text_is_cut_where_a_row_ends(text in texts(90), format in formats(), is_csv: bool) {
        let file_type = if is_csv { FileType::Csv } else { FileType::Text };
        let dialect = Dialect::new(&FileFormat { file_type, ..format }).unwrap();
        let mut splitter = Splitter::new(&dialect, text.as_bytes(), true);
        let mut ends = vec![(0, 0)];
        while splitter.next_row().is_some() {
            ends.push((splitter.at, splitter.lines));
        }
        for length in 0..=text.len() {
            let found = complete_rows(&text.as_bytes()[..length], &dialect);
            prop_assert!(ends.contains(&found), "{found:?} of {length} is not among {ends:?}");
            prop_assert!(ends.iter().all(|(end, _)| *end <= found.0 || *end >= length));
        }
    }
}

proptest! {
    #![proptest_config(config(10))]

    #[test]
    fn written_rows_read_back_in_chunks_of_any_size(
        values in vec(texts(12), 50),
        format in formats(),
        chunk_bytes in prop_oneof![1..200_usize, 20_000..40_000_usize],
        encoding in select(&["UTF-8", "GBK"][..]),
    ) {
        let end = if format.line_delimiter.is_empty() { "\r\n" } else { &format.line_delimiter };
        let (mut body, mut rows, mut lines, mut line) = (String::new(), Table::new(), Vec::new(), 1);
        for (id, value) in (0..7500).zip(values.iter().cycle()) {
            let escaped = if format.backslash_escapes { value.replace('\\', r"\\") } else { value.clone() };
            let (delimiter, quoted) = (&format.delimiter, escaped.replace('"', "\"\""));
            body += &format!("{id}{delimiter}\"{quoted}\"{delimiter}5\" disk{end}");
            rows.push(vec![id.to_string(), value.clone(), "5\" disk".into()]);
            lines.push(line);
            let inner = value.replace("\r\n", "\n").matches(['\n', '\r']).count() as u64;
            line += 1 + if format.line_delimiter.is_empty() { inner } else { 0 };
        }
        let (bytes, ..) = super::super::text::encoding(encoding).unwrap().encode(&body);
        let found = Job { format, chunk_bytes, ..csv() }.encoded(encoding).read(bytes).unwrap();
        prop_assert!(found.rejects.is_empty() && found.rows == rows && found.lines == lines);
    }
}

#[test]
fn batches_stay_small_however_wide_or_long_the_rows() {
    let wide = format!("{}\n", vec!["7"; 200].join(",")).repeat(6000);
    let long = format!("1,\"{}\"\n", "long line\n".repeat(1 << 20)).repeat(2);
    for (body, rows, most_bytes) in [(wide, 6000, 8 << 20), (long, 2, 21 << 20)] {
        let mut found = 0;
        for split in scan(csv().files(&[body]), Parallelism::up_to(2), &[]).unwrap().splits {
            let mut sink = |batch: Batch| {
                let bytes: usize =
                    batch.columns.iter().map(|cells| cells.values.get_buffer_memory_size()).sum();
                assert!(bytes < most_bytes, "{bytes}");
                found += batch.rows;
                Ok(())
            };
            split.read(&mut sink).unwrap();
        }
        assert_eq!(found, rows);
    }
}
