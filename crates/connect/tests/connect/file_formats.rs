//! Decoding and splitting.

use headrace_api::sync::{FileColumn, FileFormat, FileType, HttpFileReader, Reader};
use headrace_testkit::HttpMock;

use crate::support::*;

fn csv() -> FileFormat {
    FileFormat::default()
}

fn text(delimiter: &str) -> FileFormat {
    FileFormat { file_type: FileType::Text, delimiter: delimiter.into(), ..csv() }
}

fn lines() -> FileFormat {
    FileFormat { file_type: FileType::Lines, ..csv() }
}

fn encoded(encoding: &str, format: FileFormat) -> FileFormat {
    FileFormat { encoding: encoding.into(), ..format }
}

#[tokio::test]
async fn files_split_into_their_exact_fields() {
    let null_text = |text: &str| FileFormat { null_text: Some(text.into()), ..csv() };
    let two_rows = || rows(&[["1", "a"], ["2", "b"]]);
    let cases: Vec<(&[u8], _, _)> = vec![
        (
            b"1,\"a,b\"\r\n2,\"x\ny\"\r\n3,\"say \"\"hi\"\"\"",
            csv(),
            rows(&[["1", "a,b"], ["2", "x\ny"], ["3", "say \"hi\""]]),
        ),
        (b"\n1,a\r\n\r\n  \n2,b\n\n", csv(), two_rows()),
        (b"1,a\r2,b\r", csv(), two_rows()),
        (b"1\ta\r2\tb", text(r"\t"), two_rows()),
        (b"00123, 5\" disk ,\n", csv(), rows(&[["00123", " 5\" disk ", ""]])),
        (
            b"1##@@a#b##@@c\n###@@\"##@@#",
            text("##@@"),
            rows(&[["1", "a#b", "c"], ["#", "\"", "#"]]),
        ),
        (b"a|b,\"c\r\nd\re\n \n", lines(), rows(&[["a|b,\"c"], ["d\re"], [" "]])),
        (b"\\N,\"\\N\",,\"\"", null_text(r"\N"), rows(&[["NULL", r"\N", "", ""]])),
        (b",\"\"", null_text(""), rows(&[["NULL", ""]])),
        (b"\x83\x7c|\xd6\xd0\n", encoded("GBK", text("|")), rows(&[["億", "中"]])),
        (b"\x95\x5c,\x83\x7c", encoded("Shift_JIS", csv()), rows(&[["表", "ポ"]])),
        (b"\xff\xfe1\0,\0\x2d\x4e\n\0", csv(), rows(&[["1", "中"]])),
        (b",\n1,a\n,,\n2,b\n,", csv(), two_rows()),
        (b",\n", null_text(r"\N"), rows(&[["", ""]])),
        (b"id, name\n1, a\n2, \"b\"", FileFormat { skip_header: true, ..csv() }, two_rows()),
        (
            b"id, name\n1,\"a, b\"",
            FileFormat { skip_header: true, ..csv() },
            rows(&[["1", "a, b"]]),
        ),
        (b"", csv(), vec![]),
        (b"id,name\n", FileFormat { skip_header: true, ..csv() }, vec![]),
    ];
    for (body, format, expected) in cases {
        assert_eq!(read_file(body, format).await.unwrap(), expected, "{}", body.escape_ascii());
    }
}

#[tokio::test]
async fn a_malformed_file_is_refused_with_its_line_and_its_setting() {
    let long_line = [&b"a\n"[..], &vec![b'x'; 17 << 20]].concat();
    let cases: Vec<(&[u8], _, _, _)> = vec![
        (b"1,\"x\ny\"\n2,\"open\n3,c\n", csv(), "file_type", "line 3 opens a quote"),
        (b"1,a\n2,\"open\n3,\"c\"\n", csv(), "file_type", "line 2 has a quoted field"),
        (
            b"GET /\n\nGET /?q=a|b\n",
            text("|"),
            "delimiter",
            "line 3 has 2 fields, but the first row has 1",
        ),
        (b"1,a\n2\n", csv(), "delimiter", "line 2 has 1 field,"),
        (&[b','; 10_000], csv(), "delimiter", "more than 10,000 fields"),
        (b"1,a\n2,\"b\n\xd6\xd0\"\n", csv(), "encoding", "line 3 is not valid UTF-8"),
        (b"1,a\n2,\xe4\xb8", csv(), "encoding", "line 2 is not valid UTF-8"),
        (b"1\0,\0a\0\n\0", csv(), "encoding", "UTF-16"),
        (b"1,a", encoded("UTF-9", csv()), "encoding", "not a known encoding"),
        (b"", FileFormat { skip_header: true, ..csv() }, "skip_header", "is empty"),
        (b"1,a", text("\n"), "delimiter", "line end"),
        (&long_line, lines(), "file_type", "line 2 starts a row of more than 16 MiB"),
    ];
    for (body, format, setting, words) in cases {
        assert_refused(read_file(body, format).await, &format!("format.{setting}"), words);
    }
}

#[tokio::test]
async fn columns_are_named_by_the_header_and_chosen_by_index() {
    let mock = HttpMock::start();
    mock.file("/data", "\u{feff}id, name ,\n1,a,x\n,,\n");
    let reader = |columns| {
        let format = FileFormat { skip_header: true, ..csv() };
        Reader::HttpFile(HttpFileReader {
            source: "shop".into(),
            path: "data".into(),
            format,
            columns,
        })
    };
    let chosen = reader(vec![
        FileColumn::Field(1),
        FileColumn::Constant("web".into()),
        FileColumn::Field(0),
    ]);

    let sample = web(&mock).preview(&chosen).await.unwrap();
    let names: Vec<_> = sample.columns.iter().map(|column| &column.name).collect();
    assert_eq!(names, ["id", "name", "_c2"]);

    let found = read(&*web(&mock), &chosen, ONE_READER).await.unwrap();
    assert_eq!(found.rows(), rows(&[["a", "web", "1"]]));
    assert!(found.log.contains("leaves out 1 field"), "{}", found.log);
    assert!(found.log.contains("Skipped 1 line of nothing but delimiters"), "{}", found.log);

    let beyond = read(&*web(&mock), &reader(vec![FileColumn::Field(3)]), ONE_READER).await;
    assert_refused(beyond, "columns", "line 1 has 3 fields");
}
