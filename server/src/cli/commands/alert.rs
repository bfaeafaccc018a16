use clap::{Args, Subcommand};
use headrace_api::{
    Problem, Result, Secret,
    alert::{
        Alert, AlertChannel, ChannelKind, DeleteAlertChannel, ListAlertChannels, ListAlerts,
        PAGE_SIZE, SetAlertChannel, TestAlertChannel, Trigger,
    },
};

use super::first_items;
use crate::cli::{context::Context, input::secret_from_stdin, output::note, rows::Cell};

#[derive(Subcommand)]
pub enum Command {
    /// List production's alerts, newest first
    List {
        #[arg(long, value_name = "N", default_value_t = PAGE_SIZE)]
        limit: usize,
    },
    /// List the channels, without their secrets
    Channels,
    /// Add a channel
    Add {
        name: String,
        /// webhook, slack, dingtalk, feishu, email or heartbeat
        kind: ChannelKind,
        /// https://…, or smtp://user:password@host:587 for e-mail. `-` reads it from standard input
        #[arg(value_name = "URL")]
        address: String,
        #[command(flatten)]
        changes: Changes,
    },
    /// Change what is given of a channel, and keep the rest
    Set {
        name: String,
        /// A new URL, which drops the saved secret. `-` reads it from standard input
        #[arg(value_name = "URL")]
        address: Option<String>,
        #[command(flatten)]
        changes: Changes,
        /// Take the alerts of every workflow again
        #[arg(long, conflicts_with = "workflows")]
        all_workflows: bool,
        /// Stop signing
        #[arg(long, conflicts_with = "secret_stdin")]
        no_secret: bool,
    },
    /// Send a test message
    Test { name: String },
    /// Delete a channel
    Delete { name: String },
}

#[derive(Args)]
pub struct Changes {
    /// Read the secret that signs requests from standard input, after any URL
    #[arg(long)]
    secret_stdin: bool,
    /// E-mail: the sender
    #[arg(long, value_name = "ADDRESS")]
    from: Option<String>,
    /// E-mail: a recipient. Repeat it for more
    #[arg(long, value_name = "ADDRESS")]
    to: Vec<String>,
    /// Only alerts for these reasons: failure, slow, deadline or stream
    #[arg(long = "on", value_name = "REASON", value_delimiter = ',')]
    triggers: Vec<Trigger>,
    /// Only this workflow's alerts. Repeat it for more
    #[arg(long = "workflow", value_name = "NAME")]
    workflows: Vec<String>,
    /// Turn the channel on or off
    #[arg(long, value_name = "true|false", hide_possible_values = true)]
    enabled: Option<bool>,
}

impl Changes {
    fn apply(self, address: Option<String>, base: SetAlertChannel) -> Result<SetAlertChannel> {
        let read = |url: String| if url == "-" { secret_from_stdin("URL") } else { Ok(url.into()) };
        let url = address.map(read).transpose()?;
        let secret = self.secret_stdin.then(|| secret_from_stdin("secret")).transpose()?;
        Ok(SetAlertChannel {
            url,
            secret: secret.or(base.secret),
            from: self.from.or(base.from),
            to: given(self.to).unwrap_or(base.to),
            triggers: given(self.triggers).or(base.triggers),
            workflows: given(self.workflows).unwrap_or(base.workflows),
            enabled: self.enabled.or(base.enabled),
            ..base
        })
    }
}

fn given<T>(values: Vec<T>) -> Option<Vec<T>> {
    (!values.is_empty()).then_some(values)
}

impl Command {
    pub async fn run(self, context: Context) -> Result<()> {
        let workspace = context.workspace().await?;
        let channels = ListAlertChannels { workspace: workspace.clone() };
        match self {
            Self::List { limit } => {
                let page_after = async |last: Option<&Alert>| {
                    let before = last.map(|alert| alert.id);
                    context.call(ListAlerts { workspace: workspace.clone(), before }).await
                };
                let alerts = first_items(limit, PAGE_SIZE, page_after).await?;
                context.format.list(&alerts, alert_cells)?;
            }
            Self::Channels => context.format.list(&context.call(channels).await?, channel_cells)?,
            Self::Add { name, kind, address, changes } => {
                if context.call(channels).await?.iter().any(|channel| channel.name == name) {
                    return Err(Problem::conflict(format!("There is a channel `{name}` already."))
                        .fix("Change it with `headrace alert set`, or choose another name."));
                }
                let base = SetAlertChannel::new(workspace, name, kind);
                let name = context.call(changes.apply(Some(address), base)?).await?.name;
                note(format!("Added `{name}`. Try it with `headrace alert test`."));
            }
            Self::Set { name, address, changes, all_workflows, no_secret } => {
                let saved = context.call(channels).await?.into_iter().find(|it| it.name == name);
                let saved = saved.ok_or_else(|| Problem::not_found("alert channel", &name))?;
                let mut base = SetAlertChannel::keeping(workspace, saved);
                base.secret = no_secret.then(Secret::default);
                if all_workflows {
                    base.workflows.clear();
                }
                context.call(changes.apply(address, base)?).await?;
                note(format!("Changed `{name}`."));
            }
            Self::Test { name } => {
                context.call(TestAlertChannel { workspace, channel: name.clone() }).await?;
                note(format!("`{name}` took the test message."));
            }
            Self::Delete { name } => {
                context.call(DeleteAlertChannel { workspace, channel: name.clone() }).await?;
                note(format!("Deleted the channel `{name}`."));
            }
        }
        Ok(())
    }
}

fn alert_cells(alert: &Alert) -> [Cell; 6] {
    let deliveries = alert.deliveries.iter().map(|it| format!("{}: {}", it.channel, it.state));
    [
        Cell::time("at", alert.raised_at),
        Cell::text("reason", alert.trigger),
        Cell::text("title", &alert.title),
        Cell::text("cause", &alert.cause),
        Cell::list("deliveries", &deliveries.collect::<Vec<_>>()),
        Cell::text("path", &alert.path),
    ]
}

fn channel_cells(channel: &AlertChannel) -> [Cell; 9] {
    [
        Cell::text("name", &channel.name),
        Cell::text("kind", channel.kind),
        Cell::text("address", &channel.address),
        Cell::list("to", &channel.to),
        Cell::list("on", &channel.triggers),
        Cell::list("workflows", &channel.workflows),
        Cell::flag("enabled", channel.enabled),
        Cell::time("last_sent_at", channel.last_sent_at),
        Cell::optional("problem", channel.problem.as_ref()),
    ]
}
