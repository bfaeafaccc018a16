//! One of our own functions, as the step of binding that makes it.

use std::sync::Arc;

use datafusion::{
    common::{ScalarValue, tree_node::TreeNode},
    error::Result,
    logical_expr::{Expr, ident},
};
use datafusion_proto::protobuf;
use headrace_api::table::ColumnType;
use serde::{Deserialize, Serialize};

use super::{Packed, damaged};
use crate::sql::{
    errors::carry,
    typing::{Answer, Binder, Body, Operand, Origin, Step, replay},
};

#[derive(Serialize, Deserialize)]
pub(super) struct SentOrigin {
    binder: Option<Binder>,
    step: Step,
    operands: Vec<SentOperand>,
    answers: Vec<SentAnswer>,
    place: usize,
}

#[derive(Serialize, Deserialize)]
struct SentOperand {
    kind: Option<ColumnType>,
    constant: Option<Packed>,
    is_random: bool,
}

#[derive(Serialize, Deserialize)]
enum SentAnswer {
    Kind(Option<ColumnType>),
    Body {
        kind: ColumnType,
        captures: usize,
        is_random: bool,
        fingerprint: u64,
        schema: Packed,
        physical: Packed,
    },
}

impl SentOrigin {
    pub fn of(Origin { recipe, place, .. }: &Origin) -> Result<Self> {
        let operands = recipe.operands.iter().map(SentOperand::of).collect::<Result<_>>()?;
        let answers = recipe.answers().iter().map(SentAnswer::of).collect::<Result<_>>()?;
        let (binder, step) = (recipe.binder, recipe.step.clone());
        Ok(Self { binder, step, operands, answers, place: *place })
    }

    /// Takes the step again. `called` gives the function that an expression calls, with its origin.
    pub fn find<T>(
        self,
        called: impl Fn(&Expr) -> Option<(&Origin, &Arc<T>)>,
    ) -> Result<Option<Arc<T>>> {
        let Self { binder, step, operands, answers, place } = self;
        let operands = operands.into_iter().map(SentOperand::operand).collect::<Result<_>>()?;
        let answers = answers.into_iter().map(SentAnswer::answer).collect::<Result<_>>()?;
        let mut found = None;
        replay(binder, step, operands, answers).map_err(carry)?.exists(|expr| {
            let wanted = called(expr).filter(|(it, _)| it.is_outermost && it.place == place);
            found = wanted.map(|(_, function)| function.clone());
            Ok(found.is_some())
        })?;
        Ok(found)
    }
}

impl SentOperand {
    fn of(Operand { kind, constant, is_random }: &Operand) -> Result<Self> {
        let constant = constant.as_ref().map(protobuf::ScalarValue::try_from);
        let constant = constant.transpose().map_err(damaged)?.as_ref().map(Packed::of);
        Ok(Self { kind: kind.clone(), constant, is_random: *is_random })
    }

    fn operand(self) -> Result<Operand> {
        let constant = self.constant.map(|it| it.message::<protobuf::ScalarValue>()).transpose()?;
        let constant = constant.as_ref().map(ScalarValue::try_from).transpose().map_err(damaged)?;
        Ok(Operand { kind: self.kind, constant, is_random: self.is_random })
    }
}

impl SentAnswer {
    fn of(answer: &Answer) -> Result<Self> {
        Ok(match answer {
            Answer::Kind(kind) => Self::Kind(kind.clone()),
            Answer::Body(body) => Self::Body {
                kind: body.kind.clone(),
                captures: body.captures.len(),
                is_random: body.is_random,
                fingerprint: body.fingerprint,
                schema: Packed::of_schema(&body.schema)?,
                physical: Packed::of_expr(&body.physical)?,
            },
        })
    }

    fn answer(self) -> Result<Answer> {
        Ok(match self {
            Self::Kind(kind) => Answer::Kind(kind),
            Self::Body { kind, captures, is_random, fingerprint, schema, physical } => {
                let schema = Arc::new(schema.schema()?);
                let physical = physical.expr(&schema)?;
                let captures = vec![ident("captured"); captures.min(schema.fields().len())];
                Answer::Body(Body { kind, captures, is_random, fingerprint, schema, physical })
            }
        })
    }
}
