//! Where a stream's changes go besides the warehouse.

use clap::{Args, Subcommand};
use headrace_api::{
    Problem, Result,
    stream::{Delivery, DeliveryStatus},
    words::{count, duration},
};

use super::{At, tables::List};
use crate::cli::{commands::connector, context::Context, rows::Cell};

#[derive(Subcommand)]
pub enum Command {
    /// Also keep tables in a MySQL or PostgreSQL database, or send the changes to a queue
    Deliver {
        name: String,
        /// The data source. Of a delivery to it that exists, only what is given changes
        #[arg(long, value_name = "NAME")]
        to: String,
        #[command(flatten)]
        options: Options,
    },
    /// End a delivery. What its target has stays
    Undeliver {
        name: String,
        #[arg(long, value_name = "NAME")]
        to: String,
    },
    /// List a stream's deliveries, with their state and lag
    Deliveries { name: String },
}

#[derive(Args)]
pub struct Options {
    /// A MySQL database or a PostgreSQL schema [at first: the data source's own]
    #[arg(long, value_name = "NAME")]
    database: Option<String>,
    /// Put before each table's name there
    #[arg(long, value_name = "TEXT")]
    prefix: Option<String>,
    /// By their names in the warehouse, or `*` [at first: all]
    #[arg(long, value_name = "A,B", num_args = 1..)]
    tables: Vec<List>,
    #[command(flatten)]
    settings: connector::Settings,
}

impl Command {
    pub async fn run(self, context: &Context, workspace: String) -> Result<()> {
        let (Self::Deliver { name, .. } | Self::Undeliver { name, .. } | Self::Deliveries { name }) =
            &self;
        let at = At { context, workspace, stream: name.clone() };
        let stream = at.get().await?;
        let mut definition = stream.definition.clone();
        let deliveries = &mut definition.deliveries;
        match self {
            Self::Deliveries { .. } => return context.format.list(&stream.deliveries, cells),
            Self::Deliver { to, options, .. } => {
                match deliveries.iter_mut().find(|it| it.is_to(&to)) {
                    Some(delivery) => *delivery = options.apply(delivery.clone())?,
                    None => deliveries.push(options.apply(whole(to))?),
                }
            }
            Self::Undeliver { name, to } => {
                let Some(index) = deliveries.iter().position(|it| it.is_to(&to)) else {
                    return Err(Problem::invalid(format!("`{name}` doesn't deliver to `{to}`."))
                        .fix("List its deliveries with `headrace stream deliveries`."));
                };
                deliveries.remove(index);
            }
        }
        at.update(&stream, definition).await
    }
}

impl Options {
    fn apply(self, mut delivery: Delivery) -> Result<Delivery> {
        delivery.settings.extend(self.settings.values()?);
        let tables = match List::join(self.tables) {
            given if given.is_empty() => delivery.tables,
            given if given == ["*"] => Vec::new(),
            given => given,
        };
        let database = self.database.unwrap_or(delivery.database);
        Ok(Delivery {
            database,
            prefix: self.prefix.unwrap_or(delivery.prefix),
            tables,
            ..delivery
        })
    }
}

/// Of all tables, under their own names.
pub fn whole(target: String) -> Delivery {
    Delivery { target, ..Delivery::default() }
}

fn cells(delivery: &DeliveryStatus) -> [Cell; 7] {
    [
        Cell::text("to", &delivery.target),
        Cell::text("state", delivery.state),
        Cell::number("lag_ms", delivery.lag_ms),
        Cell::time("complete_until", delivery.watermark),
        Cell::number("tables", delivery.tables),
        Cell::optional("loading", delivery.loading.as_ref()),
        Cell::optional("problem", delivery.problem.as_ref()),
    ]
}

pub fn in_words(delivery: &DeliveryStatus) -> String {
    let DeliveryStatus { target, state, .. } = delivery;
    let mut line = format!("{target}: {state}");
    line.extend(delivery.loading.iter().map(|table| format!(" {table}")));
    line += &format!(", {}", count(delivery.tables, "table"));
    line.extend(delivery.lag_ms.map(|lag| format!(", {} behind", duration(lag))));
    line.extend(delivery.problem.iter().map(|problem| format!(". {problem}")));
    line
}
