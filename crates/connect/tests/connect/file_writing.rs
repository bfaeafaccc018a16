//! A written file appears whole or not at all, and reads back the same.

use std::{fs, os::unix::fs::symlink};

use arrow::array::RecordBatch;
use async_trait::async_trait;
use headrace_api::{
    Result,
    job::Place,
    source::SourceColumn,
    sync::{Compression, DecimalMark, FileFormat, FileMode, FileTarget, FileType, Target},
    table::Column,
};
use headrace_connect::{Refusal, Staged, local_files};
use headrace_testkit::TestS3;
use proptest::{prelude::*, strategy::ValueTree, test_runner::TestRunner};

use crate::{disk::*, support::*};

/// Either kind of place that takes files.
enum Shelf {
    Disk(Disk),
    S3(TestS3),
}

impl Shelf {
    async fn both() -> [Self; 2] {
        [Self::Disk(Disk::new()), Self::S3(TestS3::start().await)]
    }

    fn locate(&self, name: &str) -> (Place, String) {
        match self {
            Self::Disk(disk) => (disk.place(), disk.path(name)),
            Self::S3(s3) => (place(s3.connection(), s3.credentials()), name.into()),
        }
    }

    async fn write(
        &self,
        name: &str,
        mode: FileMode,
        format: &FileFormat,
        rows: &mut dyn Staged,
    ) -> Result<()> {
        let (place, path) = self.locate(name);
        let target = FileTarget { path, mode, format: format.clone(), ..FileTarget::default() };
        let target = destination(&place, Target::File(Box::new(target)), &[]);
        target.columns().await?;
        target.load(rows).await.map(drop)
    }

    async fn write_one(&self, name: &str, mode: FileMode, value: &str) -> Result<()> {
        let mut row = TestRows::new(&["v"], rows(&[[value]]));
        self.write(name, mode, &FileFormat::default(), &mut row).await
    }

    async fn read(&self, name: &str, format: &FileFormat) -> Read {
        let (place, path) = self.locate(name);
        let source = headrace_connect::open(&place, control()).unwrap();
        read(&*source, &file(&path, format.clone()), ONE_READER).await.unwrap()
    }

    /// Hidden files included.
    async fn names(&self) -> Vec<String> {
        match self {
            Self::S3(s3) => s3.list().await,
            Self::Disk(disk) => {
                let found =
                    ["**/.*", "**"].map(|all| local_files(&disk.path(all)).unwrap()).concat();
                found
                    .iter()
                    .map(|path| path.strip_prefix(disk.root()).unwrap().display().to_string())
                    .collect()
            }
        }
    }
}

fn typed(columns: &[(&str, &str)], rows: Vec<Row>) -> TestRows {
    let column =
        |(name, kind): &(&str, &str)| SourceColumn::new(*name, *kind, kind.parse().unwrap());
    TestRows { columns: columns.iter().map(column).collect(), ..TestRows::new(&[], rows) }
}

async fn written(format: FileFormat, rows: &mut TestRows) -> Vec<u8> {
    let shelf = Shelf::Disk(Disk::new());
    shelf.write("a", FileMode::Refuse, &format, rows).await.unwrap();
    fs::read(shelf.locate("a").1).unwrap()
}

#[tokio::test]
async fn random_text_reads_back_the_same_in_every_format() {
    let pieces =
        ["a", ",", "#", "@", "\"", "'", "\\", "\\N", "N", "\n", "\r", " ", "\t", "中", "億"];
    let text = prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..4)
        .prop_map(|it| it.concat());
    let table =
        prop::collection::vec(prop::collection::vec(prop::option::weighted(0.9, text), 3), 400);
    let table = table.new_tree(&mut TestRunner::deterministic()).unwrap().current();
    let base = FileFormat { header: true, null_text: Some(r"\N".into()), ..FileFormat::default() };
    let with = |change: fn(&mut FileFormat)| {
        let mut format = base.clone();
        change(&mut format);
        format
    };
    let formats = [
        base.clone(),
        with(|it| (it.null_text, it.trim) = (Some(String::new()), true)),
        with(|it| (it.quote, it.backslash_escapes) = ('\'', true)),
        with(|it| (it.delimiter, it.line_delimiter) = ("##".into(), "@@".into())),
        with(|it| (it.encoding, it.delimiter) = ("GBK".into(), "|".into())),
        with(|it| (it.encoding, it.compression) = ("UTF-16BE".into(), Compression::Gzip)),
        with(|it| (it.line_delimiter, it.compression) = (r"\r\n".into(), Compression::Bzip2)),
        with(|it| (it.delimiter, it.compression) = (r"\t".into(), Compression::Zstd)),
        with(|it| (it.file_type, it.delimiter) = (FileType::Text, "##".into())),
        of_type(FileType::Parquet),
        with(|it| (it.file_type, it.compression) = (FileType::Parquet, Compression::Gzip)),
        with(|it| (it.file_type, it.compression) = (FileType::Parquet, Compression::Zstd)),
    ];
    for shelf in Shelf::both().await {
        for format in &formats {
            let mut staged =
                TestRows { batch_rows: 70, ..TestRows::new(&["x", "y", "z"], table.clone()) };
            shelf.write("out/a b+c", FileMode::Overwrite, format, &mut staged).await.unwrap();

            let refused = staged.refused();
            assert_eq!(refused.is_empty(), format.file_type != FileType::Text);
            let kept = (0..).zip(&table).filter(|(row, _)| !refused.contains(row));
            let kept: Vec<Row> = kept.map(|(_, row)| row.clone()).collect();
            let read = shelf.read("out/a b+c", format).await.rows();
            let first_difference = read.iter().zip(&kept).find(|(read, kept)| read != kept);
            assert_eq!((first_difference, read.len()), (None, kept.len()), "{format:?}");
            assert!(kept.len() > 50);
        }
    }
}

