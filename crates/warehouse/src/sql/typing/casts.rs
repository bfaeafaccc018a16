//! Conversions from one type to another.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayRef, AsArray, BooleanArray, StringArray},
    compute::nullif,
    datatypes::{Decimal128Type, Float64Type},
};
use chrono_tz::Tz;
use datafusion::{
    common::ScalarValue,
    logical_expr::{Expr, cast, lit},
};
use headrace_api::{
    Problem, Result,
    problem::OrInternal,
    table::{
        Column,
        ColumnType::{self, *},
    },
};

use serde::{Deserialize, Serialize};

use super::{Binder, Step, Traits, Typed, rules};
use crate::{
    convert::{self, Misfit, Sifted},
    sql::errors::Planned,
    text,
    types::arrow_type,
};

/// Whether a conversion may drop decimals or the time of day.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::sql) enum Detail {
    Keep,
    MayGo,
}

/// What becomes of a value that doesn't convert.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::sql) enum Bad {
    Fails,
    IsNull,
}

impl Binder {
    /// Converts as a function does for its argument.
    pub fn cast(&self, value: Typed, to: ColumnType) -> Result<Expr> {
        self.convert(value, Column::new("", to), Detail::MayGo, self.on_bad_value())
    }

    /// Like [`Self::cast`], but a bad value is NULL in every mode.
    pub fn try_cast(&self, value: Typed, to: ColumnType) -> Result<Expr> {
        self.lenient().cast(value, to)
    }

    /// Converts so that a value which would change is an error.
    pub fn exactly(&self, value: Typed, to: ColumnType) -> Result<Expr> {
        self.convert(value, Column::new("", to), Detail::Keep, Bad::Fails)
    }

    /// Converts for a table's column. One that holds decimals rounds them, and outside Hive mode no
    /// other loses anything.
    pub fn store(&self, value: Typed, column: &Column) -> Result<Expr> {
        let rounds = self.modes.hive || holds_decimals(&column.column_type);
        let detail = if rounds { Detail::MayGo } else { Detail::Keep };
        self.convert(value, column.clone(), detail, Bad::Fails)
    }

    /// `CAST`, which goes further with text than a conversion that nobody asked for.
    pub fn written_cast(&self, value: Typed, to: ColumnType) -> Result<Expr> {
        if let Some(most) = to.max_chars() {
            let _noted = self.note(Step::WrittenCast(to), [&value]);
            let text = vec![self.cast(value, String)?];
            return Ok(self.sure_kernel(format!("cut<{most}>"), text, String, move |arrays| {
                Ok(map_texts(&arrays[0], |text| {
                    text.char_indices().nth(most).map_or(text, |(end, _)| &text[..end])
                }))
            }));
        }
        if to == Boolean && value.kind.as_ref().is_some_and(ColumnType::is_text) {
            return Ok(value.expr.not_eq(lit("")));
        }
        self.cast(value, to)
    }

    pub(super) fn on_bad_value(&self) -> Bad {
        if self.modes.lenient() { Bad::IsNull } else { Bad::Fails }
    }

    /// Converts for `column`, whose name appears in errors unless it is empty.
    pub(super) fn convert(
        &self,
        mut value: Typed,
        column: Column,
        detail: Detail,
        bad: Bad,
    ) -> Result<Expr> {
        let _noted = self.note(Step::Convert { column: column.clone(), detail, bad }, [&value]);
        let to = column.column_type.clone();
        check_convertible(&value, &column)?;
        if self.modes.trim_zeros && to.is_text() && matches!(value.kind, Some(Decimal { .. })) {
            value = Typed::new(self.trimmed_decimal(value.expr), String);
        }
        let may_round = detail == Detail::MayGo;
        match (&value.kind, &to) {
            _ if column.not_null => {}
            (None, _) => return Ok(lit(ScalarValue::try_new_null(&arrow_type(&to)).planned()?)),
            (Some(from), _) if *from == to => return Ok(value.expr),
            (Some(BigInt), Double) if may_round => return widened(value.expr, &to),
            (Some(from), _) if rules::widens(from, &to) => return widened(value.expr, &to),
            _ => {}
        }
        let from = value.kind.unwrap_or_default();
        let is_sure = bad == Bad::IsNull
            || (!column.not_null
                && (from.fits_in(&to) || (may_round && always_rounds(&from, &to))));
        let verb = match (bad, detail) {
            (Bad::IsNull, Detail::Keep) => "try_convert",
            (Bad::IsNull, Detail::MayGo) => "try_cast",
            (Bad::Fails, Detail::Keep) => "convert",
            (Bad::Fails, Detail::MayGo) => "cast",
        };
        let name = format!("{verb}<{}>", format!("{} {to}", column.name).trim_start());
        let wants_dashes = rules::is_time(&to) && column.name.is_empty() && !self.modes.loose_dates;
        let is_compared = !may_round && value.expr.as_literal().is_none();
        let conversion =
            Conversion { from, column, zone: self.zone, detail, bad, wants_dashes, is_compared };
        let traits = Traits { is_sure, ..Traits::default() };
        Ok(self.kernel_with(traits, name, vec![value.expr], &to, move |arrays| {
            conversion.apply(&arrays[0])
        }))
    }

