//! Answering a roll call with an advisory lock, which belongs to one database.

use headrace_api::Result;

use super::{
    errors,
    server::{Server, Session},
};
use crate::database::roll_call::RollCall;

pub async fn answer(server: &Server, call: &RollCall, nth: usize) -> Result<Option<usize>> {
    let token = call.token;
    let take = format!("SELECT pg_try_advisory_xact_lock({token}, {nth})::int4::int8");
    let first_held = format!(
        "SELECT min(objid::int8) FROM pg_locks JOIN pg_database d ON d.oid = database \
         WHERE locktype = 'advisory' AND classid::int8 = {token} AND objsubid = 2 \
         AND datname = current_database()"
    );
    let session = server.reading_session().await?;
    let begin = session.begin("BEGIN READ ONLY", &[], &server.at.database);
    server.step(session.canceller(), begin).await?;
    let taken = number(server, &session, &take).await?;
    let first = call.together(number(server, &session, &first_held)).await?;
    server.release(session).await;
    Ok(first.filter(|_| taken == Some(1)))
}

/// Nothing, if the server has no such locks or keeps them from the role.
async fn number(server: &Server, session: &Session, sql: &str) -> Result<Option<usize>> {
    let ask = async { Ok(session.client.query_typed_one(sql, &[]).await) };
    match server.step(session.canceller(), ask).await? {
        Ok(row) => Ok(row.try_get::<_, i64>(0).ok().and_then(|it| it.try_into().ok())),
        Err(error) if error.code().is_some_and(|code| !errors::is_passing(code)) => Ok(None),
        Err(error) => Err(errors::on_table(&error, &server.at.database)),
    }
}