#[tokio::test]
async fn values_are_spelled_exactly_or_refused() {
    let mut texts = TestRows::new(&["a", "b c"], rows(&[["NULL", ""], [r"\N", "x,\"y\""]]));
    let header = FileFormat { header: true, ..FileFormat::default() };
    assert_eq!(written(header, &mut texts).await, b"a,b c\n,\"\"\n\\N,\"x,\"\"y\"\"\"\n");

    let columns = [("d", "DECIMAL(4,2)"), ("b", "BINARY"), ("t", "TIMESTAMP")];
    let values =
        rows(&[["1.50", "é", "2027-11-07 06:30:00.5"], ["2.00", "", "2027-11-07 00:00:00"]]);
    let comma = FileFormat { decimal_mark: Some(DecimalMark::Comma), ..FileFormat::default() };
    let expected = "\"1,50\",\\xc3a9,2027-11-07 06:30:00.500000+00:00\n\"2,00\",\\x,2027-11-07 00:00:00+00:00\n";
    assert_eq!(written(comma, &mut typed(&columns, values.clone())).await, expected.as_bytes());

    let mut dates = typed(&columns, values);
    let by_day = FileFormat { date_format: "dd.MM.yyyy".into(), ..FileFormat::default() };
    assert_eq!(written(by_day, &mut dates).await, b"2.00,\\x,07.11.2027\n");
    assert_eq!((dates.refused(), dates.refusals[0].column), (vec![0], Some(2)));

    let mut names = TestRows::new(&["a", "b"], rows(&[["1", "😀"], ["2", "¥"], ["3", "ア"]]));
    let japanese = FileFormat { encoding: "Shift_JIS".into(), ..FileFormat::default() };
    assert_eq!(written(japanese, &mut names).await, b"3,\x83\x41\n");
    assert_eq!((names.refused(), names.refusals[0].column), (vec![0, 1], Some(1)));
}

#[tokio::test]
async fn parquet_keeps_the_types() {
    let columns = [
        ("i", "TINYINT"),
        ("d", "DECIMAL(38,2)"),
        ("f", "FLOAT"),
        ("day", "DATE"),
        ("at", "DATETIME"),
        ("t", "TIMESTAMP"),
    ];
    let at = "2027-03-14T02:30:00.123456";
    let values = rows(&[["-128", "1.10", "0.1", "0001-01-01", at, &format!("{at}Z")], ["NULL"; 6]]);
    let (shelf, format) = (Shelf::Disk(Disk::new()), of_type(FileType::Parquet));
    for values in [values, Vec::new()] {
        shelf
            .write("a", FileMode::Overwrite, &format, &mut typed(&columns, values.clone()))
            .await
            .unwrap();
        let read = shelf.read("a", &format).await;
        let types: Vec<_> = read.columns.iter().map(|it| it.column_type.to_string()).collect();
        assert_eq!((types, read.rows()), (columns.map(|it| it.1.into()).into(), values));
    }
}

