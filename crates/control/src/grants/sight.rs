//! The one decision on what a permit sees of a table.

use headrace_api::{
    Env, Problem, ProblemKind, Result,
    access::{Activity::ReadData, Permission},
    capture::{Facet, log_columns},
    job::Sight,
    table::{Column, TableDefinition},
};

use super::{
    combine::{Combined, combined},
    extent::Extent,
    stored::{self, StoredGrant},
};
use crate::{
    Control,
    access::{Permit, Scope},
    catalog::Entry,
    masks,
    store::Db,
};

/// How many columns a history has after the source's.
const HISTORY_COLUMNS: usize = 4;

/// What decides on a table of production, unless the permit sees all of it.
pub(super) struct Standing {
    pub restricted: bool,
    /// Those that the permit holds on it.
    pub grants: Vec<StoredGrant>,
}

impl Permit {
    /// Admins and deployed nodes are bound by no policy of their own workspace, but for the masks
    /// that hold for scripts.
    pub(crate) fn owns(&self, table: &Entry) -> bool {
        table.workspace == self.workspace.id
            && (self.has(Permission::Manage) || (self.is_workspace() && table.env == Env::Prod))
    }

    /// Whether its roles alone let it read the table, under its masks.
    pub(super) fn reads_by_role(&self, table: &Entry, restricted: bool) -> bool {
        table.workspace == self.workspace.id
            && !restricted
            && self.has(ReadData.permission(table.env))
    }
}

impl Standing {
    pub async fn of(db: &mut Db, permit: &Permit, table: &Entry) -> Result<Self> {
        if table.env == Env::Dev {
            return Ok(Self { restricted: false, grants: Vec::new() });
        }
        let subject = stored::subject(db, table).await?;
        Ok(Self {
            restricted: stored::is_restricted(db, subject).await?,
            grants: StoredGrant::held_on(db, permit, subject).await?,
        })
    }

    /// Fails unless the permit may read the table.
    pub async fn sight(
        &self,
        db: &mut Db,
        permit: &Permit,
        table: &Entry,
        definition: &TableDefinition,
    ) -> Result<Sight> {
        if permit.owns(table) {
            return owners_sight(db, permit, table, definition).await;
        }
        let by_role = permit.reads_by_role(table, self.restricted).then(Extent::default);
        let granted = self.grants.iter().map(|grant| &grant.extent);
        let fitting = granted.filter(|extent| extent.fits(definition));
        let extents: Vec<_> = by_role.iter().chain(fitting).collect();
        if extents.is_empty() {
            return Err(self.refusal(permit, table));
        }
        let Combined { mut hidden, mut clear, row_filter } = combined(&extents, definition);
        // A grant of clear values to a workspace's nodes is no leave to send them anywhere.
        if permit.script.is_some() {
            clear.clear();
        }
        for column in bookkeeping(table, definition) {
            hidden.remove(&column.name);
        }
        let mut masks = masks::of_table(db, table, definition).await?;
        masks.retain(|column, _| !clear.contains(column) && !hidden.contains(column));
        // The reader may have chosen their own workspace's zone, and so which rows pass.
        let timezone = match row_filter {
            Some(_) => Some(Scope::load(db, table.workspace).await?.timezone.name().into()),
            None => None,
        };
        Ok(Sight { hidden, masks, row_filter, timezone, key: None })
    }

    fn refusal(&self, permit: &Permit, table: &Entry) -> Problem {
        let name = &table.definition.name;
        let is_own = table.workspace == permit.workspace.id;
        let lacking = permit.require(ReadData.permission(table.env)).err();
        let problem = match lacking {
            _ if !self.grants.is_empty() => Problem::forbidden(format!(
                "Your grant on `{name}` needs a column that this version of it lacks."
            )),
            _ if !is_own => Problem::forbidden(format!("You hold no grant on `{name}`.")),
            Some(problem) if table.env == Env::Dev || permit.script.is_some() => return problem,
            Some(problem) if !self.restricted => problem,
            _ => Problem::forbidden(format!("`{name}` is restricted, and needs a grant.")),
        };
        match is_own {
            true => problem
                .fix(format!(
                    "Ask for a grant, as with `headrace grant request {name} --reason TEXT`."
                ))
                .for_want_of_grant(name),
            false => problem.fix("Ask an admin of its workspace for one."),
        }
    }
}

async fn owners_sight(
    db: &mut Db,
    permit: &Permit,
    table: &Entry,
    definition: &TableDefinition,
) -> Result<Sight> {
    let masks = match permit.script {
        Some(_) => masks::scripts::holding(db, table, definition).await?,
        None => Default::default(),
    };
    Ok(Sight { masks, ..Sight::default() })
}

