//! Compressed files are read to their very end, or refused.

use std::io::Write;

use flate2::{
    Crc,
    write::{DeflateEncoder, GzEncoder},
};
use headrace_api::sync::{Compression, FileFormat, FileType};
use headrace_testkit::HttpMock;

use crate::support::*;

const FIRST: &[u8] = b"1,a\n2,b\n3,c\n";
const SECOND: &[u8] = b"4,d\n5,e\n6,f\n";

fn packed_as(compression: Compression) -> FileFormat {
    FileFormat { compression, ..FileFormat::default() }
}

pub fn gzip(text: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

fn bzip2(text: &[u8]) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

fn zstd(text: &[u8]) -> Vec<u8> {
    zstd::encode_all(text, 0).unwrap()
}

#[derive(Clone, Copy, PartialEq)]
enum Packing {
    Stored,
    Deflated,
    /// Deflated, with the checksum and the sizes after the data.
    Streamed,
}

fn zip(files: &[(&str, &[u8])], packing: Packing) -> Vec<u8> {
    let (mut entries, mut directory) = (Vec::new(), Vec::new());
    for (name, text) in files {
        let mut encoder = DeflateEncoder::new(Vec::new(), Default::default());
        encoder.write_all(text).unwrap();
        let (method, data) = if packing == Packing::Stored {
            (0, text.to_vec())
        } else {
            (8, encoder.finish().unwrap())
        };
        let mut crc = Crc::new();
        crc.update(text);
        let facts =
            [crc.sum(), data.len() as u32, text.len() as u32].map(u32::to_le_bytes).concat();
        let (flags, before, after) = match packing {
            Packing::Streamed => (8, vec![0; 12], [b"PK\x07\x08", &facts[..]].concat()),
            _ => (0, facts.clone(), Vec::new()),
        };
        let (start, lengths) =
            ([20, 0, flags, 0, method, 0, 0, 0, 33, 0], [name.len() as u8, 0, 0, 0]);
        let (offset, name) = ((entries.len() as u32).to_le_bytes(), name.as_bytes());
        entries
            .extend([b"PK\x03\x04", &start[..], &before, &lengths, name, &data, &after].concat());
        directory.extend(
            [b"PK\x01\x02\x14\0", &start[..], &facts, &lengths, &[0; 10], &offset, name].concat(),
        );
    }
    let counts = [0, 0, 0, 0, files.len() as u8, 0, files.len() as u8, 0];
    let place = [directory.len() as u32, entries.len() as u32].map(u32::to_le_bytes).concat();
    [&entries, &directory, &b"PK\x05\x06"[..], &counts, &place, &[0, 0]].concat()
}

fn samples() -> Vec<(Compression, Vec<u8>)> {
    let both = [FIRST, SECOND].concat();
    let cluttered = [("logs/", &b""[..]), ("logs/a.csv", &both), ("__MACOSX/._a.csv", b"\0\x05")];
    vec![
        (Compression::Gzip, [gzip(FIRST), gzip(SECOND)].concat()),
        (Compression::Bzip2, [bzip2(FIRST), bzip2(SECOND)].concat()),
        (Compression::Zstd, [zstd(FIRST), zstd(SECOND)].concat()),
        (Compression::Zip, zip(&[("a.csv", &both)], Packing::Stored)),
        (Compression::Zip, zip(&[("a.csv", &both)], Packing::Deflated)),
        (Compression::Zip, zip(&[("a.csv", FIRST), ("b.csv", SECOND)], Packing::Deflated)),
        (Compression::Zip, zip(&cluttered, Packing::Streamed)),
    ]
}

#[tokio::test]
async fn every_member_of_a_file_is_read() {
    let expected = rows(&[["1", "a"], ["2", "b"], ["3", "c"], ["4", "d"], ["5", "e"], ["6", "f"]]);
    for (compression, bytes) in samples() {
        assert_eq!(
            read_file(bytes, packed_as(compression)).await.unwrap(),
            expected,
            "{compression}"
        );
    }
}

#[tokio::test]
async fn a_file_that_lacks_its_end_is_refused() {
    for (compression, bytes) in samples() {
        for kept in [bytes.len() - 4, bytes.len() * 3 / 4, 12] {
            let outcome = read_file(&bytes[..kept], packed_as(compression)).await;
            assert_refused(outcome, "format.compression", "cut short or damaged");
        }
    }
}

#[tokio::test]
async fn the_wrong_setting_is_named_with_the_right_one() {
    for (compression, bytes) in samples() {
        let outcome = read_file(bytes, FileFormat::default()).await;
        assert_refused(outcome, "format.compression", &format!("compression to `{compression}`"));
        let outcome = read_file(FIRST, packed_as(compression)).await;
        assert_refused(outcome, "format.compression", "compression to `none`");
    }
}

#[tokio::test]
async fn a_zip_holds_sound_files() {
    let mut altered = zip(&[("a.csv", FIRST)], Packing::Stored);
    altered[35] = b'7';
    let mut encrypted = zip(&[("a.csv", FIRST)], Packing::Deflated);
    let directory = encrypted.windows(4).position(|mark| mark == b"PK\x01\x02").unwrap();
    (encrypted[6], encrypted[directory + 8]) = (1, 1);
    for (bytes, words) in [
        (zip(&[("a.csv", FIRST), ("a.csv", SECOND)], Packing::Deflated), "of one name"),
        (zip(&[], Packing::Deflated), "holds no file"),
        (encrypted, "is encrypted"),
        (altered, "damaged"),
    ] {
        assert_refused(
            read_file(bytes, packed_as(Compression::Zip)).await,
            "format.compression",
            words,
        );
    }
}

#[tokio::test]
async fn each_file_in_a_zip_has_a_header_of_its_own() {
    let mock = HttpMock::start();
    let files = [("a.csv", &b"id,name\n1,a\n"[..]), ("b.csv", b"name,id\nb,2\n")];
    mock.file("/data", zip(&files, Packing::Deflated));
    let format = FileFormat { header: true, ..packed_as(Compression::Zip) };

    let read = read(&*web(&mock), &file("/data", format), ONE_READER).await.unwrap();

    assert_eq!(read.rows(), rows(&[["1", "a"], ["2", "b"]]));
    assert_eq!(read.batches[1].origin.describe(0), "/data/b.csv, line 2");
}

#[tokio::test]
async fn compression_and_type_are_proposed_from_the_bytes() {
    let mock = HttpMock::start();
    let as_csv =
        samples().into_iter().map(|(compression, bytes)| (compression, FileType::Csv, bytes));
    let json = br#"{"id": 1, "name": "a"}"#;
    for (compression, file_type, bytes) in as_csv.chain([
        (Compression::None, FileType::Jsonl, json.into()),
        (Compression::Gzip, FileType::Jsonl, gzip(json)),
        (Compression::Zip, FileType::Jsonl, zip(&[("a", json)], Packing::Deflated)),
    ]) {
        mock.file("/data", bytes);
        let sample = web(&mock).preview(&file("/data", FileFormat::default()), true).await.unwrap();
        let proposed = sample.proposed.unwrap();
        assert_eq!((proposed.compression, proposed.file_type), (compression, file_type));
        assert_eq!(rows_of(&sample.batches)[..1], rows(&[["1", "a"]]));
    }
}
