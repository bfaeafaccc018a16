//! Turning the log's events into the followed tables' changes.

use std::collections::VecDeque;

use chrono::TimeDelta;
use headrace_api::{Result, Timestamp, Uuid, job::LogEntry, stream::SourceTable};

use super::{
    charset::Charsets,
    ddl::{self, Cursor, Dialect, Statement},
    describe,
    group::{Group, Held, Prepared},
    gtids::Gtids,
    link::Link,
    log::{Begin, Event, Meaning, Query, RowsEvent, damaged},
    position::Place,
    tables::{Moment, Tables},
};
use crate::{changes::Transaction, database::clock::CommitClock};

/// The events of prepared transactions are part of each bookmark.
const MOST_PREPARED_BYTES: usize = 256 << 10;
/// A time that is further ahead of the source's clock is one that a session has made up.
const MOST_LEAD: TimeDelta = TimeDelta::seconds(2);
const TOO_LATE: &str = "a large transaction that changed it was rolled back, or only prepared";

pub struct Interpreter {
    pub link: Link,
    pub tables: Tables,
    pub clock: CommitClock<Place>,
    pub gtids: Option<Gtids>,
    pub prepared: Vec<Prepared>,
    charsets: Charsets,
    /// The last transaction to begin.
    moment: Moment,
    /// Nothing from here on was committed earlier.
    pub floor: Timestamp,
    group: Option<Group>,
    /// Its events that are to be decoded before the next one is read.
    due: VecDeque<Held>,
    /// The name in the last table map, whose buffers are used again.
    mapped_name: SourceTable,
}

impl Interpreter {
    pub fn new(link: Link, gtids: Option<Gtids>, floor: Timestamp) -> Self {
        let transaction = Transaction { number: 0, at: floor, in_copy: false };
        Self {
            link,
            tables: Tables::default(),
            clock: CommitClock::default(),
            gtids,
            prepared: Vec::new(),
            charsets: Charsets::default(),
            moment: Moment { transaction, place: Place::default() },
            floor,
            group: None,
            due: VecDeque::new(),
            mapped_name: SourceTable { database: String::new(), table: String::new() },
        }
    }

    pub fn is_between_transactions(&self) -> bool {
        self.group.is_none() && self.due.is_empty()
    }

    pub fn reach(&mut self, place: Place) {
        self.floor = self.floor.max(self.tables.reach(place).unwrap_or_default());
    }

    /// Stops the tables whose start is a place in another server's log.
    pub fn strand(&mut self) -> Result<()> {
        let ahead = self.tables.tracked().filter(|table| table.since.is_some());
        let ahead = ahead.map(|table| table.id).collect::<Vec<_>>();
        if !ahead.is_empty() {
            self.moment.transaction = self.clock.transaction(self.floor);
        }
        self.stop(ahead, "the source failed over just as the table was added")
    }

    /// Raises the doubts that are due, between two transactions.
    pub fn doubt(&mut self, place: Place) -> Result<()> {
        let doubtful = self.tables.doubtful();
        if !doubtful.is_empty() {
            self.moment = Moment { transaction: self.clock.transaction(self.floor), place };
        }
        doubtful.into_iter().try_for_each(|id| self.tables.doubt(id, self.moment))
    }

    /// Decodes one event, if one is due.
    pub async fn decode(&mut self) -> Result<bool> {
        let Some(event) = self.due.pop_front() else { return Ok(false) };
        self.tables.decode(event, self.moment, &mut self.charsets, &mut self.link).await?;
        Ok(true)
    }

    /// Takes in an event that ends at `end`.
    pub async fn take(&mut self, event: Event<'_>, end: Place) -> Result<()> {
        let seconds = event.header.seconds;
        match event.meaning()? {
            Meaning::Nothing => {}
            // A transaction that a crash has cut short.
            Meaning::NewFile => {
                let spoiled = self.group.take().map(|mut group| group.roll_back(None));
                self.stop(spoiled.unwrap_or_default(), TOO_LATE)?;
            }
            Meaning::Begin(_) if self.group.is_some() => {
                return Err(damaged("a transaction in it has no end"));
            }
            Meaning::Begin(begin) => self.begin(begin, seconds, end),
            Meaning::Map { table, database, name, layout } => {
                self.map(table, database, name, layout)?
            }
            Meaning::Rows(rows) => self.rows(&rows)?,
            Meaning::Query(query) => self.query(&query).await?,
            Meaning::Commit | Meaning::Prepare { commits: true } => self.end(),
            Meaning::Prepare { commits: false } => self.prepare()?,
            Meaning::Incident => {
                if self.group.is_none() {
                    self.begin(Begin::default(), seconds, end);
                }
                self.stop(self.tables.those(|_| true), "the source failed to log some changes")?;
                self.end_if_single();
            }
        }
        Ok(())
    }

