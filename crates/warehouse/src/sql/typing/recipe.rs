//! How a function came about, so that another process can make the same one.
//!
//! Our functions are closures, which can't be sent anywhere. Each therefore keeps the step of
//! binding that made it, with what that step knew of its operands. Taking the step again, on
//! stand-ins for the operands, gives the same closure.

use std::{
    cell::RefCell,
    marker::PhantomData,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use datafusion::{
    common::ScalarValue,
    functions::math::random,
    logical_expr::{Expr, Operator, ident, lit},
};
use headrace_api::table::{Column, ColumnType};
use serde::{Deserialize, Serialize};

use super::{
    Answer, Binder, Interval, Typed,
    casts::{Bad, Detail},
};
use crate::sql::{functions::Rows, plan::forms::Part};

thread_local! {
    /// The steps that this thread is in, outermost first, each with how many functions it has made.
    static STEPS: RefCell<Vec<(Arc<Recipe>, usize)>> = const { RefCell::new(Vec::new()) };
}

/// The methods that make functions, with their arguments other than operands.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(in crate::sql) enum Step {
    Function { name: String, rows: Option<Rows> },
    WithLambdas { name: String, lambdas: usize },
    Convert { column: Column, detail: Detail, bad: Bad },
    WrittenCast(ColumnType),
    Arithmetic(Sign),
    Signed(Sign),
    Field(String),
    Element,
    Between,
    WithinReach,
    Shifted(Interval),
    Relaid(ColumnType),
    Escape(char),
    OneRow,
    Part(Part, ColumnType),
}

/// An operator of arithmetic.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(in crate::sql) struct Sign(usize);

impl Sign {
    const ALL: [Operator; 6] = {
        use Operator::*;
        [Plus, Minus, Multiply, Divide, IntegerDivide, Modulo]
    };

    pub fn of(op: Operator) -> Self {
        Self(Self::ALL.iter().position(|known| *known == op).unwrap_or(Self::ALL.len()))
    }

    pub fn operator(self) -> Option<Operator> {
        Self::ALL.get(self.0).copied()
    }
}

/// All that a step may take into account of an operand.
pub(in crate::sql) struct Operand {
    pub kind: Option<ColumnType>,
    pub constant: Option<ScalarValue>,
    pub is_random: bool,
}

impl Operand {
    /// All columns are the same one, so that a check that two operands are equal passes again.
    pub fn stand_in(self) -> Typed {
        let expr = match self.constant {
            Some(constant) => lit(constant),
            None if self.is_random => random().call(Vec::new()),
            None => ident("operand"),
        };
        Typed { expr, kind: self.kind }
    }
}

impl From<&Typed> for Operand {
    fn from(value: &Typed) -> Self {
        Self { kind: value.kind.clone(), ..Self::from(&value.expr) }
    }
}

impl From<&Expr> for Operand {
    fn from(expr: &Expr) -> Self {
        Self { kind: None, constant: expr.as_literal().cloned(), is_random: false }
    }
}

pub(in crate::sql) struct Recipe {
    /// Absent for a step that takes none.
    pub binder: Option<Binder>,
    pub step: Step,
    pub operands: Vec<Operand>,
    answers: Mutex<Vec<Answer>>,
}

impl Recipe {
    /// What the step's lambdas gave when they were planned, in turn.
    pub fn answers(&self) -> MutexGuard<'_, Vec<Answer>> {
        self.answers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Clone)]
pub(in crate::sql) struct Origin {
    pub recipe: Arc<Recipe>,
    /// Among the functions that the step made by itself, and not through a further step.
    pub place: usize,
    pub is_outermost: bool,
}

impl Origin {
    /// That of a function which is being made now.
    pub fn next() -> Option<Self> {
        STEPS.with_borrow_mut(|steps| {
            let is_outermost = steps.len() == 1;
            let (recipe, made) = steps.last_mut()?;
            *made += 1;
            Some(Self { recipe: recipe.clone(), place: *made - 1, is_outermost })
        })
    }
}

/// Until it is dropped, the functions that this thread makes are its step's.
pub(in crate::sql) struct Noted(PhantomData<*const ()>);

impl Noted {
    pub(super) fn new(binder: Option<Binder>, step: Step, operands: Vec<Operand>) -> Self {
        let recipe = Arc::new(Recipe { binder, step, operands, answers: Mutex::default() });
        STEPS.with_borrow_mut(|steps| steps.push((recipe, 0)));
        Self(PhantomData)
    }
}

impl Drop for Noted {
    fn drop(&mut self) {
        STEPS.with_borrow_mut(Vec::pop);
    }
}

impl Binder {
    pub fn note<O: Into<Operand>>(
        &self,
        step: Step,
        operands: impl IntoIterator<Item = O>,
    ) -> Noted {
        Noted::new(Some(*self), step, operands.into_iter().map(Into::into).collect())
    }
}

pub(super) fn note_answer(answer: Answer) {
    let recipe = STEPS.with_borrow(|steps| steps.last().map(|(recipe, _)| recipe.clone()));
    if let Some(recipe) = recipe {
        recipe.answers().push(answer);
    }
}
