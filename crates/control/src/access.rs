//! Proofs of access. Only this crate can make one, and only by checking.

use chrono_tz::Tz;
use headrace_api::{
    Env, Problem, ProblemKind, Result, Uuid,
    access::{Activity, Permission, Role},
    problem::OrInternal,
};

use crate::{
    Control, grants, roles,
    store::{Db, Row},
};

/// Stands for deployed nodes where a user's name would. No user can have it.
const SCHEDULER: &str = "(scheduler)";

/// A signed-in user who is not disabled.
#[derive(Debug, Clone)]
pub struct Actor {
    pub(crate) id: Uuid,
    pub(crate) name: String,
    pub(crate) admin: bool,
    pub(crate) epoch: u64,
}

/// An admin of the installation.
#[derive(Debug, Clone)]
pub struct Admin(pub(crate) Actor);

/// A member of a workspace, with the permission that the endpoint declares.
#[derive(Debug, Clone)]
pub struct Permit {
    pub(crate) actor: Actor,
    pub(crate) workspace: Scope,
    pub(crate) roles: Vec<Role>,
    /// Those of the roles, and the one that comes with a grant.
    pub(crate) permissions: Vec<Permission>,
    /// Whether a mask or a restriction may keep from it what its roles would let it read.
    pub(crate) is_guarded: bool,
    /// It is that of a node in development, whose code nobody has approved for production.
    pub(crate) is_for_draft: bool,
    /// It is that of a shell or Python node, or of a job that one has started.
    pub(crate) script: Option<crate::scripts::rights::Origin>,
}

/// The workspace in which something happens.
#[derive(Debug, Clone)]
pub(crate) struct Scope {
    pub id: Uuid,
    pub name: String,
    pub timezone: Tz,
}

pub fn signed_out() -> Problem {
    Problem::new(
        ProblemKind::SignedOut,
        "You are not signed in, or your session or token has ended.",
    )
    .fix("Sign in, or run `headrace login`.")
}

impl Actor {
    pub(crate) fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            id: row.get("id")?,
            name: row.get("name")?,
            admin: row.get("admin")?,
            epoch: row.get("epoch")?,
        })
    }

    /// The user of this id, even if disabled since: work that they started still has an author.
    pub(crate) async fn load(db: &mut Db, id: Uuid) -> Result<Self> {
        sql!("SELECT * FROM users WHERE id = $1", id)
            .first(db, Self::from_row)
            .await?
            .ok_or_else(signed_out)
    }

    pub fn into_admin(self) -> Result<Admin> {
        if !self.admin {
            return Err(Problem::forbidden("This needs an admin of the installation.")
                .fix("Ask one to do it, or to make you one."));
        }
        Ok(Admin(self))
    }

    /// To someone who is no member, a workspace looks like one that doesn't exist.
    pub async fn into_permit(
        self,
        control: &Control,
        workspace: &str,
        needs: Permission,
    ) -> Result<Permit> {
        let db = &mut *control.store.read().await?;
        let unknown = || {
            Problem::not_found("workspace", workspace)
                .fix("Check its name, or ask its admin to add you.")
        };
        let scope = sql!("SELECT * FROM workspaces WHERE name = $1", workspace.to_lowercase())
            .first(db, Scope::from_row)
            .await?;
        let permit = Permit::for_member(db, self, scope.ok_or_else(unknown)?).await?;
        if permit.roles.is_empty() {
            return Err(unknown());
        }
        permit.require(needs)?;
        Ok(permit)
    }

    pub(crate) async fn roles_in(&self, db: &mut Db, workspace: Uuid) -> Result<Vec<Role>> {
        let mut roles = sql!(
            "SELECT role FROM members WHERE workspace_id = $1 AND user_id = $2",
            workspace,
            self.id
        )
        .column(db)
        .await?;
        roles.extend(self.admin.then_some(Role::Admin));
        roles.sort();
        roles.dedup();
        Ok(roles)
    }
}

impl Permit {
    /// Whatever the user's roles are now, which may be none.
    pub(crate) async fn for_member(db: &mut Db, actor: Actor, workspace: Scope) -> Result<Self> {
        let permit = Self::for_job(db, actor, workspace).await?;
        let is_guarded =
            permit.is_guarded && grants::traces::is_guarded(db, permit.workspace.id).await?;
        Ok(Self { is_guarded, ..permit })
    }

