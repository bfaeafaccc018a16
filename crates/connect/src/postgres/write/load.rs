//! Writing chunks in bulk, and finding the rows that the table refuses.
//!
//! A savepoint always stands just before what is being tried. Rows that fail together are tried in
//! ever smaller parts, and at last one by one, with no wait between the statements.

use std::{pin::pin, sync::Arc};

use bytes::{Bytes, BytesMut};
use futures::{SinkExt, future::maybe_done, poll};
use headrace_api::{Result, sync::LoadMode};
use tokio_postgres::{
    Client, Error, Statement,
    error::SqlState,
    types::{Format, IsNull, ToSql, Type, to_sql_checked},
};

use super::{
    chunk::{Chunk, CopyFormat},
    columns::Written,
    exactness::would_change,
    refusal::{self, KEY_TAKEN},
    shape::Shape,
    sql,
};
use crate::{
    Refusal,
    postgres::{errors, server::Session},
};

const KEEP: &str = "RELEASE headrace; SAVEPOINT headrace";
const UNDO: &str = "ROLLBACK TO headrace";
const PARTS: usize = 8;
const ONE_BY_ONE: usize = 128;

pub struct Load<'a> {
    pub shape: Arc<Shape>,
    client: &'a Client,
    many: Statement,
    one: Statement,
    /// Find the values that their columns would change.
    exactness: Vec<Sieve>,
    /// Finds the keys that are taken, many times faster than a failure for each.
    clashes: Option<Sieve>,
    has_clashed: bool,
}

/// A query that takes some columns as arrays, and gives the places of the rows to refuse.
struct Sieve {
    statement: Statement,
    columns: Vec<usize>,
    reason: String,
}

/// A parameter that the server parses by its type, as `COPY` would.
#[derive(Debug)]
struct Spelled<'a>(&'a str);

impl<'a> Load<'a> {
    pub async fn start(session: &'a Session, shape: Arc<Shape>) -> Result<Self> {
        let table = shape.table.clone();
        Self::prepare(&session.client, shape)
            .await
            .map_err(|error| errors::on_table(&error, &table))
    }

    /// Writes the rows that the table takes, in their order, and gives the others.
    pub async fn write(&mut self, chunk: &Chunk) -> Result<Vec<Refusal>> {
        self.try_write(chunk).await.map_err(|error| errors::on_table(&error, &self.shape.table))
    }

    pub async fn finish(&self) -> Result<()> {
        let released = self.client.batch_execute("RELEASE headrace").await;
        released.map_err(|error| errors::on_table(&error, &self.shape.table))
    }

    async fn prepare(client: &'a Client, shape: Arc<Shape>) -> Result<Self, Error> {
        let mut exactness = Vec::new();
        for (index, written) in shape.columns.iter().enumerate() {
            let Written { column, bare_type, sized_type, .. } = written;
            let condition = would_change(client, &column.value_type, bare_type, sized_type).await?;
            let Some(condition) = condition else { continue };
            exactness.push(Sieve {
                statement: client.prepare(&sql::places_where(&condition)).await?,
                columns: vec![index],
                reason: format!("The value would be rounded or cut to fit {sized_type}."),
            });
        }
        // A trigger may change a row's key, or do something else about a clash.
        let key =
            shape.written_key().filter(|_| shape.mode == LoadMode::Insert && !shape.has_triggers);
        let mut clashes = None;
        if let Some(columns) = key {
            let statement = client.prepare(&shape.places_of_taken(&columns)).await?;
            clashes = Some(Sieve { statement, columns, reason: KEY_TAKEN.into() });
        }
        let many = if shape.is_copied { shape.copy(CopyFormat::Text) } else { shape.insert_many() };
        let (many, one) =
            (client.prepare(&many).await?, client.prepare(&shape.insert_one()).await?);
        client.batch_execute("SAVEPOINT headrace").await?;
        Ok(Self { shape, client, many, one, exactness, clashes, has_clashed: false })
    }

    async fn try_write(&mut self, chunk: &Chunk) -> Result<Vec<Refusal>, Error> {
        let (mut rows, mut refusals) = (Vec::from_iter(0..chunk.rows()), Vec::new());
        for sieve in &self.exactness {
            refusals.extend(self.sift(sieve, chunk, &mut rows).await?);
        }
        // The parts yet to be written, the first one last.
        let mut parts = vec![rows];
        let mut is_sifted = false;
        while let Some(mut rows) = parts.pop() {
            if let Some(sieve) = self.clashes.as_ref().filter(|_| self.has_clashed && !is_sifted) {
                is_sifted = true;
                match self.sift(sieve, chunk, &mut rows).await {
                    Ok(taken) => refusals.extend(taken),
                    Err(error) if error.code() == Some(&SqlState::INSUFFICIENT_PRIVILEGE) => {
                        self.clashes = None;
                    }
                    Err(error) => return Err(error),
                }
            }
            let Err(error) = self.in_bulk(chunk, &rows).await else { continue };
            let Some(fault) = refusal::of_rows(&error) else { return Err(error) };
            if *fault.code() == SqlState::UNIQUE_VIOLATION && !self.has_clashed {
                self.has_clashed = true;
                parts.push(rows);
            } else if rows.len() > ONE_BY_ONE {
                parts.extend(rows.chunks(rows.len().div_ceil(PARTS)).rev().map(Vec::from));
            } else {
                refusals.extend(self.one_by_one(chunk, &rows).await?);
            }
        }
        refusals.sort_by_key(|refusal| refusal.row);
        Ok(refusals)
    }

