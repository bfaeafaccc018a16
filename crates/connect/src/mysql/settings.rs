//! The settings that give a session's SQL its meaning. They are the server's own, as for any other
//! client, unless the job sets others.

use headrace_api::{Problem, Result};

use super::{
    sql::literal,
    wire::{self, Session},
};

pub struct Settings {
    time_zone: String,
    sql_mode: String,
    unique_checks: bool,
    pub zone: Zone,
    /// The most bytes of one statement.
    pub max_packet: usize,
}

#[derive(Clone, Copy)]
pub struct Zone {
    /// How many seconds its clocks are ahead of UTC now.
    pub offset: i64,
    /// Whether they always were. If not, a wall clock may stand for two instants.
    pub is_fixed: bool,
}

impl Settings {
    pub async fn of(session: &mut Session) -> wire::Result<Self> {
        let sql = "SELECT @@time_zone, @@system_time_zone, \
                   TIMESTAMPDIFF(SECOND, UTC_TIMESTAMP(), NOW()), @@sql_mode, \
                   @@unique_checks + 0, @@max_allowed_packet";
        let row = session.query_one(sql).await?;
        let name = if row.text(0) == "SYSTEM" { row.text(1) } else { row.text(0) };
        // A system's zone has only an abbreviation here, and `+03` may have had summer time.
        let is_fixed = name == "UTC" || row.text(0).starts_with(['+', '-']);
        Ok(Self {
            time_zone: row.text(0).into(),
            zone: Zone { offset: row.number(2).ok_or(wire::Error::Garbled)?, is_fixed },
            sql_mode: row.text(3).into(),
            unique_checks: row.text(4) == "1",
            max_packet: row.number(5).ok_or(wire::Error::Garbled)?,
        })
    }

    pub fn has_mode(&self, mode: &str) -> bool {
        self.sql_mode.split(',').any(|set| set == mode)
    }

    /// The statement that brings them back.
    pub fn restore(&self) -> String {
        let modes = if self.sql_mode.is_empty() { "0".into() } else { literal(&self.sql_mode) };
        let (zone, checks) = (literal(&self.time_zone), u8::from(self.unique_checks));
        format!("SET sql_mode = {modes}, time_zone = {zone}, unique_checks = {checks}")
    }

    /// Parameters are filled in with backslash escapes, which such a session would misread.
    pub fn check_escapes(&self, sql: &str) -> Result<()> {
        if sql.contains('\\') && self.has_mode("NO_BACKSLASH_ESCAPES") {
            return Err(Problem::invalid(
                "The SQL has a backslash, and the session's sql_mode has NO_BACKSLASH_ESCAPES.",
            )
            .fix("Write it as CHAR(92), or set another sql_mode in a session statement."));
        }
        Ok(())
    }
}
