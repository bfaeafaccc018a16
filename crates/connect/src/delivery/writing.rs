//! One table's part of a transaction in a database.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use futures::TryStreamExt;
use headrace_api::{Problem, ProblemKind, Result};

use super::{
    ChangeRows, Parcel,
    database::{Database, POSITIONS},
    layout::{DIGEST, Layout, Mark},
    net::{self, Net},
    tables::is_there,
};

const RELOAD: &str = "If a row is at fault, correct it at the source and drop the table at the \
                      target, which is then loaded afresh.";

/// Creates the table, or gives it the parcel's last shape. A new one has no position.
pub async fn define<D: Database>(db: &mut D, parcel: &mut Parcel) -> Result<()> {
    let Parcel { table, shapes, from, is_snapshot, .. } = parcel;
    let mark = Mark { capture: table.capture, shape: shapes.0.len() - 1 };
    let (name, shape) = (table.name.as_str(), &shapes.0[mark.shape]);
    if !*is_snapshot && Some(shape.record) <= *from {
        return Ok(());
    }
    if let Some(column) = shape.columns.iter().find(|column| !D::takes_name(&column.name)) {
        let message = format!("The name of `{name}`.`{}` is too long there.", column.name);
        return Err(Problem::invalid(message).fix("Rename the column, or leave it out."));
    }
    let layout = Layout { name, sql: db.qualified(name), shape, mark };
    // By name, since two streams may be about to make the same table.
    let lock = crc32fast::hash(layout.sql.as_bytes());
    db.hold(lock).await?;
    let comment = db.comments(Some(name)).await?.pop().map(|(_, comment)| comment);
    let is_there = is_there(db, table, comment.as_ref())?;
    if is_there && from.is_none() {
        refuse_copy(db, &layout).await?;
    }
    let old = comment.as_deref().and_then(Mark::read);
    let old = old.map(|old| shapes.0.get(old.shape).ok_or_else(|| super::is_ahead(name)));
    // Masked values may need wider columns.
    let old = old.filter(|_| !(*is_snapshot && table.is_remasked));
    let statements = match old.transpose()? {
        Some(old) if old.record == shape.record => Vec::new(),
        Some(old) if old.key_numbers() == shape.key_numbers() => db.alter(old, &layout),
        _ if !*is_snapshot => return Err(has_moved(name)),
        _ => {
            *from = None;
            let (positions, name) = (db.qualified(POSITIONS), D::literal(name));
            let mut statements = vec![format!("DELETE FROM {positions} WHERE table_name = {name}")];
            statements.extend(is_there.then(|| format!("DROP TABLE {}", layout.sql)));
            [statements, db.create(&layout)].concat()
        }
    };
    for sql in statements {
        db.execute(&sql, name).await?;
    }
    db.release(lock).await
}

/// A copy of a table takes its comment along. Our own never has rows without a position.
async fn refuse_copy<D: Database>(db: &mut D, layout: &Layout<'_>) -> Result<()> {
    let (positions, name) = (db.qualified(POSITIONS), D::literal(layout.name));
    let sql = format!(
        "SELECT '', '' FROM {} \
         WHERE NOT EXISTS (SELECT 1 FROM {positions} own WHERE own.table_name = {name}) LIMIT 1",
        layout.sql
    );
    if db.pairs(&sql).await?.is_empty() {
        return Ok(());
    }
    let (schema, name) = (db.schema(), layout.name);
    Err(Problem::conflict(format!("`{schema}.{name}` has rows, but no position in `{POSITIONS}`."))
        .fix("Drop or rename it there, so that the table is loaded afresh."))
}