    fn begin(&mut self, begin: Begin, seconds: u32, end: Place) {
        let place = Place { offset: end.offset.saturating_sub(1), ..end };
        self.reach(place);
        // MariaDB has only the second in which the committing statement began.
        let committed = begin.committed.or_else(|| {
            let (stamp, now) = (Timestamp::from_timestamp_secs(seconds.into())?, self.link.now());
            (stamp <= now + MOST_LEAD).then(|| stamp.min(now))
        });
        let transaction = self.clock.transaction(committed.unwrap_or_default().max(self.floor));
        (self.moment, self.group) = (Moment { transaction, place }, Some(Group::new(begin)));
    }

    fn end(&mut self) {
        let Some(mut group) = self.group.take() else { return };
        self.due.extend(group.take());
        match (&mut self.gtids, group.begin.gtid) {
            (Some(gtids), Some(gtid)) => gtids.insert(gtid),
            _ => self.gtids = None,
        }
    }

    fn end_if_single(&mut self) {
        if self.group.as_ref().is_some_and(|group| !group.begin.has_commit) {
            self.end();
        }
    }

    fn stop(&mut self, tables: Vec<Uuid>, cause: &str) -> Result<()> {
        tables.into_iter().try_for_each(|id| self.tables.stop(id, self.moment, cause))
    }

    fn map(&mut self, number: u64, database: &[u8], table: &[u8], layout: &[u8]) -> Result<()> {
        let (group, name) = (open(&mut self.group)?, &mut self.mapped_name);
        for (part, bytes) in [(&mut name.database, database), (&mut name.table, table)] {
            part.replace_range(.., &String::from_utf8_lossy(bytes));
            if self.link.host.folds_names {
                *part = part.to_lowercase();
            }
        }
        if group.begin.is_xa && !group.touched.contains(name) {
            group.touched.insert(name.clone());
        }
        let ids = self.tables.named(name);
        group.mapped.retain(|(other, id)| *other != number && !ids.contains(id));
        for &table in ids {
            group.mapped.push((number, table));
            self.due.extend(group.hold(Held { table, operation: None, bytes: layout.into() }));
        }
        Ok(())
    }

    fn rows(&mut self, event: &RowsEvent) -> Result<()> {
        let group = open(&mut self.group)?;
        for index in 0..group.mapped.len() {
            let (number, table) = group.mapped[index];
            if number != event.table {
                continue;
            }
            match event.rows()? {
                Ok(rows) => {
                    let operation = Some(event.operation());
                    self.due.extend(group.hold(Held { table, operation, bytes: rows.into() }));
                }
                Err(cause) => self.tables.stop(table, self.moment, cause)?,
            }
        }
        Ok(())
    }

    async fn query(&mut self, query: &Query<'_>) -> Result<()> {
        let (group, sql) = (open(&mut self.group)?, query.sql());
        let xid = |verb: &[u8]| sql.strip_prefix(verb).map(String::from_utf8_lossy);
        if sql == b"BEGIN" || sql.starts_with(b"XA START ") {
            (group.begin.has_commit, group.begin.is_xa) = (true, sql != b"BEGIN");
        } else if sql == b"COMMIT" {
            self.end();
        } else if sql == b"ROLLBACK" {
            let spoiled = group.roll_back(None);
            self.stop(spoiled, TOO_LATE)?;
            self.end();
        } else if let Some(xid) = xid(b"XA END ") {
            group.xid = xid.into();
        } else if let Some(xid) = xid(b"XA COMMIT ") {
            self.conclude(&xid, true)?;
        } else if let Some(xid) = xid(b"XA ROLLBACK ") {
            self.conclude(&xid, false)?;
        } else {
            if !group.begin.is_void {
                self.statement(query).await?;
            }
            self.end_if_single();
        }
        Ok(())
    }

