//! A stream: follows a source's log into captured tables, until it is stopped or fails.
//!
//! `reader` decodes the log, and `engine` hands the changes to their tables on a thread of its own.
//! Commits, copies and comparisons run beside both. Nothing is retried: the next job starts from
//! the last commit.

mod absent;
mod budget;
mod changes;
mod commit;
mod copy;
pub mod delivery;
mod engine;
pub mod errands;
mod fit;
mod log;
mod orders;
mod reader;
mod sequence;
mod setbacks;
mod settle;
mod spool;
mod table;
mod task;

use std::{sync::Arc, time::Duration};

use headrace_api::{
    Problem, Result, Uuid,
    job::{Bookmark, StreamWork, Subscription},
    stream::TablePhase,
};
use headrace_connect::{Control, changes::ChangeSource};
use tokio::{
    sync::{mpsc, watch},
    time::{sleep, timeout},
};
use tokio_util::task::TaskTracker;

use self::{
    engine::{Engine, Lines},
    orders::Enrolment,
    reader::Reader,
    task::Task,
};
use crate::Context;

/// How long the source may be silent, in its log or in a copy, before the stream connects again.
const PATIENCE: Duration = Duration::from_secs(60);
/// The portions that may wait for the engine.
const PORTIONS_AHEAD: usize = 2;
const MEASURE_EVERY: Duration = Duration::from_secs(10);
/// How long copies have to end their queries at the source.
const TIME_TO_STOP: Duration = Duration::from_secs(2);

/// Gives the reason why it has ended.
pub async fn run(context: &Context, work: StreamWork) -> Problem {
    let (stop, tasks) = (context.stop.child_token(), TaskTracker::new());
    let context = Context { stop: stop.clone(), ..context.clone() };
    let outcome = stop.run_until_cancelled(follow(context, work, &tasks)).await;
    stop.cancel();
    tasks.close();
    timeout(TIME_TO_STOP, tasks.wait()).await.ok();
    outcome.and_then(Result::err).unwrap_or_else(Problem::cancelled)
}

async fn follow(context: Context, work: StreamWork, tasks: &TaskTracker) -> Result<()> {
    let Subscription { id, bookmark, .. } = &work.subscription;
    let control = Control { stop: context.stop.clone(), patience: PATIENCE };
    let source: Arc<dyn ChangeSource> = errands::subscribed(&work.subscription, control)?.into();
    let mut enrolment = Enrolment::new(context.host.clone(), source.clone());
    let first = enrolment.first_orders().await?;
    let live = first.tables.iter().filter(|table| table.phase == TablePhase::Live);
    let live: Vec<_> = live.map(|table| table.capture).collect();
    let changes = source.subscribe(*id, bookmark.as_ref(), &live).await?;

    let (send_orders, orders) = watch::channel(first);
    let (send_stored, stored) = watch::channel(bookmark.clone());
    let (send_retained, retained) = watch::channel(None);
    let (send_requests, requests) = mpsc::unbounded_channel();
    let (send_news, news) = mpsc::channel(PORTIONS_AHEAD);
    let reader = Reader {
        source: changes,
        requests,
        news: send_news,
        stored: stored.clone(),
        orders: orders.clone(),
    };
    let deliveries = delivery::keep_up(context.clone(), orders.clone(), stored.clone());
    let lines = Lines { orders, retained, requests: send_requests, stored: send_stored };
    let engine = Engine::new(context, &work, lines, tasks.clone()).replaying(source.replays());
    let engine = Task::on_thread(tasks, move || engine.run(news));
    // A task of its own, so that decoding holds up nothing else.
    let reader = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(reader.run()));
    tokio::try_join!(
        async { reader.await.map_err(Problem::internal)? },
        engine.outcome(),
        deliveries,
        enrolment.keep_up(send_orders),
        measure(&*source, *id, stored, send_retained),
    )
    .map(drop)
}

/// Keeps measuring the log that the source holds back. A failure leaves it unknown.
async fn measure(
    source: &dyn ChangeSource,
    subscription: Uuid,
    mut stored: watch::Receiver<Option<Bookmark>>,
    retained: watch::Sender<Option<u64>>,
) -> Result<()> {
    while stored.changed().await.is_ok() {
        let Some(bookmark) = stored.borrow_and_update().clone() else { continue };
        retained.send_replace(source.retained(subscription, &bookmark).await.ok().flatten());
        sleep(MEASURE_EVERY).await;
    }
    Ok(())
}
