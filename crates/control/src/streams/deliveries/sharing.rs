//! Keeping a stream's two environments from delivering to one place.
//!
//! A database would give each table to whichever came first, and a queue would take both.

use headrace_api::{
    Env, Problem, Result, Uuid, job::OpenSource, source::Connection, stream::Delivery,
};

use crate::{Control, access::Scope, sources, store::Db, streams::Subscribed};

/// A delivery in one environment.
pub(super) struct Destination<'a> {
    pub stream: Uuid,
    pub env: Env,
    pub delivery: &'a Delivery,
    pub target: &'a OpenSource,
}

impl Destination<'_> {
    /// Production may take the place of a paused development, which then yields to it.
    pub(super) async fn clash(
        &self,
        control: &Control,
        db: &mut Db,
        scope: &Scope,
    ) -> Result<Option<Problem>> {
        let Self { stream, env, delivery, target } = *self;
        let other_env = if env == Env::Dev { Env::Prod } else { Env::Dev };
        let other = Subscribed::lookup(db, stream, other_env).await?;
        let other = other.filter(|it| it.env == Env::Prod || !it.paused);
        let mut theirs = other.iter().flat_map(|it| &it.definition.deliveries);
        if !theirs.any(|it| overlap(it, delivery)) {
            return Ok(None);
        }
        let there = sources::open(control, db, scope, other_env, &delivery.target).await?;
        Ok(is_one_place(&there.connection, &target.connection).then(|| {
            let (name, other) = (&target.name, other_env.label());
            let message = format!("In {other} the stream delivers to the same place in `{name}`.");
            Problem::conflict(message).fix(
                "Give each environment a connection of its own, or each delivery another prefix.",
            )
        }))
    }
}

fn overlap(a: &Delivery, b: &Delivery) -> bool {
    let share_a_table = a.tables.is_empty() || a.tables.iter().any(|it| b.name_of(it).is_some());
    a.is_to(&b.target) && (&a.database, &a.prefix) == (&b.database, &b.prefix) && share_a_table
}

/// Whoever signs in there.
fn is_one_place(a: &Connection, b: &Connection) -> bool {
    let is_same_address = match (a, b) {
        (Connection::Mysql(a), Connection::Mysql(b))
        | (Connection::Postgres(a), Connection::Postgres(b)) => {
            (&a.host, a.port, &a.database) == (&b.host, b.port, &b.database)
        }
        (Connection::Connector(a), Connection::Connector(b)) => a.address == b.address,
        _ => false,
    };
    is_same_address && a.tunnel().map(|it| &it.host) == b.tunnel().map(|it| &it.host)
}