    async fn in_bulk(&self, chunk: &Chunk, rows: &[usize]) -> Result<(), Error> {
        if rows.is_empty() {
            return Ok(());
        }
        let outcome = if self.shape.is_copied {
            let copy = async {
                let (format, data) = chunk.for_copy(rows);
                let mut sink = pin!(match format {
                    CopyFormat::Text => self.client.copy_in::<_, Bytes>(&self.many).await?,
                    CopyFormat::Binary => self.client.copy_in(&self.shape.copy(format)).await?,
                });
                sink.feed(data).await?;
                sink.finish().await
            };
            copy.await
        } else {
            self.client.execute_raw(&self.many, arrays(chunk, 0..chunk.columns.len(), rows)).await
        };
        let settled = self.client.batch_execute(if outcome.is_ok() { KEEP } else { UNDO }).await;
        outcome.and(settled)
    }

    async fn one_by_one(&self, chunk: &Chunk, rows: &[usize]) -> Result<Vec<Refusal>, Error> {
        let mut sent = Vec::new();
        for &row in rows {
            let mut insert = Box::pin(maybe_done(self.insert(chunk, row)));
            // The driver sends a statement when it is first polled.
            let _ = poll!(&mut insert);
            sent.push((row, insert));
        }
        let mut refusals = Vec::new();
        for (row, mut insert) in sent {
            insert.as_mut().await;
            let Some(Err(error)) = insert.as_mut().take_output() else { continue };
            let Some(fault) = refusal::of_rows(&error) else { return Err(error) };
            refusals.push(refusal::refusal(fault, &self.shape, chunk.first + row as u64));
        }
        Ok(refusals)
    }

    /// Sends both endings without waiting to know which applies. After a success there is nothing
    /// left to undo, and after a failure the server refuses to keep anything.
    async fn insert(&self, chunk: &Chunk, row: usize) -> Result<(), Error> {
        let values: Vec<_> =
            (0..chunk.columns.len()).map(|column| chunk.value(column, row).map(Spelled)).collect();
        let (inserted, kept, undone) = tokio::join!(
            biased;
            self.client.execute_raw(&self.one, values),
            self.client.batch_execute(KEEP),
            self.client.batch_execute(UNDO),
        );
        inserted.and(kept).and(undone)
    }

    /// Takes the rows that a sieve finds out of `rows`. One that it can't even read stays, and is
    /// refused when it is written.
    async fn sift(
        &self,
        sieve: &Sieve,
        chunk: &Chunk,
        rows: &mut Vec<usize>,
    ) -> Result<Vec<Refusal>, Error> {
        let (mut parts, mut found) = (vec![&rows[..]], Vec::new());
        while let Some(part) = parts.pop() {
            let arrays = arrays(chunk, sieve.columns.iter().copied(), part);
            let arrays: Vec<_> = arrays.iter().map(|array| array as _).collect();
            match self.client.query(&sieve.statement, &arrays).await {
                Ok(places) => {
                    found.extend(places.iter().map(|row| part[row.get::<_, i64>(0) as usize - 1]));
                }
                Err(error) => {
                    let undone = self.client.batch_execute(UNDO).await;
                    if refusal::of_rows(&error).is_none() {
                        return Err(error);
                    }
                    undone?;
                    if part.len() > 1 {
                        parts.extend(part.chunks(part.len().div_ceil(PARTS)));
                    }
                }
            }
        }
        found.sort_unstable();
        rows.retain(|row| found.binary_search(row).is_err());
        let column = sieve.columns.first().copied().filter(|_| sieve.columns.len() == 1);
        let refusal =
            |row| Refusal { row: chunk.first + row as u64, column, reason: sieve.reason.clone() };
        Ok(found.into_iter().map(refusal).collect())
    }
}

fn arrays<'a>(
    chunk: &'a Chunk,
    columns: impl Iterator<Item = usize>,
    rows: &[usize],
) -> Vec<Vec<Option<&'a str>>> {
    columns.map(|column| rows.iter().map(|&row| chunk.value(column, row)).collect()).collect()
}

impl ToSql for Spelled<'_> {
    fn to_sql(
        &self,
        _: &Type,
        out: &mut BytesMut,
    ) -> Result<IsNull, Box<dyn std::error::Error + Send + Sync>> {
        out.extend_from_slice(self.0.as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}
