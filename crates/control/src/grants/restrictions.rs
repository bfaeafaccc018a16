//! A restriction stays with its table, and passes to the next table of the same name. A script that
//! replaces a table would otherwise open it to every analyst.

use headrace_api::{Env, Result};

use super::stored;
use crate::{catalog::Entry, store::Db};

/// Restricts a table that takes a name, if the last table of that name was restricted.
pub(crate) async fn inherit(db: &mut Db, table: &Entry, name: &str) -> Result<()> {
    if table.env == Env::Dev {
        return Ok(());
    }
    let left = sql!(
        "DELETE FROM restricted_names WHERE workspace_id = $1 AND name = $2",
        table.workspace,
        name
    );
    let dropped = sql!(
        "SELECT COUNT(*) FROM restricted_tables WHERE workspace_id = $2 AND table_id =
           (SELECT id FROM tables WHERE workspace_id = $2 AND env = 'prod' AND name = $3
              AND id <> $1 AND versions > 0 AND dropped_at IS NOT NULL
            ORDER BY dropped_at DESC, id DESC LIMIT 1)",
        table.id,
        table.workspace,
        name,
    );
    if left.run(db).await? > 0 || dropped.count(db).await? > 0 {
        add(db, table).await?;
    }
    Ok(())
}

/// `table` is as it was before it got the name `to`.
pub(crate) async fn follow_name(db: &mut Db, table: &Entry, to: &str) -> Result<()> {
    if stored::is_restricted(db, table.id).await? {
        sql!(
            "INSERT INTO restricted_names (workspace_id, name) VALUES ($1, $2)
             ON CONFLICT DO NOTHING",
            table.workspace,
            table.definition.name
        )
        .run(db)
        .await?;
    }
    inherit(db, table, to).await
}

/// Tells whether it was open before.
pub(super) async fn add(db: &mut Db, table: &Entry) -> Result<bool> {
    let added = sql!(
        "INSERT INTO restricted_tables (table_id, workspace_id) VALUES ($1, $2)
         ON CONFLICT DO NOTHING",
        table.id,
        table.workspace
    );
    Ok(added.run(db).await? > 0)
}

/// Tells whether it was restricted before.
pub(super) async fn remove(db: &mut Db, table: &Entry) -> Result<bool> {
    Ok(sql!("DELETE FROM restricted_tables WHERE table_id = $1", table.id).run(db).await? > 0)
}
