//! A statement's rows, as its job left them: an Arrow file, which becomes text only when it is read.

mod writer;

use arrow::{array::RecordBatch, ipc::reader::FileReader};
use chrono_tz::Tz;
use headrace_api::{Result, job::Seekable, problem::OrInternal, query::ResultPage};
pub(crate) use writer::RowsWriter;

use crate::text;

// The keys of what the file's footer says about the rows.
const BATCH_ENDS: &str = "batch_ends";
const PAGE_ROWS: &str = "page_rows";
const OWN_ZONE: &str = "zone";

/// Instants are shown on the clock of `zone`, unless the script has set another. This blocks.
pub fn page(file: Box<dyn Seekable>, page: u32, zone: Tz) -> Result<ResultPage> {
    let mut stored = StoredRows::open(file, zone)?;
    let (first, mut page) = (u64::from(page) * stored.page_rows, ResultPage::default());
    let mut index = stored.batch_ends.partition_point(|&end| end <= first);
    while (page.rows.len() as u64) < stored.page_rows && index < stored.batch_count() {
        let (start, batch) = stored.batch(index)?;
        let skipped = first.saturating_sub(start) as usize;
        let wanted = (stored.page_rows as usize - page.rows.len()).min(batch.num_rows() - skipped);
        page.rows.extend(text::rows(&batch.slice(skipped, wanted), stored.zone));
        index += 1;
    }
    Ok(page)
}

/// The rows of a statement that has some. Its calls block.
pub(crate) struct StoredRows {
    file: FileReader<Box<dyn Seekable>>,
    /// For each batch, how many rows there are up to its end.
    batch_ends: Vec<u64>,
    page_rows: u64,
    pub zone: Tz,
}

impl StoredRows {
    pub fn open(file: Box<dyn Seekable>, zone: Tz) -> Result<Self> {
        let file = FileReader::try_new(file, None).or_internal()?;
        let note = |key| file.custom_metadata().get(key).map_or("", String::as_str);
        Ok(Self {
            batch_ends: serde_json::from_str(note(BATCH_ENDS)).or_internal()?,
            page_rows: note(PAGE_ROWS).parse().or_internal()?,
            zone: note(OWN_ZONE).parse().unwrap_or(zone),
            file,
        })
    }

    pub fn batch_count(&self) -> usize {
        self.batch_ends.len()
    }

    /// A batch, after the number of rows that come before it.
    pub fn batch(&mut self, index: usize) -> Result<(u64, RecordBatch)> {
        self.file.set_index(index).or_internal()?;
        let batch =
            self.file.next().ok_or("a result lacks a batch").or_internal()?.or_internal()?;
        Ok((self.batch_ends[index] - batch.num_rows() as u64, batch))
    }
}
