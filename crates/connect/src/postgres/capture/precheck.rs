//! Finding out whether a server and its tables can be captured.

use headrace_api::{
    Problem, Result,
    stream::{PlannedTable, Precheck, Selection, SourceCatalog, SourceTable, StreamCheck, Verdict},
    words::count,
};

use super::{
    catalog::{Facts, Wanted},
    obstacles::{self, IDENTITY, alter_each, as_check, failed},
    side::Side,
};
use crate::postgres::names::quote;

const OLDEST_VERSION: u32 = 14;
const RESTART: &str = "Change the setting, and restart the server.";

fn passed(name: &str, detail: impl Into<String>) -> StreamCheck {
    StreamCheck::new(Verdict::Passed, name, detail)
}

fn warning(name: &str, detail: impl Into<String>) -> StreamCheck {
    StreamCheck::new(Verdict::Warning, name, detail)
}

pub fn no_table(name: &SourceTable, catalog: &SourceCatalog) -> Problem {
    let known: Vec<_> = catalog.tables.iter().map(|it| it.name.to_string()).collect();
    let elsewhere = catalog.tables.iter().map(|it| &it.name).find(|it| it.table == name.table);
    Problem::not_found("table", name)
        .fix("Check its spelling and its schema. Capitals matter.")
        .suggest(&elsewhere.unwrap_or(name).to_string(), known.iter().map(String::as_str))
}

impl Side {
    pub async fn precheck(&self, selections: &[Selection]) -> Result<Precheck> {
        let mut checks = self.requirements().await?;
        if self.session.major_version() < OLDEST_VERSION {
            return Ok(Precheck { checks, tables: Vec::new() });
        }
        checks.extend(self.resources().await?);
        if checks.iter().all(|check| check.verdict != Verdict::Failed) {
            const NAME: &str = "Replication connection";
            checks.push(match self.link().await {
                Ok(_) => passed(NAME, "The server accepts one."),
                Err(problem) => as_check(NAME, problem),
            });
        }
        let wanted: Vec<_> = selections.iter().map(|it| Wanted::named(&it.from)).collect();
        let (mut sightings, catalog) = (self.sight(&wanted).await?, self.list().await?);
        sightings.sort_by_key(|sighting| sighting.place);
        let mut tables = Vec::new();
        for (selection, sighting) in selections.iter().zip(sightings) {
            let name = &selection.from;
            let Some(facts) = sighting.facts else {
                checks.push(as_check("Table", no_table(name, &catalog)).of(name));
                continue;
            };
            let mut found = obstacles::at_start(&facts, selection, &self.server.at.user);
            if found.is_empty() {
                found = remarks(&facts);
            }
            checks.extend(found.into_iter().map(|check| check.of(name)));
            let (listed, key) =
                (catalog.tables.binary_search_by_key(&name, |it| &it.name), facts.key());
            tables.push(PlannedTable {
                selection: selection.clone(),
                columns: facts.columns().map(|column| column.describe(&key)).collect(),
                rows: listed.ok().and_then(|index| catalog.tables[index].rows),
            });
        }
        Ok(Precheck { checks, tables })
    }

    /// What no stream can start without.
    pub async fn requirements(&self) -> Result<Vec<StreamCheck>> {
        let version = format!(
            "PostgreSQL {:.32}. A stream needs {OLDEST_VERSION} or later.",
            self.session.version
        );
        if self.session.major_version() < OLDEST_VERSION {
            return Ok(vec![failed(
                "Version",
                version,
                "Upgrade the server, or use a batch sync.",
            )]);
        }
        let name = &self.name;
        let sql = format!(
            "SELECT pg_is_in_recovery(), current_setting('wal_level'), \
               EXISTS (SELECT FROM pg_roles WHERE rolname = current_user AND (rolsuper OR \
                 rolreplication) \
                 OR rolname = 'rds_replication' AND pg_has_role(oid, 'MEMBER')), \
               has_database_privilege(current_database(), 'CREATE') \
                 OR EXISTS (SELECT FROM pg_publication WHERE pubname = '{name}'), \
               current_setting('max_replication_slots')::int8, \
               (SELECT count(*) FROM pg_replication_slots WHERE slot_name <> '{name}'), \
               current_setting('synchronous_standby_names') ~* '[*]|\\mheadrace\\M'"
        );
        let (row, at) = (self.row(&sql, &[]).await?, &self.server.at);
        let (user, role, level) = (&at.user, quote(&at.user), row.get::<_, &str>(1));
        let check = |name: &str, holds: bool, good: String, bad: String, fix: &str, sql: String| {
            match holds {
                true => passed(name, good),
                false => failed(name, bad, fix).statement(sql),
            }
        };
        let mut checks = vec![
            passed("Version", version),
            check(
                "WAL level",
                level == "logical",
                "`wal_level` is `logical`.".into(),
                format!("`wal_level` is `{level}`, so the log doesn't have the rows."),
                RESTART,
                "ALTER SYSTEM SET wal_level = logical;".into(),
            ),
            check(
                "Right to replicate",
                row.get(2),
                format!("`{user}` may read the log."),
                format!("`{user}` may not read the log."),
                "Give the role REPLICATION, or on Amazon RDS the role rds_replication.",
                format!("ALTER ROLE {role} REPLICATION;"),
            ),
            check(
                "Right to publish",
                row.get(3),
                format!("`{user}` may have a publication."),
                format!("`{user}` may not create a publication."),
                "Grant the role CREATE on the database.",
                format!("GRANT CREATE ON DATABASE {} TO {role};", quote(&at.database)),
            ),
            room("Replication slots", "slot", "max_replication_slots", row.get(4), row.get(5)),
        ];
        if row.get(0) {
            let detail = "The server is a standby, where no publication can be made.".into();
            checks.push(failed("Primary server", detail, "Point the data source at the primary."));
        }
        if row.get(6) {
            let detail = "`synchronous_standby_names` admits the stream, so the server could take \
                it for a standby and have every commit wait for the warehouse.";
            let fix = "List the standbys there by name, without `*` or `headrace`.";
            checks.push(failed("Synchronous standbys", detail.into(), fix));
        }
        Ok(checks)
    }

