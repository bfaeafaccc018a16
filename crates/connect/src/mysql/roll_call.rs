//! Answering a roll call with a user-level lock, which is seen throughout the server.

use headrace_api::Result;

use super::{errors, server::Server, wire::Session};
use crate::database::roll_call::RollCall;

pub async fn answer(server: &Server, call: &RollCall, nth: usize) -> Result<Option<usize>> {
    let lock = |nth: usize| format!("'headrace-{}-{nth}'", call.token);
    let held = (0..=nth).map(|it| format!("WHEN IS_USED_LOCK({}) > 0 THEN {it} ", lock(it)));
    let first_held = format!("SELECT CASE {}END", String::from_iter(held));
    // The lock ends with the session.
    let mut session = server.reading_session().await?;
    let taken = number(server, &mut session, &format!("SELECT GET_LOCK({}, 0)", lock(nth))).await?;
    let first = call.together(number(server, &mut session, &first_held)).await?;
    Ok(first.filter(|_| taken == Some(1)))
}

/// Nothing, if the server has no such locks.
async fn number(server: &Server, session: &mut Session, sql: &str) -> Result<Option<usize>> {
    let id = session.id;
    match server.step(id, async { Ok(session.query_one(sql).await) }).await? {
        Ok(row) => Ok(row.number(0)),
        Err(error) if error.code().is_some_and(|code| !errors::is_passing(code)) => Ok(None),
        Err(error) => Err(errors::reading(&error, &format!("`{}`", server.at.database), "source")),
    }
}
