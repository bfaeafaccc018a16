//! A statement in the log, and the settings that it ran under.

use std::borrow::Cow;

use headrace_api::Result;
use mysql_common::io::ParseBuf;

use super::{Event, malformed, packed::inflate};
use crate::mysql::capture::{ddl::Dialect, link::Host};

/// No definition is nearly this long, and of any other statement only the start matters.
const MOST_SQL_BYTES: usize = 8 << 20;
const USED_TEMPORARY_TABLE: u16 = 4;

pub struct Query<'a> {
    sql: Cow<'a, [u8]>,
    database: &'a [u8],
    variables: &'a [u8],
    /// It went wrong halfway.
    pub has_failed: bool,
    /// It may be about a temporary table of the same name.
    pub is_private: bool,
}

#[derive(Default)]
pub struct Settings {
    pub dialect: Dialect,
    pub collation: u16,
    /// Those in which it changed rows, even by way of a trigger. Only MySQL tells them.
    pub databases: Vec<String>,
}

impl<'a> Query<'a> {
    pub(super) fn read(event: &Event<'a>) -> Result<Self> {
        let mut query = Self::parts(event).ok_or_else(malformed)?;
        if event.header.kind == 165 {
            query.sql = inflate(&query.sql, event.is_cut)?.0.into();
        }
        Ok(query)
    }

    fn parts(event: &Event<'a>) -> Option<Self> {
        let mut body = ParseBuf(event.body.get(8..)?);
        let (name_length, error) = (body.checked_eat_u8()?, body.checked_eat_u16_le()?);
        let length = body.checked_eat_u16_le()?;
        // LOAD DATA also says where its file is named.
        body.checked_eat(if event.header.kind == 18 { 13 } else { 0 })?;
        Some(Self {
            variables: body.checked_eat(length.into())?,
            database: body.checked_eat(name_length.into())?,
            sql: body.0.get(1..)?.into(),
            has_failed: error != 0,
            is_private: event.header.flags & USED_TEMPORARY_TABLE != 0,
        })
    }

    pub fn sql(&self) -> &[u8] {
        &self.sql[..self.sql.len().min(MOST_SQL_BYTES)]
    }

    pub fn settings(&self, host: &Host) -> Settings {
        let dialect = Dialect {
            database: String::from_utf8_lossy(self.database).into(),
            has_plain_timestamps: host.variable("explicit_defaults_for_timestamp") == "ON",
            zone: None,
            is_canonical: false,
            ..host.dialect()
        };
        let mut settings = Settings { dialect, ..Settings::default() };
        // They come in an order in which those that matter are before any that is unknown.
        let mut variables = ParseBuf(self.variables);
        while settings.take(&mut variables, host).is_some() {}
        settings
    }
}

impl Settings {
    fn take(&mut self, variables: &mut ParseBuf, host: &Host) -> Option<()> {
        let dialect = &mut self.dialect;
        match variables.checked_eat_u8()? {
            0 if host.is_mariadb && host.version >= [10, 10] => {
                dialect.has_plain_timestamps = variables.checked_eat_u32_le()? & 1 << 24 != 0;
            }
            1 => {
                let mode = variables.checked_eat_u64_le()?;
                let has = |bit: u8| mode & 1 << bit != 0;
                (dialect.real_is_float, dialect.has_ansi_quotes) = (has(0), has(2));
                (dialect.has_escapes, dialect.is_strict) = (!has(20), has(21) || has(22));
                dialect.empty_is_null = host.is_mariadb && has(32);
            }
            4 => self.collation = variables.checked_eat_u48_le()? as u16,
            5 => dialect.zone = offset(str::from_utf8(variables.checked_eat_u8_str()?).ok()?, host),
            6 => drop(variables.checked_eat_u8_str()?),
            11 => drop((variables.checked_eat_u8_str()?, variables.checked_eat_u8_str()?)),
            // The greatest counts stand for more than are listed.
            12 => {
                for _ in 0..variables.checked_eat_u8().map(|it| if it < 254 { it } else { 0 })? {
                    let name =
                        variables.checked_eat(variables.0.iter().position(|it| *it == 0)?)?;
                    self.databases.push(dialect.table(&String::from_utf8_lossy(name), "").database);
                    variables.checked_eat(1)?;
                }
            }
            16 => dialect.has_plain_timestamps = variables.checked_eat_u8()? != 0,
            7 | 8 => drop(variables.checked_eat(2)?),
            13 => drop(variables.checked_eat(3)?),
            0 | 3 | 10 => drop(variables.checked_eat(4)?),
            9 => drop(variables.checked_eat(8)?),
            _ => return None,
        }
        Some(())
    }
}

fn offset(zone: &str, host: &Host) -> Option<i32> {
    if zone == "UTC" || (zone == "SYSTEM" && host.variable("system_time_zone") == "UTC") {
        return Some(0);
    }
    let (hours, minutes) = zone.strip_prefix(['+', '-'])?.split_once(':')?;
    let minutes =
        i32::from(hours.parse::<u8>().ok()?) * 60 + i32::from(minutes.parse::<u8>().ok()?);
    Some(if zone.starts_with('-') { -60 * minutes } else { 60 * minutes })
}
