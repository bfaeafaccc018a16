//! All that a stream needs of a server, an account and its tables.

use headrace_api::{
    Problem, ProblemKind, Result,
    stream::{PlannedTable, Precheck, Selection, SourceTable, StreamCheck, Verdict},
    words::duration,
};

use super::{
    describe::{Finding, describe, sql_name},
    link::{Host, Link, LogEnd},
    log::{Dump, passing_id},
    schema::Field,
};
use crate::mysql::sql::{literal, quote};

const DAY: u64 = 86_400;

pub async fn run(link: &mut Link, tables: &[Selection]) -> Result<Precheck> {
    let mut precheck = Precheck { checks: settings(&link.host), tables: Vec::new() };
    let account = link.value("SELECT CURRENT_USER()").await?;
    let (user, host) = account.rsplit_once('@').unwrap_or((&account, "%"));
    let account = format!("{}@{}", quote(user), quote(host));
    let mut end = None;
    if link.host.variable("log_bin") == "ON" {
        let check;
        (check, end) = rights(link, &account).await?;
        precheck.checks.push(check);
        precheck.checks.extend(replica(link).await?);
    }
    if end.as_ref().is_some_and(LogEnd::is_filtered) {
        let detail = "The log leaves out some databases, and with them any change of schema or \
                      TRUNCATE from a session that has one of those as its default.";
        let fix = "Remove binlog-do-db and binlog-ignore-db from the server's configuration.";
        precheck.checks.push(StreamCheck::new(Verdict::Warning, "Binlog filter", detail).fix(fix));
    }
    for selection in tables {
        let table = &selection.from;
        let mut described = match lasting(describe(link, table).await)? {
            Ok(described) => described,
            Err(problem) => {
                let grant = format!("GRANT SELECT ON {} TO {account}", sql_name(table).sql());
                let statement = (problem.kind == ProblemKind::Unavailable).then_some(grant);
                let check = reported(Verdict::Failed, "Table", problem).of(table);
                precheck.checks.push(StreamCheck { statement, ..check });
                continue;
            }
        };
        for Finding { verdict, name, problem, statement } in
            described.select(selection, end.as_ref())
        {
            precheck
                .checks
                .push(StreamCheck { statement, ..reported(verdict, name, problem).of(table) });
        }
        let columns = described.created.definition.fields.iter().map(Field::column).collect();
        let rows = estimate(link, table).await?;
        precheck.tables.push(PlannedTable { selection: selection.clone(), columns, rows });
    }
    Ok(precheck)
}

/// The inner problem is one that trying again doesn't mend.
fn lasting<T>(outcome: Result<T>) -> Result<Result<T>> {
    match outcome {
        Err(it) if matches!(it.kind, ProblemKind::Interrupted | ProblemKind::Cancelled) => Err(it),
        outcome => Ok(outcome),
    }
}

fn reported(verdict: Verdict, name: &str, problem: Problem) -> StreamCheck {
    StreamCheck { fix: problem.fix, ..StreamCheck::new(verdict, name, problem.message) }
}

