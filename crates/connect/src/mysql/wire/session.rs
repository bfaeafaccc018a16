//! Statements and their replies.

use std::str::FromStr;

use futures::FutureExt;
use mysql_common::{
    constants::{Command, StatusFlags},
    io::ParseBuf,
};

use super::{Column, Error, MAX_ROW, Result, packets::Packets};

/// Dropping it closes the connection, and the server then undoes what is not committed.
pub struct Session {
    packets: Packets,
    /// As in the server's process list.
    pub id: u32,
    pub version: String,
    pub is_encrypted: bool,
    /// Only the latest prepared statement is kept.
    statement: Option<[u8; 4]>,
    /// Whether the server has answered in full, and waits for a command.
    idle: bool,
}

pub struct Outcome {
    pub affected: u64,
    pub warnings: u16,
}

pub struct Prepared {
    pub columns: Vec<Column>,
    pub placeholders: u16,
}

/// A row as text.
pub struct Row(Vec<Option<String>>);

impl Row {
    pub fn get(&self, index: usize) -> Option<&str> {
        self.0.get(index)?.as_deref()
    }

    /// Empty for NULL.
    pub fn text(&self, index: usize) -> &str {
        self.get(index).unwrap_or_default()
    }

    pub fn number<N: FromStr>(&self, index: usize) -> Option<N> {
        self.get(index)?.parse().ok()
    }
}

impl Session {
    pub(super) fn new(packets: Packets, id: u32, version: &str, is_encrypted: bool) -> Self {
        // MariaDB puts this in front of its version, for old replicas.
        let version = version.strip_prefix("5.5.5-").unwrap_or(version);
        let version = version.chars().take_while(|c| c.is_ascii_digit() || *c == '.').take(16);
        Self { packets, id, version: version.collect(), is_encrypted, statement: None, idle: true }
    }

    /// Runs one statement, and skips any rows that it gives.
    pub async fn execute(&mut self, sql: &str) -> Result<Outcome> {
        self.run(sql, |_| Ok(())).await.map(|(outcome, _)| outcome)
    }

    /// Runs a query that has few rows.
    pub async fn query(&mut self, sql: &str) -> Result<Vec<Row>> {
        self.query_named(sql).await.map(|(_, rows)| rows)
    }

    pub async fn query_named(&mut self, sql: &str) -> Result<(Vec<Column>, Vec<Row>)> {
        let (mut rows, mut size) = (Vec::new(), 0);
        let keep = |packet: &[u8]| {
            size += packet.len() + size_of::<Row>();
            rows.push(text_row(packet).ok_or(Error::Garbled)?);
            if size > MAX_ROW { Err(Error::TooLarge) } else { Ok(()) }
        };
        let (_, columns) = self.run(sql, keep).await?;
        Ok((columns, rows))
    }

    pub async fn query_one(&mut self, sql: &str) -> Result<Row> {
        self.query(sql).await?.pop().ok_or(Error::Garbled)
    }

    /// Has the server check a statement, without running it.
    pub async fn prepare(&mut self, sql: &str) -> Result<Prepared> {
        if let Some(previous) = self.statement.take() {
            self.command(Command::COM_STMT_CLOSE, &previous).await?;
        }
        self.command(Command::COM_STMT_PREPARE, sql.as_bytes()).await?;
        let &[0, a, b, c, d, columns_low, columns_high, low, high, ..] = self.reply().await? else {
            return Err(Error::Garbled);
        };
        self.statement = Some([a, b, c, d]);
        let placeholders = u16::from_le_bytes([low, high]);
        self.columns(placeholders).await?;
        let columns = self.columns(u16::from_le_bytes([columns_low, columns_high])).await?;
        self.idle = true;
        Ok(Prepared { columns, placeholders })
    }

    /// Starts a query whose rows `rows` then gives.
    pub async fn start(&mut self, sql: &str) -> Result<Vec<Column>> {
        self.prepare(sql).await?;
        let [a, b, c, d] = self.statement.ok_or(Error::Garbled)?;
        // No cursor, and one iteration.
        self.command(Command::COM_STMT_EXECUTE, &[a, b, c, d, 0, 1, 0, 0, 0]).await?;
        let count = column_count(self.reply().await?)?;
        self.columns(count).await
    }

