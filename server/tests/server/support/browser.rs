//! Plain HTTP requests, with or without a session cookie.

use headrace_api::{
    Endpoint,
    account::SignIn,
    endpoint::{CSRF_HEADER, Call, Method},
};
use reqwest::{
    Client, RequestBuilder,
    header::{CONTENT_TYPE, COOKIE, SET_COOKIE},
    redirect::Policy,
};

use super::{Server, password_of};

#[derive(Clone)]
pub struct Browser {
    http: Client,
    url: String,
    /// The `Set-Cookie` header of signing in.
    pub cookie: String,
}

impl Browser {
    pub fn signed_out(server: &Server) -> Self {
        let http = Client::builder().redirect(Policy::none()).no_proxy().tls_certs_only([]);
        Self { http: http.build().unwrap(), url: server.url.clone(), cookie: String::new() }
    }

    pub async fn sign_in(server: &Server, user: &str) -> Self {
        let browser = Self::signed_out(server);
        let sign_in = SignIn { user: user.into(), password: password_of(user).into() };
        let reply = browser.request(sign_in.encode()).send().await.unwrap();
        assert_eq!(reply.status(), 200, "{user} signs in");
        Self { cookie: reply.headers()[SET_COOKIE].to_str().unwrap().into(), ..browser }
    }

    /// The same cookie, sent to another server.
    pub fn at(&self, server: &Server) -> Self {
        Self { url: server.url.clone(), ..self.clone() }
    }

    /// A request as any site can have the browser send it.
    pub fn bare_request(&self, call: Call) -> RequestBuilder {
        let url = format!("{}{}", self.url, call.target);
        let mut request = self.http.request(call.method.as_str().parse().unwrap(), url);
        if let Some((cookie, _)) = self.cookie.split_once(';') {
            request = request.header(COOKIE, cookie);
        }
        match call.body {
            Some(body) => request.header(CONTENT_TYPE, "application/json").body(body),
            None => request,
        }
    }

    /// A request as the console sends it.
    pub fn request(&self, call: Call) -> RequestBuilder {
        self.bare_request(call).header(CSRF_HEADER, "1")
    }

    pub async fn status(&self, request: impl Endpoint) -> u16 {
        self.request(request.encode()).send().await.unwrap().status().as_u16()
    }

    pub async fn get(&self, path: &str) -> reqwest::Response {
        let call = Call { method: Method::Get, target: path.into(), body: None };
        self.bare_request(call).send().await.unwrap()
    }

    pub async fn text(&self, path: &str) -> String {
        self.get(path).await.text().await.unwrap()
    }
}
