//! Turns a Rust closure into an expression of the engine's.

use std::{
    fmt,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, Hasher},
};

use arrow::{array::ArrayRef, compute::cast, datatypes::DataType};
use datafusion::{
    common::{ScalarValue, tree_node::TreeNode},
    error::Result as EngineResult,
    logical_expr::{
        ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
        expr::schema_name_from_exprs, lit,
    },
};
use headrace_api::{Problem, ProblemKind, Result, problem::Position, table::ColumnType};

use super::{Binder, Origin, Step, recipe::Noted};
use crate::{
    sql::errors::{carry, near},
    types::{arrow_type, column_type},
};

type Body = dyn Fn(&[ArrayRef]) -> Result<ArrayRef> + Send + Sync;

/// How a kernel departs from the usual.
#[derive(Debug, Clone, Copy, Default)]
pub(in crate::sql) struct Traits {
    /// No row makes it fail, so a condition needn't guard it.
    pub is_sure: bool,
    /// The same arguments may give another result.
    pub is_random: bool,
    /// It takes a constant as an array of one value, whatever the length of the others.
    pub takes_constants: bool,
    /// It reads any layout of a type, such as string views.
    pub takes_any_layout: bool,
}

/// Two kernels with the same name and result type count as the same function.
struct Kernel {
    name: String,
    result: DataType,
    traits: Traits,
    signature: Signature,
    /// Stands for large arguments in the call's name. The engine spells out that name at every
    /// level of an expression, which for a long sum would take minutes.
    fingerprint: Option<u64>,
    /// The arguments that are a bare NULL.
    untyped: Vec<usize>,
    at: Position,
    body: Box<Body>,
    origin: Option<Origin>,
}

