//! What a user can reach, and why.

use std::collections::{BTreeSet, HashMap, HashSet};

use headrace_api::{
    Env, Problem, Result, Uuid,
    access::{Permission, Role},
    grant::{GetReach, HeldPermission, Reach, TableReach},
    role::RoleDefinition,
    words::joined,
};

use super::{
    sight::{Standing, if_allowed},
    stored::{self, StoredGrant},
};
use crate::{
    Control,
    access::{Actor, Permit},
    catalog::{self, Entry},
    identity::users,
    roles,
    store::Db,
};

/// A user's roles, as they explain things.
pub(super) struct Explainer<'a> {
    permit: &'a Permit,
    roles: Vec<RoleDefinition>,
}

impl<'a> Explainer<'a> {
    pub async fn of(db: &mut Db, permit: &'a Permit) -> Result<Self> {
        Ok(Self {
            permit,
            roles: roles::definitions(db, permit.workspace.id, &permit.roles).await?,
        })
    }

    fn through(&self, permission: Permission) -> Vec<Role> {
        let giving = self.roles.iter().filter(|it| it.permissions.contains(&permission));
        giving.map(|definition| definition.role).collect()
    }

    pub async fn table(
        &self,
        db: &mut Db,
        table: &Entry,
        standing: &Standing,
    ) -> Result<TableReach> {
        let (permit, definition) = (self.permit, &table.definition);
        let sight = if_allowed(standing.sight(db, permit, table, definition).await)?;
        let (readable, sight) = (sight.is_some(), sight.unwrap_or_default());
        let workspace = standing.grants.first().map(|grant| &grant.workspace_name);
        Ok(TableReach {
            workspace: workspace.unwrap_or(&permit.workspace.name).clone(),
            table: definition.name.clone(),
            restricted: standing.restricted,
            readable,
            hidden: sight.hidden.into_iter().collect(),
            masked: sight.masks.into_keys().collect(),
            row_filter: sight.row_filter,
            why: self.why(table, standing),
        })
    }

    fn why(&self, table: &Entry, Standing { restricted, grants }: &Standing) -> Vec<String> {
        if self.permit.owns(table) {
            return vec!["An admin sees every table whole and in the clear.".into()];
        }
        let (mut why, definition) = (Vec::new(), &table.definition);
        let by_role = self.permit.reads_by_role(table, *restricted);
        if by_role {
            let roles = joined(self.through(Permission::ReadProd), "and");
            why.push(format!("Reading production comes with the role {roles}."));
        } else if grants.is_empty() {
            why.push(match restricted {
                true => "It is restricted, and no grant is held.".into(),
                false => "No role reads production, and no grant is held.".into(),
            });
        }
        for stored in grants {
            let grant = stored.describe(definition);
            let mut line =
                format!("Granted to {} by {}: {}.", grant.to, grant.granted_by, grant.terms);
            if !stored.extent.fits(definition) {
                line += " It gives nothing, since a column that it needs has been dropped.";
            }
            why.push(line);
        }
        let conditions = grants.iter().map(|grant| grant.extent.condition(definition));
        if BTreeSet::from_iter(conditions.chain(by_role.then_some(None))).len() > 1 {
            let rule = "These give different rows, so a column shows, or shows in the clear, only \
                        if that is given for all the rows seen.";
            why.push(rule.into());
        }
        why
    }
}

pub async fn get(control: Control, asker: Permit, request: GetReach) -> Result<Reach> {
    let db = &mut *control.store.read().await?;
    let name = request.user.map(|name| name.trim().to_lowercase());
    let (permit, disabled) = match name.filter(|name| *name != asker.actor.name) {
        None => (asker.clone(), false),
        Some(_) if !asker.has(Permission::Manage) => {
            return Err(Problem::forbidden(
                "Seeing what another user reaches needs the admin role.",
            )
            .fix("Leave the user out to see your own."));
        }
        Some(name) => {
            let (id, user) = users::find(db, &name).await?;
            let actor = Actor::load(db, id).await?;
            (Permit::for_member(db, actor, asker.workspace.clone()).await?, user.disabled)
        }
    };
    let explainer = Explainer::of(db, &permit).await?;
    let here = permit.workspace.id;
    let mut held = HashMap::<Uuid, Vec<StoredGrant>>::new();
    for grant in StoredGrant::held_by(db, &permit).await? {
        // What other workspaces grant to a person is no business of this one's admins.
        let concerns_us = grant.workspace == here || grant.holder_workspace == Some(here);
        if concerns_us || asker.actor.admin || asker.actor.id == permit.actor.id {
            held.entry(grant.table).or_default().push(grant);
        }
    }
    let mut foreign = Entry::load_many(db, &Vec::from_iter(held.keys().copied())).await?;
    foreign.retain(|table| table.workspace != here && table.dropped_at.is_none());
    foreign
        .sort_by(|a, b| (a.workspace, &a.definition.name).cmp(&(b.workspace, &b.definition.name)));
    let restricted = sql!("SELECT table_id FROM restricted_tables WHERE workspace_id = $1", here);
    let restricted = HashSet::<Uuid>::from_iter(restricted.column(db).await?);
    let mut own = catalog::all(db, &permit.workspace).await?;
    own.retain(|table| table.env == Env::Prod);
    let mut tables = Vec::new();
    for table in own.iter().chain(&foreign) {
        let subject = stored::subject(db, table).await?;
        let grants = held.get(&subject).cloned().unwrap_or_default();
        let standing = Standing { restricted: restricted.contains(&subject), grants };
        tables.push(explainer.table(db, table, &standing).await?);
    }
    let held = |&permission: &Permission| HeldPermission {
        permission,
        through: explainer.through(permission),
    };
    Ok(Reach {
        user: permit.actor.name.clone(),
        disabled,
        installation_admin: permit.actor.admin,
        roles: permit.roles.clone(),
        permissions: permit.permissions.iter().map(held).collect(),
        tables,
    })
}
