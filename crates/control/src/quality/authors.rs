//! Who has saved a rule. What it looks at can come to be guarded afterwards, by a mask, a rename or
//! a changed view, so each verdict is given only if one of them sees those values by then.

use headrace_api::{
    Result, Uuid,
    access::Permission,
    job::RuleFinding,
    problem::OrInternal,
    quality::{Rule, Test, Verdict},
};

use super::discretion::{is_guarded, sees};
use crate::{
    access::{Actor, Permit, Scope},
    catalog::Entry,
    store::Db,
    vault::digest,
};

/// Stands for any admin, so that a rule outlasts the one who saved it.
const AN_ADMIN: Uuid = Uuid::nil();

/// None for a rule that holds no guess at a value.
fn fingerprint(table: &str, Rule { test, tolerance, .. }: &Rule) -> Result<Option<String>> {
    match test {
        Test::RowCount { .. }
        | Test::NotNull { .. }
        | Test::Unique { .. }
        | Test::Change { column: None, .. } => Ok(None),
        _ => Ok(Some(digest(&serde_json::to_string(&(table, test, tolerance)).or_internal()?))),
    }
}

async fn of(db: &mut Db, workspace: Uuid, fingerprint: &str) -> Result<Vec<Uuid>> {
    sql!(
        "SELECT user_id FROM rule_authors WHERE workspace_id = $1 AND fingerprint = $2",
        workspace,
        fingerprint
    )
    .column(db)
    .await
}

/// Tells whether that is new.
async fn add(db: &mut Db, workspace: Uuid, fingerprint: &str, author: Uuid) -> Result<bool> {
    let added = sql!(
        "INSERT INTO rule_authors (workspace_id, fingerprint, user_id) VALUES ($1, $2, $3)
         ON CONFLICT DO NOTHING RETURNING user_id",
        workspace,
        fingerprint,
        author
    );
    Ok(added.value::<Uuid>(db).await?.is_some())
}

/// Tells whether any of the rules is new to the one who saves them.
pub(super) async fn note(
    db: &mut Db,
    permit: &Permit,
    table: &str,
    rules: &[Rule],
) -> Result<bool> {
    let author = if permit.has(Permission::Manage) { AN_ADMIN } else { permit.actor.id };
    let mut is_new = false;
    for rule in rules {
        if let Some(fingerprint) = fingerprint(table, rule)? {
            is_new |= add(db, permit.workspace.id, &fingerprint, author).await?;
        }
    }
    Ok(is_new)
}

/// Keeps a rule's authors through a rename. Each side is a table's name and its rule.
pub(super) async fn follow(
    db: &mut Db,
    workspace: Uuid,
    before: (&str, &Rule),
    after: (&str, &Rule),
) -> Result<()> {
    let both = fingerprint(before.0, before.1)?.zip(fingerprint(after.0, after.1)?);
    let Some((before, after)) = both else { return Ok(()) };
    for author in of(db, workspace, &before).await? {
        add(db, workspace, &after, author).await?;
    }
    Ok(())
}

/// Replaces each finding that could confirm its author's guess by one that is always the same.
pub(super) async fn censor(
    db: &mut Db,
    scope: &Scope,
    table: &Entry,
    rules: &[Rule],
    findings: &mut [RuleFinding],
) -> Result<()> {
    for (rule, finding) in rules.iter().zip(findings) {
        let Some(fingerprint) = fingerprint(&table.definition.name, rule)? else { continue };
        let authors = of(db, scope.id, &fingerprint).await?;
        if authors.contains(&AN_ADMIN) {
            continue;
        }
        let guarded = guarded(db, table, &rule.test, &finding.tables_read).await?;
        if !guarded.is_empty() && !any_sees(db, scope, &authors, &guarded).await? {
            let summary = "It is not measured, since it looks at values that are masked or withheld \
                from its author. Have an admin review the table's rules and save them.";
            let (value, measures, tables_read, columns, offenders) = Default::default();
            let (verdict, summary) = (Verdict::Error, summary.into());
            *finding =
                RuleFinding { verdict, value, summary, measures, tables_read, columns, offenders };
        }
    }
    Ok(())
}

/// A table, and the columns that are looked at. None stands for all.
type Look<'a> = (Entry, Option<&'a [String]>);

/// What a rule has looked at, and a policy guards.
async fn guarded<'a>(
    db: &mut Db,
    table: &Entry,
    test: &'a Test,
    read: &[Uuid],
) -> Result<Vec<Look<'a>>> {
    let mut looks = Vec::new();
    if !test.columns().is_empty() {
        looks.push((table.clone(), Some(test.columns())));
    }
    for &id in read {
        let Some(other) = Entry::load(db, id).await? else { continue };
        let is_beside = (other.workspace, other.env) == (table.workspace, table.env);
        let columns = match test {
            Test::Reference { table: name, table_columns, .. }
                if is_beside && *name == other.definition.name =>
            {
                Some(&table_columns[..])
            }
            _ => None,
        };
        looks.push((other, columns));
    }
    // A table that is yet to be created takes over the policies of those of its name.
    if table.versions == 0 {
        let namesakes = sql!(
            "SELECT id FROM tables WHERE workspace_id = $1 AND name = $2 AND id <> $3",
            table.workspace,
            table.definition.name,
            table.id
        );
        let own = Vec::from_iter(looks.iter().filter(|it| it.0.id == table.id).map(|it| it.1));
        for id in namesakes.column(db).await? {
            let Some(earlier) = Entry::load(db, id).await? else { continue };
            looks.extend(own.iter().map(|&columns| (earlier.clone(), columns)));
        }
    }
    let mut guarded = Vec::new();
    for (entry, columns) in looks {
        if entry.workspace != table.workspace || is_guarded(db, &entry, columns).await? {
            guarded.push((entry, columns));
        }
    }
    Ok(guarded)
}

async fn any_sees(db: &mut Db, scope: &Scope, users: &[Uuid], looks: &[Look<'_>]) -> Result<bool> {
    'users: for &user in users {
        if sql!("SELECT COUNT(*) FROM users WHERE id = $1", user).count(db).await? == 0 {
            continue;
        }
        let actor = Actor::load(db, user).await?;
        let permit = Permit::for_member(db, actor, scope.clone()).await?;
        for (table, columns) in looks {
            if !sees(db, &permit, table, *columns).await? {
                continue 'users;
            }
        }
        return Ok(true);
    }
    Ok(false)
}
