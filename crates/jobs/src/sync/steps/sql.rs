//! A step's SQL expression, which sets aside the rows that it fails on.

use std::{ops::Range, sync::Arc};

use arrow::{
    array::{ArrayRef, new_null_array},
    compute::concat,
};
use chrono_tz::Tz;
use headrace_api::{
    Problem, ProblemKind, Result,
    problem::OrInternal,
    sync::ValueType,
    table::{Column, ColumnType},
};
use headrace_warehouse::{
    sql::{Expression, Input, Meaning},
    types::arrow_type,
};

use super::{Operand, Site};
use crate::sync::{
    flat,
    lane::Lane,
    rows::{Fault, Faults, Rows},
};

pub struct Formula {
    at: Site,
    /// The step's field that holds the SQL.
    field: &'static str,
    expression: Expression,
    operands: Vec<Operand>,
}

impl Formula {
    pub(super) fn new(
        at: Site,
        field: &'static str,
        lanes: &[Lane],
        targets: &[Option<Column>],
        compile: impl FnOnce(&[Input]) -> Result<Expression>,
    ) -> Result<Self> {
        let input = |(index, lane): (usize, &Lane)| {
            let target =
                targets.get(index).and_then(Option::as_ref).map(|it| it.column_type.clone());
            let meaning = meant_type(lane, target).map(|kind| meaning(lane, kind, at.zone));
            let kind = if lane.kind().is_text() { ColumnType::String } else { lane.kind() };
            Ok(Input { name: lane.name().into(), kind, meaning: meaning.transpose()? })
        };
        let inputs = lanes.iter().enumerate().map(input).collect::<Result<Vec<_>>>()?;
        let expression = compile(&inputs).map_err(|problem| problem.field(field))?;
        let operand =
            |&column: &usize| Operand::new(at, lanes, column, inputs[column].kind.clone());
        let operands = expression.inputs.iter().map(operand).collect::<Result<_>>()?;
        Ok(Self { at, field, expression, operands })
    }

    pub fn kind(&self) -> ColumnType {
        flat::kind(&self.expression.kind)
    }

    /// The places of the columns that it reads.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.operands.iter().map(|operand| operand.column)
    }

    pub fn is_random(&self) -> bool {
        self.expression.is_random
    }

    /// Null in each row that it adds to `faults`.
    pub fn evaluate(&self, rows: &Rows, faults: &mut Faults) -> Result<ArrayRef> {
        let inputs = self.operands.iter().map(|operand| operand.values(rows, faults));
        let (inputs, mut parts) = (inputs.collect::<Result<Vec<_>>>()?, Vec::new());
        self.bisect(rows, &inputs, 0..rows.remaining, &mut parts, faults)?;
        let values = match parts.as_slice() {
            [whole] => whole.clone(),
            _ => concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>()).or_internal()?,
        };
        Ok(flat::values(values, &self.expression.kind, self.at.zone))
    }

    /// The engine fails a whole batch for one row, so halves are tried until that row is alone.
    fn bisect(
        &self,
        rows: &Rows,
        inputs: &[ArrayRef],
        range: Range<usize>,
        parts: &mut Vec<ArrayRef>,
        faults: &mut Faults,
    ) -> Result<()> {
        let (start, count) = (range.start, range.len());
        if faults.range(range.clone()).next().is_none() {
            let inputs = inputs.iter().map(|values| values.slice(start, count)).collect();
            match self.expression.evaluate(inputs, count) {
                Ok(values) => {
                    parts.push(values);
                    return Ok(());
                }
                // One that names a setting is no fault of the row.
                Err(problem)
                    if problem.field.is_some() || problem.kind == ProblemKind::Internal =>
                {
                    return Err(Problem { position: None, ..problem });
                }
                Err(problem) if count == 1 => {
                    _ = faults.insert(start, self.fault(rows, start, problem))
                }
                Err(_) => {}
            }
        }
        if count == 1 {
            parts.push(new_null_array(&arrow_type(&self.kind()), 1));
            return Ok(());
        }
        self.bisect(rows, inputs, start..start + count / 2, parts, faults)?;
        self.bisect(rows, inputs, start + count / 2..range.end, parts, faults)
    }

    fn fault(&self, rows: &Rows, row: usize, problem: Problem) -> Fault {
        let fix =
            problem.fix.unwrap_or_else(|| "Correct the row, or guard against it with IF.".into());
        let fault = match self.operands.as_slice() {
            [only] => only.fault(rows, row, &problem.message, &fix),
            _ => {
                Fault { value: problem.row_data, fix: Some(fix), ..self.at.fault(&problem.message) }
            }
        };
        Fault { field: format!("{}.{}", fault.field, self.field), ..fault }
    }
}

/// What a column of text stands for. The type has room to spare, so that a filter can leave out
/// values that are too large for the target.
fn meant_type(lane: &Lane, target: Option<ColumnType>) -> Option<ColumnType> {
    use ColumnType::*;
    let any_number = Decimal { precision: 38, scale: 18 };
    match (lane.declared, target.unwrap_or_default()) {
        _ if !lane.kind().is_text() => None,
        (Some(ValueType::String), _) => None,
        (_, Float | Double) => Some(Double),
        (_, Decimal { precision, scale }) => {
            Some(Decimal { precision: precision.max(scale + 18).min(38), scale })
        }
        (Some(ValueType::Double), _) => Some(any_number),
        (_, TinyInt | SmallInt | Int | BigInt) => Some(BigInt),
        (_, kind @ (Boolean | Date | DateTime | Timestamp)) => Some(kind),
        (_, String | Varchar(_) | Char(_) | Binary | Json | Array(_) | Map(..) | Struct(_)) => None,
    }
}

fn meaning(lane: &Lane, kind: ColumnType, zone: Tz) -> Result<Meaning> {
    let converter = lane.converter_to(kind.clone(), zone)?;
    let column = Column::new(lane.name(), kind.clone());
    let read = move |texts: &ArrayRef| {
        let sifted = converter.sift(&texts.clone().into())?;
        match sifted.misfits.first() {
            None => Ok(sifted.values),
            Some(misfit) => Err(misfit.problem(texts, &column, zone)),
        }
    };
    Ok(Meaning { kind, read: Arc::new(read) })
}
