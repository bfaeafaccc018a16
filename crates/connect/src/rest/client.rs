//! Requests to one API, whose secrets go to its own origin and nowhere else.

use headrace_api::{
    Problem, Result,
    params::{Params, expand_text},
    source::Credentials,
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{
    StatusCode,
    header::{HeaderName, HeaderValue},
};
use url::Url;

use super::{
    Rest,
    reply::{Reply, patiently},
    settings::{Address, Login},
    sign_in::Token,
    web_address,
};
use crate::{
    Control,
    connector::Link,
    store::{
        http::{address::of_file, request},
        web,
    },
};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub struct Client {
    /// The data source's name.
    pub source: String,
    address: Address,
    base: Url,
    control: Control,
    http: web::Client,
    token: Option<Token>,
    has_answered: bool,
}

impl Client {
    pub fn new(link: &Link<Rest>) -> Result<Self> {
        Ok(Self {
            source: link.source.name.clone(),
            base: web_address(&link.address.base_url, "base_url")?,
            address: link.address.clone(),
            control: link.control.clone(),
            http: web::Client::default(),
            token: None,
            has_answered: false,
        })
    }

    /// A path added to the base URL. A parameter's value stays one value, whatever it holds.
    pub fn url(&self, path: &str, params: &Params) -> Result<Url> {
        let escape = |(name, value): (&String, &String)| {
            (name.clone(), utf8_percent_encode(value, RESERVED).to_string())
        };
        let path = expand_text(path, &params.iter().map(escape).collect())?;
        of_file(&self.address.base_url, &path).map_err(|_| {
            Problem::invalid("The path leads outside the data source's base URL.")
                .fix("Enter just the part that follows the base URL, such as /orders.")
        })
    }

    /// Where a link in the reply from `from` leads, if that is ours to ask.
    pub fn follow(&self, from: &Url, link: &str) -> Result<Url> {
        let refuse = |cause: String| {
            let fix =
                "Make that origin the base URL if you trust it, or choose another kind of paging.";
            Problem::invalid(cause).fix(fix).field("settings.paging")
        };
        let url = from.join(link).ok().filter(Url::has_host);
        let mut url =
            url.ok_or_else(|| refuse("The link to the next page is not a web address.".into()))?;
        // An API behind a proxy often doesn't know that it is reached by HTTPS.
        if url.scheme() == "http" && self.base.scheme() == "https" {
            let _ = url.set_scheme("https");
        }
        match [from.origin(), url.origin()].into_iter().find(|it| *it != self.base.origin()) {
            Some(other) => Err(refuse(format!(
                "The next page is by way of {}, which is not the data source's origin.",
                other.ascii_serialization()
            ))),
            None => Ok(url),
        }
    }

    /// Gives the reply whatever its status. A problem's field is one of the connection's.
    pub async fn get(&mut self, url: &Url) -> Result<Reply> {
        let reply = self.send(url).await?;
        // A token may be revoked before its time.
        if reply.status == StatusCode::UNAUTHORIZED && self.token.take().is_some() {
            return self.send(url).await;
        }
        Ok(reply)
    }

    /// Gets a token, if the API takes one and the last is about to run out.
    pub async fn sign_in(&mut self) -> Result<()> {
        if self.address.login == Login::OAuth2 && self.token.as_ref().is_none_or(Token::is_stale) {
            let token = Token::fetch(
                &self.http,
                &self.source,
                &self.address,
                &self.control,
                self.has_answered,
            );
            self.token = Some(token.await?);
        }
        Ok(())
    }

    async fn send(&mut self, url: &Url) -> Result<Reply> {
        self.sign_in().await?;
        let (credentials, http) = (self.credentials()?, &self.http);
        let user = self.address.user.expose().trim();
        let attempt = || async {
            Reply::read(request::get(http, url.clone(), user, &credentials).await?).await
        };
        let reply = patiently(&self.source, &self.control, self.has_answered, attempt).await?;
        self.has_answered = true;
        Ok(reply)
    }

    fn credentials(&self) -> Result<Credentials> {
        let Address { token, token_header, password, headers, query, .. } = &self.address;
        let token = self.token.as_ref().map_or(token, |token| &token.secret).expose().trim();
        if HeaderValue::try_from(token).is_err() {
            let problem = Problem::invalid("The token holds a line break or a control character.");
            return Err(problem.fix("Enter it again.").field("token"));
        }
        let login = match token_header.as_str() {
            _ if token.is_empty() => String::new(),
            "" => format!("Authorization: Bearer {token}"),
            name if HeaderName::try_from(name).is_ok() => format!("{name}: {token}"),
            _ => {
                let problem = Problem::invalid("The token's header is not a header's name.");
                return Err(problem
                    .fix("Enter just the name, such as X-API-Key.")
                    .field("token_header"));
            }
        };
        let is_given = |name: &str| {
            let mut given = headers.expose().lines().filter_map(|line| line.split_once(':'));
            given.any(|(given, _)| given.trim().eq_ignore_ascii_case(name))
        };
        let usual = [("Accept", "application/json"), ("Accept-Encoding", "gzip")];
        let usual = usual.iter().filter(|(name, _)| !is_given(name));
        let usual: String = usual.map(|(name, value)| format!("\n{name}: {value}")).collect();
        Ok(Credentials {
            password: password.clone(),
            query: query.clone(),
            headers: format!("{}\n{login}{usual}", headers.expose()).into(),
            ..Credentials::default()
        })
    }
}
