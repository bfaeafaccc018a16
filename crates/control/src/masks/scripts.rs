//! A deployed script can send what it reads anywhere, so its reads of masked columns are exports.

use std::collections::BTreeMap;

use headrace_api::{
    Env, Result,
    mask::{MaskMethod, SCRIPTS},
    table::TableDefinition,
    workflow::Node,
};

use super::{exports::Export, of_table};
use crate::{
    access::{Permit, Scope},
    catalog::{self, Entry},
    store::Db,
};

/// The masks that hold for a deployed script: all but those that an admin has chosen to leave off.
pub(crate) async fn holding(
    db: &mut Db,
    table: &Entry,
    definition: &TableDefinition,
) -> Result<BTreeMap<String, MaskMethod>> {
    let mut masks = of_table(db, table, definition).await?;
    if !masks.is_empty() {
        let export = Export::of(db, table.env, table.clone(), SCRIPTS).await?;
        masks.retain(|column, _| !export.is_clear(column));
    }
    Ok(masks)
}

/// Refuses a read that nobody has chosen for, which would fill production with masked values.
pub(crate) async fn check_read(db: &mut Db, permit: &Permit, table: &Entry) -> Result<()> {
    if permit.script.is_none() || !permit.owns(table) {
        return Ok(());
    }
    Export::of(db, table.env, table.clone(), SCRIPTS).await?.require_choice()
}

/// Those of the tables among a script's declared inputs. What else it reads shows as it runs.
pub(super) async fn exports_of(db: &mut Db, scope: &Scope, node: &Node) -> Result<Vec<Export>> {
    let mut exports = Vec::new();
    for input in node.settings.inputs.iter().filter(|_| node.task.kind().is_script()) {
        let name = catalog::bare_name(scope, Env::Dev, input);
        let name = catalog::bare_name(scope, Env::Prod, &name);
        exports.extend(Export::find(db, scope, Env::Prod, &name, SCRIPTS).await?);
    }
    Ok(exports)
}