    /// What a running stream may find lacking for a while.
    async fn resources(&self) -> Result<[StreamCheck; 2]> {
        let sql = format!(
            "SELECT current_setting('max_wal_senders')::int8, \
             current_setting('max_slot_wal_keep_size'), \
               (SELECT count(*) FROM pg_stat_replication WHERE pid IS DISTINCT FROM \
                 (SELECT active_pid FROM pg_replication_slots WHERE slot_name = '{}'))",
            self.name
        );
        let row = self.row(&sql, &[]).await?;
        const KEPT: &str = "Log kept for the stream";
        let kept = match row.get(1) {
            "-1" => warning(
                KEPT,
                "There is no limit, so a paused stream can fill the server's disk.",
            )
            .fix("Set a limit that the disk has room for. A stream that passes it needs a resync.")
            .statement(
                "ALTER SYSTEM SET max_slot_wal_keep_size = '50GB'; SELECT pg_reload_conf();",
            ),
            limit => passed(
                KEPT,
                format!("Up to {limit}. A stream that falls further behind needs a resync."),
            ),
        };
        Ok([room("WAL senders", "sender", "max_wal_senders", row.get(0), row.get(2)), kept])
    }
}

fn room(name: &str, noun: &str, setting: &str, most: i64, used: i64) -> StreamCheck {
    let detail =
        format!("Others use {used} of {}, and the stream needs one.", count(most as u64, noun));
    match used < most {
        true => passed(name, detail),
        false => failed(name, detail, format!("Free one. Or: {RESTART}"))
            .statement(format!("ALTER SYSTEM SET {setting} = {};", used + 10)),
    }
}

/// What there is to know about a table that can be captured.
fn remarks(facts: &Facts) -> Vec<StreamCheck> {
    let mut found = vec![of_identity(facts)];
    if facts.kind == 'p' {
        found.push(warning(
            "Partitions",
            "The log has no rows of a partition that is attached, detached, dropped or truncated. \
             The stream then compares the table with the source, and repairs it.",
        ));
    }
    if facts.kind == 'p' && !facts.own().has_primary_key {
        let check = warning(
            "New partitions",
            "A new partition inherits no replica identity but a primary key. The table then \
             stops, and until it does, the application's UPDATE and DELETE on that partition fail.",
        );
        found.push(check.fix(
            "Give each new partition REPLICA IDENTITY FULL in the transaction that creates it.",
        ));
    }
    found
}

fn of_identity(facts: &Facts) -> StreamCheck {
    const LOOKUPS: &str =
        "The log has the key of a changed row, and the old values are looked up in the warehouse.";
    let bare: Vec<_> = facts.members.iter().filter(|member| member.identity != 'f').collect();
    let first = facts.columns().find(|column| facts.own().key.contains(&column.name));
    let check = match first.map(|column| column.kind.value_type().column_type()) {
        None if facts.has_deferrable_key => {
            let detail = "Its primary key is deferrable, so it is captured as a table without one.";
            return warning(IDENTITY, detail);
        }
        None => return passed(IDENTITY, "It has no key, so all values tell its rows apart."),
        Some(_) if bare.is_empty() => return passed(IDENTITY, "The log has its whole old rows."),
        Some(first) if first.integer_range().is_some() => passed(IDENTITY, LOOKUPS),
        Some(_) => warning(
            IDENTITY,
            format!(
                "{LOOKUPS} The key doesn't start with an integer, so each lookup reads all keys, \
                 and a large table will lag."
            ),
        ),
    };
    if facts.must_not_be_full {
        return check;
    }
    let detail =
        format!("{} REPLICA IDENTITY FULL spares the lookups, for more log.", check.detail);
    StreamCheck { detail, ..check }.statement(alter_each(&bare, "REPLICA IDENTITY FULL"))
}
