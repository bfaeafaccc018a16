//! A workbook's zip archive, checked before anything in it is parsed.

use std::{
    io::{self, BufReader, Read, Write},
    sync::{Arc, LazyLock},
};

use headrace_api::{Problem, Result, words::size};
use regex::bytes::{Captures, Regex};
use zip::{CompressionMethod, ZipArchive, ZipWriter, write::SimpleFileOptions};

use crate::file::{Files, Object, decompress::COMPOUND_FILE, window::Window};

const MAX_EXPANDED_BYTES: u64 = 4 << 30;
/// For the parts that are held in memory: shared strings, styles and the like.
const MAX_HELD_BYTES: u64 = 64 << 20;

type Archive = ZipArchive<BufReader<Window>>;

pub struct Package {
    pub name: Arc<str>,
    pub window: Window,
    pub held_bytes: u64,
}

impl Package {
    /// The parser stops short of each part's checksum, so the parts are read through here first.
    /// A preview passes over the sheets.
    pub fn open(files: &Files, object: &dyn Object, checks_sheets: bool) -> Result<Self> {
        let (name, mut window) = (object.name(), files.seekable(object)?);
        let mut archive = archive(&window, &name)?;
        if archive.decompressed_size().is_some_and(|all| all > MAX_EXPANDED_BYTES.into()) {
            return Err(too_large(&name, "expands to", MAX_EXPANDED_BYTES));
        }
        let (mut held_bytes, mut styles) = (0, None);
        for index in 0..archive.len() {
            files.check_stop()?;
            let part = archive.by_index(index).map_err(|_| damaged(&name))?;
            let (path, promised) = (part.name().to_lowercase(), part.size());
            let held = ["sharedstrings.xml", "styles.xml", "workbook.xml", ".rels"];
            let is_held = held.iter().any(|end| path.ends_with(end));
            held_bytes += if is_held { promised } else { 0 };
            if held_bytes > MAX_HELD_BYTES {
                return Err(too_large(&name, "has shared strings and styles of", MAX_HELD_BYTES));
            }
            let mut part = part.take(promised.saturating_add(1));
            let length = match path.ends_with("/styles.xml") {
                true => io::copy(&mut part, &mut styles.insert((index, Vec::new())).1),
                false if is_held || checks_sheets => io::copy(&mut part, &mut io::sink()),
                false => continue,
            };
            if length.ok() != Some(promised) {
                return Err(damaged(&name));
            }
        }
        if let Some((index, styles)) = styles
            && let Some(styles) = with_known_date_formats(&styles)
        {
            window = replaced(&mut archive, index, &styles).map_err(Problem::internal)?;
        }
        Ok(Self { name, window, held_bytes })
    }
}

fn archive(window: &Window, name: &str) -> Result<Archive> {
    let mut start = Vec::new();
    window.part(0, 8).read_to_end(&mut start).map_err(|_| damaged(name))?;
    let (cause, fix) = match ZipArchive::new(BufReader::new(window.clone())) {
        _ if start == COMPOUND_FILE => {
            ("is an old .xls workbook, or has a password", "Save it as .xlsx, without a password.")
        }
        Ok(zip) if zip.file_names().any(|part| part.to_lowercase().ends_with("workbook.xml")) => {
            return Ok(zip);
        }
        Err(_) if start.starts_with(b"PK") => return Err(damaged(name)),
        _ => ("is not an .xlsx workbook", "Check the path, the file type and the compression."),
    };
    Err(Problem::invalid(format!("`{name}` {cause}.")).fix(fix).field("format.file_type"))
}

/// Chinese, Japanese and Korean Excel have built-in date formats, such as 2027年1月2日, whose cells
/// the parser would give as numbers. Gives the styles with the usual format in their place, if
/// they use any.
fn with_known_date_formats(styles: &[u8]) -> Option<Vec<u8>> {
    static FORMAT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"<(?:\w+:)?(xf|numFmt)\s[^>]*?numFmtId="(2[7-9]|3[0-6]|5[0-8])""#)
            .expect("a valid pattern")
    });
    let mut redefined = Vec::new();
    let known = FORMAT.replace_all(styles, |found: &Captures| {
        let (whole, id) = (&found[0], found[2].to_vec());
        if &found[1] == b"numFmt" && !redefined.contains(&id) {
            redefined.push(id.clone());
        }
        if redefined.contains(&id) {
            whole.into()
        } else {
            [&whole[..whole.len() - 3], b"14\""].concat()
        }
    });
    (known != styles).then(|| known.into_owned())
}

/// A temporary copy in which one part has other contents.
fn replaced(archive: &mut Archive, replaced: usize, contents: &[u8]) -> io::Result<Window> {
    let mut copy = ZipWriter::new(tempfile::tempfile()?);
    for index in 0..archive.len() {
        let part = archive.by_index_raw(index)?;
        if index == replaced {
            let stored = SimpleFileOptions::default().compression_method(CompressionMethod::STORE);
            copy.start_file(part.name(), stored)?;
            copy.write_all(contents)?;
        } else {
            copy.raw_copy_file(part)?;
        }
    }
    let file = copy.finish()?;
    let length = file.metadata()?.len();
    Ok(Window::new(file.into(), 0..length))
}

fn too_large(name: &str, what: &str, most: u64) -> Problem {
    Problem::invalid(format!("The workbook `{name}` {what} more than {}.", size(most)))
        .fix("Save the sheet as CSV, which may be of any size.")
        .field("paths")
}

pub fn damaged(name: &str) -> Problem {
    Problem::invalid(format!("The workbook `{name}` is cut short or damaged."))
        .fix("Open it in a spreadsheet program, and save it again.")
        .field("paths")
}
