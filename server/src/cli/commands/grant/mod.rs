mod terms;

use clap::Subcommand;
use headrace_api::{
    Problem, Result, Uuid,
    grant::{
        ApproveGrantRequest, CreateGrant, GetReach, GetTableAccess, ListGrantRequests, ListGrants,
        RejectGrantRequest, RequestGrant, RestrictTable, RevokeGrant, Terms, WithdrawGrantRequest,
    },
    words::joined,
};

use self::terms::{Holder, TermOptions};
use crate::cli::{
    context::Context,
    output::{note, result},
    rows::Cell,
};

#[derive(Subcommand)]
pub enum Command {
    /// Let someone read a production table, and print the grant's id
    Add {
        table: String,
        #[command(flatten)]
        holder: Holder,
        #[command(flatten)]
        terms: TermOptions,
        #[arg(long, default_value = "")]
        reason: String,
    },
    /// List grants: all for an admin, else those that you hold
    List { table: Option<String> },
    /// End a grant
    Revoke { id: Uuid },
    /// Have even analysts need a grant for a table
    Restrict { table: String },
    /// Let analysts read a table without a grant again
    Unrestrict { table: String },
    /// Ask the admins for a grant, and print the request's id
    Request {
        table: String,
        #[command(flatten)]
        terms: TermOptions,
        /// What you need it for
        #[arg(long)]
        reason: String,
    },
    /// List pending requests: all for an admin, else your own
    Requests {
        /// The answered ones too
        #[arg(long)]
        all: bool,
    },
    /// Make the grant that was asked for. Options replace what was asked
    Approve {
        id: Uuid,
        #[command(flatten)]
        terms: TermOptions,
        /// Keep masks, though clear values were asked for
        #[arg(long, conflicts_with = "clear")]
        masked: bool,
        #[arg(long, default_value = "")]
        note: String,
    },
    /// Turn a request down
    Reject {
        id: Uuid,
        #[arg(long, default_value = "")]
        note: String,
    },
    /// Take back a request of yours
    Withdraw { id: Uuid },
    /// Show what you, or for an admin any user, can reach, and why
    Reach { user: Option<String> },
}

impl Command {
    pub async fn run(self, context: Context) -> Result<()> {
        let workspace = context.workspace().await?;
        match self {
            Self::Add { table, holder, terms, reason } => {
                let (to, terms) = (holder.into(), terms.over(Terms::default()));
                let made =
                    context.call(CreateGrant { workspace, table, to, terms, reason }).await?;
                note(format!("Granted `{}` to {}: {}.", made.table, made.to, made.terms));
                result(&made.id.to_string())?;
            }
            Self::List { table } => list(&context, workspace, table).await?,
            Self::Revoke { id } => {
                context.call(RevokeGrant { workspace, grant: id }).await?;
                note("Revoked the grant.");
            }
            Self::Restrict { table } => {
                let done = format!("`{table}` now needs a grant, for all but admins.");
                context.call(RestrictTable { workspace, table, restricted: true }).await?;
                note(done);
            }
            Self::Unrestrict { table } => {
                let done = format!("`{table}` is now open to those who read production.");
                context.call(RestrictTable { workspace, table, restricted: false }).await?;
                note(done);
            }
            Self::Request { table, terms, reason } => {
                let terms = terms.over(Terms::default());
                let made = context.call(RequestGrant { workspace, table, terms, reason }).await?;
                note(format!("Asked for `{}`: {}.", made.table, made.terms));
                result(&made.id.to_string())?;
            }
            Self::Requests { all } => list_requests(&context, workspace, all).await?,
            Self::Approve { id, terms, masked, note: answer } => {
                let terms = match masked || terms != TermOptions::default() {
                    true => {
                        let terms = terms.over(asked_for(&context, &workspace, id).await?);
                        Some(Terms { clear: terms.clear && !masked, ..terms })
                    }
                    false => None,
                };
                let approval = ApproveGrantRequest { workspace, request: id, terms, note: answer };
                let it = context.call(approval).await?;
                note(format!("Granted `{}` to `{}`: {}.", it.table, it.user, it.terms));
            }
            Self::Reject { id, note: answer } => {
                let rejection = RejectGrantRequest { workspace, request: id, note: answer };
                let it = context.call(rejection).await?;
                note(format!("Rejected the request of `{}` for `{}`.", it.user, it.table));
            }
            Self::Withdraw { id } => {
                let it = context.call(WithdrawGrantRequest { workspace, request: id }).await?;
                note(format!("Withdrew your request for `{}`.", it.table));
            }
            Self::Reach { user } => reach(&context, workspace, user).await?,
        }
        Ok(())
    }
}

async fn list(context: &Context, workspace: String, table: Option<String>) -> Result<()> {
    let grants = match table {
        Some(table) => context.call(GetTableAccess { workspace, table }).await?.grants,
        None => context.call(ListGrants { workspace }).await?,
    };
    context.format.list(&grants, |grant| {
        [
            Cell::text("id", grant.id),
            Cell::text("table", &grant.table),
            Cell::text("to", &grant.to),
            Cell::text("terms", &grant.terms),
            Cell::flag("expired", grant.expired),
            Cell::text("by", &grant.granted_by),
        ]
    })
}

async fn list_requests(context: &Context, workspace: String, all: bool) -> Result<()> {
    let requests = context.call(ListGrantRequests { workspace, pending: !all }).await?;
    context.format.list(&requests, |request| {
        [
            Cell::text("id", request.id),
            Cell::text("table", &request.table),
            Cell::text("user", &request.user),
            Cell::text("terms", &request.terms),
            Cell::text("reason", &request.reason),
            Cell::text("state", request.state),
            Cell::text("note", &request.note),
        ]
    })
}

async fn asked_for(context: &Context, workspace: &str, id: Uuid) -> Result<Terms> {
    let pending = ListGrantRequests { workspace: workspace.into(), pending: true };
    let found = context.call(pending).await?.into_iter().find(|request| request.id == id);
    found.map(|request| request.terms).ok_or_else(|| Problem::not_found("pending request", id))
}

async fn reach(context: &Context, workspace: String, user: Option<String>) -> Result<()> {
    let reach = context.call(GetReach { workspace, user }).await?;
    if reach.disabled {
        note(format!("`{}` is disabled, and reaches none of this until enabled.", reach.user));
    }
    if reach.roles.is_empty() {
        note(format!("`{}` is not a member.", reach.user));
    }
    for held in &reach.permissions {
        let through = match held.through.is_empty() {
            true => "a grant".into(),
            false => joined(&held.through, "and"),
        };
        note(format!("{} (through {through})", held.permission.description()));
    }
    context.format.list(&reach.tables, |table| {
        [
            Cell::text("table", format!("{}.{}", table.workspace, table.table)),
            Cell::flag("readable", table.readable),
            Cell::list("hidden", &table.hidden),
            Cell::list("masked", &table.masked),
            Cell::text("rows", table.row_filter.clone().unwrap_or_default()),
            Cell::text("why", table.why.join(" ")),
        ]
    })
}
