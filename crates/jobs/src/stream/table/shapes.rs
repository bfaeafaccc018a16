//! Follows the changes of a table's columns.

use headrace_api::{
    Result,
    capture::{Descent, Shape, ShapeColumn},
    job::{LogEntry, TableStep},
    source::SourceColumn,
};
use headrace_connect::changes::{ColumnOrigin, Reshape};
use headrace_warehouse::capture::fill_text;

use super::{Common, Phase, Table};

impl Table {
    /// Takes the columns that it has as it begins to be followed.
    pub(super) fn take_columns(&mut self, columns: &[SourceColumn], common: &mut Common) {
        let shapes = &self.orders.shapes;
        let descents = shapes.descents_by_name(columns);
        self.add_shape(self.next_shape(columns, descents, common));
        if self.shapes_told == 0 {
            self.tell_shapes(common);
            self.awaited_commit = common.commits.begun + 1;
        }
    }

    pub(super) fn reshape(&mut self, reshape: &Reshape, common: &mut Common) -> Result<()> {
        let descent = |origin: &ColumnOrigin| match origin {
            ColumnOrigin::Kept(index) => Descent::Kept(*index),
            ColumnOrigin::Added(_) => Descent::Added { fill: None },
        };
        let descents = reshape.origins.iter().map(descent).collect();
        let mut shape = self.next_shape(&reshape.columns, descents, common);
        for (column, origin) in shape.columns.iter_mut().zip(&reshape.origins) {
            let ColumnOrigin::Added(value) = origin else { continue };
            let alone = Shape { record: shape.record, at: shape.at, columns: vec![column.clone()] };
            // A table that waits for its copy gets the values from that.
            let matters = self.phase == Phase::Live;
            let fitted =
                self.fit(&alone, common).apply(std::slice::from_ref(value), |_| matters)?;
            if let Some((_, problem)) = fitted.refused {
                return self.stop_in_transaction(problem, common);
            }
            self.unfit += fitted.unfit.len() as u64;
            column.fill = fill_text(&fitted.columns[0]);
        }
        self.encode(common)?;
        self.log.close()?;
        if self.phase != Phase::Stopped {
            self.add_shape(shape);
        }
        if self.phase == Phase::Live {
            self.tell_shapes(common);
            if reshape.is_doubtful {
                self.step(TableStep::Doubt, common);
                common.events.push(LogEntry::info(format!(
                    "The source may have changed rows of `{}` without logging them, so it is verified.",
                    self.name()
                )));
            }
        }
        Ok(())
    }

    /// Puts the new shapes into the log as of now. Until a table is live that is put off, so that
    /// its last good state keeps its columns.
    pub(super) fn tell_shapes(&mut self, common: &mut Common) {
        for index in self.shapes_told..self.orders.shapes.0.len() {
            let shapes = &mut self.orders.shapes.0;
            shapes[index].record = common.sequence.next_record();
            shapes[index].at = common.sequence.time;
            let shape = shapes[index].clone();
            if let Some(before) = shapes[..index].last() {
                let changes = changes_between(before, &shape).join(", ");
                let message = format!("The columns of `{}` have changed: {changes}.", self.name());
                common.events.push(LogEntry::info(message));
            }
            self.step(TableStep::Reshape(shape), common);
        }
        self.shapes_told = self.orders.shapes.0.len();
    }

    /// As its source knows them. There are none before it is first followed.
    pub(super) fn columns(&self) -> Vec<SourceColumn> {
        let column = |it: &ShapeColumn| SourceColumn {
            primary_key: it.is_key,
            ..SourceColumn::new(&it.source_name, "", it.column_type.clone())
        };
        self.orders.shapes.0.last().iter().flat_map(|shape| &shape.columns).map(column).collect()
    }

    /// Whether rows of these columns are rows of its shape.
    pub(super) fn has_columns(&self, columns: &[SourceColumn]) -> bool {
        let own = self.shape().columns.iter().map(|it| (&it.source_name, &it.column_type));
        own.eq(columns.iter().map(|it| (&it.name, &it.column_type)))
    }

    fn next_shape(
        &self,
        columns: &[SourceColumn],
        descents: Vec<Descent>,
        common: &mut Common,
    ) -> Shape {
        let record = common.sequence.next_record();
        self.orders.shapes.next(record, common.sequence.time, columns, descents)
    }

    fn add_shape(&mut self, shape: Shape) {
        let unfilled = |column: &ShapeColumn| ShapeColumn { fill: None, ..column.clone() };
        let is_same =
            |last: &Shape| last.columns.iter().map(unfilled).eq(shape.columns.iter().map(unfilled));
        if !self.orders.shapes.0.last().is_some_and(is_same) {
            self.orders.shapes.0.push(shape);
        }
    }
}

fn changes_between(before: &Shape, after: &Shape) -> Vec<String> {
    let dropped = before.columns.iter().filter(|old| after.column(old.number).is_none());
    let mut changes: Vec<_> = dropped.map(|old| format!("`{}` is dropped", old.name)).collect();
    for ShapeColumn { number, name, column_type, .. } in &after.columns {
        let Some(old) = before.column(*number) else {
            changes.push(format!("`{name}` is added"));
            continue;
        };
        if old.name != *name {
            changes.push(format!("`{}` is renamed to `{name}`", old.name));
        }
        if old.column_type != *column_type {
            changes.push(format!("`{name}` is widened to {column_type}"));
        }
    }
    if !before.key().map(|it| it.number).eq(after.key().map(|it| it.number)) {
        changes.push("the key is another".into());
    }
    if changes.is_empty() {
        changes.push("their order or a comment is another".into());
    }
    changes
}
