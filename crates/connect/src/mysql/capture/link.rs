//! A session for asking the server about itself and its log.

use std::{collections::HashMap, sync::Arc, time::Instant};

use headrace_api::{Problem, Result, Timestamp};

use super::{ddl::Dialect, gtids::Gtids, position::Spot};
use crate::mysql::{
    errors,
    read::values::unscaled,
    server::{Access, Server},
    wire::{self, Row, Session},
};

const SETTINGS: &str = "SET time_zone = '+00:00', sql_mode = 'NO_ENGINE_SUBSTITUTION', \
                        sql_quote_show_create = 1, lock_wait_timeout = 20";
const VARIABLES: &str = "SHOW GLOBAL VARIABLES WHERE variable_name IN ('version', 'server_id', \
    'server_uuid', 'log_bin', 'binlog_format', 'binlog_row_image', 'binlog_row_value_options', \
    'binlog_expire_logs_seconds', 'expire_logs_days', 'binlog_order_commits', 'gtid_mode', \
    'log_slave_updates', 'log_replica_updates', 'lower_case_table_names', 'system_time_zone', \
    'explicit_defaults_for_timestamp')";

pub struct Link {
    pub server: Arc<Server>,
    pub session: Session,
    pub host: Host,
    /// The last reading of the server's clock, and when it arrived.
    reading: Option<(Timestamp, Instant)>,
}

#[derive(Default)]
pub struct Host {
    pub is_mariadb: bool,
    pub version: [u32; 2],
    pub identity: String,
    pub folds_names: bool,
    variables: HashMap<String, String>,
}

pub struct LogEnd {
    pub spot: Spot,
    /// Lists of databases. Unless the first is empty, only its own are logged.
    only: String,
    ignored: String,
}

impl Host {
    pub fn variable(&self, name: &str) -> &str {
        self.variables.get(name).map_or("", String::as_str)
    }

    pub fn has_gtids(&self) -> bool {
        self.is_mariadb || self.variable("gtid_mode") == "ON"
    }

    /// That of the definitions which a link is shown.
    pub fn dialect(&self) -> Dialect {
        Dialect {
            is_mariadb: self.is_mariadb,
            folds_names: self.folds_names,
            has_escapes: true,
            has_plain_timestamps: true,
            zone: Some(0),
            is_canonical: true,
            ..Dialect::default()
        }
    }

    /// Sets up a session whose queries may take as long as they need.
    pub fn settings(&self) -> String {
        let limit = if self.is_mariadb { "max_statement_time" } else { "max_execution_time" };
        format!("{SETTINGS}, {limit} = 0")
    }
}

impl LogEnd {
    pub fn is_filtered(&self) -> bool {
        !self.only.is_empty() || !self.ignored.is_empty()
    }

    pub fn covers(&self, database: &str) -> bool {
        let has = |list: &str| list.split(',').any(|listed| listed == database);
        if self.only.is_empty() { !has(&self.ignored) } else { has(&self.only) }
    }
}

impl Link {
    pub async fn open(server: &Arc<Server>) -> Result<Self> {
        let session = server.session(Access::Read, &[]).await?;
        let mut link =
            Self { server: server.clone(), session, host: Host::default(), reading: None };
        let rows = link.query(VARIABLES).await?;
        let host = &mut link.host;
        host.variables = rows.iter().map(|row| (row.text(0).into(), row.text(1).into())).collect();
        let mut numbers = link.session.version.split('.').map(|it| it.parse().unwrap_or(0));
        host.version = [(); 2].map(|()| numbers.next().unwrap_or(0));
        host.is_mariadb = host.variable("version").contains("MariaDB");
        host.identity =
            host.variable(if host.is_mariadb { "server_id" } else { "server_uuid" }).into();
        host.folds_names = host.variable("lower_case_table_names") != "0";
        link.query(&link.host.settings()).await?;
        Ok(link)
    }

    /// One more to the same server.
    pub async fn another(&mut self) -> Result<Self> {
        let other = Self::open(&self.server).await?;
        if other.host.identity != self.host.identity {
            return Err(Problem::interrupted("Another server has begun to answer at the address.")
                .fix("Give the data source an address that leads to one server at a time."));
        }
        Ok(other)
    }

    /// The inner error is the server's refusal, which would be the same next time.
    pub async fn attempt(&mut self, sql: &str) -> Result<wire::Result<Vec<Row>>> {
        let Server { name, control, .. } = &*self.server;
        match control.wait(name, self.session.query(sql)).await? {
            Err(error) if error.code().is_none_or(errors::is_passing) => Err(unreadable(&error)),
            outcome => Ok(outcome),
        }
    }

    pub async fn query(&mut self, sql: &str) -> Result<Vec<Row>> {
        self.attempt(sql).await?.map_err(|error| unreadable(&error))
    }

    /// What a query gives first.
    pub async fn value(&mut self, sql: &str) -> Result<String> {
        Ok(self.query(sql).await?.first().map_or("", |row| row.text(0)).into())
    }

    pub async fn clock(&mut self) -> Result<Timestamp> {
        let seconds = self.value("SELECT UNIX_TIMESTAMP(NOW(6))").await?;
        let micros = unscaled(seconds.as_bytes(), 6).and_then(|micros| micros.try_into().ok());
        let now = micros.and_then(Timestamp::from_timestamp_micros).ok_or_else(garbled)?;
        self.reading = Some((now, Instant::now()));
        Ok(now)
    }

    /// What the server's clock shows by now, at the least.
    pub fn now(&self) -> Timestamp {
        self.reading.map(|(at, arrived)| at + arrived.elapsed()).unwrap_or_default()
    }

    pub async fn end(&mut self) -> Result<LogEnd> {
        let is_renamed = !self.host.is_mariadb && self.host.version >= [8, 2];
        let sql = if is_renamed { "SHOW BINARY LOG STATUS" } else { "SHOW MASTER STATUS" };
        let row = self.query(sql).await?.pop().ok_or_else(|| {
            Problem::unavailable("The source keeps no binary log.")
                .fix("Set log_bin in the server's configuration, and restart it.")
        })?;
        Ok(LogEnd { spot: spot(&row)?, only: row.text(2).into(), ignored: row.text(3).into() })
    }

    /// Where each file of the log ends.
    pub async fn files(&mut self) -> Result<Vec<Spot>> {
        self.query("SHOW BINARY LOGS").await?.iter().map(spot).collect()
    }

    pub async fn gtids(&mut self) -> Result<Gtids> {
        let name = if self.host.is_mariadb { "gtid_binlog_pos" } else { "gtid_executed" };
        let text = self.value(&format!("SELECT @@global.{name}")).await?;
        Gtids::parse(&text, self.host.is_mariadb).ok_or_else(garbled)
    }
}

fn spot(row: &Row) -> Result<Spot> {
    row.number(1).and_then(|offset| Spot::new(row.text(0), offset)).ok_or_else(garbled)
}

pub fn garbled() -> Problem {
    unreadable(&wire::Error::Garbled)
}

fn unreadable(error: &wire::Error) -> Problem {
    errors::reading(error, "the source's state", "source")
}
