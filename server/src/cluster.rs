//! Taking this server's place among the installation's servers, and giving it up.

use std::time::Duration;

use clap::Args;
use headrace_api::{Result, Secret};
use headrace_control::{
    Control,
    servers::{self, Introduction, Membership},
};

/// A stop doesn't wait longer for the metadata. The other servers then notice by themselves.
const TIME_TO_LEAVE: Duration = Duration::from_secs(5);

#[derive(Args)]
#[group(id = "cluster")]
pub struct Options {
    /// Make this server's secret key that of all servers, as the old one is lost. Every saved
    /// secret then has to be entered again
    #[arg(long)]
    new_secret_key: bool,
}

impl Options {
    pub async fn join(
        &self,
        control: &Control,
        address: String,
        setup_code: Secret,
    ) -> Result<Membership> {
        servers::check_key(control, self.new_secret_key).await?;
        let data_directory = control.settings.storage.root.display().to_string();
        let introduction = Introduction { host: host_name(), data_directory, address, setup_code };
        servers::join(control, introduction).await
    }
}

pub async fn leave(control: &Control, membership: Membership) {
    match tokio::time::timeout(TIME_TO_LEAVE, servers::leave(control, membership)).await {
        Ok(Ok(())) => {}
        Ok(Err(problem)) => tracing::warn!("This server's jobs will be ended later: {problem}"),
        Err(_) => tracing::warn!("This server's jobs will be ended later: the metadata is busy."),
    }
}

pub fn host_name() -> String {
    whoami::hostname().unwrap_or_else(|_| "localhost".into())
}
