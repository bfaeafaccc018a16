//! Finding out which data sources lead to the same tables.
//!
//! Neither an address nor a server's id proves it: a pooler has many servers behind one address, and
//! a clone keeps its id. So each data source takes a named lock, and looks whose locks it can see.

use headrace_api::{Result, problem::OrInternal};
use tokio::sync::Barrier;

pub struct RollCall {
    /// Tells its locks from all others. It is not negative.
    pub token: i32,
    everyone: Barrier,
}

impl RollCall {
    pub fn new(sources: usize) -> Result<Self> {
        let mut bytes = [0; 4];
        aws_lc_rs::rand::fill(&mut bytes).or_internal()?;
        Ok(Self { token: i32::from_le_bytes(bytes) & i32::MAX, everyone: Barrier::new(sources) })
    }

    /// Call it with the lock taken. `look` runs while all data sources hold theirs.
    pub async fn together<T>(&self, look: impl Future<Output = Result<T>>) -> Result<T> {
        self.everyone.wait().await;
        let seen = look.await?;
        self.everyone.wait().await;
        Ok(seen)
    }
}
