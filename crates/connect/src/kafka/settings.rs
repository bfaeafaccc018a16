//! What Kafka's forms ask.

use headrace_api::{Problem, Result, Secret, source::TlsMode};
use percent_encoding::percent_decode_str;

use crate::connector::{Config, choices, config};

const DEFAULT_PORT: u16 = 9092;
const MOST_BROKERS: usize = 64;
const MOST_TOPIC_CHARS: usize = 249;

choices! {
    Login {
        Nobody = "none" as "No login",
        Plain = "plain" as "SASL PLAIN",
        Scram256 = "scram-sha-256" as "SASL SCRAM-SHA-256",
        Scram512 = "scram-sha-512" as "SASL SCRAM-SHA-512",
    }
}

const WITH_PASSWORD: &[&str] = &["plain", "scram-sha-256", "scram-sha-512"];

config! {
    Address {
        /// One or more, with commas between them. They tell where the others are.
        #[form("Brokers", required, example("kafka1.example.com:9092,kafka2.example.com:9092"))]
        brokers: String,
        #[form("TLS")]
        tls: TlsMode = TlsMode::VerifyIdentity,
        /// In PEM. Without one, the public authorities are trusted.
        #[form("CA certificate", multiline, advanced, when("tls", &["verify_identity"]))]
        ca_certificate: String,
        #[form("Login")]
        login: Login,
        #[form("User", required, when("login", WITH_PASSWORD))]
        user: String,
        #[form("Password", required, when("login", WITH_PASSWORD))]
        password: Secret,
    }
}

choices! {
    Content { Json = "json" as "JSON objects", Text = "text" as "Text", Bytes = "bytes" as "Bytes" }
}

config! {
    Reading {
        /// An object's fields become columns. Text and bytes go whole into the column `value`.
        #[form("Messages")]
        format: Content,
        /// Leaves out messages with an earlier timestamp.
        #[form("From", example("${bizdate}"))]
        from: String,
        /// Leaves out messages with this timestamp or a later one.
        #[form("Until", example("2027-01-05 00:00:00"))]
        until: String,
        /// Needed for a time that has no offset of its own.
        #[form("Time zone", example("Asia/Shanghai"))]
        timezone: String,
    }
}

choices! {
    Format {
        Json = "json" as "JSON objects, a row for each",
        Canal = "canal" as "Canal change records",
        Debezium = "debezium" as "Debezium change records",
    }
}

config! {
    Following {
        #[form("Messages")]
        format: Format,
        /// The columns that identify a row, for records that don't name them.
        #[form("Key", advanced, when("format", &["canal", "debezium"]))]
        key: Vec<String>,
        /// Passes over a message that is no change record. Otherwise it stops its table.
        #[form("Skip unreadable messages", advanced, when("format", &["canal", "debezium"]))]
        skip_unreadable: bool,
    }
}

choices! {
    Envelope { Debezium = "debezium" as "Debezium change records", Canal = "canal" as "Canal change records" }
}

config! {
    Receiving {
        /// `{table}` stands for each table's name.
        #[form("Topic", required)]
        topic: String = "{table}".to_owned(),
        #[form("Messages")]
        format: Envelope,
        /// A compacted topic that notes how far each table is.
        #[form("Topic for positions", required, advanced)]
        positions_topic: String = "headrace-positions".to_owned(),
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Endpoint {
    pub host: String,
    pub port: u16,
}

impl std::fmt::Display for Endpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.host.contains(':') {
            true => write!(f, "[{}]:{}", self.host, self.port),
            false => write!(f, "{}:{}", self.host, self.port),
        }
    }
}

impl Address {
    pub fn endpoints(&self) -> Result<Vec<Endpoint>> {
        let endpoint = |text: &str| {
            // A scheme without a default port, so that none is dropped.
            let url = url::Url::parse(&format!("kafka://{}", text.trim())).ok()?;
            let host = url.host_str()?.trim_matches(['[', ']']).to_owned();
            let is_bare = !text.contains(['/', '@', '?', '#']) && url.port() != Some(0);
            is_bare.then(|| Endpoint { host, port: url.port().unwrap_or(DEFAULT_PORT) })
        };
        let all: Option<Vec<_>> = self.brokers.split(',').map(endpoint).collect();
        all.filter(|all| all.len() <= MOST_BROKERS).ok_or_else(|| {
            Problem::invalid("The brokers can't be read.")
                .fix(format!("Give 1 to {MOST_BROKERS} as host:port, with commas between them."))
                .field("brokers")
        })
    }

    /// Several hosts make it no ordinary URL, so it is cut up here.
    pub fn from_url(url: &str) -> Result<Self> {
        let unreadable = || {
            Problem::invalid("The URL can't be read.").fix(
                "Write kafka://user:password@host:9092,host:9092?login=plain&tls=required, and \
                 percent-encode any of @ : / ? # in the user and the password.",
            )
        };
        let rest = url.split_once("://").ok_or_else(unreadable)?.1;
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        if query.contains('@') {
            return Err(unreadable());
        }
        let (account, brokers) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (user, password) = account.split_once(':').unwrap_or((account, ""));
        let decoded = |text| percent_decode_str(text).decode_utf8().map_err(|_| unreadable());
        let mut address = Self {
            brokers: brokers.trim_end_matches('/').into(),
            user: decoded(user)?.into(),
            password: decoded(password)?.into_owned().into(),
            ..Self::default()
        };
        // A password travels in clear only when that is asked for.
        match account {
            "" => address.tls = TlsMode::Disabled,
            _ => address.login = Login::Plain,
        }
        for (name, value) in url::form_urlencoded::parse(query.as_bytes()) {
            if !matches!(&*name, "tls" | "login") {
                return Err(unreadable());
            }
            let value = headrace_api::connector::FormValue::Text(value.into());
            address
                .set(&name, &value)
                .map_err(|needed| Problem::invalid(format!("`{name}` must be {needed}.")))?;
        }
        address.endpoints().map_err(|_| unreadable())?;
        Ok(address)
    }
}

pub fn check_topic(name: &str) -> Result<()> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-');
    if (1..=MOST_TOPIC_CHARS).contains(&name.len()) && name.chars().all(is_allowed) {
        return Ok(());
    }
    Err(Problem::invalid(format!("`{name:.64}` can't be the name of a topic.")).fix(format!(
        "Use 1 to {MOST_TOPIC_CHARS} ASCII letters, digits, dots, hyphens and underscores."
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_with_a_password_means_tls_unless_it_says_otherwise() {
        for (url, tls, login, brokers) in [
            ("kafka://a", TlsMode::Disabled, Login::Nobody, "a:9092"),
            ("kafka://u:p%40@a:1,[::1]:2/", TlsMode::VerifyIdentity, Login::Plain, "a:1 [::1]:2"),
            (
                "kafka://u:p@a:1?tls=disabled&login=SCRAM-SHA-512",
                TlsMode::Disabled,
                Login::Scram512,
                "a:1",
            ),
        ] {
            let address = Address::from_url(url).unwrap();
            let found =
                Vec::from_iter(address.endpoints().unwrap().iter().map(Endpoint::to_string));
            assert_eq!((address.tls, address.login, &*found.join(" ")), (tls, login, brokers));
        }
        for url in ["kafka://", "kafka://a/topic", "kafka://u:se?cret@a", "kafka://a?sasl=1"] {
            assert_eq!(Address::from_url(url).unwrap_err().message, "The URL can't be read.");
        }
    }
}
