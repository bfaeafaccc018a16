//! Puts a request to a broker, and connects to it first if need be.

use std::collections::BTreeMap;

use headrace_api::{Problem, ProblemKind, Result};

use super::{broker::Broker, request::Request};
use crate::{
    Control,
    kafka::settings::{Address, Endpoint},
};

/// Stands for whichever broker answers.
pub const ANY: i32 = i32::MIN;

pub struct Dialer<'a> {
    /// The data source's.
    pub name: &'a str,
    pub address: &'a Address,
    pub control: &'a Control,
    pub endpoints: &'a BTreeMap<i32, Endpoint>,
}

impl Dialer<'_> {
    /// Gives the connection back unless it has failed.
    pub async fn ask<R: Request>(
        self,
        node: i32,
        broker: Option<Broker>,
        request: R,
    ) -> Result<(i32, Broker, R::Response)> {
        // A broker closes a connection that has been idle, which is no news.
        let mut broker = match broker.filter(Broker::is_fresh) {
            Some(broker) => broker,
            None => self.open(node).await?,
        };
        let reply = self.control.wait(self.name, broker.send(&request)).await??;
        Ok((node, broker, reply))
    }

    async fn open(&self, node: i32) -> Result<Broker> {
        let candidates = match node {
            ANY => [self.address.endpoints()?, self.endpoints.values().cloned().collect()].concat(),
            _ => self.endpoints.get(&node).cloned().into_iter().collect(),
        };
        let mut first = None;
        for at in &candidates {
            match self.control.stop.run_until_cancelled(Broker::open(at, self.address)).await {
                None => return Err(Problem::cancelled()),
                Some(Err(problem)) if problem.kind == ProblemKind::Interrupted => {
                    first.get_or_insert(problem);
                }
                Some(outcome) => return outcome,
            }
        }
        Err(first.unwrap_or_else(|| {
            Problem::interrupted("A partition has no leader.")
                .fix("Check that the cluster's brokers are up.")
        }))
    }
}