impl Binder {
    /// A call of `body`, which gets `args` as arrays of one length, each of its type's
    /// [`arrow_type`]. `name` must identify it. A call on constants becomes a constant.
    pub fn kernel(
        &self,
        name: impl Into<String>,
        args: Vec<Expr>,
        result: ColumnType,
        body: impl Fn(&[ArrayRef]) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Expr {
        self.kernel_with(Traits::default(), name, args, &result, body)
    }

    /// A [`Self::kernel`] that no row makes fail.
    pub fn sure_kernel(
        &self,
        name: impl Into<String>,
        args: Vec<Expr>,
        result: ColumnType,
        body: impl Fn(&[ArrayRef]) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Expr {
        self.kernel_with(Traits { is_sure: true, ..Traits::default() }, name, args, &result, body)
    }

    pub fn kernel_with(
        &self,
        traits: Traits,
        name: impl Into<String>,
        args: Vec<Expr>,
        result: &ColumnType,
        body: impl Fn(&[ArrayRef]) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Expr {
        Kernel::new(name.into(), result, traits, self.at, Box::new(body)).call(args)
    }
}

/// The same values in their type's [`arrow_type`].
pub(super) fn relaid(expr: Expr, kind: &ColumnType) -> Expr {
    let _noted = Noted::new(None, Step::Relaid(kind.clone()), vec![(&expr).into()]);
    let traits = Traits { is_sure: true, ..Traits::default() };
    let body = Box::new(|arrays: &[ArrayRef]| Ok(arrays[0].clone()));
    Kernel::new("relaid".into(), kind, traits, Position { line: 1, column: 1 }, body)
        .call(vec![expr])
}

pub(super) fn laid_out(array: ArrayRef, layout: &DataType) -> EngineResult<ArrayRef> {
    if array.data_type() == layout { Ok(array) } else { Ok(cast(&array, layout)?) }
}

/// Whether some row could make the expression fail.
pub(in crate::sql) fn can_fail(expr: &Expr) -> bool {
    let is_risky = |expr: &Expr| {
        let Expr::ScalarFunction(call) = expr else { return Ok(false) };
        Ok(call.func.inner().downcast_ref::<Kernel>().is_some_and(|it| !it.traits.is_sure))
    };
    expr.exists(is_risky).unwrap_or(true)
}

pub(in crate::sql) fn kernel_origin(function: &ScalarUDF) -> Option<&Origin> {
    function.inner().downcast_ref::<Kernel>()?.origin.as_ref()
}

/// Whether what it gives for a row may depend on the rows that it has seen before.
pub(in crate::sql) fn is_stateful(function: &ScalarUDF) -> bool {
    function.inner().downcast_ref::<Kernel>().is_some_and(|kernel| kernel.traits.is_random)
}

/// BETWEEN, DECODE and others repeat an operand, so nesting them multiplies an expression's size.
pub(in crate::sql) fn check_size(expr: &Expr, repeats: usize) -> Result<()> {
    if has_more_nodes(std::slice::from_ref(expr), 1_000_000 / repeats.max(1)) {
        return Err(Problem::new(ProblemKind::TooLarge, "The expression is too large to plan.")
            .fix("Compute its inner parts in a subquery."));
    }
    Ok(())
}

fn has_more_nodes(exprs: &[Expr], limit: usize) -> bool {
    let mut nodes = 0;
    let mut is_past_limit = |_: &Expr| {
        nodes += 1;
        Ok(nodes > limit)
    };
    exprs.iter().any(|expr| expr.exists(&mut is_past_limit).unwrap_or(true))
}

pub(super) fn fingerprint(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

impl Kernel {
    fn new(
        name: String,
        result: &ColumnType,
        traits: Traits,
        at: Position,
        body: Box<Body>,
    ) -> Self {
        let volatility =
            if traits.is_random { Volatility::Volatile } else { Volatility::Immutable };
        let (result, signature) = (arrow_type(result), Signature::variadic_any(volatility));
        let (untyped, origin) = (Vec::new(), Origin::next());
        Self { name, result, traits, signature, fingerprint: None, untyped, at, body, origin }
    }

    /// A call on constants that fails is left to fail when it is reached, which in a CASE may be
    /// never.
    fn call(mut self, args: Vec<Expr>) -> Expr {
        let constant = |arg: &Expr| arg.as_literal().cloned().map(ColumnarValue::Scalar);
        if !self.traits.is_random
            && let Some(constants) = args.iter().map(constant).collect::<Option<Vec<_>>>()
            && let Ok(ColumnarValue::Scalar(value)) = self.run(&constants, 1)
        {
            return lit(value);
        }
        let is_untyped = |index: &usize| args[*index].as_literal() == Some(&ScalarValue::Null);
        self.untyped = (0..args.len()).filter(is_untyped).collect();
        self.fingerprint = has_more_nodes(&args, 32).then(|| fingerprint(&args));
        ScalarUDF::new_from_impl(self).call(args)
    }

    fn run(&self, args: &[ColumnarValue], rows: usize) -> EngineResult<ColumnarValue> {
        let Traits { is_random, takes_constants, takes_any_layout, .. } = self.traits;
        let is_constant =
            !is_random && args.iter().all(|arg| matches!(arg, ColumnarValue::Scalar(_)));
        let array = |arg: &ColumnarValue| {
            let array = arg.to_array(if is_constant || takes_constants { 1 } else { rows })?;
            match column_type(array.data_type()) {
                Some(kind) if !takes_any_layout => laid_out(array, &arrow_type(&kind)),
                _ => Ok(array),
            }
        };
        let arrays = args.iter().map(array).collect::<EngineResult<Vec<_>>>()?;
        let result = (self.body)(&arrays).map_err(near(self.at)).map_err(carry)?;
        let result = laid_out(result, &self.result)?;
        if is_constant {
            return ScalarValue::try_from_array(&result, 0).map(ColumnarValue::Scalar);
        }
        Ok(ColumnarValue::Array(result))
    }
}

impl ScalarUDFImpl for Kernel {
    fn name(&self) -> &str {
        &self.name
    }

    fn schema_name(&self, args: &[Expr]) -> EngineResult<String> {
        let args = match self.fingerprint {
            Some(fingerprint) => format!("{fingerprint:x}"),
            None => schema_name_from_exprs(args)?,
        };
        Ok(format!("{}({args})", self.name))
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> EngineResult<DataType> {
        Ok(self.result.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> EngineResult<ColumnarValue> {
        // To learn whether a filter rejects NULLs, the optimiser tries it on a column of no type.
        // It takes an error for "perhaps".
        let lost_type = |(index, arg): (usize, &ColumnarValue)| {
            arg.data_type().is_null() && !self.untyped.contains(&index)
        };
        if call.args.iter().enumerate().any(lost_type) {
            return Err(carry(Problem::internal(format!(
                "`{}` got a value of no type",
                self.name
            ))));
        }
        self.run(&call.args, call.number_rows)
    }
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.result == other.result
    }
}

impl Eq for Kernel {}

impl Hash for Kernel {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
