//! A sheet gives the rows that a clean CSV file would.

use std::io::{Cursor, Write};

use headrace_api::sync::{Compression, FileFormat, FileType};
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use crate::{disk::*, support::*};

const RELATIONS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";

fn xlsx() -> FileFormat {
    of_type(FileType::Xlsx)
}

fn archive(parts: &[(String, String)]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in parts {
        let stored = SimpleFileOptions::default().compression_method(CompressionMethod::STORE);
        zip.start_file(name, stored).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Styles 1 to 4 are a date, a time, a duration, and the date of Chinese Excel.
fn workbook(properties: &str, sheets: &[(&str, &[&[&str]])]) -> Vec<u8> {
    let cell = |text: &&str| match *text {
        "" => "<c/>".to_owned(),
        xml if xml.starts_with('<') => xml.into(),
        number if number.parse::<f64>().is_ok() => format!("<c><v>{number}</v></c>"),
        text => format!(r#"<c t="inlineStr"><is><t>{text}</t></is></c>"#),
    };
    let row =
        |cells: &&[&str]| format!("<row>{}</row>", cells.iter().map(cell).collect::<String>());
    let relation = |id: &str, kind: &str, target: &str| {
        format!(r#"<Relationship Id="{id}" Type="{RELATIONS}/{kind}" Target="{target}"/>"#)
    };
    let (mut parts, mut listed, mut relations) = (Vec::new(), String::new(), String::new());
    for (index, (name, rows)) in sheets.iter().enumerate() {
        let (path, rows) =
            (format!("worksheets/{index}.xml"), rows.iter().map(row).collect::<String>());
        listed += &format!(r#"<sheet name="{name}" sheetId="{index}" r:id="r{index}"/>"#);
        relations += &relation(&format!("r{index}"), "worksheet", &path);
        parts.push((
            format!("xl/{path}"),
            format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"),
        ));
    }
    let formats = [0, 14, 21, 46, 31].map(|id| format!(r#"<xf numFmtId="{id}"/>"#)).concat();
    let root = relation("r", "officeDocument", "xl/workbook.xml");
    let book = format!(
        r#"<workbook xmlns:r="{RELATIONS}">{properties}<sheets>{listed}</sheets></workbook>"#
    );
    let fixed = [
        ("[Content_Types].xml", "<Types/>".into()),
        ("_rels/.rels", format!("<Relationships>{root}</Relationships>")),
        ("xl/workbook.xml", book),
        ("xl/_rels/workbook.xml.rels", format!("<Relationships>{relations}</Relationships>")),
        ("xl/styles.xml", format!("<styleSheet><cellXfs>{formats}</cellXfs></styleSheet>")),
        (
            "xl/sharedStrings.xml",
            "<sst><si><t/></si><si><r><t>00</t></r><r><t>7</t></r></si></sst>".into(),
        ),
    ];
    parts.extend(fixed.map(|(name, text)| (name.into(), text)));
    archive(&parts)
}

#[tokio::test]
async fn cells_are_read_as_the_sheet_means_them() {
    let styled = |style: u8, value: &str| format!(r#"<c s="{style}"><v>{value}</v></c>"#);
    let from_1904 = r#"<workbookPr date1904="1"/>"#;
    for (properties, cell, expected) in [
        ("", "7.0".into(), "7"),
        ("", "0.30000000000000004".into(), "0.3"),
        ("", "1.5E-7".into(), "0.00000015"),
        ("", "1234567890123456".into(), "1234567890123456"),
        ("", "1.10101199003077E+17".into(), "1.10101199003077E+17"),
        ("", r#"<c t="b"><v>1</v></c>"#.into(), "true"),
        ("", r#"<c t="s"><v>1</v></c>"#.into(), "007"),
        ("", "<c><f>1+1</f><v>2</v></c>".into(), "2"),
        ("", "".into(), "NULL"),
        ("", styled(1, "46389"), "2027-01-02"),
        ("", styled(1, "59"), "1900-02-28"),
        ("", styled(1, "46389.604166666664"), "2027-01-02 14:30:00"),
        ("", styled(2, "0.5"), "12:00:00"),
        ("", styled(3, "1.5"), "36:00:00"),
        ("", styled(4, "46389"), "2027-01-02"),
        (from_1904, styled(1, "44927"), "2027-01-02"),
    ] {
        let bytes = workbook(properties, &[("Data", &[&[&cell, "1"]])]);
        assert_eq!(read_file(bytes, xlsx()).await.unwrap(), rows(&[[expected, "1"]]), "{cell}");
    }
}

#[tokio::test]
async fn titles_and_blank_rows_are_passed_over_and_errors_are_rejects() {
    let disk = Disk::new();
    let sheet: &[&[&str]] = &[
        &["Orders in January"],
        &[],
        &["Qty", "Order ID", "Note"],
        &["5", "1", "a"],
        &["", ""],
        &[r#"<c t="e"><v>#DIV/0!</v></c>"#, "2", "b"],
        &["<c><f>1+1</f><v></v></c>", "3", "c"],
        &["6", "4"],
    ];
    disk.put("a", workbook("", &[("Blank", &[]), ("Data", sheet)]));
    disk.put("b", workbook("", &[("Other", &[&["order_id", "note", "qty"], &["5", "e", "7"]])]));

    let sample = disk.propose("a").await;
    assert_eq!(sample.proposed, Some(FileFormat { header: true, skip_lines: 2, ..xlsx() }));
    assert_eq!(sample.sheets, ["Blank", "Data"]);

    let format = FileFormat { header: true, ..xlsx() };
    let scan = disk.scan("*", format, &[], &["order_id", "qty", "note"]).await.unwrap();
    let read = drain(scan).await.unwrap();
    assert_eq!(sorted(read.rows()), rows(&[["1", "5", "a"], ["4", "6", "NULL"], ["5", "7", "e"]]));
    let expected = [
        "a, row 6: Its cell in column A holds the error #DIV/0!.",
        "a, row 7: Its cell in column A holds a formula whose result is not saved.",
    ];
    assert_eq!(rejects(&read), expected);
}

#[tokio::test]
async fn one_of_several_sheets_has_to_be_chosen() {
    let bytes = workbook("", &[("North", &[&["1"]]), ("South", &[&["2"]])]);
    let read = async |sheet: &str| {
        read_file(bytes.clone(), FileFormat { sheet: sheet.into(), ..xlsx() }).await
    };

    assert_eq!(read("south").await.unwrap(), rows(&[["2"]]));
    assert_refused(read("").await, "format.sheet", "several sheets");
    assert_refused(read("East").await, "format.sheet", "`North` or `South`");
    let as_zip = FileFormat { sheet: "North".into(), compression: Compression::Zip, ..xlsx() };
    assert_eq!(read_file(bytes.clone(), as_zip).await.unwrap(), rows(&[["1"]]));
}

#[tokio::test]
async fn what_can_t_be_read_says_why() {
    let whole = workbook("", &[("Data", &[&["12345"]])]);
    let mut altered = whole.clone();
    altered[whole.windows(5).position(|text| text == b"12345").unwrap()] = b'9';
    let mut swollen = whole.clone();
    // The last record of the directory is the shared strings', and has their size at 24.
    let last = whole.windows(4).rposition(|mark| mark == b"PK\x01\x02").unwrap();
    swollen[last + 24..last + 28].copy_from_slice(&100_000_000_u32.to_le_bytes());
    for (bytes, field, words) in [
        (
            b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1....".to_vec(),
            "format.file_type",
            ".xls workbook, or has a password",
        ),
        (b"id,name\n".to_vec(), "format.file_type", "not an .xlsx workbook"),
        (whole[..whole.len() - 30].to_vec(), "paths", "cut short"),
        (altered, "paths", "damaged"),
        (swollen, "paths", "shared strings and styles of more than"),
    ] {
        assert_refused(read_file(bytes, xlsx()).await, field, words);
    }
    assert_refused(read_file(whole, FileFormat::default()).await, "format.compression", "`xlsx`");
}
