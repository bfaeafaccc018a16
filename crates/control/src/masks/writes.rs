//! Notes whose values a write brings, and refuses one that would test a guess or spoil a join.

use std::collections::{BTreeMap, BTreeSet};

use headrace_api::{
    Env, Problem, Result, Uuid,
    history::Operation,
    job::{Sight, TableWrite},
    lineage::Dataset,
    mask::MaskMethod,
    table::{Column, ColumnType, TableDefinition},
};

use super::{
    authors::{self, Authors},
    hashed, holding_for, of_table, reaching,
};
use crate::{
    access::Permit,
    catalog::Entry,
    store::{Db, Json},
};

/// What a write puts into a hashed column from one source column.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Feed {
    Hashes,
    /// Masked values, which this writer sees clear.
    Secrets,
    /// The same, but of a table that only this environment's developers have filled.
    MembersValues,
    Unmasked,
}

type Feeds = BTreeMap<Uuid, BTreeSet<Feed>>;

/// Call it once the write's lineage has handed its masks down.
pub(crate) async fn follow_write(
    db: &mut Db,
    permit: &Permit,
    table: &Entry,
    job: Uuid,
    write: &TableWrite,
) -> Result<()> {
    if write.files.is_empty() || matches!(write.operation, Operation::Alter | Operation::Delete) {
        return Ok(());
    }
    let (columns, is_owner) = (hashed(&reaching(db, table.id).await?), permit.owns(table));
    // In development only a stream writes without a user.
    if columns.is_empty() || (permit.is_workspace() && !is_owner) {
        sql!("DELETE FROM stored_hashes WHERE table_id = $1", table.id).run(db).await?;
        let authors = if is_owner { Authors::Trusted } else { Authors::Members };
        return authors::note(db, table.id, authors).await;
    }
    let feeds = feeds(db, job, table, write, &columns).await?;
    let sees_clear = is_owner
        || (!of_table(db, table, &table.definition).await?.is_empty()
            && holding_for(db, permit, table).await?.is_empty());
    let is_known = |it: &Feed| matches!(it, Feed::Hashes | Feed::MembersValues);
    let only_relays = table.env == Env::Dev
        && feeds.len() == columns.len()
        && feeds.values().flatten().all(is_known);
    let has_secrets = feeds.values().any(|it| it.contains(&Feed::Secrets));
    let authors = match sees_clear {
        true if !only_relays => Authors::Trusted,
        false if has_secrets => Authors::Grantee(permit.actor.id),
        _ => Authors::Members,
    };
    follow_numbers(db, table, &columns, &feeds, sees_clear).await?;
    authors::note(db, table.id, authors).await?;
    if sees_clear { Ok(()) } else { refuse_mixing(db, table).await }
}

/// For a table whose new names have brought it a mask, which would hash values that were in sight.
pub(crate) async fn follow_rename(
    db: &mut Db,
    permit: &Permit,
    table: &Entry,
    after: &TableDefinition,
) -> Result<()> {
    let is_kept = |old: &Column| after.all_columns().any(|it| it.name == old.name);
    let is_renamed =
        after.name != table.definition.name || !table.definition.all_columns().all(is_kept);
    if !is_renamed
        || table.env != Env::Dev
        || permit.owns(table)
        || !authors::has_any(db, table.id).await?
    {
        return Ok(());
    }
    authors::note(db, table.id, Authors::Members).await?;
    refuse_mixing(db, table).await
}

async fn refuse_mixing(db: &mut Db, table: &Entry) -> Result<()> {
    if Authors::of(db, table).await? != Authors::Both {
        return Ok(());
    }
    Err(Problem::forbidden(format!(
        "`{}` has held values that you may see only hashed. Hashing yours beside them would tell \
         which are equal.",
        table.definition.name
    ))
    .fix(
        "Nothing was changed. Use another table, drop this one and make it again, or ask an admin.",
    ))
}

