//! Reading the dirty rows that an instance's latest attempt has kept.

use std::io::{BufRead, BufReader, Seek, SeekFrom};

use headrace_api::{
    Env, Problem, ProblemKind, Result, Uuid,
    job::{JobFile, Seekable},
    problem::OrInternal,
    spreadsheet::guarded,
    sync::dirty::{
        DIRTY_PAGE_SIZE, DIRTY_ROWS_KEPT_DAYS, DirtyPage, DirtyRow, DownloadDirtyRows,
        ListDirtyRows,
    },
};
use tokio::task::spawn_blocking;

use crate::{Control, access::Permit, files, grants, operations::logs};

/// A page ends early at the row that takes it past this.
const PAGE_BYTES: u64 = 4 << 20;

/// Its calls block.
pub struct DirtyRows {
    /// Absent if there are none.
    file: Option<BufReader<Box<dyn Seekable>>>,
    columns: Vec<String>,
    /// Where in the file the next row starts.
    offset: u64,
}

pub async fn list(control: Control, permit: Permit, request: ListDirtyRows) -> Result<DirtyPage> {
    let ListDirtyRows { env, run, node, from, .. } = request;
    let mut rows = open(&control, &permit, env, run, &node).await?;
    spawn_blocking(move || rows.skip_to(from).and_then(|()| rows.page())).await.or_internal()?
}

pub async fn download(
    control: Control,
    permit: Permit,
    request: DownloadDirtyRows,
) -> Result<DirtyRows> {
    let DownloadDirtyRows { env, run, node, .. } = request;
    let rows = open(&control, &permit, env, run, &node).await?;
    let mut db = control.store.write().await?;
    let event = permit.did("run.export-dirty-rows", &node).env(env);
    event.detail(format!("run {run}")).record(&mut db).await?;
    db.commit().await.map(|()| rows)
}

async fn open(
    control: &Control,
    permit: &Permit,
    env: Env,
    run: Uuid,
    node: &str,
) -> Result<DirtyRows> {
    let mut connection = control.store.read().await?;
    let db = &mut *connection;
    let mut rows = DirtyRows { file: None, columns: Vec::new(), offset: 0 };
    let Some(job) = logs::find(db, permit, env, run, node).await?.job else { return Ok(rows) };
    if !grants::sees_rows_of_job(db, permit, env, job).await? {
        let message = "Dirty rows are shown as they were read, and this node has to do with a \
                       table of which some values are masked or withheld from you.";
        return Err(Problem::forbidden(message).fix("Ask an admin of the workspace to look."));
    }
    let had_some =
        sql!("SELECT rows_dirty FROM jobs WHERE id = $1 AND finished_at IS NOT NULL", job)
            .count(db)
            .await?
            > 0;
    drop(connection);
    files::with_kept(control, move |kept| {
        rows.file = kept.open(&JobFile::DirtyRows(job))?.map(BufReader::new);
        if rows.file.is_none() && had_some {
            let message = format!(
                "Dirty rows are kept for {DIRTY_ROWS_KEPT_DAYS} days, unless their job's worker \
                 is lost."
            );
            return Err(Problem::new(ProblemKind::NotFound, message).fix("Run the job again."));
        }
        if let Some(names) = rows.line()? {
            rows.columns = serde_json::from_slice(&names).or_internal()?;
        }
        Ok(rows)
    })
    .await
}

impl DirtyRows {
    /// The next line, unless the job is still writing it.
    fn line(&mut self) -> Result<Option<Vec<u8>>> {
        let mut line = Vec::new();
        if let Some(file) = &mut self.file {
            file.read_until(b'\n', &mut line).or_internal()?;
        }
        if line.last() != Some(&b'\n') {
            self.file = None;
            return Ok(None);
        }
        self.offset += line.len() as u64;
        Ok(Some(line))
    }

    fn skip_to(&mut self, offset: u64) -> Result<()> {
        if let Some(file) = self.file.as_mut().filter(|_| offset > self.offset) {
            self.offset = file.seek(SeekFrom::Start(offset)).map_err(|_| no_such_page())?;
        }
        Ok(())
    }

    fn page(&mut self) -> Result<DirtyPage> {
        let (mut rows, end) = (Vec::new(), self.offset + PAGE_BYTES);
        while rows.len() < DIRTY_PAGE_SIZE
            && self.offset < end
            && let Some(line) = self.line()?
        {
            rows.push(serde_json::from_slice(&line).map_err(|_| no_such_page())?);
        }
        let rest = self.file.as_mut().map(BufRead::fill_buf).transpose().or_internal()?;
        let next = rest.is_some_and(|rest| !rest.is_empty()).then_some(self.offset);
        Ok(DirtyPage { columns: self.columns.clone(), rows, next })
    }

    /// Hands the rows to `send` as CSV, a piece at a time, until it has had enough.
    pub fn write_csv(mut self, mut send: impl FnMut(Vec<u8>) -> bool) -> Result<()> {
        // Spreadsheets take a file without this mark for their system's legacy encoding.
        let mut start = "\u{feff}".as_bytes().to_vec();
        let own = ["position", "column", "reason", "value"].map(String::from);
        let mut records = vec![own.into_iter().chain(self.columns.clone()).collect::<Vec<_>>()];
        loop {
            let page = self.page()?;
            records.extend(page.rows.into_iter().map(|row| record(row, self.columns.len())));
            let mut csv = csv::WriterBuilder::new().flexible(true).from_writer(start);
            for record in records.drain(..) {
                csv.write_record(record.iter().map(|field| guarded(field).into_owned()))
                    .or_internal()?;
            }
            if !send(csv.into_inner().or_internal()?) || page.next.is_none() {
                return Ok(());
            }
            start = Vec::new();
        }
    }
}

fn record(
    DirtyRow { position, column, reason, value, mut row }: DirtyRow,
    width: usize,
) -> Vec<String> {
    row.resize(width.max(row.len()), None);
    let own = [Some(position), column, Some(reason), value];
    own.into_iter().chain(row).map(Option::unwrap_or_default).collect()
}

fn no_such_page() -> Problem {
    Problem::invalid("No page of dirty rows starts there.")
        .fix("Start again from 0, and follow each page's `next`.")
        .field("from")
}
