//! Why a query got no rows from a cluster. Ballista passes errors on as text, so ours travel in it.

use base64::{Engine, prelude::BASE64_STANDARD};
use datafusion::error::DataFusionError;
use headrace_api::Problem;
use serde::{Deserialize, Serialize};

const MARK: &str = "@headrace@";

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Setback {
    /// It would fail in the same way anywhere.
    Failed(Problem),
    OutOfMemory,
    /// It has to run embedded, for this reason.
    Unfit(String),
    /// The cluster is at fault, and may do better next time.
    Lost(String),
}

impl Setback {
    pub fn unfit(why: &str) -> Self {
        Self::Unfit(why.into())
    }

    pub fn lost(why: &str) -> Self {
        Self::Lost(why.into())
    }

    pub fn sent(self) -> DataFusionError {
        let json = serde_json::to_vec(&self).unwrap_or_default();
        DataFusionError::Execution(format!("{MARK}{}{MARK}", BASE64_STANDARD.encode(json)))
    }

    /// The one that an error's text holds.
    pub fn received(text: &str) -> Option<Self> {
        serde_json::from_slice(&BASE64_STANDARD.decode(text.split(MARK).nth(1)?).ok()?).ok()
    }
}

/// For an error in getting a plan ready. If the query is at fault, the embedded engine will say so.
impl From<DataFusionError> for Setback {
    fn from(error: DataFusionError) -> Self {
        let text = error.to_string();
        tracing::debug!("a plan can't be sent: {text}");
        Self::received(&text).unwrap_or_else(|| match text.contains("recursion limit") {
            true => Self::unfit("it is nested more deeply than Ballista's messages may be"),
            false => Self::unfit("Ballista has no form for one of its steps"),
        })
    }
}
