//! A job's steps, checked against its columns and ready to run.

mod compare;
mod mask;
mod origins;
mod rewrite;
mod sql;

use std::{cell::LazyCell, sync::Arc};

use arrow::array::{ArrayRef, AsArray, BooleanArray};
use chrono_tz::Tz;
use headrace_api::{
    Problem, Result, Timestamp,
    source::SourceColumn,
    sync::Step,
    table::{Column, ColumnType},
    words::count,
};
use headrace_warehouse::sql::{Compiler, find_column};

pub use self::origins::Origins;
use self::{compare::Compare, rewrite::Rewrite, sql::Formula};
use super::{
    lane::{Converter, Lane},
    rows::{Fault, Faults, Rows, text_at},
};

#[derive(Default)]
pub struct Steps(Vec<Action>);

enum Action {
    Filter(Formula),
    Compute(Formula),
    Rewrite(Operand, Rewrite),
    Drop(Operand, Compare),
    /// The column of this index, which is first converted if the method reads its values.
    Mask(usize, Option<Operand>, Box<headrace_warehouse::mask::Mask>),
}

impl Steps {
    /// Leaves `lanes` as the columns will be. `targets` tell what their text stands for.
    pub fn new(
        steps: &[Step],
        lanes: &mut Vec<Lane>,
        targets: &[Option<Column>],
        zone: Tz,
        now: Timestamp,
        key: Option<&headrace_api::Secret>,
    ) -> Result<Self> {
        let compiler = LazyCell::new(|| Compiler::as_of(zone, now));
        let mut actions = Vec::new();
        for (index, step) in steps.iter().enumerate() {
            let at = Site { index, zone };
            let action = match step {
                Step::Filter { condition } => {
                    let compile = |inputs: &_| compiler.condition(condition, inputs);
                    Formula::new(at, "condition", lanes, targets, compile).map(Action::Filter)
                }
                Step::Compute { name, expression } => {
                    let compile = |inputs: &_| compiler.value(expression, inputs);
                    Formula::new(at, "expression", lanes, targets, compile)
                        .and_then(|formula| add_column(formula, name, lanes))
                }
                Step::DxFilter { comparison, value, .. } => {
                    column_of(step, lanes).and_then(|column| {
                        let (kind, compare) = Compare::new(*comparison, value, &lanes[column])?;
                        Ok(Action::Drop(Operand::new(at, lanes, column, kind)?, compare))
                    })
                }
                Step::Mask { method, .. } => column_of(step, lanes).and_then(|column| {
                    let target = targets.get(column).and_then(Option::as_ref);
                    mask::mask_column(at, column, *method, key, lanes, target)
                }),
                _ => rewrite_column(at, step, lanes),
            };
            actions.push(action.map_err(|problem| at.locate(problem))?);
        }
        Ok(Self(actions))
    }

    /// Whether the same rows may come out differently.
    pub fn are_random(&self) -> bool {
        self.0
            .iter()
            .any(|it| matches!(it, Action::Filter(sql) | Action::Compute(sql) if sql.is_random()))
    }

    pub fn apply(&self, rows: &mut Rows) -> Result<()> {
        for (index, action) in self.0.iter().enumerate() {
            let mut faults = Faults::new();
            match action {
                _ if rows.remaining == 0 => break,
                Action::Filter(formula) => {
                    let keep = formula.evaluate(rows, &mut faults)?;
                    rows.filter(index, keep.as_boolean(), faults)?;
                }
                Action::Compute(formula) => {
                    let values = formula.evaluate(rows, &mut faults)?;
                    rows.update([(rows.columns.len(), values.into())], faults)?;
                }
                Action::Rewrite(operand, rewrite) => {
                    let texts = operand.values(rows, &mut faults)?;
                    let (texts, failed) =
                        rewrite.apply(texts.as_string()).map_err(|it| operand.at.locate(it))?;
                    for row in failed {
                        let cause = "The value ends before the step's start.";
                        let fix = "Lower the start, or filter such rows out first.";
                        faults.entry(row).or_insert_with(|| operand.fault(rows, row, cause, fix));
                    }
                    let texts: ArrayRef = Arc::new(texts);
                    rows.update([(operand.column, texts.into())], faults)?;
                }
                Action::Mask(column, operand, mask) => {
                    let values = match operand {
                        Some(operand) => operand.values(rows, &mut faults)?,
                        None => rows.columns[*column].values.clone(),
                    };
                    rows.update([(*column, mask.apply(&values)?.into())], faults)?;
                }
                Action::Drop(operand, compare) => {
                    let matches = compare.matches(&operand.values(rows, &mut faults)?);
                    let keep =
                        |(row, matches): (usize, bool)| !matches && !faults.contains_key(&row);
                    let keep: Vec<bool> = matches.into_iter().enumerate().map(keep).collect();
                    rows.filter(index, &BooleanArray::from(keep), faults)?;
                }
            }
        }
        Ok(())
    }
}