fn settings(host: &Host) -> Vec<StreamCheck> {
    let verdict = |passes| if passes { Verdict::Passed } else { Verdict::Failed };
    let set =
        |check: StreamCheck, variable: &str, value: &str| match (check.verdict, host.is_mariadb) {
            (Verdict::Passed, _) => check,
            (_, true) => check
                .fix(format!("Set it to {value}, in the server's configuration too."))
                .statement(format!("SET GLOBAL {variable} = {value}")),
            (_, false) => check
                .fix(format!("Set it to {value}. Sessions that are open keep the old value."))
                .statement(format!("SET PERSIST {variable} = {value}")),
        };
    let setting = |name, variable, passes: fn(&str) -> bool, value| {
        let found = host.variable(variable);
        let detail = format!("{variable} is {}.", if found.is_empty() { "not set" } else { found });
        set(StreamCheck::new(verdict(passes(found)), name, detail), variable, value)
    };
    let unless_passed = |passes, name, detail: String, fix: &str| {
        let check = StreamCheck::new(verdict(passes), name, detail);
        if passes { check } else { check.fix(fix) }
    };
    let (product, oldest) = if host.is_mariadb { ("MariaDB", [10, 5]) } else { ("MySQL", [8, 0]) };
    let ([major, minor], log) = (host.version, host.variable("log_bin"));
    let mut checks = vec![
        unless_passed(
            host.version >= oldest,
            "Version",
            format!("The server is {product} {major}.{minor}."),
            &format!("Upgrade it to {}.{} or later.", oldest[0], oldest[1]),
        ),
        unless_passed(
            log == "ON",
            "Binary log",
            format!("log_bin is {log}."),
            "Put log_bin in the server's configuration, without skip_log_bin, and restart it.",
        ),
        setting("Binlog format", "binlog_format", |found| found == "ROW", "'ROW'"),
        setting("Row image", "binlog_row_image", |found| found == "FULL", "'FULL'"),
        setting("Server id", "server_id", |found| found != "0", "1"),
    ];
    if !host.is_mariadb {
        checks.push(setting("JSON updates", "binlog_row_value_options", str::is_empty, "''"));
    }
    let number = |variable| host.variable(variable).parse::<f64>().ok().filter(|it| *it > 0.0);
    let in_days = || number("expire_logs_days").map(|days| days * DAY as f64);
    let kept = number("binlog_expire_logs_seconds").or_else(in_days).map(|it| it as u64);
    let detail = kept.map_or("The log is kept until it is purged.".into(), |seconds| {
        let kept = duration(seconds * 1000);
        format!("The log is kept for {kept}. A stream that is further behind needs a resync.")
    });
    let verdict = if kept.is_some_and(|it| it < DAY) { Verdict::Warning } else { Verdict::Passed };
    let (variable, week) = match host.variable("binlog_expire_logs_seconds") {
        "" => ("expire_logs_days", 7),
        _ => ("binlog_expire_logs_seconds", 7 * DAY),
    };
    checks.push(set(StreamCheck::new(verdict, "Log expiry", detail), variable, &week.to_string()));
    let detail = match host.has_gtids() {
        true => "Transactions have GTIDs, so the stream can go on from a promoted replica.",
        false => "gtid_mode is not ON, so after a failover the stream needs a resync.",
    };
    checks.push(StreamCheck::new(Verdict::Passed, "GTID", detail));
    checks
}

/// Rights may come by way of roles, so each is tried.
async fn rights(link: &mut Link, account: &str) -> Result<(StreamCheck, Option<LogEnd>)> {
    let end = lasting(link.end().await)?.ok();
    let mut dump = None;
    if let Some(end) = &end {
        dump =
            Some(lasting(Dump::open(link.another().await?, passing_id(), &end.spot, None).await)?);
    }
    let check = match dump {
        Some(Ok(_)) => StreamCheck::new(Verdict::Passed, "Rights", "The account may read the log."),
        Some(Err(problem)) if problem.kind != ProblemKind::Forbidden => {
            reported(Verdict::Failed, "Rights", problem)
        }
        _ => StreamCheck::new(Verdict::Failed, "Rights", "The account may not read the log.")
            .fix("Grant it both rights of a replica.")
            .statement(format!("GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {account}")),
    };
    Ok((check, end))
}

/// A replica may leave all that it replicates out of its own log.
async fn replica(link: &mut Link) -> Result<Option<StreamCheck>> {
    let names = ["log_replica_updates", "log_slave_updates"];
    let Some(name) = names.into_iter().find(|name| link.host.variable(name) == "OFF") else {
        return Ok(None);
    };
    // MariaDB wants one more right for a replica's status.
    let queries = match link.host.is_mariadb {
        true => [
            "SHOW ALL SLAVES STATUS",
            "SELECT 1 FROM information_schema.GLOBAL_STATUS WHERE variable_name = 'SLAVES_RUNNING' \
             AND (variable_value > 0 OR LENGTH(@@global.gtid_slave_pos) > 0)",
        ],
        false => ["SHOW REPLICA STATUS", "SHOW SLAVE STATUS"],
    };
    let sources = match link.attempt(queries[0]).await? {
        Ok(sources) => Ok(sources),
        Err(_) => link.attempt(queries[1]).await?,
    };
    let (verdict, detail) = match sources {
        Ok(sources) if sources.is_empty() => return Ok(None),
        Ok(_) => (Verdict::Failed, "The server is a replica, and doesn't log what it replicates."),
        Err(_) => {
            (Verdict::Warning, "If the server is a replica, it doesn't log what it replicates.")
        }
    };
    let fix = format!("Put {name} in the server's configuration, and restart it.");
    Ok(Some(StreamCheck::new(verdict, "Replica", detail).fix(fix)))
}

async fn estimate(link: &mut Link, table: &SourceTable) -> Result<Option<u64>> {
    let sql = format!(
        "SELECT table_rows FROM information_schema.TABLES WHERE table_schema = {} AND table_name = {}",
        literal(&table.database),
        literal(&table.table)
    );
    Ok(link.value(&sql).await?.parse().ok())
}
