//! Whose values a table holds, which decides how it is hashed. Whoever writes a value learns its
//! hash, so what they write must never share a key with what is kept from them.

use std::collections::{BTreeMap, BTreeSet};

use headrace_api::{Env, Result, Secret, Uuid, mask::MaskMethod};

use super::{Reach, hashed, key_for, reaching};
use crate::{
    Control,
    catalog::Entry,
    store::{Db, Row},
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Authors {
    /// Admins, deployed nodes, and others who see the table clear.
    Trusted,
    /// One user, with values that a grant showed them clear.
    Grantee(Uuid),
    /// Those who see it masked, and who may so have put guesses there.
    Members,
    /// No key hides the values of the ones from the guesses of the others.
    Both,
}

#[derive(Default)]
struct Noted {
    trusted: bool,
    grantee: Option<Uuid>,
    /// When members wrote first and last, as ids that sort by time.
    by_members: Option<(Uuid, Uuid)>,
}

impl Noted {
    fn from_row(row: &Row) -> Result<Self> {
        let first: Option<Uuid> = row.get("first_by_member")?;
        let by_members = first.zip(row.get("last_by_member")?);
        Ok(Self { trusted: row.get("trusted")?, grantee: row.get("grantee")?, by_members })
    }
}

impl Authors {
    pub async fn of(db: &mut Db, table: &Entry) -> Result<Self> {
        if table.captured.is_some() {
            // Developers read and write development's data sources.
            return Ok(if table.env == Env::Dev { Self::Members } else { Self::Trusted });
        }
        let found = sql!("SELECT * FROM table_authors WHERE table_id = $1", table.id);
        let Noted { trusted: mut has_secrets, grantee, by_members } =
            found.first(db, Noted::from_row).await?.unwrap_or_default();
        let Some((first, last)) = by_members else {
            return Ok(grantee.map_or(Self::Trusted, Self::Grantee));
        };
        let mut reaches = reaching(db, table.id).await?;
        let columns = hashed(&reaches);
        reaches.retain(|it| !it.is_lifted && columns.contains(&it.column));
        let mut has_guesses = grantee.is_some() || reaches.iter().any(|it| last > it.mask);
        // What a member copied before it was masked is as clear here as it is there.
        let copied = reaches.iter().filter(|it| !it.is_own && first < it.mask);
        for origin in BTreeSet::from_iter(copied.map(|it| it.origin.0)) {
            has_secrets = has_secrets || !is_members_alone(db, origin).await?;
            // Anyone can make a workspace, and choose when a mask is set there.
            has_guesses = has_guesses || is_foreign(db, origin, table).await?;
        }
        Ok(match (has_secrets, has_guesses) {
            (false, _) => Self::Members,
            (true, false) => Self::Trusted,
            (true, true) => Self::Both,
        })
    }
}

async fn is_members_alone(db: &mut Db, table: Uuid) -> Result<bool> {
    let found = sql!(
        "SELECT table_id FROM table_authors WHERE table_id = $1 AND trusted = 0
         UNION ALL SELECT id FROM tables WHERE id = $1 AND capture_id IS NOT NULL AND env = $2",
        table,
        Env::Dev
    );
    Ok(found.value::<Uuid>(db).await?.is_some())
}

async fn is_foreign(db: &mut Db, origin: Uuid, table: &Entry) -> Result<bool> {
    let found = sql!(
        "SELECT COUNT(*) FROM masks WHERE table_id = $1 AND workspace_id <> $2",
        origin,
        table.workspace
    );
    Ok(found.count(db).await? > 0)
}

pub(super) async fn has_any(db: &mut Db, table: Uuid) -> Result<bool> {
    Ok(sql!("SELECT COUNT(*) FROM table_authors WHERE table_id = $1", table).count(db).await? > 0)
}

/// Adds to those whom a table has.
pub(super) async fn note(db: &mut Db, table: Uuid, authors: Authors) -> Result<()> {
    let grantee = if let Authors::Grantee(user) = authors { Some(user) } else { None };
    let mut is_member = matches!(authors, Authors::Members | Authors::Both);
    if authors != Authors::Members {
        let added = sql!(
            "INSERT INTO table_authors (table_id, trusted, grantee) VALUES ($1, 1, $2)
             ON CONFLICT (table_id) DO UPDATE SET trusted = 1 RETURNING grantee",
            table,
            grantee
        );
        let known = added.first(db, |row: &Row| row.get::<Option<Uuid>>("grantee")).await?;
        // To each other, a grantee and anyone else are no more than members.
        is_member |= known.flatten() != grantee;
    }
    if is_member {
        sql!(
            "INSERT INTO table_authors (table_id, trusted, first_by_member, last_by_member)
             VALUES ($1, 0, $2, $2)
             ON CONFLICT (table_id) DO UPDATE SET last_by_member = $2,
               first_by_member = COALESCE(table_authors.first_by_member, $2)",
            table,
            Uuid::now_v7()
        )
        .run(db)
        .await?;
    }
    Ok(())
}

/// The columns whose stored numbers are hashes already.
pub(super) async fn stored_hashes(db: &mut Db, table: Uuid) -> Result<BTreeSet<Uuid>> {
    let found = sql!("SELECT column_id FROM stored_hashes WHERE table_id = $1", table);
    Ok(found.column(db).await?.into_iter().collect())
}

/// The methods by which a scan shows the columns that these masks are in force for.
pub(super) async fn methods(
    db: &mut Db,
    table: &Entry,
    held: &BTreeMap<Uuid, Vec<Reach>>,
) -> Result<BTreeMap<Uuid, MaskMethod>> {
    let methods = held.iter().map(|(&column, reaches)| (column, super::strictest(reaches)));
    let mut methods = BTreeMap::from_iter(methods);
    if !methods.values().any(|it| *it == MaskMethod::Hash) {
        return Ok(methods);
    }
    if Authors::of(db, table).await? == Authors::Both {
        let hashes = methods.values_mut().filter(|it| **it == MaskMethod::Hash);
        hashes.for_each(|it| *it = MaskMethod::Null);
        return Ok(methods);
    }
    let stored = stored_hashes(db, table.id).await?;
    methods.retain(|column, method| *method != MaskMethod::Hash || !stored.contains(column));
    Ok(methods)
}

/// The key of a table's hashes. Each environment of each workspace has its own.
pub(crate) async fn key(control: &Control, db: &mut Db, table: &Entry) -> Result<Secret> {
    let purpose = match Authors::of(db, table).await? {
        Authors::Trusted => "columns",
        Authors::Grantee(user) => &format!("grantee/{user}"),
        Authors::Members => "members",
        // For a read that began before the table became so.
        Authors::Both => "mixed",
    };
    key_for(control, purpose, table.workspace, table.env)
}
