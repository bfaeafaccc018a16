//! Each setting, and files that break the rules.

use super::*;

#[test]
fn files_split_into_their_exact_fields() {
    let two_rows = || table(&[["1", "a"], ["2", "b"]]);
    let ended = |job: Job, end: &str| job.with(|format| format.line_delimiter = end.into());
    let cases: Vec<(&[u8], _, _)> = vec![
        (
            b"1,\"a,b\"\r\n2,\"x\ny\"\r\n3,\"say \"\"hi\"\"\"",
            csv(),
            table(&[["1", "a,b"], ["2", "x\ny"], ["3", "say \"hi\""]]),
        ),
        (b"\n1,a\r\n\r\n  \n2,b\n\n", csv(), two_rows()),
        (b"1,a\r2,b\r", csv(), two_rows()),
        (b"1\ta\r2\tb", text(r"\t"), two_rows()),
        (b"1\x01a\n2\x01b\x1a", text(r"\u0001"), two_rows()),
        (
            b"00123, 5\" disk ,12345678901234567890\n",
            csv(),
            table(&[["00123", " 5\" disk ", "12345678901234567890"]]),
        ),
        (
            b"1##@@a#b##@@c\n###@@\"##@@#",
            text("##@@"),
            table(&[["1", "a#b", "c"], ["#", "\"", "#"]]),
        ),
        (b"a|b,\"c\r\nd\re\n \n", lines(), table(&[["a|b,\"c"], ["d\re"], [" "]])),
        (b"\\N,\"\\N\",,\"\"", csv().null(r"\N"), table(&[["NULL", r"\N", "", ""]])),
        (b",\"\"", csv().null(""), table(&[["NULL", ""]])),
        (b"a\n\nb\n", csv().null(""), table(&[["a"], ["NULL"], ["b"]])),
        (b"\x83\x7c|\xd6\xd0\n", text("|").encoded("GBK"), table(&[["億", "中"]])),
        (b"\x95\x5c,\x83\x7c", csv().encoded("Shift_JIS"), table(&[["表", "ポ"]])),
        (b"\xff\xfe1\0,\0\x2d\x4e\n\0", csv(), table(&[["1", "中"]])),
        (b"\xef\xbb\xbf\xe4\xb8\xad", csv().encoded("GBK"), table(&[["中"]])),
        (b",\n1,a\n,,\n2,b\n,", csv(), two_rows()),
        (b",\n", csv().null(r"\N"), table(&[["", ""]])),
        (b"1|a|\n2|b|\n", ended(text("|"), r"|\n"), two_rows()),
        (b"1,x\ny;;2,\"b;;\";;\n", ended(csv(), ";;"), table(&[["1", "x\ny"], ["2", "b;;"]])),
        (b"1,a\n2,b\n", ended(csv(), r"\r\n"), two_rows()),
        (b"'a,''b',\"", csv().with(|format| format.quote = '\''), table(&[["a,'b", "\""]])),
        (
            br#""a\"b\\","c\nd",\N"#,
            csv().with(|format| format.backslash_escapes = true).null(r"\N"),
            table(&[["a\"b\\", "c\nd", "NULL"]]),
        ),
        (
            b" 1 ,\t\" a, \" , \\N\n",
            csv().with(|format| format.trim = true).null(r"\N"),
            table(&[["1", " a, ", "NULL"]]),
        ),
        (b"it's \"open\n\n1,a\n2,b", csv().with(|format| format.skip_lines = 2), two_rows()),
        (b"a,b\nc;d\n", text("^^").listing([Field::Index(0)]), table(&[["a,b"], ["c;d"]])),
        (b"a;b\nc;d\n", csv().filling(&[("line", ColumnType::String)]), table(&[["a;b"], ["c;d"]])),
        (b"", csv(), vec![]),
        (b"id,name\n", csv().header(), vec![]),
    ];
    for (body, job, expected) in cases {
        let found = job.read(body).unwrap_or_else(|e| panic!("{}: {e}", body.escape_ascii()));
        assert_eq!((found.rows, found.rejects), (expected, vec![]), "{}", body.escape_ascii());
    }
}

#[test]
fn a_malformed_file_is_refused_with_its_line_and_its_setting() {
    let long_line = [&b"a\n"[..], &vec![b'x'; 17 << 20]].concat();
    let late = |end: &[u8]| [&b"1,\"a\nb\"\n".repeat(20_000), end].concat();
    let (late_quote, late_byte) = (late(b"2,\"open\n"), late(b"2,\xff\n"));
    let cases: Vec<(&[u8], _, _, _)> = vec![
        (b"1,\"x\ny\"\n2,\"open\n3,c\n", csv(), "file_type", "line 3 opens a quote"),
        (b"1,a\n2,\"open\n3,\"c\"\n", csv(), "file_type", "line 2 opens a quote"),
        (&late_quote, csv(), "file_type", "line 40,001 opens a quote"),
        (&late_byte, csv(), "encoding", "line 40,001 is not valid UTF-8"),
        (&[b','; 10_000], csv(), "delimiter", "10,000 fields or more"),
        (b"1,a\n2,\"b\n\xd6\xd0\"\n", csv(), "encoding", "line 3 is not valid UTF-8"),
        (b"1,a\n2,\xe4\xb8", csv(), "encoding", "line 2 is not valid UTF-8"),
        (b"1,a\n2,\x81\n3,c", csv().encoded("GBK"), "encoding", "line 2 is not valid GBK"),
        (b"1\0,\0a\0\n\0", csv(), "encoding", "UTF-16"),
        (b"1,a", csv().encoded("UTF-9"), "encoding", "not a known encoding"),
        (b"", csv().header(), "header", "is empty"),
        (b"1,a", text("\n"), "delimiter", "line end"),
        (
            b"1,a\n2,b\n",
            csv().with(|format| format.line_delimiter = "~".into()),
            "line_delimiter",
            "has lines",
        ),
        (&long_line, text(r"\u0001"), "file_type", "line 2 starts a row of more than 16 MiB"),
    ];
    for (body, job, setting, words) in cases {
        assert_refused(job.read(body), &format!("format.{setting}"), words);
    }
    assert_refused(csv().read("<!DOCTYPE html>\n<p>Sign in"), "paths", "web page");
}

