//! Deliveries: each passes on what the warehouse has committed, at its target's own pace.
//!
//! So snapshots, resyncs and repairs of every source reach a target as plain changes, and one that
//! is slow or gone holds up nothing else.

mod courier;
mod masking;
mod parcels;
mod round;

use headrace_api::{
    Problem, Result,
    job::{Bookmark, DeliveredTable, OpenSource, StreamOrders},
    stream::{Delivery, Precheck},
};
use tokio::{
    sync::watch,
    task::{AbortHandle, JoinSet},
};

use self::courier::Courier;
use crate::{Context, inspect};

/// Keeps a courier at work for each delivery of the definition.
pub async fn keep_up(
    context: Context,
    mut orders: watch::Receiver<StreamOrders>,
    commits: watch::Receiver<Option<Bookmark>>,
) -> Result<()> {
    let mut couriers = JoinSet::new();
    let mut running: Vec<(Delivery, AbortHandle)> = Vec::new();
    loop {
        let wanted = orders.borrow_and_update().definition.deliveries.clone();
        let unwanted = running.extract_if(.., |(delivery, _)| !wanted.contains(delivery));
        unwanted.for_each(|(_, courier)| courier.abort());
        for delivery in wanted {
            if running.iter().all(|(other, _)| *other != delivery) {
                let courier = Courier::new(context.clone(), delivery.target.clone());
                running.push((delivery, couriers.spawn(courier.run(commits.clone()))));
            }
        }
        tokio::select! {
            changed = orders.changed() => if changed.is_err() {
                // Whatever has ended the orders tells why.
                return Ok(());
            },
            Some(Err(error)) = couriers.join_next() => if error.is_panic() {
                return Err(Problem::internal(error));
            },
        }
    }
}

pub async fn precheck(
    context: &Context,
    target: &OpenSource,
    delivery: &Delivery,
    tables: &[DeliveredTable],
) -> Result<Precheck> {
    let mut sink = headrace_connect::delivery::open(target, delivery, inspect::control(context))?;
    Ok(Precheck { checks: sink.precheck(tables).await?, tables: Vec::new() })
}
