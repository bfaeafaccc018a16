//! Signing in, and what users do for themselves.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Done, Secret, Timestamp, Uuid,
    access::Access::{Anyone, SignedIn},
    sign_on::SignOnButton,
    user::User,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Installation {
    pub version: String,
    /// True until the first admin has a password.
    pub needs_setup: bool,
    /// Present while single sign-on is on.
    #[serde(default)]
    pub sign_on: Option<SignOnButton>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ApiToken {
    pub id: Uuid,
    pub name: String,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    /// To the minute.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub last_used_at: Option<Timestamp>,
}

/// A token with its secret, which is shown only this once.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct NewApiToken {
    pub token: ApiToken,
    pub secret: Secret,
}

endpoints! {
    /// Tells the version, and whether the installation is set up.
    Get "/installation" for Anyone;
    GetInstallation {} -> Installation;

    /// Creates the user `admin` with the code of the link printed at first start, and signs in.
    Post "/setup" for Anyone;
    SetUp { code: Secret, password: Secret } -> User;

    /// Starts a cookie session.
    Post "/session" for Anyone;
    SignIn { user: String, password: Secret } -> User;

    /// Ends the cookie session.
    Delete "/session" for Anyone;
    SignOut {} -> Done;

    /// Trades a password for a new API token.
    Post "/login" for Anyone;
    LogIn { user: String, password: Secret, token_name: String } -> NewApiToken;

    /// Tells who is calling.
    Get "/me" for SignedIn;
    GetMe {} -> User;

    /// Changes the caller's password and ends their other sessions.
    Put "/me/password" for SignedIn;
    ChangePassword { current_password: Secret, password: Secret } -> Done;

    /// Lists the caller's API tokens.
    Get "/me/tokens" for SignedIn;
    ListTokens {} -> Vec<ApiToken>;

    /// Creates an API token with the caller's rights.
    Post "/me/tokens" for SignedIn;
    CreateToken { name: String } -> NewApiToken;

    /// Revokes one of the caller's API tokens.
    Delete "/me/tokens/{token}" for SignedIn;
    RevokeToken { token: Uuid } -> Done;
}
