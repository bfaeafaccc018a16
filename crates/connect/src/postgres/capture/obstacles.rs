//! What keeps a table from being captured exactly. The precheck reports it, `follow` refuses it,
//! and a table that comes to have it is stopped.

use headrace_api::{
    Problem,
    stream::{Selection, StreamCheck, Verdict},
    words::joined,
};

use super::catalog::{Column, Facts, Member};
use crate::{database::names::no_column, postgres::names::quote};

pub const IDENTITY: &str = "Replica identity";
const NAMES_SHOWN: usize = 5;

pub fn failed(name: &str, detail: String, fix: impl Into<String>) -> StreamCheck {
    StreamCheck::new(Verdict::Failed, name, detail).fix(fix)
}

/// The first failure among the checks, if there is one.
pub fn refuse(checks: impl IntoIterator<Item = StreamCheck>) -> Result<(), Problem> {
    let Some(check) = checks.into_iter().find(|it| it.verdict == Verdict::Failed) else {
        return Ok(());
    };
    let fix: Vec<_> =
        check.fix.into_iter().chain(check.statement.map(|sql| format!("Run: {sql}"))).collect();
    Err(Problem::conflict(check.detail).fix(fix.join(" ")))
}

pub fn as_check(name: &str, problem: Problem) -> StreamCheck {
    StreamCheck { fix: problem.fix, ..StreamCheck::new(Verdict::Failed, name, problem.message) }
}

/// All that stands in the way of starting to capture a table.
pub fn at_start(facts: &Facts, selection: &Selection, user: &str) -> Vec<StreamCheck> {
    let is_excluded = |column: &Column| selection.exclude.contains(&column.name);
    let mut found = lasting(facts, is_excluded);
    if !"rp".contains(facts.kind) {
        return found;
    }
    let (name, known) = (&facts.name, || facts.columns().map(|column| column.name.as_str()));
    for unknown in selection.exclude.iter().filter(|it| !known().any(|name| name == *it)) {
        let problem = no_column(&name.to_string(), unknown, known());
        let problem = problem.fix("Take it off the columns to leave out, or give its new name.");
        found.push(as_check("Columns", problem.suggest(unknown, known())));
    }
    if !facts.is_owned {
        let detail =
            format!("`{user}` doesn't own `{name}`, and only an owner may publish a table.");
        let check =
            failed("Ownership", detail, "Make the role its owner, or a member of its owner.");
        found.push(check.statement(format!("ALTER TABLE {} OWNER TO {};", facts.sql, quote(user))));
    }
    found.extend(to_reading(facts, is_excluded, user));
    found
}

/// What keeps the role from reading all its rows.
pub fn to_reading(
    facts: &Facts,
    is_excluded: impl Fn(&Column) -> bool,
    user: &str,
) -> Vec<StreamCheck> {
    let (name, role, mut found) = (&facts.name, quote(user), Vec::new());
    if !facts.may_use_schema
        || facts.attributes.iter().any(|it| !it.may_read && !is_excluded(&it.column))
    {
        let (schema, table) = (quote(&name.database), &facts.sql);
        let check =
            failed("Right to read", format!("`{user}` may not read `{name}`."), "Grant the right.");
        found.push(check.statement(format!(
            "GRANT USAGE ON SCHEMA {schema} TO {role}; GRANT SELECT ON {table} TO {role};"
        )));
    }
    if facts.hides_rows {
        let detail = format!("Row-level security may hide rows of `{name}` from `{user}`.");
        let check = failed("Row-level security", detail, "Let the role bypass it.");
        found.push(check.statement(format!("ALTER ROLE {role} BYPASSRLS;")));
    }
    found
}

