//! Runners: child processes of this program, which do users' work so that the server never does.

mod host;
pub mod pool;
pub mod process;

use headrace_api::Secret;
use headrace_connect::outbound::Rules;
use serde::{Deserialize, Serialize};

/// The one line that a runner reads from standard input, where no other process can see it.
#[derive(Serialize, Deserialize)]
struct Briefing {
    url: String,
    token: Secret,
    outbound: Rules,
}
