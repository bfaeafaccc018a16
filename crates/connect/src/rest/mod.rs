//! REST APIs that answer in JSON, read page by page.

mod client;
mod clues;
mod page;
mod pager;
mod reply;
mod rows;
mod settings;
mod sign_in;
mod source;
mod tally;

use headrace_api::{Problem, Result};
use percent_encoding::percent_decode_str;
use url::Url;

use self::settings::{Address, Login, Reading};
use crate::{
    Source,
    connector::{Connector, Link},
};

pub struct Rest;

impl Connector for Rest {
    const NAME: &str = "rest";
    const LABEL: &str = "REST API";
    const URL_SCHEMES: &[&str] = &["rest+https", "rest+http"];
    const EXAMPLE_URL: &str = "rest+https://:TOKEN@api.example.com/v1";
    const TABLE_LABEL: &str = "Path";

    type Address = Address;
    type Reading = Reading;
    type Following = ();

    /// A password without a user is a token.
    fn from_url(url: &str) -> Result<Address> {
        let mut url = web_address(url.split_once('+').map_or(url, |(_, url)| url), "url")?;
        // A `/` in a secret ends the host early, and would leave the rest in the base URL.
        if url.path().replace("/@", "").contains('@') {
            return Err(Problem::invalid("The URL has an `@` after a `/`.")
                .fix("Write a `/` in the login as %2F, and an `@` in the path as %40.")
                .field("url"));
        }
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (user, secret) = (decoded(url.username()), decoded(url.password().unwrap_or_default()));
        let query = url.query().unwrap_or_default().into();
        let mut address = Address { query, ..Address::default() };
        if !user.is_empty() {
            address.login = Login::Basic;
            (address.user, address.password) = (user.into(), secret.into());
        } else if !secret.is_empty() {
            (address.login, address.token) = (Login::Token, secret.into());
        }
        let _ = (url.set_username(""), url.set_password(None));
        url.set_query(None);
        Ok(Address { base_url: url.as_str().trim_end_matches('/').into(), ..address })
    }

    fn describe(address: &Address) -> Result<String> {
        let base = without_secrets(&address.base_url, "base_url")?;
        if address.login == Login::OAuth2 {
            let token_url = without_secrets(&address.token_url, "token_url")?;
            if base.scheme() == "https" && token_url.scheme() != "https" {
                return Err(Problem::invalid("The token URL would get the secret unencrypted.")
                    .fix("Start it with https://, as the base URL does.")
                    .field("token_url"));
            }
        }
        headrace_api::sync::check_no_secret(&address.test_path)
            .map_err(|it| it.field("test_path"))?;
        Ok(address.base_url.clone())
    }

    fn check_reading(reading: &Reading) -> Result<()> {
        match reading.page_size {
            Some(0) => Err(Problem::invalid("A page holds at least one record.")
                .fix("Leave its size blank to have the API's own.")
                .field("page_size")),
            _ => Ok(()),
        }
    }

    fn source(link: Link<Self>) -> Result<Box<dyn Source>> {
        Ok(Box::new(source::RestSource(link)))
    }
}

fn web_address(text: &str, field: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| {
        Problem::invalid("That is not a web address.")
            .fix("Check its host and its port, as in https://api.example.com/v1.")
            .field(field)
    })
}

fn without_secrets(text: &str, field: &str) -> Result<Url> {
    let url = web_address(text, field)?;
    let has_login = !url.username().is_empty() || url.password().is_some();
    if has_login || url.query().is_some() || url.fragment().is_some() {
        return Err(Problem::invalid(
            "Every member sees this address, so it can't hold a login, `?` or `#`.",
        )
        .fix("Put secrets in the fields for them, which are stored encrypted.")
        .field(field));
    }
    Ok(url)
}
