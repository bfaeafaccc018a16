//! Cookie sessions, and the endpoints that start and end them.

use std::fmt;

use async_trait::async_trait;
use axum::{
    Router,
    extract::Request,
    http::{HeaderValue, header},
    middleware::{self, Next},
    response::Response,
};
use headrace_api::{
    Done, Problem, Result, Timestamp,
    account::{ChangePassword, CreateToken, GetMe, LogIn, NewApiToken, SetUp, SignIn, SignOut},
    problem::OrInternal,
    user::User,
};
use headrace_control::{
    Control,
    access::{Actor, signed_out},
    identity::{
        passwords,
        sessions::{self, Holder, StoredSession},
        tokens, users,
    },
    servers,
};
use tower_sessions::{
    Expiry, Session, SessionManagerLayer, SessionStore,
    cookie::{SameSite, time::Duration},
    session::{Id, Record},
    session_store::{self, Error::Backend},
};

use super::Call;
use crate::sample;

const COOKIE: &str = "headrace_session";
const HOLDER: &str = "holder";
const LIFETIME: Duration = Duration::days(14);
/// Only a sign-in tells that the provider has removed a user, or changed their groups.
const SIGN_ON_LIFETIME: Duration = Duration::hours(12);

pub fn add_to(api: Router, control: Control) -> Router {
    let sessions = SessionManagerLayer::new(Sessions(control))
        .with_name(COOKIE)
        .with_same_site(SameSite::Lax)
        .with_secure(false)
        .with_expiry(Expiry::OnInactivity(LIFETIME));
    api.layer(sessions).layer(middleware::from_fn(secure_over_https))
}

/// Marks a response that is known to go to the browser by HTTPS.
#[derive(Clone)]
pub struct OverHttps;

/// The server speaks plain HTTP, so only the request tells whether a proxy has put TLS before it.
async fn secure_over_https(request: Request, next: Next) -> Response {
    let is_secure = ["origin", "x-forwarded-proto"]
        .iter()
        .filter_map(|&name| request.headers().get(name))
        .any(|value| value.as_bytes().starts_with(b"https"));
    let mut response = next.run(request).await;
    if (is_secure || response.extensions().get::<OverHttps>().is_some())
        && let header::Entry::Occupied(mut cookies) =
            response.headers_mut().entry(header::SET_COOKIE)
    {
        for cookie in cookies.iter_mut() {
            let secured = HeaderValue::from_bytes(&[cookie.as_bytes(), b"; Secure"].concat());
            *cookie = secured.unwrap_or_else(|_| cookie.clone());
        }
    }
    response
}

/// Reads the session afresh, as a watched request outlives what it first saw.
pub async fn holder(session: &Session) -> Result<Holder> {
    session.id().ok_or_else(signed_out)?;
    session.load().await.or_internal()?;
    session.get(HOLDER).await.or_internal()?.ok_or_else(signed_out)
}

/// Starts a session under a new id, so that an id planted before signing in is worth nothing.
pub async fn start(control: Control, session: &Session, actor: Actor) -> Result<User> {
    session.cycle_id().await.or_internal()?;
    session.insert(HOLDER, Holder::from(&actor)).await.or_internal()?;
    let user = users::me(control, actor, GetMe {}).await?;
    if user.sign_on {
        session.set_expiry(Some(Expiry::OnInactivity(SIGN_ON_LIFETIME)));
    }
    Ok(user)
}

pub async fn set_up(control: Control, call: Call, request: SetUp) -> Result<User> {
    if !users::any_exist(&control).await?
        && !servers::is_setup_code(&control, &request.code).await?
    {
        return Err(Problem::forbidden("This set-up link is not valid.")
            .fix("Use the one that the server printed when it last started."));
    }
    let admin = users::create_first_admin(&control, request.password).await?;
    sample::create_for_demo(&call.server, admin.clone()).await?;
    start(control, &call.session, admin).await
}

pub async fn sign_in(control: Control, call: Call, request: SignIn) -> Result<User> {
    let actor = passwords::verify(&control, &request.user, request.password, call.address).await?;
    start(control, &call.session, actor).await
}

pub async fn sign_out(_: Control, call: Call, _: SignOut) -> Result<Done> {
    call.session.flush().await.or_internal().map(|()| Done {})
}

pub async fn log_in(control: Control, call: Call, request: LogIn) -> Result<NewApiToken> {
    let actor = passwords::verify(&control, &request.user, request.password, call.address).await?;
    tokens::create_own(control, actor, CreateToken { name: request.token_name }).await
}

pub async fn change_password(
    control: Control,
    (actor, call): (Actor, Call),
    request: ChangePassword,
) -> Result<Done> {
    let actor = passwords::change(&control, actor, request, call.address).await?;
    if call.bearer().is_none() {
        start(control, &call.session, actor).await?;
    }
    Ok(Done {})
}

#[derive(Clone)]
struct Sessions(Control);

impl fmt::Debug for Sessions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Sessions")
    }
}

fn backend(cause: impl ToString) -> session_store::Error {
    Backend(cause.to_string())
}

#[async_trait]
impl SessionStore for Sessions {
    /// Ids are 128 random bits, so a new one needs no check against those in use.
    async fn create(&self, record: &mut Record) -> session_store::Result<()> {
        self.save(record).await
    }

    async fn save(&self, record: &Record) -> session_store::Result<()> {
        let holder = serde_json::from_value(record.data.get(HOLDER).cloned().unwrap_or_default())
            .map_err(backend)?;
        let session = StoredSession {
            record: serde_json::to_string(&record.data).map_err(backend)?,
            expires_at: Timestamp::from_timestamp(record.expiry_date.unix_timestamp(), 0)
                .unwrap_or_default(),
        };
        sessions::save(&self.0, &record.id.to_string(), holder, session).await.map_err(backend)
    }

    async fn load(&self, id: &Id) -> session_store::Result<Option<Record>> {
        let Some(session) = sessions::load(&self.0, &id.to_string()).await.map_err(backend)? else {
            return Ok(None);
        };
        Ok(Some(Record {
            id: *id,
            data: serde_json::from_str(&session.record).map_err(backend)?,
            expiry_date: std::time::SystemTime::from(session.expires_at).into(),
        }))
    }

    async fn delete(&self, id: &Id) -> session_store::Result<()> {
        sessions::delete(&self.0, &id.to_string()).await.map_err(backend)
    }
}
