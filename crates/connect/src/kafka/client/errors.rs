//! A broker's error codes as problems, and trying again after those that pass.

use std::time::{Duration, Instant};

use headrace_api::{Problem, ProblemKind, Result};
use kafka_protocol::{ResponseError as Code, error::ParseResponseErrorCode};

use crate::Control;

/// Enough for an election or a broker's restart.
const RETRY_FOR: Duration = Duration::from_secs(15);
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// `subject` is what was asked about, such as "the topic `orders`".
pub fn check(code: i16, subject: impl FnOnce() -> String) -> Result<()> {
    let Some(error) = code.err() else { return Ok(()) };
    let subject = subject();
    let refused = format!("Kafka answered {error:?} for {subject}.");
    Err(match error {
        Code::TopicAuthorizationFailed
        | Code::ClusterAuthorizationFailed
        | Code::TransactionalIdAuthorizationFailed => {
            Problem::unavailable(format!("Kafka denies the account access to {subject}."))
                .fix("Allow it Describe there, and Read or Write for what the job does.")
        }
        Code::MessageTooLarge | Code::RecordListTooLarge => {
            Problem::invalid(format!("A message is too large for {subject}."))
                .fix("Raise the topic's `max.message.bytes`, or leave the large column out.")
        }
        Code::ProducerFenced
        | Code::InvalidProducerEpoch
        | Code::InvalidProducerIdMapping
        | Code::UnknownProducerId
        | Code::OutOfOrderSequenceNumber
        | Code::InvalidTxnState
        | Code::ConcurrentTransactions
        | Code::BrokerNotAvailable => Problem::interrupted(refused),
        // A cluster of one or two brokers answers this for ever, unless it is set up for that.
        Code::CoordinatorNotAvailable => Problem::interrupted(refused).fix(
            "Check that as many brokers are up as `transaction.state.log.replication.factor` and \
             `transaction.state.log.min.isr` ask for.",
        ),
        _ if error.is_retriable() => {
            Problem::interrupted(refused).fix("Check that the cluster's brokers are up.")
        }
        _ => Problem::unavailable(refused).fix("Look for the cause in the broker's log."),
    })
}

pub fn garbled() -> Problem {
    Problem::unavailable("The server's answer is not in Kafka's protocol.")
        .fix("Check the port, and that the TLS mode is that of the broker's listener.")
        .field("brokers")
}

pub struct Retries {
    began: Instant,
    pause: Duration,
}

impl Retries {
    pub fn new() -> Self {
        Self { began: Instant::now(), pause: FIRST_PAUSE }
    }

    /// Waits for the next try, or gives the problem back.
    pub async fn after(&mut self, problem: Problem, control: &Control) -> Result<()> {
        let is_late = self.began.elapsed() >= RETRY_FOR.min(control.patience);
        if problem.kind != ProblemKind::Interrupted || is_late {
            return Err(problem);
        }
        let pause = control.stop.run_until_cancelled(tokio::time::sleep(self.pause));
        self.pause = (self.pause * 2).min(LONGEST_PAUSE);
        pause.await.ok_or_else(Problem::cancelled)
    }
}
