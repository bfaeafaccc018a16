//! Hears the server's orders, and enrols the tables that the definition selects.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use headrace_api::{
    Result,
    job::StreamOrders,
    stream::{Selection, SourceCatalog, SourceTable},
};
use headrace_connect::changes::ChangeSource;
use tokio::{
    sync::watch,
    time::{Instant, timeout_at},
};

use crate::Host;

/// How often the source is asked for new tables that match a pattern.
const LOOK_AGAIN: Duration = Duration::from_secs(10);

pub struct Enrolment {
    host: Arc<dyn Host>,
    source: Arc<dyn ChangeSource>,
    /// The database that a bare name means, once the source has told.
    own: Option<String>,
    next_look: Instant,
}

impl Enrolment {
    pub fn new(host: Arc<dyn Host>, source: Arc<dyn ChangeSource>) -> Self {
        Self { host, source, own: None, next_look: Instant::now() }
    }

    pub async fn first_orders(&mut self) -> Result<StreamOrders> {
        let orders = self.host.stream_orders(None).await?;
        self.enrol(orders).await
    }

    /// Passes on each new revision once its tables are enrolled. It returns only to fail.
    pub async fn keep_up(mut self, latest: watch::Sender<StreamOrders>) -> Result<()> {
        loop {
            let last = latest.borrow().clone();
            let has_patterns = takes_new_tables(&last);
            let news = self.host.stream_orders(Some(last.revision));
            let news = if has_patterns {
                timeout_at(self.next_look, news).await.ok()
            } else {
                Some(news.await)
            };
            let orders = match news.transpose()? {
                None => self.enrol(last.clone()).await?,
                Some(orders) if orders.definition != last.definition => self.enrol(orders).await?,
                Some(orders) if has_patterns && orders.ticket != last.ticket => {
                    self.enrol(orders).await?
                }
                Some(orders) => orders,
            };
            if orders.revision != last.revision {
                latest.send_replace(orders);
            }
        }
    }

    async fn enrol(&mut self, mut orders: StreamOrders) -> Result<StreamOrders> {
        loop {
            // The server hears from each job once, to hand it tables that another stream has left.
            let is_first = self.own.is_none();
            let selections = self.select(&orders).await?;
            let enrolled = orders.tables.iter().map(|table| &table.selection);
            if !is_first && in_order(enrolled) == in_order(&selections) {
                return Ok(orders);
            }
            let reply = self.host.enrol_tables(selections).await?;
            if reply.definition == orders.definition && reply.ticket == orders.ticket {
                return Ok(reply);
            }
            orders = reply;
        }
    }

    /// A captured table stays selected when the source drops it, so that its stop is seen.
    async fn select(&mut self, orders: &StreamOrders) -> Result<Vec<Selection>> {
        let mut known: BTreeSet<SourceTable> =
            orders.tables.iter().map(|table| table.selection.from.clone()).collect();
        if self.own.is_none() || takes_new_tables(orders) {
            let SourceCatalog { own, tables } = self.source.catalog().await?;
            known.extend(tables.into_iter().map(|table| table.name));
            (self.own, self.next_look) = (Some(own), Instant::now() + LOOK_AGAIN);
        }
        let own = self.own.as_deref().unwrap_or_default();
        Ok(orders.definition.select(own, &Vec::from_iter(known)))
    }
}

/// The source finds new shards by itself, whenever it is asked for its catalog.
fn takes_new_tables(orders: &StreamOrders) -> bool {
    !orders.definition.patterns.is_empty() || !orders.definition.shards.is_empty()
}

fn in_order<'a>(selections: impl IntoIterator<Item = &'a Selection>) -> Vec<&'a Selection> {
    let mut selections = Vec::from_iter(selections);
    selections.sort_by_key(|selection| &selection.from);
    selections
}