    fn prepare(&mut self) -> Result<()> {
        let group = open(&mut self.group)?;
        let (spoiled, mut held) = (group.released_after(0), group.take());
        let earlier = self.prepared.iter().flat_map(|prepared| &prepared.held);
        let bytes: usize = earlier.chain(&held).map(|it| it.bytes.len() + size_of::<Held>()).sum();
        held.retain(|event| bytes <= MOST_PREPARED_BYTES && !spoiled.contains(&event.table));
        let (xid, touched) = (group.xid.clone(), std::mem::take(&mut group.touched));
        self.prepared.retain(|prepared| prepared.xid != xid);
        self.prepared.push(Prepared { xid, touched, held });
        self.tables.have_changed = true;
        self.stop(spoiled, TOO_LATE)?;
        self.end();
        Ok(())
    }

    fn conclude(&mut self, xid: &str, commits: bool) -> Result<()> {
        let found = self.prepared.extract_if(.., |prepared| prepared.xid == xid).next();
        self.tables.have_changed |= found.is_some();
        if commits {
            let missed = self.tables.those(|table| {
                found.as_ref().is_none_or(|Prepared { touched, held, .. }| {
                    touched.contains(&table.name) && held.iter().all(|it| it.table != table.id)
                })
            });
            let cause = "an XA transaction may have changed it, which was large or was prepared \
                         before the table was followed";
            self.stop(missed, cause)?;
            self.due.extend(found.into_iter().flat_map(|prepared| prepared.held));
        }
        self.end();
        Ok(())
    }

    async fn statement(&mut self, query: &Query<'_>) -> Result<()> {
        let settings = query.settings(&self.link.host);
        let sql = self.charsets.statement(&mut self.link, settings.collation, query.sql()).await?;
        let (dialect, group) = (&settings.dialect, open(&mut self.group)?);
        let tokens = ddl::tokens(&sql, dialect);
        let mut sql = Cursor(&tokens);
        if sql.eat("SAVEPOINT") {
            group.save(sql.name().unwrap_or_default());
            return Ok(());
        } else if sql.eat("ROLLBACK TO") {
            let spoiled = group.roll_back(Some(sql.name().unwrap_or_default()));
            return self.stop(spoiled, TOO_LATE);
        }
        let statement = Statement::read(sql, dialect);
        self.apply(&statement, query, dialect).await?;
        if let Statement::Write(named) = &statement {
            let databases = named.iter().map(|table| &table.database).chain(&settings.databases);
            for id in self.tables.those(|it| databases.clone().any(|db| *db == it.name.database)) {
                self.tables.suspect(id);
            }
        }
        Ok(())
    }

    async fn apply(
        &mut self,
        statement: &Statement<'_>,
        query: &Query<'_>,
        dialect: &Dialect,
    ) -> Result<()> {
        let concerned = self.tables.those(|table| table.is_concerned(statement, dialect));
        let charset = match statement {
            Statement::Create { table, .. } if !concerned.is_empty() => {
                describe::database_charset(&mut self.link, &table.database).await?
            }
            _ => String::new(),
        };
        let may_be_temporary = query.is_private
            && matches!(statement, Statement::Alter { .. } | Statement::Truncate(_));
        if query.has_failed || may_be_temporary {
            let cause =
                "a statement on it failed halfway, or was about a temporary table of its name";
            return self.stop(concerned, cause);
        }
        for id in concerned {
            let (Some(table), mut cascades) = (self.tables.get(id), Vec::new()) else { continue };
            let effect = table.tracked.apply(statement, dialect, &charset, &mut cascades);
            let name = table.tracked.name.clone();
            for constraint in cascades {
                self.tables.portion.note(LogEntry::warn(describe::cascade(&name, &constraint)));
            }
            match effect {
                Ok(effect) => self.tables.report(id, self.moment, effect)?,
                Err(cause) => self.tables.stop(id, self.moment, &cause)?,
            }
        }
        Ok(())
    }
}

fn open(group: &mut Option<Group>) -> Result<&mut Group> {
    group.as_mut().ok_or_else(|| damaged("it has a change outside any transaction"))
}
