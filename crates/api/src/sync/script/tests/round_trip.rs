//! The form and the JSON are two views of one job, whatever has been typed into the form.

use super::*;
use crate::{sync::*, table::PartitionPart};

/// Pieces of text that a script's loose reading gives a meaning.
const PIECES: &[&str] = &[
    "id",
    "Orders",
    "金额",
    "7",
    "null",
    "true",
    " ",
    "\n",
    "\t",
    "*",
    ",",
    "/",
    "=",
    "'",
    "\"",
    "`",
    "\\",
    "$",
    "${",
    "}",
    "${bizdate}",
    "$bizdate",
    "${site}",
    "$site",
    "[0-9]",
    "(",
    ")",
    "“",
    "/*query*/",
    "//",
    "\u{0}",
    "\u{feff}",
    "UTF-8",
];

/// SplitMix64.
struct Dice(u64);

impl Dice {
    fn roll(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    fn below(&mut self, bound: usize) -> usize {
        self.roll() as usize % bound
    }

    fn flag(&mut self) -> bool {
        self.below(2) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn number(&mut self) -> u64 {
        let any = self.roll() >> self.below(64);
        self.pick(&[0, 1, 1000, 2_500_000, u64::MAX, any, any / 1000 * 1000])
    }

    fn small(&mut self) -> u32 {
        self.number() as u32
    }

    fn maybe<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.flag().then(|| make(self))
    }

    fn some<T>(&mut self, make: impl Fn(&mut Self) -> T) -> Vec<T> {
        (0..self.below(4)).map(|_| make(self)).collect()
    }

    fn text(&mut self) -> String {
        self.some(|dice| dice.pick(PIECES)).concat()
    }

    fn texts(&mut self) -> Vec<String> {
        self.some(Self::text)
    }
}

fn file_format(dice: &mut Dice) -> FileFormat {
    FileFormat {
        file_type: dice.pick(FileType::ALL),
        delimiter: dice.text(),
        line_delimiter: dice.text(),
        quote: dice.pick(&['"', '\'', '$', ' ', '“']),
        backslash_escapes: dice.flag(),
        trim: dice.flag(),
        encoding: dice.text(),
        compression: dice.pick(Compression::ALL),
        skip_lines: dice.small(),
        header: dice.flag(),
        null_text: dice.maybe(Dice::text),
        date_format: dice.text(),
        decimal_mark: dice.maybe(|dice| dice.pick(DecimalMark::ALL)),
        sheet: dice.text(),
        version: dice.maybe(|dice| dice.small()),
        partitions: dice.text(),
    }
}

fn reader(dice: &mut Dice) -> Reader {
    let database = DatabaseReader {
        source: dice.text(),
        database: dice.text(),
        zero_dates_as_null: dice.flag(),
        table: dice.text(),
        columns: dice.texts(),
        filter: dice.text(),
        split_key: dice.text(),
        query: dice.text(),
        session_sql: dice.texts(),
        shards: Vec::from_iter((0..dice.below(3)).map(|_| crate::shards::ShardSet {
            source: dice.text(),
            databases: dice.text(),
            tables: dice.text(),
        })),
        without_origin: dice.flag(),
        shard_filters: Default::default(),
        with_invisible: false,
    };
    let file_column = |dice: &mut Dice| FileColumn {
        field: match dice.below(3) {
            0 => Field::Index(dice.small()),
            1 => Field::Name(dice.text()),
            _ => Field::Constant(dice.text()),
        },
        value_type: dice.maybe(|dice| dice.pick(ValueType::ALL)),
        date_format: dice.text(),
    };
    let stream_column = |dice: &mut Dice| StreamColumn {
        value_type: dice.pick(ValueType::ALL),
        value: match dice.flag() {
            true => Generated::Constant(dice.text()),
            false => Generated::Random { from: dice.text(), to: dice.text() },
        },
        date_format: dice.text(),
    };
    match dice.below(6) {
        0 => Reader::Mysql(database),
        1 => Reader::Postgres(database),
        2 => Reader::Warehouse(WarehouseReader {
            table: dice.text(),
            partitions: dice.texts(),
            columns: dice.texts(),
            filter: dice.text(),
        }),
        3 => Reader::Stream(StreamReader {
            columns: dice.some(stream_column),
            rows_per_reader: dice.number(),
        }),
        _ => Reader::File(Box::new(FileReader {
            store: dice.pick(Store::ALL),
            source: dice.text(),
            paths: dice.texts(),
            allow_no_match: dice.flag(),
            format: file_format(dice),
            columns: dice.some(file_column),
        })),
    }
}

fn target(dice: &mut Dice) -> Target {
    let database = DatabaseTarget {
        source: dice.text(),
        database: dice.text(),
        table: dice.text(),
        mode: dice.pick(LoadMode::ALL),
        key: dice.texts(),
        update_columns: dice.texts(),
        default_for_null: dice.texts(),
        session_sql: dice.texts(),
        pre_sql: dice.texts(),
        post_sql: dice.texts(),
    };
    let level = |dice: &mut Dice| PartitionPart {
        column: dice.maybe(Dice::text).unwrap_or("dt".into()),
        value: dice.text(),
    };
    match dice.below(6) {
        0 => Target::Mysql(database),
        1 => Target::Postgres(database),
        2 => Target::Warehouse(WarehouseTarget {
            table: dice.text(),
            partition: dice.some(level),
            dynamic_partitions: dice.flag(),
            mode: dice.pick(WriteMode::ALL),
            key: dice.some(Dice::text),
            empty_as_null: dice.flag(),
        }),
        3 => Target::Stream(StreamTarget { print: dice.flag(), delimiter: dice.text() }),
        _ => Target::File(Box::new(FileTarget {
            store: dice.pick(Store::ALL),
            source: dice.text(),
            path: dice.text(),
            mode: dice.pick(FileMode::ALL),
            format: file_format(dice),
        })),
    }
}

fn step(dice: &mut Dice) -> Step {
    let (column, start, length, text) = (dice.small(), dice.small(), dice.small(), dice.text());
    match dice.below(9) {
        8 => Step::Mask { column: text, method: dice.pick(crate::mask::MaskMethod::ALL) },
        0 => Step::Filter { condition: text },
        1 => {
            Step::Replace { column: text, find: dice.text(), with: dice.text(), regex: dice.flag() }
        }
        2 => Step::Compute { name: text, expression: dice.text() },
        3 => Step::DxSubstr { column, start, length },
        4 => Step::DxPad { column, side: dice.pick(Side::ALL), length, filler: text },
        5 => Step::DxReplace { column, start, length, with: text },
        6 => Step::DxFilter { column, comparison: dice.pick(Comparison::ALL), value: text },
        _ => Step::DxDigest { column, digest: dice.pick(Digest::ALL), upper_case: dice.flag() },
    }
}

fn increment(dice: &mut Dice) -> Increment {
    let column = dice.text();
    let rule = match dice.below(3) {
        0 => NewRows::Cursor(CursorRule { column, overlap: dice.maybe(Dice::number) }),
        1 => NewRows::Window(WindowRule { column, from: dice.text(), to: dice.text() }),
        _ => NewRows::Files(FilesRule { changed: dice.pick(ChangedFiles::ALL) }),
    };
    Increment { rule, first_run: dice.pick(FirstRun::ALL), name: dice.text() }
}

fn job(dice: &mut Dice) -> SyncJob {
    SyncJob {
        reader: reader(dice),
        steps: dice.some(step),
        writer: Writer { target: target(dice), columns: dice.some(|dice| dice.maybe(Dice::text)) },
        channel: Channel {
            concurrency: dice.maybe(Dice::small),
            bytes_per_second: dice.maybe(Dice::number),
            rows_per_second: dice.maybe(Dice::number),
            dirty_limit: match dice.flag() {
                true => DirtyLimit::Rows(dice.number()),
                false => DirtyLimit::Share(dice.number() as f64 / dice.number().max(1) as f64),
            },
            retries: dice.maybe(Dice::small),
            execute_mode: crate::sync::ExecuteMode::ALL[usize::from(dice.flag())],
        },
        increment: dice.maybe(increment),
        source_columns: Vec::new(),
    }
}

#[test]
fn every_job_reads_back_from_its_json() {
    for seed in 0..5000 {
        let job = if seed == 0 { SyncJob::default() } else { job(&mut Dice(seed)) };
        let script = render(&job);
        let read = parse_draft(&script, &Params::new()).map(|read| read.job);
        assert_eq!(read, Ok(job), "seed {seed}: {script}");
    }
}

#[test]
fn an_ordinary_job_is_written_as_dataworks_would_and_without_defaults() {
    let script = json!({
        "type": "job", "version": "2.0",
        "steps": [
            {"stepType": "mysql", "name": "Reader", "category": "reader", "parameter": {
                "datasource": "shop", "table": "orders", "column": ["id", "'${bizdate}'"]}},
            {"stepType": "odps", "name": "Writer", "category": "writer", "parameter": {
                "table": "ods", "partition": "dt=${bizdate},site='eu/west'", "column": ["*"],
                "truncate": true}},
        ],
        "setting": {"speed": {"concurrent": 2, "throttle": true, "mbps": "1.5"}},
        "order": {"hops": [{"from": "Reader", "to": "Writer"}]},
    });
    assert_eq!(render(&parsed(&script).unwrap().job), format!("{script:#}"));
}
