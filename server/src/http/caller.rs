//! Who is calling, and whether they may: the one access check in front of every endpoint.

use std::{collections::HashMap, net::IpAddr, sync::Arc};

use axum::http::{HeaderMap, HeaderName, header};
use headrace_api::{
    Endpoint, Problem, Result, Secret,
    access::{Access, Permission},
    account::LogIn,
    endpoint::{CSRF_HEADER, Declaration, Method},
    worker::CALL_HEADER,
};
use headrace_control::{
    access::{Actor, Admin, Permit, signed_out},
    identity::tokens,
    jobs::Lease,
    scripts::rights,
    workers::{GroupPass, WorkerPass},
};
use tokio_util::sync::CancellationToken;
use tower_sessions::Session;

use super::session;
use crate::serve::Server;

/// A request, apart from its input.
#[derive(Clone)]
pub struct Call {
    pub server: Arc<Server>,
    pub session: Session,
    pub address: IpAddr,
    /// Cancelled once the client no longer waits for the response to begin, or the server closes.
    pub hung_up: CancellationToken,
    pub(super) headers: HeaderMap,
    pub(super) path: HashMap<String, String>,
}

/// What the access check has proved.
pub enum Grant {
    Nothing,
    User(Actor),
    Admin(Admin),
    Member(Permit),
    GroupToken(GroupPass),
    Worker(WorkerPass),
    Lease(Lease),
}

impl Call {
    pub(super) async fn authorize(&self, endpoint: &Declaration) -> Result<Grant> {
        let control = &self.server.control;
        let path = |name| self.path.get(name).map_or("", String::as_str);
        if let Some(token) = self.bearer().filter(rights::is_token) {
            let named = |name: &str| self.path.get(name).map(String::as_str);
            let (workspace, env, run) = (path("workspace"), named("env"), named("run"));
            let request = rights::Request { endpoint: endpoint.name, workspace, env, run };
            return rights::authorize(control, &token, request).await.map(Grant::Member);
        }
        let token = || self.bearer().ok_or_else(signed_out);
        let grant = match endpoint.access {
            Access::Anyone => Grant::Nothing,
            Access::SignedIn => Grant::User(self.actor().await?),
            Access::InstallationAdmin => Grant::Admin(self.actor().await?.into_admin()?),
            Access::Member(needs) => Grant::Member(
                self.actor().await?.into_permit(control, path("workspace"), needs).await?,
            ),
            Access::ByEnv(activity) => {
                let member = self
                    .actor()
                    .await?
                    .into_permit(control, path("workspace"), Permission::View)
                    .await?;
                Grant::Member(member.for_activity(activity, path("env").parse()?)?)
            }
            Access::GroupToken => {
                Grant::GroupToken(GroupPass::authenticate(control, &token()?).await?)
            }
            Access::Worker => Grant::Worker(WorkerPass::authenticate(control, &token()?).await?),
            Access::Lease => {
                let call = self.header(HeaderName::from_static(CALL_HEADER));
                let lease = Lease::authenticate(control, &token()?).await?;
                Grant::Lease(lease.for_call(call.and_then(|call| call.parse().ok())))
            }
        };
        // Another site can send neither a token nor a password that it doesn't have.
        let relies_on_cookie = match grant {
            Grant::Nothing => endpoint.name != LogIn::NAME,
            _ => self.bearer().is_none(),
        };
        if endpoint.method != Method::Get && relies_on_cookie {
            self.require_own_origin()?;
        }
        Ok(grant)
    }

    async fn actor(&self) -> Result<Actor> {
        let control = &self.server.control;
        match self.bearer() {
            Some(token) => tokens::authenticate(control, &token).await,
            None => session::holder(&self.session).await?.actor(control).await,
        }
    }

    pub(super) fn bearer(&self) -> Option<Secret> {
        bearer(&self.headers)
    }

    pub(super) fn header(&self, name: HeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    fn require_own_origin(&self) -> Result<()> {
        // Browsers state the relation themselves, which holds behind a proxy that changes Host.
        let is_own = match (
            self.header(HeaderName::from_static("sec-fetch-site")),
            self.header(header::ORIGIN),
        ) {
            (Some(site), _) => site == "same-origin",
            (None, Some(origin)) => {
                origin == self.server.control.settings.public_url
                    || origin.split_once("://").map(|(_, host)| host) == self.header(header::HOST)
            }
            (None, None) => true,
        };
        if is_own && self.headers.contains_key(CSRF_HEADER) {
            return Ok(());
        }
        Err(Problem::forbidden("This request may have come from another site.").fix(format!(
            "Use an API token, or send the header `{CSRF_HEADER}` from the console's own origin."
        )))
    }
}

pub fn bearer(headers: &HeaderMap) -> Option<Secret> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim().into())
}

/// What a handler takes as its proof of access.
pub trait Caller: Sized + Send {
    /// `None` if the endpoint's declared access doesn't give this proof.
    fn from_grant(grant: Grant, call: Call) -> Option<Self>;
}

macro_rules! callers {
    ($($caller:ty: $grant:pat, $call:pat => $value:expr;)+) => {$(
        impl Caller for $caller {
            fn from_grant(grant: Grant, $call: Call) -> Option<Self> {
                if let $grant = grant { Some($value) } else { None }
            }
        }
    )+};
}

callers! {
    Call: Grant::Nothing, call => call;
    Actor: Grant::User(actor), _ => actor;
    (Actor, Call): Grant::User(actor), call => (actor, call);
    Admin: Grant::Admin(admin), _ => admin;
    Permit: Grant::Member(permit), _ => permit;
    (Permit, Call): Grant::Member(permit), call => (permit, call);
    GroupPass: Grant::GroupToken(pass), _ => pass;
    WorkerPass: Grant::Worker(pass), _ => pass;
    (WorkerPass, Call): Grant::Worker(pass), call => (pass, call);
    Lease: Grant::Lease(lease), _ => lease;
    (Lease, Call): Grant::Lease(lease), call => (lease, call);
}