#[test]
fn a_row_that_does_not_split_like_the_others_is_dirty() {
    let body = "1,a,x\n2,b,c,y\n3,c\n4,\"d\"e,z\n5,f,g,\n6,g,w\n";
    for job in [csv(), csv().listing([0, 1, 2].map(Field::Index))] {
        let found = job.read(body).unwrap();
        assert_eq!(found.rows, table(&[["1", "a", "x"], ["6", "g", "w"]]));
        assert_eq!(
            found.rejects,
            [
                "0.csv, line 2: It has 4 fields, and the file's other rows have 3.",
                "0.csv, line 3: It has 2 fields, and the file's other rows have 3.",
                "0.csv, line 4: It has text after the quote that closes a field.",
                "0.csv, line 5: It has 4 fields, and the file's other rows have 3.",
            ]
        );
    }
}

#[test]
fn fields_are_chosen_by_index_by_name_or_as_constants() {
    let body = "\u{feff}id, Full Name ,,more\n1,a,x,y\n";
    assert_eq!(csv().header().read(body).unwrap().names, ["id", "Full Name", "_c2", "more"]);

    let chosen = [Field::Name("full_name".into()), Field::Constant("web".into()), Field::Index(0)];
    let found = csv().listing(chosen).read(body).unwrap();
    assert_eq!(found.rows, table(&[["a", "web", "1"]]));
    assert!(found.log.contains("leaves out 2 fields of `0.csv`: `_c2`, `more`"), "{}", found.log);

    assert_refused(csv().header().listing([Field::Index(4)]).read(body), "columns", "has 4 fields");
    let named = |name: &str| csv().listing([Field::Name(name.into())]);
    assert_refused(named("city").read(body), "columns", "has no column `city`");
    assert_refused(named("a").read("a,a\n1,2\n"), "columns", "more than once");
    assert_eq!(named("A").read("a,A\n1,2\n").unwrap().rows, table(&[["2"]]));
}

#[test]
fn later_files_follow_the_first_header() {
    let job = csv().header();
    let found = job.read_all(&["id,name\n1,a\n", "Name;ID;new\nb;2;x\n", "id,name\n"]).unwrap();
    assert_eq!(found.rows, table(&[["1", "a"], ["2", "b"]]));
    assert!(found.log.contains("1 field of `1.csv`: `new`"), "{}", found.log);

    assert_refused(
        job.read_all(&["id,name\n1,a\n", "id,city\n2,b\n"]),
        "columns",
        "`1.csv` has no column `name`",
    );
    assert_refused(
        job.read_all(&["id,name\n1,a\n", "2,b\n3,c\n"]),
        "format.header",
        "`1.csv` should start",
    );
    assert_refused(csv().read_all(&["1,a\n", "2,b,c\n"]), "columns", "the first file has 2");
    assert_eq!(csv().read_all(&["", "1,a\n", "\n"]).unwrap().rows, table(&[["1", "a"]]));

    let bodies: Vec<_> = (0..1001).map(|n| format!("id,name\n{n},a\n")).collect();
    let mut ids: Vec<u32> =
        job.read_all(&bodies).unwrap().rows.iter().map(|row| row[0].parse().unwrap()).collect();
    ids.sort();
    assert_eq!(ids, (0..1001).collect::<Vec<_>>());
}

#[test]
fn a_preview_proposes_the_format() {
    use FileType::*;
    for (body, file_type, delimiter, skip_lines, header, rows) in [
        ("id,name\n1,a\n2,b\n", Csv, ",", 0, true, 2),
        ("1;a;1,5\n2;b;2,5\n", Csv, ";", 0, false, 2),
        ("a;1,5\nb;2,5\n", Csv, ";", 0, false, 2),
        ("Sales, by day\n\nday\tsum\tnote\n2027-01-31\t5\t\n", Csv, r"\t", 2, true, 1),
        ("sep=|\nid|name\n1|a,b\n", Csv, "|", 1, true, 1),
        ("1##@@\"GET\" /##@@a,b\n2##@@\"PUT\" /##@@c\n", Text, "##@@", 0, false, 2),
        ("1||a\n2||b\n", Csv, "||", 0, false, 2),
        ("Started, at last\nStopped\nStarted\n", Lines, ",", 0, false, 3),
    ] {
        let sample = preview(csv().files(&[body]), true).unwrap();
        let expected = FileFormat {
            file_type,
            delimiter: delimiter.into(),
            skip_lines,
            header,
            ..FileFormat::default()
        };
        assert_eq!(sample.proposed, Some(expected), "{body}");
        assert_eq!(sample.batches.iter().map(|batch| batch.rows).sum::<usize>(), rows, "{body}");
    }
}