/// Which step this is.
#[derive(Clone, Copy)]
struct Site {
    index: usize,
    zone: Tz,
}

impl Site {
    /// Says of a problem, whose field is one of the step's, which step has it.
    fn locate(self, problem: Problem) -> Problem {
        let message = format!("Step {}: {}", self.index + 1, problem.message);
        Problem { message, ..problem }.within(&format!("steps.{}", self.index))
    }

    fn fault(self, cause: &str) -> Fault {
        let reason = format!("Step {} failed. {cause}", self.index + 1);
        Fault { reason, field: format!("steps.{}", self.index), ..Fault::default() }
    }
}

/// A column that a step reads, in the type that the step needs.
struct Operand {
    at: Site,
    column: usize,
    name: String,
    converter: Converter,
}

impl Operand {
    fn new(at: Site, lanes: &[Lane], column: usize, kind: ColumnType) -> Result<Self> {
        let converter = lanes[column].converter_to(kind, at.zone)?;
        Ok(Self { at, column, name: lanes[column].name().into(), converter })
    }

    /// Null in each row that it adds to `faults`.
    fn values(&self, rows: &Rows, faults: &mut Faults) -> Result<ArrayRef> {
        let sifted = self.converter.sift(&rows.columns[self.column])?;
        for misfit in sifted.misfits {
            let (row, cause) = (misfit.row, format!("The value {}.", misfit.cause));
            let fix = "Correct the value, or replace it in an earlier step.";
            faults.entry(row).or_insert_with(|| self.fault(rows, row, &cause, fix));
        }
        Ok(sifted.values)
    }

    fn fault(&self, rows: &Rows, row: usize, cause: &str, fix: &str) -> Fault {
        Fault {
            column: Some(self.name.clone()),
            value: text_at(&rows.columns[self.column], row, self.at.zone),
            lead: Some(format!("A step can't use `{}`.", self.name)),
            fix: Some(fix.into()),
            ..self.at.fault(cause)
        }
    }
}

fn add_column(formula: Formula, name: &str, lanes: &mut Vec<Lane>) -> Result<Action> {
    let name = bare(name);
    if lanes.iter().any(|lane| lane.name().to_lowercase() == name.to_lowercase()) {
        return Err(Problem::invalid(format!("There already is a column `{name}`."))
            .fix("Give the new one another name, and map that to the target.")
            .field("name"));
    }
    let kind = formula.kind();
    lanes.push(Lane::plain(SourceColumn::new(name, kind.to_string(), kind)));
    Ok(Action::Compute(formula))
}

fn rewrite_column(at: Site, step: &Step, lanes: &mut [Lane]) -> Result<Action> {
    let (column, rewrite) = (column_of(step, lanes)?, Rewrite::new(step)?);
    let operand = Operand::new(at, lanes, column, ColumnType::String)?;
    let lane = &mut lanes[column];
    lane.retype(ColumnType::String);
    if step.column_index().is_some() {
        lane.declared = None;
    }
    // A file's spelling is learned from the text that will be converted.
    if let Some(spelling) = &mut lane.spelling {
        spelling.head = rewrite.apply(&spelling.head)?.0;
    }
    Ok(Action::Rewrite(operand, rewrite))
}

fn column_of(step: &Step, lanes: &[Lane]) -> Result<usize> {
    let found = match (step, step.column_index().unwrap_or_default() as usize) {
        (Step::Replace { column, .. } | Step::Mask { column, .. }, _) => {
            find_column(bare(column), lanes.iter().map(Lane::name))
        }
        (_, index) if index < lanes.len() => Ok(index),
        (_, index) => Err(Problem::invalid(format!(
            "There is no column of index {index}: the job has {}.",
            count(lanes.len() as u64, "column")
        ))
        .fix("Count columns from 0.")),
    };
    found.map_err(|problem| problem.field("column"))
}

pub(super) fn bare(name: &str) -> &str {
    name.trim().trim_matches('`')
}
