//! E-mail, through an SMTP server.

use std::{error::Error, fmt, io, net::IpAddr};

use headrace_api::{Problem, ProblemKind, Result, Secret, problem::OrInternal};
use headrace_connect::outbound;
use headrace_control::alerts::{
    Message,
    channels::{Options, Target},
};
use lettre::{
    AsyncSmtpTransport, AsyncTransport, Tokio1Executor,
    message::{Mailbox, MessageBuilder, header::ContentType},
    transport::smtp::{
        self,
        authentication::Credentials,
        client::{Tls, TlsParameters},
    },
};
use percent_encoding::percent_decode_str;
use url::Url;

use super::text::{Text, line, quoted};

const MAX_RECIPIENTS: usize = 50;
const MAX_MAILBOX_BYTES: usize = 500;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Security {
    Tls,
    StartTls,
    Clear,
}

/// An SMTP server. It prints without its credentials.
pub struct Relay {
    host: String,
    port: u16,
    security: Security,
    credentials: Option<Credentials>,
}

impl Relay {
    pub fn parse(url: &Secret) -> Result<Self> {
        let malformed = || {
            Problem::invalid("This is not the URL of an SMTP server.").fix(
                "Write smtp://user:password@host:587 or smtps://user:password@host:465, with \
                 #, / and ? in a password as %23, %2F and %3F. The one option is ?tls=none or \
                 ?tls=required, for smtp://.",
            )
        };
        let url = Url::parse(url.expose()).map_err(|_| malformed())?;
        let is_bare = matches!(url.path(), "" | "/") && url.fragment().is_none();
        let host = url.host_str().filter(|_| is_bare).ok_or_else(malformed)?;
        let host = host.trim_matches(['[', ']']).to_lowercase();
        let is_local = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        let (security, usual_port) = match (url.scheme(), url.query()) {
            ("smtps", None) => (Security::Tls, 465),
            ("smtp", None) if is_local => (Security::Clear, 25),
            ("smtp", Some("tls=none")) => (Security::Clear, 25),
            ("smtp", None | Some("tls=required")) => (Security::StartTls, 587),
            _ => return Err(malformed()),
        };
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let credentials = match (url.username(), url.password()) {
            ("", None) => None,
            ("", Some(_)) | (_, None) => return Err(malformed()),
            (user, Some(password)) => Some(Credentials::new(decoded(user), decoded(password))),
        };
        if credentials.is_some() && security == Security::Clear && !is_local {
            return Err(Problem::invalid("A password is never sent to another host without TLS.")
                .fix("Leave out ?tls=none, or the user and the password."));
        }
        Ok(Self { host, port: url.port().unwrap_or(usual_port), security, credentials })
    }

    /// Nothing that the other side sent is shown unless it was an SMTP reply.
    fn problem(&self, error: &smtp::Error, target: &Target) -> Problem {
        if let Some(code) = error.status() {
            let said = error.source().map(|said| quoted(&said.to_string(), target));
            let message = format!("{self} answered {code} {}", said.unwrap_or_default());
            let message = format!("{}.", message.trim_end_matches(['.', ' ']));
            return match error.is_transient() {
                true => Problem::interrupted(message).fix("It may work later."),
                false => Problem::unavailable(message)
                    .fix("Check the user, the password, the sender and the recipients."),
            };
        }
        let (kind, cause, fix) = if error.is_client() {
            (
                ProblemKind::Unavailable,
                "lacks STARTTLS, or a way to sign in or to take these addresses",
                "Check the port. A server without TLS needs ?tls=none.",
            )
        } else if error.is_response() {
            (
                ProblemKind::Interrupted,
                "did not answer as a mail server does",
                "Check the port. Port 465 usually takes smtps://.",
            )
        } else {
            (
                ProblemKind::Interrupted,
                "can't be reached, or its TLS certificate is not trusted",
                "Check the host and the port, and that this machine trusts the server's CA.",
            )
        };
        Problem::new(kind, format!("{self} {cause}.")).fix(fix)
    }
}

impl fmt::Display for Relay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port, .. } = self;
        let scheme = if self.security == Security::Tls { "smtps" } else { "smtp" };
        match host.contains(':') {
            true => write!(f, "{scheme}://[{host}]:{port}"),
            false => write!(f, "{scheme}://{host}:{port}"),
        }
    }
}

