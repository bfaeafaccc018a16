//! Takes a [recipe](super::recipe)'s step again.

use std::cell::RefCell;

use datafusion::logical_expr::Expr;
use headrace_api::{Problem, Result};

use super::{Answer, Binder, Lambda, Operand, Step, Typed, kernel::relaid, recipe::Sign};
use crate::sql::{
    functions::{self, Rows, higher_order},
    plan::{escaped, forms::one_row},
};

/// An expression that holds the functions which the step made before.
pub(in crate::sql) fn replay(
    binder: Option<Binder>,
    step: Step,
    operands: Vec<Operand>,
    answers: Vec<Answer>,
) -> Result<Expr> {
    let damaged = || Problem::internal("a function's recipe is damaged");
    let mut operands = operands.into_iter().map(Operand::stand_in);
    let mut next = || -> Result<Typed> { operands.next().ok_or_else(damaged) };
    let operator = |sign: Sign| sign.operator().ok_or_else(damaged);
    let binder = || binder.ok_or_else(damaged);
    match step {
        Step::Convert { column, detail, bad } => binder()?.convert(next()?, column, detail, bad),
        Step::WrittenCast(to) => binder()?.written_cast(next()?, to),
        Step::Arithmetic(sign) => binder()?.arithmetic(next()?, operator(sign)?, next()?),
        Step::Signed(sign) => binder()?.signed(operator(sign)?, next()?),
        Step::Field(name) => Ok(binder()?.field(next()?, &name)?.expr),
        Step::Element => Ok(binder()?.element(next()?, next()?)?.expr),
        Step::Between => binder()?.between(next()?, next()?, next()?),
        Step::WithinReach => Ok(binder()?.within_reach(next()?).expr),
        Step::Shifted(by) => binder()?.shifted(next()?, by),
        Step::Relaid(kind) => Ok(relaid(next()?.expr, &kind)),
        Step::Escape(escape) => Ok(escaped(binder()?, next()?.expr, escape)),
        Step::OneRow => Ok(one_row(binder()?, next()?.expr)),
        Step::Part(part, kind) => Ok(part.of(binder()?, next()?.expr, kind)),
        Step::Function { name, rows } => {
            functions::find(&name)?.1.bind(binder()?, operands.collect(), rows.map(Rows::stand_in))
        }
        Step::WithLambdas { name, lambdas } => {
            let answers = RefCell::new(answers.into_iter());
            let lambdas = Vec::from_iter((0..lambdas).map(|_| Lambda::Recalled(&answers)));
            let name = functions::find(&name)?.1.name;
            higher_order::bind(name, binder()?, operands.collect(), &lambdas)
        }
    }
}
