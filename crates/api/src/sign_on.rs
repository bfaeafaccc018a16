//! Single sign-on by OpenID Connect: the provider, and what its groups give.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Done, Problem, Result, Secret, Uuid,
    access::{Access::InstallationAdmin, Role},
    words::keywords,
};

/// Where a browser goes to sign on. `?next=` names the page to return to.
pub const START_PATH: &str = "/sign-on/start";
/// Where the provider sends the browser back to.
pub const CALLBACK_PATH: &str = "/sign-on/callback";
/// For how long after a sign-on its user's API tokens work.
pub const TOKEN_DAYS: i64 = 30;
pub const MAX_MAPPINGS: u64 = 10_000;
const MAX_TEXT_BYTES: usize = 2000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Provider {
    /// What the button says after "Sign in with".
    pub label: String,
    /// The URL under which `/.well-known/openid-configuration` lies.
    pub issuer: String,
    pub client_id: String,
    /// With spaces between them. `openid` is always asked for.
    pub scopes: String,
    /// The claim that a new user is named after.
    pub name_claim: String,
    /// The claim that lists a user's groups. Dots lead into nested objects.
    pub groups_claim: String,
    /// Lets in those who have no role and no mapped group too.
    pub admit_all: bool,
}

impl Default for Provider {
    fn default() -> Self {
        Self {
            label: "single sign-on".into(),
            issuer: String::new(),
            client_id: String::new(),
            scopes: "openid profile email".into(),
            name_claim: "preferred_username".into(),
            groups_claim: "groups".into(),
            admit_all: false,
        }
    }
}

impl Provider {
    /// The same without spaces around its values, if each is there and of a sane length.
    pub fn checked(self) -> Result<Self> {
        Ok(Self {
            label: checked_text("label", "label", &self.label)?,
            issuer: checked_text("issuer", "issuer", &self.issuer)?,
            client_id: checked_text("client_id", "client ID", &self.client_id)?,
            scopes: checked_text("scopes", "list of scopes", &self.scopes)?,
            name_claim: checked_text("name_claim", "name's claim", &self.name_claim)?,
            groups_claim: checked_text("groups_claim", "groups' claim", &self.groups_claim)?,
            admit_all: self.admit_all,
        })
    }
}

/// One line of text, trimmed.
pub fn checked_text(field: &str, what: &str, text: &str) -> Result<String> {
    let text = text.trim();
    let fault = if text.is_empty() {
        "is missing".into()
    } else if text.len() > MAX_TEXT_BYTES {
        format!("is longer than {MAX_TEXT_BYTES} bytes")
    } else if text.contains(char::is_control) {
        "holds a line break or a control character".into()
    } else {
        return Ok(text.into());
    };
    Err(Problem::invalid(format!("The {what} {fault}.")).fix("Enter it on one line.").field(field))
}

/// Gives the members of one of the provider's groups a role.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct GroupMapping {
    pub id: Uuid,
    pub group: String,
    /// Without one, the group's members are admins of the installation.
    pub workspace: Option<String>,
    pub role: Role,
}

impl GroupMapping {
    /// Such as `analyst in shop`.
    pub fn gives(&self) -> String {
        match &self.workspace {
            Some(workspace) => format!("{} in {workspace}", self.role),
            None => "admin of the installation".into(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SignOn {
    /// Absent while single sign-on is off.
    pub provider: Option<Provider>,
    pub has_secret: bool,
    /// What the provider has to know as this client's redirect URI.
    pub redirect_uri: String,
    pub mappings: Vec<GroupMapping>,
}

/// What the sign-in page shows of the provider.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SignOnButton {
    pub label: String,
    pub url: String,
}

keywords! {
    /// Why a browser is back at the sign-in page. A link can choose among these, and add no text.
    Refusal as "a reason" {
        Off = "off",
        Stale = "stale",
        Declined = "declined",
        Failed = "failed",
        NoGroup = "no-group",
        Disabled = "disabled",
    }
}

impl Refusal {
    pub fn problem(self) -> Problem {
        let (cause, fix) = match self {
            Self::Off => ("Single sign-on is off.", "Sign in with a password."),
            Self::Stale => {
                ("This sign-in took too long, or was started in another browser.", "Start again.")
            }
            Self::Declined => (
                "The identity provider did not sign you in.",
                "Try again, or ask its admin for access to Headrace.",
            ),
            Self::Failed => (
                "The identity provider can't be reached, or its answer can't be trusted.",
                "Try again. If it repeats, the server's log has the cause.",
            ),
            Self::NoGroup => (
                "None of your groups gives you a role in Headrace.",
                "Ask an admin to map one of them.",
            ),
            Self::Disabled => ("Your user is disabled.", "Ask an admin to enable it."),
        };
        Problem::forbidden(cause).fix(fix)
    }
}

/// `next` if it stays on this site, or else `/`. Browsers read `//` and `/\` as the start of a
/// host, and skip tabs and line breaks.
pub fn local_path(next: &str) -> &str {
    let leaves = next.starts_with("//") || next.contains(|c: char| c == '\\' || c.is_control());
    if next.starts_with('/') && !leaves { next } else { "/" }
}

endpoints! {
    /// Tells the identity provider's settings, and what its groups give.
    Get "/sign-on" for InstallationAdmin;
    GetSignOn {} -> SignOn;

    /// Turns single sign-on on or changes it, once the provider has answered as one.
    Put "/sign-on" for InstallationAdmin;
    SetSignOn {
        provider: Provider,
        /// Null keeps the saved one, if issuer and client stay. Empty is for a public client.
        client_secret: Option<Secret>,
    } -> SignOn;

    /// Turns single sign-on off, and signs its users out. The mappings stay.
    Delete "/sign-on" for InstallationAdmin;
    DeleteSignOn {} -> Done;

    /// Gives a group's members a role from their next sign-in on.
    Post "/sign-on/mappings" for InstallationAdmin;
    MapGroup {
        group: String,
        /// Null, with the role `admin`, makes admins of the installation.
        workspace: Option<String>,
        role: Role,
    } -> GroupMapping;

    /// Removes a mapping, and at once the roles that only it gave.
    Delete "/sign-on/mappings/{id}" for InstallationAdmin;
    UnmapGroup { id: Uuid } -> Done;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signing_in_never_leads_to_another_site() {
        assert_eq!(local_path("/w/shop/dev/runs?state=failed"), "/w/shop/dev/runs?state=failed");
        for next in
            ["", "https://example.com", "//example.com", "/\\example.com", "/\t/example.com"]
        {
            assert_eq!(local_path(next), "/", "{next:?}");
        }
    }
}