/// The start of a mail, if these are mail addresses.
pub fn addressed(from: Option<&str>, to: &[String]) -> Result<MessageBuilder> {
    let mailbox = |field: &str, text: &str| {
        let fits = text.len() <= MAX_MAILBOX_BYTES && !text.contains(char::is_control);
        fits.then(|| text.parse::<Mailbox>().ok()).flatten().ok_or_else(|| {
            Problem::invalid(format!("`{}` is not a mail address.", line(text, 100)))
                .fix("Write it as name@example.com.")
                .field(field)
        })
    };
    let from = from.ok_or_else(|| Problem::invalid("E-mail needs a sender.").field("from"))?;
    let mail = lettre::Message::builder().from(mailbox("from", from)?);
    if !(1..=MAX_RECIPIENTS).contains(&to.len()) {
        let message = format!("E-mail needs from 1 to {MAX_RECIPIENTS} recipients.");
        return Err(Problem::invalid(message).field("to"));
    }
    to.iter().try_fold(mail, |mail, to| Ok(mail.to(mailbox("to", to)?)))
}

pub async fn send(target: &Target, options: &Options, message: &Message) -> Result<()> {
    let text = Text::of(message);
    let mail = addressed(options.from.as_deref(), &options.to)?
        .message_id(Some(format!("<{}@headrace>", message.id)))
        .subject(&text.heading)
        .header(ContentType::TEXT_PLAIN)
        .body(text.body())
        .or_internal()?;

    let relay = Relay::parse(&target.url)?;
    let failed = |error| relay.problem(&error, target);
    let parameters = || TlsParameters::new(relay.host.clone()).map_err(failed);
    let tls = match relay.security {
        Security::Tls => Tls::Wrapper(parameters()?),
        Security::StartTls => Tls::Required(parameters()?),
        Security::Clear => Tls::None,
    };
    let mut failure = Problem::interrupted(format!("The host name of {relay} is not known."))
        .fix("Check its spelling.");
    for address in outbound::resolve(&relay.host, relay.port).await?.unwrap_or_default() {
        // One closed mailbox must not keep an alert from the others, but a test is to find it.
        let mut transport =
            AsyncSmtpTransport::<Tokio1Executor>::builder_dangerous(address.ip().to_string())
                .port(address.port())
                .tls(tls.clone())
                .allow_partial_recipients(!message.test);
        if let Some(credentials) = &relay.credentials {
            transport = transport.credentials(credentials.clone());
        }
        match transport.build::<Tokio1Executor>().send(mail.clone()).await {
            Err(error) if is_unreached(&error) => failure = failed(error),
            outcome => return outcome.map(drop).map_err(failed),
        }
    }
    Err(failure)
}

/// Whether nothing was sent, so that the host's next address may be tried.
fn is_unreached(error: &smtp::Error) -> bool {
    use io::ErrorKind::{AddrNotAvailable, ConnectionRefused, HostUnreachable, NetworkUnreachable};
    let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
    cause.is_some_and(|cause| {
        [AddrNotAvailable, ConnectionRefused, HostUnreachable, NetworkUnreachable]
            .contains(&cause.kind())
    })
}

#[cfg(test)]
mod tests {
    use super::{
        Relay,
        Security::{Clear, StartTls, Tls},
    };

    #[test]
    fn only_this_machine_and_an_explicit_choice_go_without_tls() {
        for (url, expected) in [
            ("smtp://u:p@mail.example", Some(("smtp://mail.example:587", StartTls))),
            ("smtps://u:p@mail.example", Some(("smtps://mail.example:465", Tls))),
            ("smtp://mail.example?tls=none", Some(("smtp://mail.example:25", Clear))),
            ("smtp://u:p@[::1]:2525", Some(("smtp://[::1]:2525", Clear))),
            ("smtp://localhost?tls=required", Some(("smtp://localhost:587", StartTls))),
            ("smtp://localhost.example", Some(("smtp://localhost.example:587", StartTls))),
            ("smtp://u:p@mail.example?tls=none", None),
            ("smtp://u:12/34@mail.example", None),
            ("smtp://mail.example?tls=maybe", None),
            ("https://mail.example", None),
        ] {
            let relay = Relay::parse(&url.into()).ok().map(|it| (it.to_string(), it.security));
            assert_eq!(relay, expected.map(|(shown, security)| (shown.into(), security)), "{url}");
        }
    }
}
