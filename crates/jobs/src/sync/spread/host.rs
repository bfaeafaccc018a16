//! What the jobs of a distributed sync ask of the server.

use async_trait::async_trait;
use headrace_api::{
    Result,
    job::{AwaitLetters, Mail, Posted, RecruitParts, Recruits, SendLetter},
};

#[async_trait]
pub trait TeamHost: Send + Sync {
    async fn recruit_parts(&self, request: RecruitParts) -> Result<Recruits>;
    async fn send_letter(&self, request: SendLetter) -> Result<Posted>;
    async fn await_letters(&self, request: AwaitLetters) -> Result<Mail>;
}
