//! A call whose caller has to know whether the server has decided on it.

use headrace_api::{
    Endpoint, Problem, Uuid, endpoint::decode_reply, server::STORE_UNREACHABLE, worker::CALL_HEADER,
};
use reqwest::StatusCode;

use crate::{Client, JSON};

#[derive(Debug)]
pub enum Failure {
    Refused(Problem),
    /// It may or may not have taken effect, and may work if it is sent again.
    Unanswered(Problem),
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        match problem.message == STORE_UNREACHABLE {
            true => Self::Unanswered(problem),
            false => Self::Refused(problem),
        }
    }
}

impl Client {
    /// Sends a request once. Under a lease, all attempts with the same `call` take effect once.
    pub async fn attempt<E: Endpoint>(
        &self,
        request: &E,
        call: Option<Uuid>,
    ) -> Result<E::Response, Failure> {
        let mut request = self.request(request, JSON)?;
        if let Some(call) = call {
            request = request.header(CALL_HEADER, call.to_string());
        }
        let reply = request.send().await.map_err(|cause| self.no_reply(&cause.without_url()));
        let reply = reply.map_err(Failure::Unanswered)?;
        let status = reply.status();
        let body = self.body_of(reply).await.map_err(Failure::Unanswered)?;
        // So a proxy says that it has no server to ask.
        let is_passing = status.is_server_error()
            || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS);
        decode_reply(status.as_u16(), &body).map_err(|problem| {
            match is_passing && decode_reply::<Problem>(200, &body).is_err() {
                true => Failure::Unanswered(problem),
                false => problem.into(),
            }
        })
    }
}
