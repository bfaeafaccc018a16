//! The calls that the lead of a distributed sync and its parts make.

use async_trait::async_trait;
use headrace_api::{
    Result,
    job::{AwaitLetters, Mail, Posted, RecruitParts, Recruits, SendLetter},
};
use headrace_jobs::TeamHost;

use super::host::ServerHost;

#[async_trait]
impl TeamHost for ServerHost {
    async fn recruit_parts(&self, request: RecruitParts) -> Result<Recruits> {
        self.line.call(&request).await
    }

    async fn send_letter(&self, request: SendLetter) -> Result<Posted> {
        self.line.poll(&request).await
    }

    async fn await_letters(&self, request: AwaitLetters) -> Result<Mail> {
        self.line.poll(&request).await
    }
}