pub async fn write<D: Database>(db: &mut D, parcel: Parcel) -> Result<()> {
    let Parcel { table, shapes, from, to, is_snapshot, fills, mut rows } = parcel;
    let mark = Mark { capture: table.capture, shape: shapes.0.len() - 1 };
    let (name, shape) = (table.name.as_str(), &shapes.0[mark.shape]);
    let layout = Layout { name, sql: db.qualified(name), shape, mark };
    advance(db, name, from, to).await?;
    if is_snapshot {
        db.execute(&format!("DELETE FROM {}", layout.sql), name).await?;
    }
    for (place, value) in &fills {
        let column = &shape.columns[*place].name;
        let value = D::value_sql(spell::<D>(value, name, column)?.value(0));
        let sql = format!("UPDATE {} SET {} = {value}", layout.sql, D::quote(column));
        db.execute(&sql, name).await?;
    }
    while let Some(rows) = rows.try_next().await? {
        apply(db, &layout, rows, is_snapshot).await.map_err(|problem| match problem.kind {
            ProblemKind::Invalid | ProblemKind::Unavailable => {
                let fix = Vec::from_iter(problem.fix.as_deref().into_iter().chain([RELOAD]));
                problem.clone().fix(fix.join(" "))
            }
            _ => problem,
        })?;
    }
    Ok(())
}

/// Comes first, so that of two sessions with the same changes one waits for the other and fails.
async fn advance<D: Database>(db: &mut D, table: &str, from: Option<i64>, to: i64) -> Result<()> {
    let (positions, name) = (db.qualified(POSITIONS), D::literal(table));
    let sql = match from {
        None => format!("INSERT INTO {positions} (table_name, record_id) VALUES ({name}, {to})"),
        Some(from) => format!(
            "UPDATE {positions} SET record_id = {to} \
             WHERE table_name = {name} AND record_id = {from}"
        ),
    };
    if db.execute(&sql, POSITIONS).await? == 1 { Ok(()) } else { Err(has_moved(table)) }
}

async fn apply<D: Database>(
    db: &mut D,
    layout: &Layout<'_>,
    rows: ChangeRows,
    is_snapshot: bool,
) -> Result<()> {
    let (ChangeRows { kinds, columns, .. }, key) = (rows, layout.key());
    let named = columns.iter().zip(&layout.shape.columns);
    let spelled = named.map(|(values, column)| spell::<D>(values, layout.name, &column.name));
    let mut columns = spelled.collect::<Result<Vec<_>>>()?;
    let digests = key.is_empty().then(|| net::digests(&columns, kinds.len()));
    if let Some(digests) = &digests {
        let digests: ArrayRef = Arc::new(digests.clone());
        columns.push(spell::<D>(&digests, layout.name, DIGEST)?);
    }
    let key = Vec::from_iter(key.iter().map(|&place| &columns[place]));
    let Net { deleted, inserted } = match &digests {
        _ if is_snapshot => Net { deleted: Vec::new(), inserted: (0..kinds.len()).collect() },
        Some(digests) => net::as_multiset(digests, &kinds),
        None => net::by_key(&key, &kinds),
    };
    if digests.is_some() && !deleted.is_empty() {
        let digests = &columns[columns.len() - 1];
        let gone = Vec::from_iter(deleted.iter().map(|&(row, count)| (digests.value(row), count)));
        db.delete_equals(layout, &gone).await?;
    } else if !deleted.is_empty() {
        let rows = Vec::from_iter(deleted.iter().map(|&(row, _)| row));
        db.delete_keys(layout, &key, &rows).await?;
    }
    if inserted.is_empty() { Ok(()) } else { db.insert(layout, columns, &inserted).await }
}

fn spell<D: Database>(values: &ArrayRef, table: &str, column: &str) -> Result<StringArray> {
    D::spell(values).map_err(|problem| match problem.kind {
        ProblemKind::Invalid => {
            let message = format!("A value of `{table}`.`{column}` {}.", problem.message);
            Problem { message, ..problem }
        }
        _ => problem,
    })
}

pub fn has_moved(table: &str) -> Problem {
    Problem::interrupted(format!("Another session has changed `{table}` or its position."))
}
