//! A GET request that follows redirects, and keeps its secrets at the origin they belong to.

use headrace_api::{Problem, Result, source::Credentials};
use reqwest::{
    Response,
    header::{ACCEPT_ENCODING, HeaderMap, HeaderName, HeaderValue, LOCATION},
};
use url::Url;

use crate::store::web::{Client, unreachable};

const MAX_REDIRECTS: usize = 10;

/// Gives the last reply, whatever its status. A problem's field is one of the connection's.
pub async fn get(
    client: &Client,
    mut url: Url,
    user: &str,
    credentials: &Credentials,
) -> Result<Response> {
    let headers = parse_headers(credentials.headers.expose())?;
    let signature = credentials.query.expose().trim().trim_start_matches('?');
    let home = url.origin();
    let mut trusted = true;
    for _ in 0..=MAX_REDIRECTS {
        // For good: another origin must not choose what we ask of ours with our secrets.
        trusted &= url.origin() == home;
        set_signature(&mut url, signature, trusted);
        let request = client.get(&url).map_err(|denial| denial.field("base_url"))?;
        let mut request = request.header(ACCEPT_ENCODING, "identity");
        if trusted {
            if !user.is_empty() || !credentials.password.is_empty() {
                request = request.basic_auth(user, Some(credentials.password.expose()));
            }
            request = request.headers(headers.clone());
        }
        let response =
            request.send().await.map_err(|error| unreachable(&error, &url).field("base_url"))?;
        match response.headers().get(LOCATION) {
            Some(location) if response.status().is_redirection() => url = follow(&url, location)?,
            _ => return Ok(response),
        }
    }
    Err(bad_redirect(&format!("more than {MAX_REDIRECTS} times")))
}

/// Adds the secret query string, or removes it: a redirect often repeats the one it was sent.
fn set_signature(url: &mut Url, signature: &str, wanted: bool) {
    if signature.is_empty() {
        return;
    }
    let mut escaped = url.clone();
    escaped.set_query(Some(signature));
    let signature = escaped.query().unwrap_or_default();
    let query = format!("&{}&", url.query().unwrap_or_default());
    let mut query = query.replace(&format!("&{signature}&"), "&");
    if wanted {
        query += signature;
    }
    url.set_query(Some(query.trim_matches('&')).filter(|query| !query.is_empty()));
}

fn parse_headers(lines: &str) -> Result<HeaderMap> {
    let header = |(index, line): (usize, &str)| {
        let parsed = line.split_once(':').and_then(|(name, value)| {
            HeaderName::try_from(name.trim()).ok().zip(HeaderValue::try_from(value.trim()).ok())
        });
        parsed.ok_or_else(|| {
            Problem::invalid(format!("Line {} of the headers is not a header.", index + 1))
                .fix("Write each on a line of its own, as `Name: value`.")
                .field("headers")
        })
    };
    lines.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()).map(header).collect()
}

fn follow(from: &Url, location: &HeaderValue) -> Result<Url> {
    let to = str::from_utf8(location.as_bytes()).ok().and_then(|text| from.join(text).ok());
    match to {
        Some(to) if to.scheme() == "https" || to.scheme() == from.scheme() => Ok(to),
        Some(to) if to.scheme() == "http" => Err(bad_redirect("from HTTPS to plain HTTP")),
        _ => Err(bad_redirect("to something that is not a web address")),
    }
}

fn bad_redirect(how: &str) -> Problem {
    Problem::unavailable(format!("The server redirects {how}."))
        .fix("Use the address that the files are really at.")
        .field("base_url")
}