/// What keeps the log from having all its changes.
pub fn lasting(facts: &Facts, is_excluded: impl Fn(&Column) -> bool) -> Vec<StreamCheck> {
    const KIND: &str = "Kind of table";
    let name = &facts.name;
    let other_kind = match facts.kind {
        'r' | 'p' => None,
        'v' => Some("a view"),
        'm' => Some("a materialized view"),
        'f' => Some("a foreign table"),
        _ => Some("not a table"),
    };
    if let Some(kind) = other_kind {
        let detail = format!("`{name}` is {kind}, so the log has no changes of it.");
        return vec![failed(
            KIND,
            detail,
            "Capture the tables behind it, or read it with a batch sync.",
        )];
    }
    if facts.is_partition {
        return vec![failed(
            KIND,
            format!("`{name}` is a partition."),
            "Capture its partitioned table.",
        )];
    }
    if facts.kind == 'r' && facts.members.len() > 1 {
        let detail =
            format!("Other tables inherit from `{name}`, and their changes are not its own.");
        return vec![failed(KIND, detail, "Capture those tables, or read it with a batch sync.")];
    }
    let mut found = Vec::new();
    let unlogged: Vec<_> = facts.members.iter().filter(|member| !member.is_logged).collect();
    if !unlogged.is_empty() {
        let detail =
            format!("The log has no changes of the unlogged or foreign {}.", listed(&unlogged));
        let check = failed(KIND, detail, "Have them logged, or use a batch sync.");
        found.push(check.statement(alter_each(&unlogged, "SET LOGGED")));
    }
    found.extend(identity(facts));
    let key = facts.key();
    for column in facts.columns() {
        let (is_key, field) = (key.contains(&column.number), &column.name);
        let (detail, fix) = match (column.is_generated, is_excluded(column)) {
            (true, _) if is_key => (
                format!(
                    "The key of `{name}` has the generated column `{field}`, which is not in \
                     the log."
                ),
                "Give the table another key, or read it with a batch sync.",
            ),
            (true, false) => (
                format!("The log has no values of the generated column `{field}` of `{name}`."),
                "Leave the column out, and compute it in the warehouse.",
            ),
            (false, true) if is_key => (
                format!("The column `{field}` is left out, but is in the key of `{name}`."),
                "Capture it too.",
            ),
            _ => continue,
        };
        found.push(failed("Columns", detail, fix));
    }
    if facts.columns().all(is_excluded) {
        found.push(failed(
            "Columns",
            format!("`{name}` has no column to capture."),
            "Leave out fewer.",
        ));
    }
    found
}

/// The log has to give the whole old row, or the table's key, for each partition too.
fn identity(facts: &Facts) -> Option<StreamCheck> {
    let (name, key) = (&facts.name, &facts.own().key);
    if facts.must_not_be_full
        && (key.is_empty() || facts.members.iter().any(|it| it.identity == 'f'))
    {
        let detail = format!(
            "`{name}` has a generated column, and no key as its replica identity. While it is \
             published so, the application's own UPDATE and DELETE fail."
        );
        return Some(failed(
            IDENTITY,
            detail,
            "Give it a primary key and REPLICA IDENTITY DEFAULT.",
        ));
    }
    let is_lacking = |member: &&Member| match member.identity {
        'f' => false,
        'n' => true,
        _ => key.is_empty() || member.key != *key,
    };
    let lacking: Vec<_> = facts.members.iter().filter(is_lacking).collect();
    let cause = match (key.is_empty(), facts.has_deferrable_key) {
        _ if lacking.is_empty() => return None,
        (true, true) => "has a deferrable primary key, which can't identify a row in the log",
        (true, false) => "has no primary key",
        (false, _) => "doesn't have its key in the log",
    };
    let detail = format!(
        "`{name}` {cause}, and the replica identity of {} is not FULL. While it is published so, \
         the application's own UPDATE and DELETE may fail.",
        listed(&lacking)
    );
    let check =
        failed(IDENTITY, detail, "Have whole old rows logged, or identify them by a primary key.");
    Some(check.statement(alter_each(&lacking, "REPLICA IDENTITY FULL")))
}

pub fn alter_each(members: &[&Member], change: &str) -> String {
    let alter = |member: &&Member| format!("ALTER TABLE {} {change};", member.sql);
    members.iter().map(alter).collect::<Vec<_>>().join(" ")
}

fn listed(members: &[&Member]) -> String {
    let shown = members.iter().take(NAMES_SHOWN).map(|member| format!("`{}`", member.sql));
    let more = members.len().checked_sub(NAMES_SHOWN + 1).map(|more| format!("{} more", more + 1));
    joined(shown.chain(more), "and")
}
