//! Operators and CASE.

use datafusion::{
    logical_expr::{Expr, Like, Operator, lit},
    sql::sqlparser::ast::{self, BinaryOperator, CaseWhen, UnaryOperator, Value, ValueWithSpan},
};
use headrace_api::{Problem, Result, table::ColumnType};

use super::{Node, literals};
use crate::sql::{
    functions,
    syntax::unsupported,
    typing::{Binder, Row, Step, Typed},
};

impl Node<'_> {
    pub(super) fn unary(&self, op: UnaryOperator, operand: ast::Expr) -> Result<Expr> {
        let binder = &self.binder;
        match (op, operand) {
            // One number, since the least BIGINT has no positive twin.
            (UnaryOperator::Minus, ast::Expr::Value(ref value))
                if let Value::Number(digits, _) = &value.value
                    && !digits.starts_with('-') =>
            {
                literals::number(binder, &format!("-{digits}"))
            }
            (UnaryOperator::Minus, value) => binder.signed(Operator::Minus, self.operand(value)?),
            (UnaryOperator::Plus, value) => binder.signed(Operator::Plus, self.operand(value)?),
            (UnaryOperator::Not, test) => Ok(!self.condition(test)?),
            (UnaryOperator::BitwiseNot, value) => {
                let ones = Typed::new(lit(-1_i64), ColumnType::BigInt);
                binder.binary(self.operand(value)?, Operator::BitwiseXor, ones)
            }
            (op, _) => Err(unsupported(format!("The operator `{op}`"))),
        }
    }

    pub(super) fn binary(
        &self,
        left: ast::Expr,
        op: BinaryOperator,
        right: ast::Expr,
    ) -> Result<Expr> {
        use ast::Expr::{Interval, Tuple};
        match (left, operator(&op)?, right) {
            (time, Operator::Plus, Interval(by)) | (Interval(by), Operator::Plus, time) => {
                self.binder.shifted(self.operand(time)?, literals::interval(&by)?)
            }
            (time, Operator::Minus, Interval(by)) => {
                self.binder.shifted(self.operand(time)?, literals::interval(&by)?.negated())
            }
            (Tuple(row), Operator::Eq, other) => self.in_rows(row, vec![other]),
            (Tuple(row), Operator::NotEq, other) => Ok(!self.in_rows(row, vec![other])?),
            (left, op, right) => self.binder.binary(self.operand(left)?, op, self.operand(right)?),
        }
    }

    pub(super) fn in_rows(&self, row: Vec<ast::Expr>, list: Vec<ast::Expr>) -> Result<Expr> {
        let other = |item| match item {
            ast::Expr::Tuple(row) => self.operands(row),
            value => self.operands(vec![value]),
        };
        self.binder
            .in_rows(&self.operands(row)?, list.into_iter().map(other).collect::<Result<_>>()?)
    }

    pub(super) fn like(
        &self,
        text: ast::Expr,
        pattern: ast::Expr,
        escape: Option<ValueWithSpan>,
        negated: bool,
    ) -> Result<Expr> {
        let as_text = |expr| self.binder.cast(self.operand(expr)?, ColumnType::String);
        let (text, mut pattern) = (as_text(text)?, as_text(pattern)?);
        if let Some(escape) = escape {
            let escape = escape.into_string().and_then(|text| text.parse::<char>().ok());
            let escape = escape.ok_or_else(|| Problem::invalid("ESCAPE takes one character."))?;
            pattern = escaped(self.binder, pattern, escape);
        }
        Ok(Expr::Like(Like::new(negated, Box::new(text), Box::new(pattern), None, false)))
    }

    pub(super) fn rlike(&self, text: ast::Expr, pattern: ast::Expr) -> Result<Expr> {
        functions::find("rlike")?.1.bind(self.binder, self.operands(vec![text, pattern])?, None)
    }

    pub(super) fn case(
        &self,
        subject: Option<Box<ast::Expr>>,
        branches: Vec<CaseWhen>,
        otherwise: Option<Box<ast::Expr>>,
    ) -> Result<Expr> {
        let subject = subject.map(|value| self.operand(*value)).transpose()?;
        let branch = |it: CaseWhen| Ok((self.operand(it.condition)?, self.operand(it.result)?));
        let branches: Vec<_> = branches.into_iter().map(branch).collect::<Result<_>>()?;
        let otherwise = otherwise.map(|value| self.operand(*value)).transpose()?;
        if let Some(subject) = subject {
            return self.binder.switch(subject, Operator::Eq, branches, otherwise);
        }
        let branch = |(test, value)| Ok((self.binder.condition(test)?, value));
        self.binder.case(branches.into_iter().map(branch).collect::<Result<_>>()?, otherwise)
    }
}

fn operator(op: &BinaryOperator) -> Result<Operator> {
    use BinaryOperator::*;
    Ok(match op {
        Plus => Operator::Plus,
        Minus => Operator::Minus,
        Multiply => Operator::Multiply,
        Divide => Operator::Divide,
        MyIntegerDivide => Operator::IntegerDivide,
        Modulo => Operator::Modulo,
        StringConcat => Operator::StringConcat,
        BitwiseAnd => Operator::BitwiseAnd,
        BitwiseOr => Operator::BitwiseOr,
        BitwiseXor => Operator::BitwiseXor,
        Eq => Operator::Eq,
        NotEq => Operator::NotEq,
        Lt => Operator::Lt,
        LtEq => Operator::LtEq,
        Gt => Operator::Gt,
        GtEq => Operator::GtEq,
        Spaceship => Operator::IsNotDistinctFrom,
        And => Operator::And,
        Or => Operator::Or,
        Arrow => return Err(unsupported("`->` after a value").fix("Use GET_JSON_OBJECT.")),
        _ => return Err(unsupported(format!("The operator `{op}`"))),
    })
}

pub(in crate::sql) fn escaped(binder: Binder, pattern: Expr, escape: char) -> Expr {
    let _noted = binder.note(Step::Escape(escape), [&pattern]);
    let translate = move |row: &Row| Ok(Some(with_backslashes(row.text(0), escape)));
    binder.per_row(&format!("escape<{escape}>"), vec![pattern], translate)
}

/// The same pattern for the engine, which knows only the backslash as an escape.
fn with_backslashes(pattern: &str, escape: char) -> String {
    let (mut translated, mut rest) = (String::new(), pattern.chars());
    while let Some(next) = rest.next() {
        let escaped = if next == escape { rest.next() } else { None };
        match escaped.unwrap_or(next) {
            '\\' => translated.push_str("\\\\"),
            wildcard @ ('%' | '_') if escaped.is_some() => translated.extend(['\\', wildcard]),
            plain => translated.push(plain),
        }
    }
    translated
}
