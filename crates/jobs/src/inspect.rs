//! Looking at a data source while a user waits: its connection, its tables and its first rows.

use std::time::Duration;

use headrace_api::{
    Result,
    job::{OpenSource, Place},
    source::{Check, Preview},
    sync::Reader,
};
use headrace_connect::{Control, Source};
use headrace_warehouse::text;

use crate::{
    Context,
    sync::{filled_in, in_reader},
};

const PATIENCE: Duration = Duration::from_secs(20);
/// A preview shows this much of a value.
const MAX_CELL_CHARS: usize = 2000;

pub async fn test(context: &Context, source: &OpenSource) -> Result<Vec<Check>> {
    Ok(open(context, &source.clone().into())?.test().await)
}

pub async fn list_tables(context: &Context, source: &OpenSource) -> Result<Vec<String>> {
    open(context, &source.clone().into())?.tables().await.map_err(in_reader)
}

pub async fn preview(
    context: &Context,
    from: &Place,
    reader: Reader,
    propose: bool,
) -> Result<Preview> {
    let sample = open(context, from)?.preview(&reader, propose).await.map_err(in_reader)?;
    let zone = context.timezone;
    let mut rows = Vec::new();
    for batch in &sample.batches {
        let columns = batch.columns.iter().map(|cells| filled_in(cells, zone));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        rows.extend((0..batch.rows).map(|row| {
            columns.iter().map(|values| text::cell(values, row, zone).map(shortened)).collect()
        }));
    }
    Ok(Preview {
        columns: sample.columns,
        rows,
        proposed: sample.proposed,
        sheets: sample.sheets,
        notes: sample.notes,
    })
}

fn open(context: &Context, source: &Place) -> Result<Box<dyn Source>> {
    headrace_connect::open(source, Control { stop: context.stop.clone(), patience: PATIENCE })
}

fn shortened(mut value: String) -> String {
    if let Some((end, _)) = value.char_indices().nth(MAX_CELL_CHARS) {
        value.replace_range(end.., "…");
    }
    value
}
