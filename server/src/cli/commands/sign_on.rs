//! `sign-on` and `outbound`.

use clap::{Args, Subcommand};
use headrace_api::{
    Problem, Result,
    access::Role,
    outbound::ListOutboundRules,
    sign_on::{DeleteSignOn, GetSignOn, MapGroup, Provider, SetSignOn, UnmapGroup},
};

use crate::cli::{context::Context, input::secret_from_stdin, output::note, rows::Cell};

#[derive(Subcommand)]
pub enum Command {
    /// Show the identity provider's settings
    Show,
    /// Turn single sign-on on, or change the settings named
    Set(Settings),
    /// Turn it off, and sign its users out
    Off,
    /// List what each group gives
    Groups,
    /// Give a group's members a role in the workspace, from their next sign-in on
    Map(Mapping),
    /// Take that away, at once
    Unmap(Mapping),
}

#[derive(Args)]
pub struct Settings {
    /// Such as https://id.example.com/realms/staff
    #[arg(long, value_name = "URL")]
    issuer: Option<String>,
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// Read the client's secret from standard input
    #[arg(long)]
    secret_stdin: bool,
    /// The client is a public one, and has no secret
    #[arg(long, conflicts_with = "secret_stdin")]
    no_secret: bool,
    /// What the button says after "Sign in with"
    #[arg(long)]
    label: Option<String>,
    /// [at first: "openid profile email"]
    #[arg(long)]
    scopes: Option<String>,
    /// The claim that new users are named after [at first: preferred_username]
    #[arg(long, value_name = "CLAIM")]
    name_claim: Option<String>,
    /// The claim that lists a user's groups [at first: groups]
    #[arg(long, value_name = "CLAIM")]
    groups_claim: Option<String>,
    /// Let in those who have no role too [at first: false]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    admit_all: Option<bool>,
}

#[derive(Args)]
pub struct Mapping {
    /// As the provider spells it
    group: String,
    #[arg(long, required_unless_present = "installation_admin")]
    role: Option<Role>,
    /// In place of a role: admin of the whole installation
    #[arg(long, conflicts_with = "role")]
    installation_admin: bool,
}

impl Command {
    pub async fn run(self, context: Context) -> Result<()> {
        match self {
            Self::Show => show(&context).await?,
            Self::Set(settings) => settings.apply(&context).await?,
            Self::Off => {
                context.call(DeleteSignOn {}).await?;
                note("Single sign-on is off.");
            }
            Self::Groups => {
                let mappings = context.call(GetSignOn {}).await?.mappings;
                context.format.list(&mappings, |mapping| {
                    [
                        Cell::text("group", &mapping.group),
                        Cell::optional("workspace", mapping.workspace.as_ref()),
                        Cell::text("role", mapping.role),
                    ]
                })?;
            }
            Self::Map(mapping) => {
                let mapping = context.call(mapping.request(&context).await?).await?;
                note(format!("Members of `{}` become {}.", mapping.group, mapping.gives()));
            }
            Self::Unmap(mapping) => unmap(&context, mapping.request(&context).await?).await?,
        }
        Ok(())
    }
}

async fn show(context: &Context) -> Result<()> {
    let sign_on = context.call(GetSignOn {}).await?;
    if sign_on.provider.is_none() {
        note(format!("Single sign-on is off. Its redirect URI is {}.", sign_on.redirect_uri));
    }
    context.format.list(sign_on.provider.as_slice(), |provider| {
        [
            Cell::text("label", &provider.label),
            Cell::text("issuer", &provider.issuer),
            Cell::text("client_id", &provider.client_id),
            Cell::flag("has_secret", sign_on.has_secret),
            Cell::text("redirect_uri", &sign_on.redirect_uri),
            Cell::text("scopes", &provider.scopes),
            Cell::text("name_claim", &provider.name_claim),
            Cell::text("groups_claim", &provider.groups_claim),
            Cell::flag("admit_all", provider.admit_all),
        ]
    })
}

async fn unmap(context: &Context, MapGroup { group, workspace, role }: MapGroup) -> Result<()> {
    let mappings = context.call(GetSignOn {}).await?.mappings;
    let found = mappings
        .iter()
        .find(|it| it.group == group && it.workspace == workspace && it.role == role);
    let mapping = found.ok_or_else(|| {
        Problem::not_found("such mapping of the group", &group)
            .fix("See `headrace sign-on groups`.")
    })?;
    context.call(UnmapGroup { id: mapping.id }).await?;
    note(format!("`{group}` no longer makes anyone {}.", mapping.gives()));
    Ok(())
}

impl Settings {
    async fn apply(self, context: &Context) -> Result<()> {
        let saved = context.call(GetSignOn {}).await?.provider.unwrap_or_default();
        let provider = Provider {
            label: self.label.unwrap_or(saved.label),
            issuer: self.issuer.unwrap_or(saved.issuer),
            client_id: self.client_id.unwrap_or(saved.client_id),
            scopes: self.scopes.unwrap_or(saved.scopes),
            name_claim: self.name_claim.unwrap_or(saved.name_claim),
            groups_claim: self.groups_claim.unwrap_or(saved.groups_claim),
            admit_all: self.admit_all.unwrap_or(saved.admit_all),
        };
        let client_secret = match self.secret_stdin {
            true => Some(secret_from_stdin("client secret")?),
            false => self.no_secret.then(Default::default),
        };
        let uri = context.call(SetSignOn { provider, client_secret }).await?.redirect_uri;
        note(format!("Single sign-on is on. The provider must know the redirect URI {uri}."));
        Ok(())
    }
}

impl Mapping {
    async fn request(self, context: &Context) -> Result<MapGroup> {
        let workspace = match self.installation_admin {
            true => None,
            false => Some(context.workspace().await?.to_lowercase()),
        };
        Ok(MapGroup { group: self.group, workspace, role: self.role.unwrap_or(Role::Admin) })
    }
}

pub async fn list_outbound_rules(context: Context) -> Result<()> {
    context.format.list(&context.call(ListOutboundRules {}).await?, |rule| {
        [
            Cell::text("rule", if rule.allows { "allow" } else { "deny" }),
            Cell::text("target", &rule.target),
            Cell::flag("built_in", rule.built_in),
        ]
    })
}
