//! A part: reads its share of another job's source, and stages it for that job to commit.

use std::{pin::pin, sync::Arc, time::Duration};

use async_trait::async_trait;
use headrace_api::{Problem, Result, Uuid, job::SyncWork, run::Progress};
use headrace_connect::{Line, Team};
use serde_json::Value;
use tokio::time::{MissedTickBehavior, interval};
use tokio_util::sync::CancellationToken;

use super::{
    Member, Relay,
    messages::{News, Order},
    obstacle, out_of_turn,
    post::Post,
};
use crate::{
    Context,
    sync::{
        read::{Reading, Scanned},
        target::Staging,
    },
};

const COUNTS_EVERY: Duration = Duration::from_millis(500);

pub async fn run(context: &Context, lead: Uuid) -> Result<()> {
    let host = context.host.clone().for_teams().ok_or_else(out_of_turn)?;
    let line = Arc::new(ToLead { post: Post::open(&host, &[lead]), stop: context.stop.clone() });
    line.check_in().await?;
    let Order::Join { work, place, size, worker } = line.order().await? else { return Ok(()) };
    // Its files bear the lead's name, so that they are the lead's to measure, merge and publish.
    let context = Context { job: lead, stop: context.stop.child_token(), ..context.clone() };
    let relay = Relay { outbox: line.post.to(0).clone(), stop: context.stop.clone() };
    let team = Team { place, size, line: line.clone() };
    let member = Member { team, worker, relay: Some(relay) };
    let last = stage(&context, &work, &member, &line).await.unwrap_or_else(News::Failed);
    line.send(&last)?;
    tokio::select! {
        () = line.post.to(0).emptied() => Ok(()),
        problem = line.broken() => Err(problem),
    }
}

/// Gives the last news for the lead.
async fn stage(context: &Context, work: &SyncWork, member: &Member, line: &ToLead) -> Result<News> {
    // Above all, no other worker gets at this one's folders.
    let target = work.job.writer.target.warehouse().filter(|_| obstacle(work).is_none());
    let target = target.ok_or_else(|| Problem::internal("a part was given work for one worker"))?;
    let (staging, targets) = Staging::new(work, target)?;
    let scanned = Scanned::new(context, work, &targets, Some(member)).await?;
    let mut reading = Reading::new(context, work, targets, scanned)?;
    let (tally, pace) = (reading.tally.clone(), reading.pace.clone());
    let staged = {
        let mut staging = pin!(staging.stage(context, &mut reading, None));
        let (mut ticks, mut told) = (interval(COUNTS_EVERY), Progress::default());
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let heard = tokio::select! {
                staged = &mut staging => break staged?,
                order = line.order() => order.and_then(|order| match order {
                    Order::StillReading(members) => {
                        pace.share_among(members);
                        Ok(())
                    }
                    _ => Err(out_of_turn()),
                }),
                _ = ticks.tick() => {
                    let before = std::mem::replace(&mut told, tally.counts());
                    if told == before { Ok(()) } else { line.send(&News::Counts(told)) }
                }
            };
            if let Err(problem) = heard {
                context.stop.cancel();
                staging.await.ok();
                return Err(problem);
            }
        }
    };
    line.send(&News::Counts(tally.counts()))?;
    Ok(News::Done { staged, tracked: reading.advance.hand_over()? })
}

struct ToLead {
    post: Post<Order>,
    stop: CancellationToken,
}

impl ToLead {
    fn send(&self, news: &News) -> Result<()> {
        self.post.to(0).send(news)
    }

    /// Nothing is lost if the wait is given up.
    async fn order(&self) -> Result<Order> {
        let arrival = self.stop.run_until_cancelled(self.post.next()).await;
        arrival.transpose()?.and_then(|(_, order)| order).ok_or_else(Problem::cancelled)
    }

    /// Ends when nothing more can reach the lead.
    async fn broken(&self) -> Problem {
        loop {
            if let Err(problem) = self.order().await {
                return problem;
            }
        }
    }
}

#[async_trait]
impl Line for ToLead {
    fn tell(&self, _: Value) -> Result<()> {
        Err(out_of_turn())
    }

    async fn hear(&self) -> Result<Value> {
        match self.order().await? {
            Order::Word(word) => Ok(word),
            _ => Err(out_of_turn()),
        }
    }

    async fn check_in(&self) -> Result<()> {
        self.send(&News::CheckedIn)
    }
}