    /// Waits for some rows in the binary format: at most `rows`, and no more once they reach
    /// `bytes`. `None` is the server's word that there are no more. Nothing is lost if the wait is
    /// dropped.
    pub async fn rows(&mut self, rows: usize, bytes: usize) -> Result<Option<Vec<&[u8]>>> {
        let packets = self.packets.next_rows(rows, bytes).await?;
        if packets[0].first() == Some(&0) {
            return Ok(Some(packets));
        }
        end_of_rows(packets[0]).ok_or(Error::Garbled)?;
        self.idle = true;
        Ok(None)
    }

    async fn run(
        &mut self,
        sql: &str,
        mut each_row: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<(Outcome, Vec<Column>)> {
        self.command(Command::COM_QUERY, sql.as_bytes()).await?;
        let mut columns = Vec::new();
        // A procedure gives several results.
        loop {
            let (outcome, status) = match self.reply().await? {
                [0, rest @ ..] => done(ParseBuf(rest)).ok_or(Error::Garbled)?,
                packet => {
                    let count = column_count(packet)?;
                    columns = self.columns(count).await?;
                    loop {
                        let packet = self.packets.next().await?;
                        match end_of_rows(packet) {
                            Some(end) => break end,
                            None => each_row(packet)?,
                        }
                    }
                }
            };
            if status & StatusFlags::SERVER_MORE_RESULTS_EXISTS.bits() == 0 {
                self.idle = true;
                return Ok((outcome, columns));
            }
        }
    }

    /// Waits for the next packet of a reply that never ends, and tells whether its payload goes on
    /// in another. Nothing is lost if the wait is dropped.
    pub async fn next_part(&mut self, is_first: bool) -> Result<bool> {
        self.packets.next_part(is_first).await
    }

    pub fn part(&self) -> &[u8] {
        self.packets.part()
    }

    pub async fn command(&mut self, command: Command, argument: &[u8]) -> Result<()> {
        self.idle = false;
        self.packets.command(command as u8, argument).await
    }

    async fn reply(&mut self) -> Result<&[u8]> {
        let reply = self.packets.next().await;
        self.idle = matches!(reply, Err(Error::Server(_)));
        reply
    }

    async fn columns(&mut self, count: u16) -> Result<Vec<Column>> {
        let mut columns = Vec::new();
        for _ in 0..count {
            let column = ParseBuf(self.packets.next().await?).parse(());
            columns.push(column.map_err(|_| Error::Garbled)?);
        }
        if count > 0 {
            end_of_rows(self.packets.next().await?).ok_or(Error::Garbled)?;
        }
        Ok(columns)
    }
}

impl Drop for Session {
    /// Without a goodbye, the server counts and logs an aborted connection.
    fn drop(&mut self) {
        if self.idle {
            self.command(Command::COM_QUIT, &[]).now_or_never();
        }
    }
}

fn column_count(packet: &[u8]) -> Result<u16> {
    match *packet {
        [count @ 1..=250] => Ok(count.into()),
        [0xfc, low, high] => Ok(u16::from_le_bytes([low, high])),
        // Such as 0xfb, which asks for a local file.
        _ => Err(Error::Garbled),
    }
}

/// What an OK packet says, and its status flags.
fn done(mut packet: ParseBuf) -> Option<(Outcome, u16)> {
    let affected = packet.checked_eat_lenenc_int()?;
    let _insert_id = packet.checked_eat_lenenc_int()?;
    let status = packet.checked_eat_u16_le()?;
    Some((Outcome { affected, warnings: packet.checked_eat_u16_le()? }, status))
}

fn end_of_rows(packet: &[u8]) -> Option<(Outcome, u16)> {
    let &[0xfe, a, b, c, d] = packet else {
        return None;
    };
    let warnings = u16::from_le_bytes([a, b]);
    Some((Outcome { affected: 0, warnings }, u16::from_le_bytes([c, d])))
}

fn text_row(packet: &[u8]) -> Option<Row> {
    let (mut packet, mut cells) = (ParseBuf(packet), Vec::new());
    while let Some(&first) = packet.0.first() {
        if first == 0xfb {
            packet.skip(1);
            cells.push(None);
        } else {
            cells.push(Some(String::from_utf8_lossy(packet.checked_eat_lenenc_str()?).into()));
        }
    }
    Some(Row(cells))
}
