//! Who may do what.

pub use crate::role::Role;
use crate::{
    Env, Problem, Result,
    words::{either, keywords},
};

keywords! {
    /// What roles are made of.
    Permission as "a permission" {
        View = "view",
        /// Working with saved queries.
        Query = "save-queries",
        Develop = "develop",
        CommitProdTables = "commit-tables",
        /// Asking for a deployment, which someone who may deploy then approves.
        RequestDeploy = "request-deploy",
        Deploy = "deploy",
        OperateProd = "operate",
        ReadProdLogs = "read-logs",
        /// Running queries in production, where each table is then checked. Any grant gives it.
        ReadGranted = "read-granted",
        /// Reading every table of production that is not restricted.
        ReadProd = "read-prod",
        WriteProd = "write-prod",
        Manage = "manage",
    }
}

impl Permission {
    /// The built-in roles that have this permission.
    pub fn roles(self) -> &'static [Role] {
        use Role::{Admin, Analyst, Deployer, Developer, Operator};
        match self {
            Self::View => Role::ALL,
            Self::Query => &[Admin, Developer, Analyst],
            Self::Manage | Self::WriteProd => &[Admin],
            Self::Develop => &[Admin, Developer],
            Self::CommitProdTables => &[Admin, Deployer],
            Self::RequestDeploy => &[Admin, Developer, Deployer, Operator],
            Self::Deploy => &[Admin, Deployer, Operator],
            Self::OperateProd => &[Admin, Operator],
            Self::ReadProdLogs => &[Admin, Developer, Operator],
            Self::ReadGranted | Self::ReadProd => &[Admin, Analyst],
        }
    }

    fn activity(self) -> &'static str {
        match self {
            Self::View => "Seeing this workspace",
            Self::Query => "Working with saved queries",
            Self::Manage => "Managing the workspace, its members and its data sources",
            Self::Develop => "Working in development",
            Self::CommitProdTables => "Committing tables to production",
            Self::RequestDeploy => "Asking for a deployment",
            Self::Deploy => "Deploying to production",
            Self::OperateProd => "Operating production",
            Self::ReadProdLogs => "Reading production's logs",
            Self::ReadGranted | Self::ReadProd => "Reading production's data",
            Self::WriteProd => "Working directly in production",
        }
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::View => "See definitions, members, and the states of runs and streams",
            Self::Query => "Save queries, and read the shared ones",
            Self::Develop => "Edit and run workflows and streams, and use tables, in development",
            Self::CommitProdTables => "Commit, drop and bring back tables in production",
            Self::RequestDeploy => "Ask for a deployment",
            Self::Deploy => "Deploy, roll back and take offline; approve deployments",
            Self::OperateProd => "Run, stop, rerun and backfill in production; operate its streams",
            Self::ReadProdLogs => "Read production's logs and alerts",
            Self::ReadGranted => "Query the tables of production that are granted",
            Self::ReadProd => "Query every table of production that is not restricted",
            Self::WriteProd => "Write to production by SQL or sync, without a deployment",
            Self::Manage => "Manage members, roles, grants, masks, data sources and settings",
        }
    }

    /// Whether an admin may put it into a role. Whoever manages can make themselves an admin.
    pub fn fits_own_role(self) -> bool {
        self != Self::Manage
    }

    /// Those without which it would be of no use.
    pub fn implied(self) -> &'static [Self] {
        match self {
            Self::Develop | Self::ReadGranted => &[Self::Query],
            Self::Deploy => &[Self::RequestDeploy],
            Self::ReadProd => &[Self::Query, Self::ReadGranted],
            Self::WriteProd => &[Self::Query, Self::ReadGranted, Self::ReadProd],
            _ => &[],
        }
    }

    /// Refuses, naming the built-in roles that would do, unless it is among those `held`.
    pub fn check(self, held: &[Self]) -> Result<()> {
        if held.contains(&self) {
            return Ok(());
        }
        let needed = either(self.roles());
        Err(Problem::forbidden(format!("{} needs the {needed} role.", self.activity()))
            .fix("Ask an admin of the workspace for it."))
    }
}

/// Something that needs one permission in development and another in production.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    ReadData,
    /// The same, or holding a grant, for what checks each table that it reads.
    ReadGranted,
    WriteData,
    ChangeTables,
    ReadLogs,
    /// Starting, stopping and rerunning workflows.
    Operate,
}

impl Activity {
    pub fn permission(self, env: Env) -> Permission {
        match (env, self) {
            (Env::Dev, _) => Permission::Develop,
            (Env::Prod, Self::ReadData) => Permission::ReadProd,
            (Env::Prod, Self::ReadGranted) => Permission::ReadGranted,
            (Env::Prod, Self::WriteData) => Permission::WriteProd,
            (Env::Prod, Self::ChangeTables) => Permission::CommitProdTables,
            (Env::Prod, Self::ReadLogs) => Permission::ReadProdLogs,
            (Env::Prod, Self::Operate) => Permission::OperateProd,
        }
    }
}

/// Who may call an endpoint. An admin of the installation is an admin of every workspace.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Anyone,
    SignedIn,
    InstallationAdmin,
    /// A member of the path's `{workspace}` with this permission.
    Member(Permission),
    /// A member of the path's `{workspace}` who may do this in the path's `{env}`.
    ByEnv(Activity),
    /// The holder of one of a resource group's tokens.
    GroupToken,
    /// A worker that has joined its group.
    Worker,
    /// The holder of a running job's lease.
    Lease,
}