    /// The same, but taken to be guarded without a look, since a job is shown no other job's errors.
    pub(crate) async fn for_job(db: &mut Db, actor: Actor, workspace: Scope) -> Result<Self> {
        let roles = actor.roles_in(db, workspace.id).await?;
        let permissions = roles::permissions(db, workspace.id, &roles).await?;
        let mut permit = Self { roles, permissions, ..Self::without_roles(actor, workspace) };
        permit.is_guarded = !permit.has(Permission::Manage);
        let may_hold_grant = !permit.roles.is_empty() && !permit.has(Permission::ReadGranted);
        if may_hold_grant && grants::holds_any(db, &permit).await? {
            permit.permissions.push(Permission::ReadGranted);
            permit.permissions.sort();
        }
        Ok(permit)
    }

    pub(crate) fn without_roles(actor: Actor, workspace: Scope) -> Self {
        let (roles, permissions) = Default::default();
        let (is_guarded, is_for_draft, script) = Default::default();
        Self { actor, workspace, roles, permissions, is_guarded, is_for_draft, script }
    }

    /// What deployed nodes run with: the workspace's production data, and nothing else.
    pub(crate) fn for_workspace(workspace: Scope) -> Self {
        let actor = Actor { id: Uuid::max(), name: SCHEDULER.into(), admin: false, epoch: 0 };
        Self::without_roles(actor, workspace)
    }

    pub(crate) fn is_workspace(&self) -> bool {
        self.actor.id.is_max()
    }

    fn is_barred(&self, permission: Permission) -> bool {
        self.is_for_draft && permission == Permission::WriteProd
    }

    pub(crate) fn require(&self, permission: Permission) -> Result<()> {
        match self.is_workspace() {
            true if self.has(permission) => Ok(()),
            true => Err(Problem::forbidden("A deployed node reaches only production's tables.")
                .fix("Name tables without a schema, so that each environment uses its own.")),
            false
                if self.script.is_some()
                    && self.has(Permission::Develop)
                    && !self.has(permission) =>
            {
                Err(Problem::forbidden(
                    "A script in development reaches only development's tables.",
                )
                .fix("Name tables without a schema, so that each environment uses its own."))
            }
            false if self.is_barred(permission) => Err(Problem::forbidden(
                "A node that runs in development changes only development's tables.",
            )
            .fix("Name tables without a schema, and deploy the node to have it write production.")),
            false => permission.check(&self.permissions),
        }
    }

    /// A refusal points to the other environment if the member may do this there.
    pub fn for_activity(self, activity: Activity, env: Env) -> Result<Self> {
        let allowed = Env::ALL.iter().find(|&&other| self.has(activity.permission(other)));
        match (self.require(activity.permission(env)), allowed) {
            (Err(refusal), Some(other)) => Err(refusal.fix(format!(
                "Your roles allow this in {} (`--env {other}`). For more, ask an admin of the workspace.",
                other.label()
            ))),
            (checked, _) => checked.map(|()| self),
        }
    }

    pub(crate) fn has(&self, permission: Permission) -> bool {
        match self.is_workspace() {
            true => matches!(
                permission,
                Permission::ReadGranted | Permission::ReadProd | Permission::WriteProd
            ),
            false => !self.is_barred(permission) && self.permissions.contains(&permission),
        }
    }
}

impl Scope {
    pub(crate) fn from_row(row: &Row) -> Result<Self> {
        let timezone = row.get::<String>("timezone")?.parse().or_internal()?;
        Ok(Self { id: row.get("id")?, name: row.get("name")?, timezone })
    }

    pub(crate) async fn load(db: &mut Db, id: Uuid) -> Result<Self> {
        let found =
            sql!("SELECT * FROM workspaces WHERE id = $1", id).first(db, Self::from_row).await?;
        found.ok_or_else(|| Problem::conflict("The workspace has been deleted."))
    }

    pub(crate) fn schema(&self, env: Env) -> String {
        env.schema(&self.name)
    }
}