#[tokio::test]
async fn each_mode_touches_only_the_path_s_own_files() {
    for shelf in Shelf::both().await {
        let others = ["out/a.csv.bak", "out/a2.csv", "out/a__2027.csv", "out/a_old/a.csv"];
        for other in others {
            shelf.write_one(other, FileMode::Refuse, "other").await.unwrap();
        }
        let ours =
            async || sorted(shelf.read("out/a__*T*Z_*.csv", &FileFormat::default()).await.rows());
        shelf.write_one("out/a.csv", FileMode::Append, "x").await.unwrap();
        shelf.write_one("out/a.csv", FileMode::Append, "y").await.unwrap();
        assert_eq!(ours().await, rows(&[["x"], ["y"]]));
        assert_refused(
            shelf.write_one("out/a.csv", FileMode::Refuse, "z").await,
            "target.path",
            "exists",
        );

        shelf.write_one("out/a.csv", FileMode::Overwrite, "v").await.unwrap();
        shelf.write_one("out/a.csv", FileMode::Overwrite, "w").await.unwrap();

        assert_eq!(shelf.names().await, [&["out/a.csv"][..], &others].concat());
        assert_eq!(shelf.read("out/a.csv", &FileFormat::default()).await.rows(), rows(&[["w"]]));
    }
}

/// More than one part of an upload.
fn large() -> TestRows {
    let row = |n: usize| vec![Some(n.to_string()), Some("a".repeat(100_000))];
    TestRows { batch_rows: 10, ..TestRows::new(&["n", "v"], (0..180).map(row).collect()) }
}

#[tokio::test]
async fn a_load_that_fails_leaves_nothing_behind() {
    let format = FileFormat::default();
    for shelf in Shelf::both().await {
        shelf.write_one("a", FileMode::Refuse, "old").await.unwrap();
        for mut failing in [
            TestRows { fail_after: Some(180), ..large() },
            TestRows { deny_confirm: true, ..large() },
        ] {
            shelf.write("a", FileMode::Overwrite, &format, &mut failing).await.unwrap_err();
            assert_eq!(shelf.names().await, ["a"]);
            assert_eq!(shelf.read("a", &format).await.rows(), rows(&[["old"]]));
            if let Shelf::S3(s3) = &shelf {
                assert_eq!(s3.open_uploads("a").await, 0);
            }
        }
        shelf.write("a", FileMode::Overwrite, &format, &mut large()).await.unwrap();
        assert!(shelf.read("a", &format).await.rows() == large().rows);
    }
}

/// Lets another job write the same path at the last moment.
struct Raced<'a>(TestRows, &'a Shelf, &'a str);

#[async_trait]
impl Staged for Raced<'_> {
    fn columns(&self) -> &[SourceColumn] {
        self.0.columns()
    }

    fn convert_to(&mut self, columns: Vec<Column>) -> Result<()> {
        self.0.convert_to(columns)
    }

    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        self.0.next().await
    }

    fn refuse(&mut self, refusal: Refusal) -> Result<()> {
        self.0.refuse(refusal)
    }

    async fn confirm(&mut self) -> Result<()> {
        self.1.write_one(self.2, FileMode::Refuse, "rival").await.unwrap();
        self.0.confirm().await
    }
}

#[tokio::test]
async fn refuse_holds_in_a_race() {
    let format = FileFormat::default();
    for shelf in Shelf::both().await {
        for (name, staged) in [("small", TestRows::new(&["v"], rows(&[["v"]]))), ("large", large())]
        {
            let mut raced = Raced(staged, &shelf, name);
            let outcome = shelf.write(name, FileMode::Refuse, &format, &mut raced).await;
            assert_refused(outcome, "target.path", "exists already");
            assert_eq!(shelf.read(name, &format).await.rows(), rows(&[["rival"]]));
        }
    }
}

#[tokio::test]
async fn nothing_is_written_outside() {
    let (outside, [disk, s3]) = (Disk::new(), Shelf::both().await);
    outside.put("kept", "kept");
    symlink(outside.root(), disk.locate("folder").1).unwrap();
    symlink(outside.path("kept"), disk.locate("link").1).unwrap();
    let climbing = format!("../{}/a", outside.root().file_name().unwrap().display());
    for (shelf, path, words) in [
        (&disk, outside.path("a").as_str(), "serve --allow-write DIR"),
        (&disk, &climbing, "leads outside"),
        (&disk, "folder/a", "leads outside"),
        (&disk, "folder/new/a", "leads outside"),
        (&disk, "link", "a link"),
        (&disk, "..", "a folder"),
        (&disk, "new/", "not one file's"),
        (&s3, "../a", "`..`"),
        (&s3, "*.csv", "not one file's"),
    ] {
        assert_refused(shelf.write_one(path, FileMode::Overwrite, "v").await, "target.path", words);
    }
    assert_eq!(fs::read(outside.path("kept")).unwrap(), b"kept");
    assert_eq!(Shelf::Disk(outside).names().await, ["kept"]);
}
