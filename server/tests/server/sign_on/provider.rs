//! An identity provider that says whatever a test tells it to, and a browser's way through it.

use std::collections::HashMap;

use aws_lc_rs::{
    digest::{SHA256, digest},
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair},
};
use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use chrono::Utc;
use headrace_api::sign_on::{Provider, SetSignOn};
use headrace_testkit::{HttpMock, Reply};
use jsonwebtoken::{Algorithm::ES256, EncodingKey, Header, encode, jwk::Jwk};
use reqwest::header::{LOCATION, SET_COOKIE};
use serde_json::{Value, json};
use url::{Url, form_urlencoded};

use crate::support::{Browser, Server};

pub const CLIENT: &str = "headrace";
pub const SECRET: &str = "canary:/+client";

pub struct Key(EncodingKey, &'static str);

impl Key {
    pub fn new(id: &'static str) -> Self {
        let curve = &ECDSA_P256_SHA256_FIXED_SIGNING;
        let document = EcdsaKeyPair::generate_pkcs8(curve, &SystemRandom::new()).unwrap();
        Self(EncodingKey::from_ec_der(document.as_ref()), id)
    }

    pub fn sign(&self, claims: &Value) -> String {
        let mut header = Header::new(ES256);
        header.kid = Some(self.1.into());
        encode(&header, claims, &self.0).unwrap()
    }
}

/// The one way in which the provider lets the client say who it is.
#[derive(Clone, Copy, PartialEq)]
pub enum Login {
    Header,
    Form,
    Public,
}

pub struct Idp {
    pub mock: HttpMock,
    pub key: Key,
    login: Login,
}

/// A browser that has been sent to the provider.
pub struct Visit {
    pub browser: Browser,
    /// What the provider is asked.
    pub asked: HashMap<String, String>,
}

/// Where a browser is sent in the end, and that browser with any session that it got.
pub struct Landing {
    pub at: String,
    pub browser: Browser,
}

impl Idp {
    pub fn start() -> Self {
        Self::with(Login::Header)
    }

    pub fn with(login: Login) -> Self {
        let idp = Self { mock: HttpMock::start(), key: Key::new("first"), login };
        let url = idp.mock.url();
        let mut configuration = json!({
            "issuer": url,
            "authorization_endpoint": format!("{url}/authorize"),
            "token_endpoint": format!("{url}/token"),
            "userinfo_endpoint": format!("{url}/me"),
            "jwks_uri": format!("{url}/keys"),
        });
        if login == Login::Form {
            configuration["token_endpoint_auth_methods_supported"] = json!(["client_secret_post"]);
        }
        idp.mock.file("/.well-known/openid-configuration", configuration.to_string());
        idp.publish_key();
        idp
    }

    pub fn publish_key(&self) {
        let mut key = json!(Jwk::from_encoding_key(&self.key.0, ES256).unwrap());
        key["kid"] = self.key.1.into();
        self.mock.file("/keys", json!({"keys": [{"kty": "unheard-of"}, key]}).to_string());
    }

    pub fn settings(&self) -> SetSignOn {
        let (issuer, client_id) = (self.mock.url(), CLIENT.into());
        let provider = Provider { issuer, client_id, ..Provider::default() };
        let secret = if self.login == Login::Public { "" } else { SECRET };
        SetSignOn { provider, client_secret: Some(secret.into()) }
    }

    /// Those of a right ID token, with these changed. Null leaves one out.
    pub fn claims(&self, visit: &Visit, changes: &Value) -> Value {
        let now = Utc::now().timestamp();
        let mut claims = json!({
            "iss": self.mock.url(), "aud": CLIENT, "iat": now, "exp": now + 300,
            "nonce": visit.asked["nonce"], "sub": "1", "preferred_username": "Ada", "groups": ["bi"],
        });
        let all = claims.as_object_mut().unwrap();
        all.extend(changes.as_object().unwrap().clone());
        all.retain(|_, value| !value.is_null());
        claims
    }

    /// Gives this ID token for the code, to the right client with the visit's PKCE verifier.
    pub fn grant(&self, visit: &Visit, id_token: String) {
        let asked = visit.asked.clone();
        let basic = format!("Basic {}", BASE64_STANDARD.encode("headrace:canary%3A%2F%2Bclient"));
        let (header, id, secret) = match self.login {
            Login::Header => (Some(basic), None, None),
            Login::Form => (None, Some(CLIENT), Some(SECRET)),
            Login::Public => (None, Some(CLIENT), None),
        };
        self.mock.serve("/token", move |request| {
            let form: HashMap<_, _> = form_urlencoded::parse(request.body.as_bytes()).collect();
            let proof = digest(&SHA256, form["code_verifier"].as_bytes());
            let is_right = BASE64_URL_SAFE_NO_PAD.encode(proof) == asked["code_challenge"]
                && form["code"] == "the-code"
                && form["redirect_uri"] == asked["redirect_uri"]
                && form.get("client_id").map(|it| &**it) == id
                && form.get("client_secret").map(|it| &**it) == secret
                && request.headers.get("authorization") == header.as_ref();
            let tokens = json!({"id_token": id_token, "access_token": "canary-access"});
            match is_right {
                true => Reply::Body(tokens.to_string().into()),
                false => Reply::Full(400, Vec::new(), br#"{"error": "invalid_grant"}"#.into()),
            }
        });
    }

    pub async fn sign_on(&self, server: &Server, next: &str, changes: Value) -> Landing {
        let visit = Visit::start(server, next).await;
        self.grant(&visit, self.key.sign(&self.claims(&visit, &changes)));
        visit.come_back("").await
    }
}

impl Visit {
    pub async fn start(server: &Server, next: &str) -> Self {
        let next: String = form_urlencoded::byte_serialize(next.as_bytes()).collect();
        let mut browser = Browser::signed_out(server);
        let reply = browser.get(&format!("/sign-on/start?next={next}")).await;
        browser.cookie = reply.headers()[SET_COOKIE].to_str().unwrap().into();
        let to = Url::parse(reply.headers()[LOCATION].to_str().unwrap()).unwrap();
        Self { browser, asked: to.query_pairs().into_owned().collect() }
    }

    /// `more` is added to the query string.
    pub async fn come_back(&self, more: &str) -> Landing {
        let path = format!("/sign-on/callback?code=the-code&state={}{more}", self.asked["state"]);
        let (reply, mut browser) = (self.browser.get(&path).await, self.browser.clone());
        let mut cookies = reply.headers().get_all(SET_COOKIE).iter().flat_map(|it| it.to_str());
        browser.cookie = cookies.find(|it| it.starts_with("headrace_session")).unwrap_or("").into();
        Landing { at: reply.headers()[LOCATION].to_str().unwrap().into(), browser }
    }
}

impl Landing {
    #[track_caller]
    pub fn assert_refused(&self, reason: &str) {
        assert!(self.at.starts_with(&format!("/login?refused={reason}&")), "{}", self.at);
        assert_eq!(self.browser.cookie, "");
    }
}
