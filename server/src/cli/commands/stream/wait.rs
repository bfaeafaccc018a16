//! Waiting for a stream, with its progress on standard error.

use std::{convert::Infallible, future, time::Duration};

use headrace_api::{Problem, Result, stream::WaitForStream, words::count};
use indicatif::ProgressBar;
use tokio::time::sleep;

use super::{At, status::progress};
use crate::cli::{
    commands::runs::STATUS_EVERY,
    outage::insist,
    output::{harmless, note},
};

const REDRAW_EVERY: Duration = Duration::from_millis(500);

pub async fn run(at: &At<'_>, timeout: Option<u32>) -> Result<()> {
    let too_long = async {
        let Some(seconds) = timeout.map(u64::from) else { return future::pending().await };
        sleep(Duration::from_secs(seconds)).await;
        let (name, waited) = (&at.stream, count(seconds, "second"));
        Problem::unavailable(format!("`{name}` has not caught up within {waited}."))
            .fix("See how far it is with `headrace stream show`.")
    };
    tokio::select! {
        outcome = with_progress(at, catch_up(at)) => outcome?,
        problem = too_long => return Err(problem),
    }
    note(format!("`{}` has caught up.", at.stream));
    Ok(())
}

async fn catch_up(at: &At<'_>) -> Result<()> {
    let ((workspace, stream), env) = (at.names(), at.context.env);
    let mut request = WaitForStream { workspace, env, stream, ticket: None, seconds: None };
    let mut reply = at.context.client.call(&request).await?;
    while !reply.caught_up {
        request.ticket = Some(reply.ticket);
        reply = insist(&at.context.client, &request).await?;
    }
    Ok(())
}

/// Progress is fetched beside the work, so that it never delays the end.
pub async fn with_progress<T>(at: &At<'_>, work: impl Future<Output = T>) -> T {
    tokio::select! {
        outcome = work => outcome,
        never = show_progress(at) => match never {},
    }
}

async fn show_progress(at: &At<'_>) -> Infallible {
    // It draws only on a terminal, and clears itself when dropped.
    let spinner = ProgressBar::new_spinner();
    let mut last = String::new();
    loop {
        sleep(if spinner.is_hidden() { STATUS_EVERY } else { REDRAW_EVERY }).await;
        // The work meets the same failure, and reports it.
        let Ok(stream) = at.get().await else { continue };
        let line = harmless(&progress(&stream));
        if spinner.is_hidden() && line != last {
            note(&line);
        }
        spinner.set_message(line.clone());
        last = line;
    }
}
