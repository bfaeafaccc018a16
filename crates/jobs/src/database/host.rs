//! What a whole-database job asks of the server.

use std::sync::Arc;

use async_trait::async_trait;
use headrace_api::{
    Result,
    job::{Agenda, EndCopy, EnrolCopies, OpenCopy, Opening, Report, ReportCopies},
};

use crate::Host;

#[async_trait]
pub trait DatabaseHost: Host {
    /// One for a single table, which keeps its counts and its log until they are taken.
    fn for_table(&self) -> Arc<dyn DatabaseHost>;
    /// The counts so far, and the lines logged since the last call.
    fn take_news(&self) -> Report;

    async fn enrol_copies(&self, request: EnrolCopies) -> Result<Agenda>;
    async fn open_copy(&self, request: OpenCopy) -> Result<Opening>;
    async fn report_copies(&self, request: ReportCopies) -> Result<()>;
    /// After an error, the table may or may not have landed. The server knows.
    async fn end_copy(&self, request: EndCopy) -> Result<()>;
}
