//! Roles: the six that every workspace has, and those that its admins define.

use std::{borrow::Cow, fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use utoipa::{
    PartialSchema, ToSchema,
    openapi::{ObjectBuilder, RefOr, Schema, Type},
};

use crate::{
    Done, Problem, Result,
    access::{
        Access::Member,
        Permission::{self, Manage, View},
    },
};

pub const MAX_ROLE_CHARS: usize = 32;

/// A member's part in a workspace. A member may have several.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Role {
    Admin,
    Developer,
    Deployer,
    Operator,
    Analyst,
    Viewer,
    /// One that a workspace's admins have defined.
    Own(RoleName),
}

/// A checked name in lower case, padded with zeros so that a role is `Copy`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RoleName([u8; MAX_ROLE_CHARS]);

impl RoleName {
    fn as_str(&self) -> &str {
        str::from_utf8(&self.0).expect("a role's name is ASCII").trim_end_matches('\0')
    }
}

impl fmt::Debug for RoleName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl Role {
    /// The built-in ones.
    pub const ALL: &[Self] = &[
        Self::Admin,
        Self::Developer,
        Self::Deployer,
        Self::Operator,
        Self::Analyst,
        Self::Viewer,
    ];

    pub fn as_str(&self) -> &str {
        match self {
            Self::Admin => "admin",
            Self::Developer => "developer",
            Self::Deployer => "deployer",
            Self::Operator => "operator",
            Self::Analyst => "analyst",
            Self::Viewer => "viewer",
            Self::Own(name) => name.as_str(),
        }
    }

    pub fn is_own(self) -> bool {
        matches!(self, Self::Own(_))
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::Admin => "Everything in the workspace, members and data sources included",
            Self::Developer => "Edit, run, and read and write data in development",
            Self::Deployer => "Commit tables and deploy workflows to production",
            Self::Operator => "Deploy workflows, and run, rerun and backfill them in production",
            Self::Analyst => "Query production, read-only",
            Self::Viewer => "See definitions and run states",
            Self::Own(_) => "A role of this workspace's own",
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for Role {
    type Err = Problem;

    /// Whether a workspace has a role of this name is for the server to say.
    fn from_str(word: &str) -> Result<Self> {
        if let Some(role) = Self::ALL.iter().find(|it| it.as_str().eq_ignore_ascii_case(word)) {
            return Ok(*role);
        }
        let fits = word.len() <= MAX_ROLE_CHARS
            && word.starts_with(|first: char| first.is_ascii_alphabetic())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        if !fits {
            return Err(Problem::invalid(format!("`{word}` can't be a role's name.")).fix(
                format!(
                    "Use up to {MAX_ROLE_CHARS} letters, digits, _ and -, and start with a letter."
                ),
            ));
        }
        let mut name = [0; MAX_ROLE_CHARS];
        name[..word.len()].copy_from_slice(word.to_ascii_lowercase().as_bytes());
        Ok(Self::Own(RoleName(name)))
    }
}

impl From<Role> for String {
    fn from(role: Role) -> Self {
        role.as_str().into()
    }
}

impl TryFrom<String> for Role {
    type Error = Problem;

    fn try_from(word: String) -> Result<Self> {
        word.parse()
    }
}

impl PartialSchema for Role {
    fn schema() -> RefOr<Schema> {
        let description = "admin, developer, deployer, operator, analyst, viewer, or the name of \
                           one of the workspace's own roles.";
        ObjectBuilder::new().schema_type(Type::String).description(Some(description)).into()
    }
}

impl ToSchema for Role {
    fn name() -> Cow<'static, str> {
        "Role".into()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RoleDefinition {
    pub role: Role,
    pub description: String,
    /// With those that they imply.
    pub permissions: Vec<Permission>,
    /// The users who have it.
    pub members: Vec<String>,
}

endpoints! {
    /// Lists the built-in roles, and then the workspace's own.
    Get "/workspaces/{workspace}/roles" for Member(View);
    ListRoles { workspace: String } -> Vec<RoleDefinition>;

    /// Creates or changes a role of the workspace's own. A change holds at once for its members.
    Put "/workspaces/{workspace}/roles/{role}" for Member(Manage);
    SaveRole {
        workspace: String,
        role: String,
        #[serde(default)]
        description: String,
        permissions: Vec<Permission>,
    } -> RoleDefinition;

    /// Deletes a role that no member has, and ends its grants.
    Delete "/workspaces/{workspace}/roles/{role}" for Member(Manage);
    DeleteRole { workspace: String, role: String } -> Done;
}
