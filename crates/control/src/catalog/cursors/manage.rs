//! Showing cursors to users, and resetting them.

use chrono_tz::Tz;
use headrace_api::{
    Problem, ProblemKind, Result,
    cursor::{
        Cursor, CursorKind, CursorState, CursorValue, ListCursors, Position, ResetCursor, ResetTo,
        Standing, StoredCursor,
    },
    words::{count, either},
};

use super::{Record, current, store};
use crate::{
    Control,
    access::Permit,
    catalog::{self, Entry},
    grants,
    store::Db,
};

const WITHHELD: &str = "(withheld)";

pub async fn list(control: Control, permit: Permit, request: ListCursors) -> Result<Vec<Cursor>> {
    let db = &mut *control.store.read().await?;
    let table = catalog::find(db, &permit.workspace, request.env, &request.table).await?;
    described(db, &permit, &table).await
}

pub async fn reset(control: Control, permit: Permit, request: ResetCursor) -> Result<Vec<Cursor>> {
    let ResetCursor { env, table, name, to, confirm, .. } = request;
    let mut db = control.store.write().await?;
    let table = catalog::find(&mut db, &permit.workspace, env, &table).await?;
    let (cursor, before) = find(&mut db, &table, name.as_deref()).await?;
    let mut vouched = before.clone();
    if before.standing != Standing::Rewound {
        vouched.standing = Standing::Vouched;
    }
    let adds_to_rows = before.appends && table.rows > 0;
    let (state, reads_again, what) = match &to {
        ResetTo::Start => {
            let restarted = CursorState::new(before.kind, Standing::Restarted, true);
            (adds_to_rows.then_some(restarted), true, "to the start")
        }
        ResetTo::Present => (Some(vouched), false, "kept where it is"),
        ResetTo::Value(text) => {
            // The answer tells on which side of the cursor the value lies.
            grants::require_all(&mut db, &permit, &table, "Moving its cursor to a value").await?;
            let moved = moved(vouched, text, permit.workspace.timezone);
            let (state, is_back) = moved.map_err(|problem| problem.field("to"))?;
            (Some(state), is_back, "to a value")
        }
    };
    if adds_to_rows && reads_again && !confirm {
        let (name, rows) = (&table.definition.name, count(table.rows, "row"));
        let message = format!(
            "`{name}` has {rows}, and the next run would append some of them a second time."
        );
        return Err(Problem::new(ProblemKind::NeedsConfirmation, message).fix(
            "Truncate the table instead, which resets its cursors, or confirm it to go ahead.",
        ));
    }
    store(&mut db, &permit, table.id, &cursor, state.as_ref(), table.latest_version()).await?;
    // The value is data, and stays out of the audit trail.
    let event = permit.did("table.reset_cursor", &table.definition.name).env(env);
    event.detail(format!("{}, {what}", cursor.name)).record(&mut db).await?;
    let cursors = described(&mut db, &permit, &table).await?;
    db.commit().await.map(|()| cursors)
}

async fn find(
    db: &mut Db,
    table: &Entry,
    name: Option<&str>,
) -> Result<(StoredCursor, CursorState)> {
    let set = |Record { cursor, .. }| cursor.reached().cloned().map(|state| (cursor, state));
    let mut all: Vec<_> = current(db, table.id).await?.into_iter().filter_map(set).collect();
    let names = either(all.iter().map(|(cursor, _)| format!("`{}`", cursor.name)));
    let table = &table.definition.name;
    if all.is_empty() {
        return Err(Problem::new(ProblemKind::NotFound, format!("`{table}` has no cursor."))
            .fix("The next incremental run is a first run already."));
    }
    all.retain(|(cursor, _)| name.is_none_or(|name| cursor.name == name));
    let problem = match name {
        _ if all.len() == 1 => return Ok(all.remove(0)),
        Some(name) => Problem::not_found("cursor", name),
        None => Problem::invalid(format!("`{table}` has several cursors.")),
    };
    Err(problem.fix(format!("Name {names}.")).field("name"))
}

/// The cursor at a value, and whether rows from there on have been loaded.
fn moved(mut state: CursorState, text: &str, zone: Tz) -> Result<(CursorState, bool)> {
    let Some(scale) = state.scale else {
        return Err(Problem::invalid("A cursor of files has no value.")
            .fix("Reset it to the start, which has every file loaded again."));
    };
    let value = scale.parse(text, &zone)?;
    let is_back = state.positions.values().any(|loaded| match state.kind {
        CursorKind::Window => value < loaded.value,
        _ => value <= loaded.value,
    });
    if is_back {
        state.standing = Standing::Rewound;
    }
    if state.positions.is_empty() {
        state.positions.insert(String::new(), Position::default());
    }
    for position in state.positions.values_mut() {
        position.floor = match state.kind {
            CursorKind::Window => position.floor.map(|start| start.min(value)),
            _ => Some(value),
        };
        position.value = value;
    }
    Ok((state, is_back))
}

/// A cursor's values are some rows' values, of a column that only the job knows.
async fn described(db: &mut Db, permit: &Permit, table: &Entry) -> Result<Vec<Cursor>> {
    let is_clear = grants::sight(db, permit, table).await?.is_clear();
    let describe = |Record { cursor, version, moved_at, moved_by }| {
        let state = cursor.reached()?.clone();
        let CursorState { kind, column, scale, standing, positions, seen, .. } = state;
        let value = |(shard, position): (String, Position)| {
            let value = scale?.format(position.value);
            Some(CursorValue { shard, value: if is_clear { value } else { WITHHELD.into() } })
        };
        Some(Cursor {
            name: cursor.name,
            kind,
            column,
            values: positions.into_iter().filter_map(value).collect(),
            files: seen.filter(|_| kind == CursorKind::Files).map_or(0, |file| file.entries),
            is_doubtful: standing == Standing::Doubtful,
            version,
            moved_at,
            moved_by,
        })
    };
    Ok(current(db, table.id).await?.into_iter().filter_map(describe).collect())
}
