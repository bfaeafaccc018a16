//! A captured table's rows for a sink. A thread reads them, a batch ahead.

use std::sync::Arc;

use arrow::array::ArrayRef;
use chrono_tz::Tz;
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use headrace_api::{
    Problem, Result,
    capture::{Shape, ShapeColumn},
    job::{CaptureFiles, DeliveredTable},
    problem::OrInternal,
};
use headrace_connect::{
    changes::RowKind,
    delivery::{ChangeRows, Parcel},
};
use headrace_warehouse::{
    capture::{LogKind, LogRows, Shaped, State, Workbench, fills_since, read_changes},
    text,
};
use tokio::{sync::mpsc, task::spawn_blocking};

use crate::Context;

const WORKBENCH_BYTES: usize = 32 << 20;

/// The state that the files make.
pub fn snapshot(
    context: &Context,
    table: &DeliveredTable,
    files: CaptureFiles,
    from: Option<i64>,
) -> Parcel {
    let (shapes, to) = (files.shapes.clone(), files.last_record);
    let state = State::of(&bench(context), &files);
    let at = files.log_files.iter().map(|file| file.last_at).fold(files.start.at, Ord::max);
    let rows = on_thread(move |send| {
        for batch in state.rows()? {
            let batch = batch?;
            let rows = batch.num_rows();
            if rows > 0 {
                send(ChangeRows {
                    shape: state.shapes().0.len() - 1,
                    kinds: vec![RowKind::Insert; rows],
                    records: vec![to; rows],
                    times: vec![at.timestamp_micros(); rows],
                    columns: flat(batch.columns(), state.shape()),
                })?;
            }
        }
        Ok(())
    });
    Parcel { table: table.clone(), shapes, from, to, is_snapshot: true, fills: Vec::new(), rows }
}

/// The log's rows above `from`.
pub fn changes(
    context: &Context,
    table: &DeliveredTable,
    files: CaptureFiles,
    from: i64,
    shaped: Shaped,
) -> Result<Parcel> {
    let (shapes, to, bench) = (files.shapes.clone(), files.last_record, bench(context));
    let mut fills = fills_since(&shapes, from)?;
    for (index, value) in &mut fills {
        *value = flat_column(value, &shapes.0[shapes.0.len() - 1].columns[*index]);
    }
    let rows = on_thread(move |send| {
        read_changes(&bench, &files, from, shaped, |shape, rows| {
            let LogRows { records, times, kinds, columns } = rows;
            let kinds = kinds.into_iter().map(row_kind).collect();
            let columns = flat(&columns, &files.shapes.0[shape]);
            send(ChangeRows { shape, kinds, records, times, columns })
        })
    });
    Ok(Parcel {
        table: table.clone(),
        shapes,
        from: Some(from),
        to,
        is_snapshot: false,
        fills,
        rows,
    })
}

fn bench(context: &Context) -> Workbench {
    let bench = Workbench::new(&context.storage, context.job, &context.stop);
    Workbench { memory: WORKBENCH_BYTES, ..bench }
}

/// The thread starts with the first poll. Its failure is the last item, so rows never just end.
fn on_thread(
    read: impl FnOnce(&dyn Fn(ChangeRows) -> Result<()>) -> Result<()> + Send + 'static,
) -> BoxStream<'static, Result<ChangeRows>> {
    let start = async move {
        let (sender, mut receiver) = mpsc::channel(1);
        let send = move |rows| sender.blocking_send(Ok(rows)).map_err(|_| Problem::cancelled());
        let thread = spawn_blocking(move || read(&send));
        let failure = async move { thread.await.or_internal().and_then(|it| it).err().map(Err) };
        let failure = stream::once(failure).flat_map(stream::iter);
        stream::poll_fn(move |task| receiver.poll_recv(task)).chain(failure)
    };
    stream::once(start).flatten().boxed()
}

fn flat(columns: &[ArrayRef], shape: &Shape) -> Vec<ArrayRef> {
    columns.iter().zip(&shape.columns).map(|(values, column)| flat_column(values, column)).collect()
}

fn flat_column(values: &ArrayRef, column: &ShapeColumn) -> ArrayRef {
    match column.column_type.is_nested() {
        true => Arc::new(text::as_json(values, &column.column_type, Tz::UTC)),
        false => values.clone(),
    }
}

fn row_kind(kind: LogKind) -> RowKind {
    match kind {
        LogKind::Insert => RowKind::Insert,
        LogKind::Before => RowKind::Before,
        LogKind::After => RowKind::After,
        LogKind::Delete => RowKind::Delete,
    }
}
