//! A connection written as one URL. No message here repeats the URL, which may hold secrets.

use percent_encoding::percent_decode_str;
use url::Url;

use super::{Connection, Credentials, DatabaseConnection, HttpConnection, TlsMode};
use crate::{Problem, Result};

/// Splits a `mysql://` or `http(s)://` URL into a connection and its secrets.
pub fn from_url(text: &str) -> Result<(Connection, Credentials)> {
    let unreadable = |cause: &dyn std::fmt::Display| {
        Problem::invalid(format!("The URL can't be read: {cause}.")).fix(
            "Write it as mysql://user:password@host:3306/database or https://host/path. \
             In a password or path, write @ as %40, / as %2F, ? as %3F, # as %23 and % as %25.",
        )
    };
    let text = text.trim();
    let mut url =
        Url::parse(text.strip_prefix("jdbc:").unwrap_or(text)).map_err(|e| unreadable(&e))?;
    // An unescaped # or / in a password moves the rest of it into these parts, which are shown.
    if url.fragment().is_some() || url.path().contains('@') {
        return Err(unreadable(&"it has a special character that isn't escaped"));
    }
    let user = decode(url.username())?;
    let password = decode(url.password().unwrap_or_default())?;
    let mut credentials = Credentials { password: password.into(), ..Credentials::default() };
    let connection = match url.scheme() {
        "mysql" | "mariadb" => Connection::Mysql(mysql(&url, user, &mut credentials)?),
        "http" | "https" => {
            credentials.query = url.query().unwrap_or_default().into();
            url.set_query(None);
            url.set_username("")
                .and(url.set_password(None))
                .map_err(|()| unreadable(&"no host"))?;
            Connection::HttpFile(HttpConnection { base_url: url.into(), user })
        }
        scheme => {
            return Err(Problem::invalid(format!(
                "`{scheme}:` is not a supported kind of data source."
            ))
            .fix("Use a mysql://, http:// or https:// URL."));
        }
    };
    Ok((connection.checked()?, credentials))
}

fn mysql(url: &Url, user: String, credentials: &mut Credentials) -> Result<DatabaseConnection> {
    let mut connection = DatabaseConnection {
        host: url.host_str().unwrap_or_default().trim_matches(['[', ']']).to_owned(),
        port: url.port().unwrap_or(3306),
        database: decode(url.path().trim_start_matches('/'))?,
        user,
        tls: TlsMode::default(),
        ca_certificate: String::new(),
    };
    for (option, value) in url.query_pairs() {
        let is_on = matches!(value.to_lowercase().as_str(), "true" | "1");
        match option.to_lowercase().replace(['-', '_'], "").as_str() {
            "sslmode" if value.eq_ignore_ascii_case("disable") => {
                connection.tls = TlsMode::Disabled
            }
            "sslmode" => connection.tls = value.replace('-', "_").parse()?,
            "usessl" | "ssl" | "requiressl" if is_on => {
                connection.tls = connection.tls.max(TlsMode::Required)
            }
            "usessl" | "ssl" => connection.tls = TlsMode::Disabled,
            "user" => connection.user = value.into(),
            "password" => credentials.password = value.into(),
            // Text is always read as Unicode and instants in UTC, so these change nothing.
            "charset"
            | "characterencoding"
            | "useunicode"
            | "servertimezone"
            | "requiressl"
            | "allowpublickeyretrieval" => {}
            _ => {
                return Err(Problem::invalid(format!(
                    "The URL's option `{option}` is not supported."
                ))
                .fix("Remove it. TLS is set with `ssl-mode`."));
            }
        }
    }
    Ok(connection)
}

fn decode(part: &str) -> Result<String> {
    let decoded = percent_decode_str(part).decode_utf8();
    decoded.map(Into::into).map_err(|_| Problem::invalid("The URL's % escapes are not UTF-8."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_split_from_the_address() {
        let (mysql, secrets) =
            from_url("mysql://etl:c%40nary%3A%2F%231@db.example/shopping-db?ssl-mode=DISABLED")
                .unwrap();
        assert_eq!(mysql.to_string(), "mysql://etl@db.example:3306/shopping-db");
        assert!(matches!(
            mysql,
            Connection::Mysql(DatabaseConnection { tls: TlsMode::Disabled, .. })
        ));
        assert_eq!(secrets.password.expose(), "c@nary:/#1");

        let (http, secrets) = from_url("https://me:pw@files.example/logs?sig=a%2Fb").unwrap();
        assert_eq!(http.to_string(), "https://files.example/logs");
        assert_eq!((secrets.password.expose(), secrets.query.expose()), ("pw", "sig=a%2Fb"));
    }

    #[test]
    fn a_refusal_never_repeats_the_password() {
        for url in [
            "mysql://etl:c@nary:/#1@db.example/shop",
            "mysql://etl:c@nary/x@db.example/shop",
            "https://etl:123/nary@files.example/",
            "mysql://etl:nary@db.example/",
            "file:///nary",
        ] {
            assert!(!from_url(url).unwrap_err().to_string().contains("nary"), "{url}");
        }
    }
}