/// The columns that a log or a history adds to the source's, which come with any grant.
fn bookkeeping<'a>(table: &Entry, definition: &'a TableDefinition) -> Vec<&'a Column> {
    let columns = definition.columns.iter();
    match table.facet() {
        Some(Facet::Log) => {
            columns.take(log_columns().len()).chain(&definition.partition_columns).collect()
        }
        Some(Facet::History) => columns.rev().take(HISTORY_COLUMNS).collect(),
        _ => Vec::new(),
    }
}

/// What the permit sees of a table of any workspace, without the masks' key. It fails with
/// `Forbidden` if that is nothing.
pub(crate) async fn sight(db: &mut Db, permit: &Permit, table: &Entry) -> Result<Sight> {
    sight_as(db, permit, table, &table.definition).await
}

/// The same, with the columns that the table had at another time.
pub(crate) async fn sight_as(
    db: &mut Db,
    permit: &Permit,
    table: &Entry,
    definition: &TableDefinition,
) -> Result<Sight> {
    if permit.owns(table) {
        return owners_sight(db, permit, table, definition).await;
    }
    Standing::of(db, permit, table).await?.sight(db, permit, table, definition).await
}

/// Adds the key that a runner needs to mask.
pub(crate) async fn for_runner(
    control: &Control,
    db: &mut Db,
    table: &Entry,
    mut sight: Sight,
) -> Result<Sight> {
    if !sight.masks.is_empty() {
        sight.key = Some(masks::key(control, db, table).await?);
    }
    Ok(sight)
}

/// None in place of a refusal.
pub(super) fn if_allowed(sight: Result<Sight>) -> Result<Option<Sight>> {
    match sight {
        Err(Problem { kind: ProblemKind::Forbidden, .. }) => Ok(None),
        other => other.map(Some),
    }
}

/// Whether the permit may read the table, with nothing hidden, masked or filtered.
pub(super) async fn sees_all(db: &mut Db, permit: &Permit, table: &Entry) -> Result<bool> {
    Ok(if_allowed(sight(db, permit, table).await)?.is_some_and(|sight| sight.is_clear()))
}

/// Refuses unless the permit sees something of the table, which is quicker to tell than what.
pub(crate) async fn require_some(db: &mut Db, permit: &Permit, table: &Entry) -> Result<()> {
    if permit.owns(table) {
        return Ok(());
    }
    let standing = Standing::of(db, permit, table).await?;
    match permit.reads_by_role(table, standing.restricted) || !standing.grants.is_empty() {
        true => Ok(()),
        false => Err(standing.refusal(permit, table)),
    }
}

/// Refuses a change of a table by one who sees only some of its columns or rows.
pub(crate) fn require_unabridged(sight: &Sight, table: &Entry) -> Result<()> {
    if sight.hidden.is_empty() && sight.row_filter.is_none() {
        return Ok(());
    }
    let name = &table.definition.name;
    Err(Problem::forbidden(format!("You see only part of `{name}`, and so can't change it."))
        .fix("Ask for a grant on all its columns and rows."))
}

/// Refuses `what`, such as "Rewriting its rows", unless the permit sees all of the table.
pub(crate) async fn require_all(
    db: &mut Db,
    permit: &Permit,
    table: &Entry,
    what: &str,
) -> Result<()> {
    if sight(db, permit, table).await?.is_clear() {
        return Ok(());
    }
    let name = &table.definition.name;
    Err(Problem::forbidden(format!(
        "Some values of `{name}` are masked or withheld from you. {what} needs all in the clear."
    ))
    .fix("Ask an admin of the workspace to do it."))
}

/// Refuses unless the names and sizes of the table's partitions tell nothing that is withheld.
pub(crate) async fn require_partitions(db: &mut Db, permit: &Permit, table: &Entry) -> Result<()> {
    let (sight, definition) = (sight(db, permit, table).await?, &table.definition);
    let withheld = definition.partition_columns.iter().find(|it| sight.withholds(&it.name));
    let cause = match withheld {
        Some(level) => format!("the values of `{}` are withheld from you", level.name),
        None if sight.row_filter.is_some() => "you see only some of its rows".into(),
        None => return Ok(()),
    };
    Err(Problem::forbidden(format!(
        "The partitions and versions of `{}` are not listed, since {cause}.",
        definition.name
    ))
    .fix("Query the table instead, as with GROUP BY or max()."))
}
