//! Managing people and service accounts.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Done, Secret, Timestamp, Uuid,
    access::Access::InstallationAdmin,
    account::{ApiToken, NewApiToken},
    words::keywords,
};

keywords! {
    #[derive(Default)]
    UserKind as "a kind of user" {
        #[default]
        Person = "person",
        /// Has no password, and acts only through API tokens.
        Service = "service",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct User {
    pub name: String,
    pub kind: UserKind,
    /// Manages users, and is an admin of every workspace.
    pub admin: bool,
    pub disabled: bool,
    /// Signs in at the identity provider, and has no password.
    #[serde(default)]
    pub sign_on: bool,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
}

endpoints! {
    /// Lists every user.
    Get "/users" for InstallationAdmin;
    ListUsers {} -> Vec<User>;

    /// Creates a person, who needs a password, or a service account, which takes none.
    Post "/users" for InstallationAdmin;
    CreateUser {
        name: String,
        #[serde(default)]
        kind: UserKind,
        password: Option<Secret>,
        #[serde(default)]
        admin: bool,
    } -> User;

    /// Changes the flags given. Disabling a user ends their sessions, tokens and queries.
    Put "/users/{user}" for InstallationAdmin;
    UpdateUser { user: String, admin: Option<bool>, disabled: Option<bool> } -> User;

    /// Sets a person's password, and ends their sessions and tokens.
    Put "/users/{user}/password" for InstallationAdmin;
    ResetPassword { user: String, password: Secret } -> Done;

    /// Lists a user's API tokens.
    Get "/users/{user}/tokens" for InstallationAdmin;
    ListUserTokens { user: String } -> Vec<ApiToken>;

    /// Creates an API token for a service account.
    Post "/users/{user}/tokens" for InstallationAdmin;
    CreateUserToken { user: String, name: String } -> NewApiToken;

    /// Revokes a user's API token.
    Delete "/users/{user}/tokens/{token}" for InstallationAdmin;
    RevokeUserToken { user: String, token: Uuid } -> Done;
}
