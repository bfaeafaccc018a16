use clap::Subcommand;
use headrace_api::{Result, server::ListServers};

use crate::cli::{context::Context, rows::Cell};

#[derive(Subcommand)]
pub enum Command {
    /// List the running servers, the one that leads first
    List,
}

impl Command {
    pub async fn run(self, context: Context) -> Result<()> {
        let Self::List = self;
        context.format.list(&context.call(ListServers {}).await?, |it| {
            [
                Cell::text("host", &it.host),
                Cell::text("address", &it.address),
                Cell::text("version", &it.version),
                Cell::number("slots", it.slots),
                Cell::flag("leads", it.leads),
                Cell::time("started", it.started_at),
            ]
        })
    }
}
