//! Temporary credentials from a store's security token service.

use std::{
    error::Error,
    time::{Duration, Instant},
};

use axum::http::{Request, header::CONTENT_TYPE};
use headrace_api::{Problem, Result, problem::OrInternal};
use headrace_warehouse::depot::object_store::{
    ClientOptions,
    aws::{AwsAuthorizer, AwsCredential, AwsCredentialProvider},
    client::{HttpClient, HttpConnector, ReqwestConnector},
};

const PATIENCE: Duration = Duration::from_secs(15);
/// As long as a request for a file is repeated.
const REPEAT_FOR: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(500);
const MAX_REASON_CHARS: usize = 300;

pub(super) struct Sts {
    client: HttpClient,
    endpoint: String,
    region: String,
    /// Amazon needs one. MinIO narrows the rights of the keys that ask.
    role: Option<String>,
    own_keys: AwsCredentialProvider,
}

impl Sts {
    pub fn new(
        endpoint: String,
        region: String,
        role: Option<String>,
        own_keys: AwsCredentialProvider,
    ) -> Result<Self> {
        let options = ClientOptions::new().with_allow_http(true).with_timeout(PATIENCE);
        let client = ReqwestConnector::default().connect(&options).or_internal()?;
        Ok(Self { client, endpoint, region, role, own_keys })
    }

    /// Such as `aws` or `aws-cn`, which is a part of every resource's name.
    pub fn partition(&self) -> &str {
        self.role.as_ref().and_then(|role| role.split(':').nth(1)).unwrap_or("aws")
    }

    /// [`assume_role`](Self::assume_role), riding out a short outage. A longer one interrupts the
    /// job, which would take `Unavailable` for a server that is away and wait for minutes.
    pub async fn insist(&self, policy: &str, seconds: u64) -> Result<AwsCredential> {
        let began = Instant::now();
        loop {
            match self.assume_role(policy, seconds).await {
                Ok(keys) => return Ok(keys),
                Err(_) if began.elapsed() < REPEAT_FOR => tokio::time::sleep(PAUSE).await,
                Err(problem) => return Err(Problem::interrupted(problem.message)),
            }
        }
    }

    /// Credentials with those of the role's rights that the policy gives too.
    pub async fn assume_role(&self, policy: &str, seconds: u64) -> Result<AwsCredential> {
        let seconds = seconds.to_string();
        let mut form = vec![
            ("Action", "AssumeRole"),
            ("Version", "2011-06-15"),
            ("RoleSessionName", "headrace-job"),
            ("DurationSeconds", &seconds),
            ("Policy", policy),
        ];
        form.extend(self.role.as_deref().map(|role| ("RoleArn", role)));
        let form = serde_urlencoded::to_string(form).or_internal()?;
        let request = Request::post(&self.endpoint)
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .body(form.into());
        let mut request = request.map_err(|cause| no_reply(&cause))?;
        let keys = self.own_keys.get_credential().await.map_err(|cause| no_reply(&cause))?;
        AwsAuthorizer::new(&keys, "sts", &self.region).authorize(&mut request, None);

        let reply = self.client.execute(request).await.map_err(|cause| no_reply(&cause))?;
        let status = reply.status();
        let body = reply.into_body().bytes().await.map_err(|cause| no_reply(&cause))?;
        let body = String::from_utf8_lossy(&body);
        credentials(&body).filter(|_| status.is_success()).ok_or_else(|| {
            // Further lines may quote the request, with the server's session token.
            let parts = ["Code", "Message"].map(|tag| element(&body, tag)?.lines().next());
            let reason = Vec::from_iter(parts.into_iter().flatten()).join(": ");
            let reason: String = reason.chars().take(MAX_REASON_CHARS).collect();
            refusal(format!("HTTP {} {reason}", status.as_u16()).trim_end_matches([' ', '.']))
        })
    }
}

fn credentials(reply: &str) -> Option<AwsCredential> {
    Some(AwsCredential {
        key_id: element(reply, "AccessKeyId")?.into(),
        secret_key: element(reply, "SecretAccessKey")?.into(),
        token: Some(element(reply, "SessionToken")?.into()),
    })
}

/// Keys and tokens have no character that XML escapes.
fn element<'a>(xml: &'a str, tag: &str) -> Option<&'a str> {
    let text = xml.split_once(&format!("<{tag}>"))?.1.split('<').next()?.trim();
    (!text.is_empty()).then_some(text)
}

fn no_reply(mut cause: &dyn Error) -> Problem {
    while let Some(deeper) = cause.source() {
        cause = deeper;
    }
    refusal(&cause.to_string())
}

fn refusal(cause: &str) -> Problem {
    Problem::unavailable(format!("The warehouse's store has issued no temporary keys: {cause}."))
}
