//! Reading a group's rows. Only a log's reader can prepare a shard's copy, so each split asks for
//! its next shard, and is answered between two reads.

use std::{
    collections::HashSet,
    mem::take,
    time::{Duration, Instant},
};

use headrace_api::{Problem, ProblemKind, Result, Uuid, source::SourceColumn};
use tokio::sync::{mpsc, oneshot};

use super::{
    group::Group,
    logs::{Logs, Probes},
};
use crate::{
    Parallelism, Split,
    shards::{
        in_shard,
        turns::{self, Opening},
    },
};

/// How soon a call that a source was not ready for is made again.
pub const RETRY_AFTER: Duration = Duration::from_millis(500);

type Splits = Vec<Box<dyn Split>>;

/// Dropping it fails the splits that have yet to be answered.
pub struct Copying {
    /// The shards whose copies are still to come, and will have all that is read until then.
    pub uncopied: HashSet<Uuid>,
    each: Parallelism,
    requests: mpsc::UnboundedReceiver<Request>,
    postponed: Vec<Request>,
}

struct Request {
    member: Uuid,
    reply: oneshot::Sender<Result<Splits>>,
    due: Instant,
    /// The shard had other columns than these, and its log tells why before those probes.
    mismatch: Option<(Vec<SourceColumn>, Probes)>,
}

impl Copying {
    pub fn start(group: &Group, most: Parallelism) -> (Self, Splits) {
        let (sender, requests) = mpsc::unbounded_channel();
        let opening = |&member: &Uuid| -> Opening {
            let sender = sender.clone();
            Box::new(move || {
                let (reply, answer) = oneshot::channel();
                sender.send(Request { member, reply, due: Instant::now(), mismatch: None }).ok();
                answer.blocking_recv().unwrap_or_else(|_| {
                    Err(Problem::interrupted("The table has changed since its copy began."))
                })
            })
        };
        let splits = turns::splits(group.members.keys().map(opening).collect(), most);
        let (uncopied, each) =
            (group.members.keys().copied().collect(), turns::share(most, group.members.len()));
        (Self { uncopied, each, requests, postponed: Vec::new() }, splits)
    }

    pub fn is_over(&self) -> bool {
        self.uncopied.is_empty() || self.requests.is_closed()
    }

    /// Call it at a boundary.
    pub async fn serve(&mut self, group: &Group, logs: &mut Logs) -> Result<()> {
        let mut asked = take(&mut self.postponed);
        asked.extend(std::iter::from_fn(|| self.requests.try_recv().ok()));
        for mut request in asked {
            let is_told = request.mismatch.as_ref().is_none_or(|(_, it)| logs.has_passed(it));
            if request.due > Instant::now() || !is_told {
                self.postponed.push(request);
                continue;
            }
            match self.prepare(&mut request, group, logs).await? {
                Some(answer) => _ = request.reply.send(answer),
                None => self.postponed.push(request),
            }
        }
        Ok(())
    }

    /// Nothing, if it has to be tried again. The outer problem is the whole stream's.
    async fn prepare(
        &mut self,
        request: &mut Request,
        group: &Group,
        logs: &mut Logs,
    ) -> Result<Option<Result<Splits>>> {
        let member = &group.members[&request.member];
        let problem = match logs.of(&member.shard.source)?.copy(request.member, self.each).await {
            Ok(scan) if are_alike(&scan.columns, &member.columns) => {
                self.uncopied.remove(&request.member);
                return Ok(Some(Ok(group.layout(member).splits(scan.splits))));
            }
            Ok(_)
                if request.mismatch.as_ref().is_none_or(|(known, _)| *known != member.columns) =>
            {
                request.mismatch = Some((member.columns.clone(), logs.probe().await?.0));
                return Ok(None);
            }
            Ok(_) => Problem::conflict("Its columns have changed, and its log doesn't tell how.")
                .fix("Resync the table."),
            Err(problem) if problem.kind == ProblemKind::Throttled => {
                request.due = Instant::now() + RETRY_AFTER;
                return Ok(None);
            }
            Err(problem) if ends_reader(&problem) => return Err(problem),
            Err(problem) => problem,
        };
        Ok(Some(Err(in_shard(&member.shard, problem))))
    }
}

/// Whether rows of the one are rows of the other.
pub fn are_alike(a: &[SourceColumn], b: &[SourceColumn]) -> bool {
    let outline = |column: &SourceColumn| (column.name.clone(), column.column_type.clone());
    a.iter().map(outline).eq(b.iter().map(outline))
}

pub fn ends_reader(problem: &Problem) -> bool {
    matches!(problem.kind, ProblemKind::Interrupted | ProblemKind::Cancelled)
}
