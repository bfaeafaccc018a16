//! Other systems that a stream keeps up to date, besides the warehouse.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Problem, Result, Timestamp, connector::FormValues, names, words::keywords};

pub const MAX_DELIVERIES: usize = 8;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Delivery {
    /// A MySQL or PostgreSQL data source, or one whose connector takes changes. A stream has at
    /// most one delivery to it.
    pub target: String,
    /// A MySQL database or a PostgreSQL schema. Empty for the data source's own.
    pub database: String,
    /// Put before each table's name there.
    pub prefix: String,
    /// By their names in the warehouse. Without any, all are delivered, those added later too.
    pub tables: Vec<String>,
    /// What the connector asks.
    #[serde(skip_serializing_if = "FormValues::is_empty")]
    #[schema(value_type = std::collections::BTreeMap<String, crate::connector::FormValue>)]
    pub settings: FormValues,
}

impl Delivery {
    pub fn is_to(&self, source: &str) -> bool {
        self.target.eq_ignore_ascii_case(source)
    }

    /// The name that a table of the warehouse has at the target, if it is delivered.
    pub fn name_of(&self, table: &str) -> Option<String> {
        let is_chosen = self.tables.is_empty() || self.tables.iter().any(|it| it == table);
        is_chosen.then(|| format!("{}{table}", self.prefix))
    }

    fn check(&mut self) -> Result<()> {
        let refuse = |field: &str, message: &str| Err(Problem::invalid(message).field(field));
        self.target = self.target.trim().into();
        self.database = self.database.trim().into();
        self.prefix = self.prefix.trim().to_lowercase();
        if self.target.is_empty() {
            return refuse("target", "The delivery needs a data source.");
        }
        if self.database.len() > 63 || self.database.contains(char::is_control) {
            return refuse("database", "The name has up to 63 bytes, and no control character.");
        }
        if !self.prefix.is_empty() {
            names::check_table(&self.prefix).map_err(|problem| problem.field("prefix"))?;
        }
        if self.tables.len() > super::MAX_STREAM_TABLES {
            return refuse("tables", "The delivery names more tables than a stream can have.");
        }
        for table in &mut self.tables {
            *table = table.trim().to_lowercase();
            names::check_table(table).map_err(|problem| problem.field("tables"))?;
        }
        Ok(())
    }
}

pub(super) fn check_all(deliveries: &mut [Delivery]) -> Result<()> {
    if deliveries.len() > MAX_DELIVERIES {
        let message = format!("A stream has at most {MAX_DELIVERIES} deliveries.");
        return Err(Problem::invalid(message).field("deliveries"));
    }
    for index in 0..deliveries.len() {
        let place = format!("deliveries.{index}");
        deliveries[index].check().map_err(|problem| problem.within(&place))?;
        let target = &deliveries[index].target;
        if deliveries[..index].iter().any(|earlier| earlier.is_to(target)) {
            return Err(Problem::invalid(format!("The stream delivers to `{target}` twice."))
                .fix("Make one delivery of the two.")
                .field(format!("{place}.target")));
        }
    }
    Ok(())
}

keywords! {
    DeliveryState as "a delivery's state" {
        Starting = "starting",
        /// A table's rows are being written whole. Changes wait meanwhile.
        Loading = "loading",
        Delivering = "delivering",
        /// With its stream.
        Paused = "paused",
        /// Its connection was lost, and it goes on by itself.
        Retrying = "retrying",
        /// Someone has to mend its problem. The warehouse and the other deliveries go on.
        Stopped = "stopped",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DeliveryStatus {
    /// The data source, as the definition spells it.
    pub target: String,
    pub state: DeliveryState,
    /// By the source's clock. The target has all that was committed before this time.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub watermark: Option<Timestamp>,
    /// How far that is behind the source's clock.
    pub lag_ms: Option<u64>,
    /// How many tables it keeps.
    pub tables: u64,
    /// The table that is being loaded.
    pub loading: Option<String>,
    /// It names the table, if one is at fault.
    pub problem: Option<Problem>,
}