    fn trimmed_decimal(&self, value: Expr) -> Expr {
        let (column, zone) = (Column::new("", String), self.zone);
        self.sure_kernel("decimal_text", vec![value], String, move |arrays| {
            let texts = convert::sift(&arrays[0], &column, zone).values;
            Ok(map_texts(&texts, |text| match text.contains('.') {
                true => text.trim_end_matches('0').trim_end_matches('.'),
                false => text,
            }))
        })
    }
}

fn check_convertible(value: &Typed, column: &Column) -> Result<()> {
    let to = &column.column_type;
    let Some(from) = &value.kind else { return Ok(()) };
    if rules::can_convert(from, to) || rules::is_blank_for(value, to) {
        return Ok(());
    }
    let purpose = match column.name.as_str() {
        "" => Default::default(),
        name => format!(" for the column `{name}`"),
    };
    let problem = Problem::invalid(format!("{from} can't be converted to {to}{purpose}."));
    Err(match () {
        _ if from.is_nested() && to.is_text() => problem.fix("Use TO_JSON or CONCAT_WS."),
        _ if from.is_text() && to.is_nested() => problem.fix("Use FROM_JSON, SPLIT or STR_TO_MAP."),
        _ if rules::is_time(from) && rules::is_number(to) => problem.fix("Use UNIX_TIMESTAMP."),
        _ if rules::is_number(from) && rules::is_time(to) => {
            problem.fix("Use FROM_UNIXTIME or TO_DATE.")
        }
        _ => problem,
    })
}

fn holds_decimals(kind: &ColumnType) -> bool {
    match kind {
        Array(inner) | Map(_, inner) => holds_decimals(inner),
        _ => matches!(kind, Decimal { .. } | Float | Double),
    }
}

/// Whether every value converts once detail may go.
fn always_rounds(from: &ColumnType, to: &ColumnType) -> bool {
    (rules::is_number(from) && *to == Double)
        || (rules::is_time(from) && matches!(to, Date | DateTime))
}

/// The engine's own cast, which its optimiser sees through.
fn widened(value: Expr, to: &ColumnType) -> Result<Expr> {
    match value.as_literal() {
        Some(constant) => constant.cast_to(&arrow_type(to)).map(lit).planned(),
        None => Ok(cast(value, arrow_type(to))),
    }
}

fn map_texts(texts: &ArrayRef, change: impl Fn(&str) -> &str) -> ArrayRef {
    let changed = texts.as_string::<i32>().iter().map(|text| text.map(&change));
    Arc::new(changed.collect::<StringArray>())
}

struct Conversion {
    from: ColumnType,
    column: Column,
    zone: Tz,
    detail: Detail,
    bad: Bad,
    /// Whether text is a time only if it starts as in `2027-01-31`.
    wants_dashes: bool,
    is_compared: bool,
}

impl Conversion {
    fn apply(&self, array: &ArrayRef) -> Result<ArrayRef> {
        if let Some(doubles) = self.small_decimals_as_doubles(array) {
            return Ok(doubles);
        }
        let sift = if self.detail == Detail::Keep { convert::sift } else { convert::sift_cast };
        let Sifted { values, misfits } = sift(array, &self.column, self.zone);
        if let Some(misfit) = misfits.first().filter(|_| self.bad == Bad::Fails) {
            return Err(self.problem(array, misfit));
        }
        let Some(texts) = array.as_string_opt::<i32>().filter(|_| self.wants_dashes) else {
            return Ok(values);
        };
        let lacks_dashes = BooleanArray::from_unary(texts, |text| {
            text.trim_ascii().as_bytes().get(4).is_some_and(|&fifth| fifth != b'-')
        });
        match lacks_dashes.iter().position(|lacks| lacks == Some(true)) {
            None => Ok(values),
            Some(_) if self.bad == Bad::IsNull => nullif(&values, &lacks_dashes).or_internal(),
            Some(row) => {
                let cause = format!("is not a valid {}", self.column.column_type);
                Err(self
                    .problem(array, &Misfit { row, cause })
                    .fix("Write it as yyyy-mm-dd hh:mi:ss, or use TO_DATE(text, 'yyyymmdd')."))
            }
        }
    }

    /// The digits and the power of ten are both exact, so their quotient is the nearest DOUBLE.
    fn small_decimals_as_doubles(&self, array: &ArrayRef) -> Option<ArrayRef> {
        let (&Decimal { scale: scale @ ..=22, .. }, Double) =
            (&self.from, &self.column.column_type)
        else {
            return None;
        };
        let (decimals, unit) =
            (array.as_primitive::<Decimal128Type>(), 10_u128.pow(scale.into()) as f64);
        let is_small = |digits: &i128| digits.unsigned_abs() < 10_u128.pow(15);
        let is_allowed = !self.column.not_null || decimals.null_count() == 0;
        (is_allowed && decimals.values().iter().all(is_small)).then(|| {
            Arc::new(decimals.unary::<_, Float64Type>(|digits| digits as i64 as f64 / unit)) as _
        })
    }

    fn problem(&self, array: &ArrayRef, misfit: &Misfit) -> Problem {
        if !self.column.name.is_empty() {
            return misfit.problem(array, &self.column, self.zone);
        }
        let problem = Problem::invalid(format!("A value {}.", misfit.cause))
            .row_data(text::excerpt(array, misfit.row, self.zone));
        match self.is_compared && self.from.is_text() {
            true => problem.fix("To compare it as text, make the other side text too."),
            false => problem,
        }
    }
}
