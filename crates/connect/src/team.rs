//! Several processes that read one scan between them.
//!
//! All run the same code. The lead decides whatever has to be decided once, and tells the others.

use std::{cmp::Reverse, sync::Arc};

use async_trait::async_trait;
use headrace_api::{Problem, Result, problem::OrInternal};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Parallelism, database::reading::OneReader};

/// How the members of a team reach each other. Words arrive in order, each once.
#[async_trait]
pub trait Line: Send + Sync {
    /// For the lead: sends a word to all the others.
    fn tell(&self, word: Value) -> Result<()>;

    /// For the others: the lead's next word.
    async fn hear(&self) -> Result<Value>;

    /// The lead waits until all the others have come this far. They go straight on.
    async fn check_in(&self) -> Result<()>;
}

#[derive(Clone)]
pub struct Team {
    /// This member's, from 0, which is the lead's.
    pub place: usize,
    pub size: usize,
    pub line: Arc<dyn Line>,
}

impl Team {
    pub fn is_lead(&self) -> bool {
        self.place == 0
    }

    /// Gives every member the lead's value. Only the lead runs `decide`.
    pub async fn follow<T: Serialize + DeserializeOwned>(
        &self,
        decide: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        if !self.is_lead() {
            return serde_json::from_value(self.line.hear().await?).or_internal();
        }
        let value = decide.await?;
        self.line.tell(serde_json::to_value(&value).or_internal()?)?;
        Ok(value)
    }

    /// Fails in a member that has found something else than the lead.
    pub async fn agree(&self, found: impl Serialize, what: &str) -> Result<()> {
        let own = serde_json::to_value(found).or_internal()?;
        let leads = self.follow(async { Ok(own.clone()) }).await?;
        if own == leads { Ok(()) } else { Err(disagreement(what)) }
    }

    /// What all members have together, if each has `most`.
    pub(crate) fn in_all(&self, most: Parallelism) -> Parallelism {
        Parallelism { readers: most.readers * self.size, ..most }
    }

    /// This member's among ranges of about one size. Neighbours go to different members, which
    /// evens out a stretch of the table that is denser than the rest.
    pub(crate) fn own_ranges(&self, ranges: Vec<String>) -> Vec<String> {
        ranges.into_iter().skip(self.place).step_by(self.size).collect()
    }

    /// For pieces of these sizes, whether each is this member's.
    pub(crate) fn own_pieces(&self, sizes: &[u64]) -> Vec<bool> {
        deal(sizes, self.size).into_iter().map(|owner| owner == self.place).collect()
    }
}

/// Each piece's owner. The largest go first, each to the member that has least so far.
fn deal(sizes: &[u64], members: usize) -> Vec<usize> {
    let mut order: Vec<_> = (0..sizes.len()).collect();
    order.sort_by_key(|&piece| Reverse(sizes[piece]));
    let (mut owners, mut loads) = (vec![0; sizes.len()], vec![0_u64; members]);
    for piece in order {
        let owner = (0..members).min_by_key(|&member| loads[member]).unwrap_or(0);
        loads[owner] = loads[owner].saturating_add(sizes[piece].max(1));
        owners[piece] = owner;
    }
    owners
}

pub(crate) fn disagreement(what: &str) -> Problem {
    Problem::conflict(format!("The workers don't all find the same {what}."))
}

pub(crate) fn undivided(object: &str, OneReader(reason): OneReader) -> Problem {
    Problem::invalid(format!("`{object}` is not divided, because {reason}"))
}

#[cfg(test)]
mod tests {
    use super::deal;

    #[test]
    fn pieces_are_dealt_by_size_and_those_of_no_size_in_turn() {
        assert_eq!(deal(&[10, 60, 20, 30], 2), [1, 0, 1, 1]);
        assert_eq!(deal(&[0; 5], 3), [0, 1, 2, 0, 1]);
    }
}