async fn feeds(
    db: &mut Db,
    job: Uuid,
    table: &Entry,
    write: &TableWrite,
    columns: &BTreeSet<Uuid>,
) -> Result<Feeds> {
    let mut feeds = Feeds::new();
    for inflow in &write.lineage {
        let edges = inflow.edges.iter().filter_map(|it| Some((it.from.id, it.to.id?)));
        let edges = Vec::from_iter(edges.filter(|(_, to)| columns.contains(to)));
        let from = match inflow.from {
            _ if edges.is_empty() => continue,
            Dataset::Table { id, .. } => Entry::load(db, id).await?,
            Dataset::External { .. } => None,
        };
        let offered = match from {
            // The tables behind it are among the inflows too.
            Some(from) if from.is_view() => continue,
            Some(from) => offered(db, job, &from, table).await?,
            None => BTreeMap::new(),
        };
        for (from, to) in edges {
            let feed = from.and_then(|it| offered.get(&it).copied()).unwrap_or(Feed::Unmasked);
            feeds.entry(to).or_default().insert(feed);
        }
    }
    Ok(feeds)
}

/// What the job got of a table's masked columns.
async fn offered(
    db: &mut Db,
    job: Uuid,
    from: &Entry,
    target: &Entry,
) -> Result<BTreeMap<Uuid, Feed>> {
    let masks = of_table(db, from, &from.definition).await?;
    // Its user's sight may have changed since.
    let seen = sql!(
        "SELECT sight FROM job_tables WHERE job_id = $1 AND table_id = $2 AND sight IS NOT NULL",
        job,
        from.id
    );
    let seen: Option<Json<Sight>> = seen.value(db).await?;
    let withheld = seen.map(|Json(sight)| sight.masks).unwrap_or_default();
    let stored = authors::stored_hashes(db, from.id).await?;
    let is_members = (from.workspace, from.env) == (target.workspace, target.env)
        && Authors::of(db, from).await? == Authors::Members;
    let feed = |column: &Column| {
        let feed = match withheld.get(&column.name) {
            Some(MaskMethod::Hash) => Feed::Hashes,
            Some(_) => return None,
            None if stored.contains(&column.id?) => Feed::Hashes,
            None if !masks.contains_key(&column.name) => return None,
            None if is_members => Feed::MembersValues,
            None => Feed::Secrets,
        };
        Some((column.id?, feed))
    };
    Ok(from.definition.all_columns().filter_map(feed).collect())
}

/// A hashed text is known by its seal, but a hashed number only by its column. So a column that
/// has only ever been filled with hashes is noted, and is not hashed again.
async fn follow_numbers(
    db: &mut Db,
    table: &Entry,
    columns: &BTreeSet<Uuid>,
    feeds: &Feeds,
    sees_clear: bool,
) -> Result<()> {
    let stored = authors::stored_hashes(db, table.id).await?;
    let is_new = !authors::has_any(db, table.id).await?;
    let is_number = |it: &&Column| matches!(it.column_type, ColumnType::Int | ColumnType::BigInt);
    for column in table.definition.all_columns().filter(is_number) {
        let Some(id) = column.id.filter(|it| columns.contains(it)) else { continue };
        let fed = || feeds.get(&id).into_iter().flatten();
        let gets_hashes = fed().any(|it| *it == Feed::Hashes);
        let gets_values = fed().any(|it| *it != Feed::Hashes) || (sees_clear && !gets_hashes);
        let has_hashes = stored.contains(&id);
        let mixes = (gets_hashes || has_hashes) && (gets_values || !(is_new || has_hashes));
        if mixes && !sees_clear {
            return Err(Problem::conflict(format!(
                "`{}.{}` would hold both hashed and clear numbers, which don't join alike.",
                table.definition.name, column.name
            ))
            .fix("Nothing was written. Fill a new table, or this one made again, with one kind."));
        } else if gets_hashes && is_new && !mixes {
            let row = sql!(
                "INSERT INTO stored_hashes (table_id, column_id) VALUES ($1, $2)",
                table.id,
                id
            );
            row.run(db).await?;
        }
    }
    // Also where no hash is in force now, since one may be again.
    for id in stored {
        let is_fed_hashes =
            feeds.get(&id).is_some_and(|it| it.iter().all(|it| *it == Feed::Hashes));
        if !is_fed_hashes && (sees_clear || feeds.contains_key(&id) || !columns.contains(&id)) {
            let row = sql!(
                "DELETE FROM stored_hashes WHERE table_id = $1 AND column_id = $2",
                table.id,
                id
            );
            row.run(db).await?;
        }
    }
    Ok(())
}
