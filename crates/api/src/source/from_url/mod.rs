//! A connection written as one URL. No message here repeats the URL, which may hold secrets.

mod bucket;
mod database;
#[cfg(test)]
mod tests;

pub(crate) use bucket::web_address;
pub(crate) use database::DatabaseUrl;
use percent_encoding::percent_decode_str;
use url::Url;

use super::{Connection, Credentials, HttpConnection};
use crate::{Problem, Result};

/// Splits the URL of a database, a bucket or a web server into a connection and its secrets.
pub fn from_url(text: &str) -> Result<(Connection, Credentials)> {
    let mut url = read(text)?;
    let (connection, credentials) = match url.scheme() {
        "s3" | "s3a" | "oss" => bucket::from_url(&url)?,
        "http" | "https" => {
            let (user, mut credentials) = login(&url)?;
            credentials.query = url.query().unwrap_or_default().into();
            url.set_query(None);
            url.set_username("").and(url.set_password(None)).map_err(|()| unreadable("no host"))?;
            (Connection::HttpFile(HttpConnection { base_url: url.into(), user }), credentials)
        }
        _ => {
            let database = DatabaseUrl::read(text)?;
            if !database.schemas.is_empty() {
                return Err(Problem::invalid("A data source has no `currentSchema`.")
                    .fix("Remove it, and name tables as schema.table."));
            }
            (database.connection(), database.credentials)
        }
    };
    Ok((connection.checked()?, credentials))
}

fn read(text: &str) -> Result<Url> {
    let text = text.trim();
    let url = Url::parse(text.strip_prefix("jdbc:").unwrap_or(text)).map_err(unreadable)?;
    // An unescaped # or / in a password moves the rest of it into parts that are shown.
    if url.fragment().is_some() || url.path().contains('@') {
        return Err(unreadable("it has a special character that isn't escaped"));
    }
    if url.cannot_be_a_base() {
        return Err(unreadable("its scheme isn't followed by //"));
    }
    Ok(url)
}

fn unreadable(cause: impl std::fmt::Display) -> Problem {
    Problem::invalid(format!("The URL can't be read: {cause}.")).fix(
        "Write a database like mysql://user:password@host:3306/database, and a bucket like \
         s3://key:secret@bucket?endpoint=http://host:9000. \
         In a password or path, write @ as %40, / as %2F, ? as %3F, # as %23 and % as %25.",
    )
}

fn login(url: &Url) -> Result<(String, Credentials)> {
    let password = decode(url.password().unwrap_or_default())?.into();
    Ok((decode(url.username())?, Credentials { password, ..Credentials::default() }))
}

fn decode(part: &str) -> Result<String> {
    let decoded = percent_decode_str(part).decode_utf8();
    decoded.map(Into::into).map_err(|_| Problem::invalid("The URL's % escapes are not UTF-8."))
}

/// One `name=value` of a query string.
struct UrlOption {
    /// In lower case, without `-`, `_` and `.`, in which drivers differ.
    key: String,
    value: String,
    /// What a message may call it.
    label: String,
}

impl UrlOption {
    /// Only JDBC drivers take `+` for a space. Elsewhere it is common in secret keys.
    fn all(url: &Url, plus: &str) -> Result<Vec<Self>> {
        let query = url.query().unwrap_or_default();
        let mut options = Vec::new();
        // An option may be the rest of a secret, cut off by an unescaped ? or &.
        let mut may_be_secret = url.password().is_none() && query.contains('@');
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, "true"));
            let key = name.to_lowercase().replace(['-', '_', '.'], "");
            let label = match may_be_secret {
                true => format!("option number {}", options.len() + 1),
                false => format!("option `{}`", name.chars().take(64).collect::<String>()),
            };
            may_be_secret |= key.contains("password") || key.contains("secret");
            options.push(Self { key, value: decode(&value.replace('+', plus))?, label });
        }
        Ok(options)
    }

    fn is_on(&self) -> Result<bool> {
        match self.value.to_lowercase().as_str() {
            "true" | "yes" | "1" | "" => Ok(true),
            "false" | "no" | "0" => Ok(false),
            _ => Err(self.refuse("is neither true nor false", "Use one of them.")),
        }
    }

    fn refuse(&self, predicate: &str, fix: &str) -> Problem {
        Problem::invalid(format!("The URL's {} {predicate}.", self.label)).fix(fix)
    }

    fn unsupported(&self, fix: &str) -> Problem {
        self.refuse("is not supported", fix)
    }
}
