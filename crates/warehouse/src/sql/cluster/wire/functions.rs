//! Functions. A name is never enough: ours, DataFusion's and Spark's share many.

use std::sync::{Arc, LazyLock};

use datafusion::{
    error::{DataFusionError, Result},
    execution::SessionStateDefaults,
    logical_expr::{
        AggregateUDF, Expr, ScalarUDF, Volatility, WindowFunctionDefinition, WindowUDF,
    },
};
use datafusion_spark::function::{hash, math};
use headrace_api::{Secret, mask::MaskMethod};
use serde::{Deserialize, Serialize};

use super::{damaged, recipes::SentOrigin};
use crate::sql::{
    cluster::{setback::Setback, windows::Fixed},
    errors::carry,
    functions::{Adapted, aggregate_origin},
    plan::forms::Fence,
    row_filter::{FilterText, RowFilter},
    scan::{Granted, MaskFunction},
    typing::kernel_origin,
};

type Stock<T> = LazyLock<Vec<Arc<T>>>;

static SCALARS: Stock<ScalarUDF> = LazyLock::new(|| {
    let spark = vec![math::hex(), math::unhex(), hash::sha1(), hash::sha2(), hash::crc32()];
    [SessionStateDefaults::default_scalar_functions(), spark].concat()
});
static AGGREGATES: Stock<AggregateUDF> =
    LazyLock::new(SessionStateDefaults::default_aggregate_functions);
static WINDOWS: Stock<WindowUDF> = LazyLock::new(SessionStateDefaults::default_window_functions);

fn place_in<T: PartialEq>(stock: &Stock<T>, function: &T, name: &str) -> Result<usize> {
    stock.iter().position(|known| **known == *function).ok_or_else(|| stays(name))
}

fn at_place<T>(stock: &Stock<T>, place: usize) -> Result<Arc<T>> {
    stock.get(place).cloned().ok_or_else(|| damaged("a function is unknown"))
}

/// The rest of a name may hold a user's text.
fn stays(name: &str) -> DataFusionError {
    let name = String::from_iter(name.chars().take_while(|it| it.is_alphanumeric() || *it == '_'));
    Setback::Unfit(format!("the function `{name}` can't be sent")).sent()
}

#[derive(Serialize, Deserialize)]
pub(super) enum Scalar {
    Stock(usize),
    Own(Box<SentOrigin>),
    Fence { is_volatile: bool },
    Mask { method: MaskMethod, key: Option<Secret> },
    Granted(Box<FilterText>),
}

impl Scalar {
    pub fn of(function: &ScalarUDF) -> Result<Self> {
        let inner = function.inner();
        Ok(if let Some(origin) = kernel_origin(function) {
            Self::Own(Box::new(SentOrigin::of(origin)?))
        } else if let Some(mask) = inner.downcast_ref::<MaskFunction>() {
            Self::Mask { method: mask.method, key: mask.key.clone() }
        } else if let Some(Granted(filter)) = inner.downcast_ref() {
            Self::Granted(Box::new(filter.text.clone()))
        } else if inner.is::<Fence>() {
            Self::Fence { is_volatile: function.signature().volatility == Volatility::Volatile }
        } else {
            Self::Stock(place_in(&SCALARS, function, function.name())?)
        })
    }

    pub fn function(self, name: &str) -> Result<Arc<ScalarUDF>> {
        let function = match self {
            Self::Stock(place) => Some(at_place(&SCALARS, place)?),
            Self::Own(origin) => origin.find(|expr| match expr {
                Expr::ScalarFunction(call) => Some((kernel_origin(&call.func)?, &call.func)),
                _ => None,
            })?,
            Self::Fence { is_volatile: true } => Some(Fence::function(Volatility::Volatile).into()),
            Self::Fence { .. } => Some(Fence::function(Volatility::Immutable).into()),
            Self::Mask { method, key } => {
                Some(MaskFunction::function(method, key.as_ref()).map_err(carry)?.into())
            }
            Self::Granted(text) => {
                Some(Granted::function(RowFilter::compile(*text).map_err(carry)?).into())
            }
        };
        function.filter(|function| function.name() == name).ok_or_else(|| stays(name))
    }
}

#[derive(Serialize, Deserialize)]
pub(super) enum Aggregate {
    Stock(usize),
    Own(Box<SentOrigin>),
    Adapted(Box<Aggregate>),
}

impl Aggregate {
    pub fn of(function: &AggregateUDF) -> Result<Self> {
        Ok(if let Some(origin) = aggregate_origin(function) {
            Self::Own(Box::new(SentOrigin::of(origin)?))
        } else if let Some(Adapted(plain)) = function.inner().downcast_ref() {
            Self::Adapted(Box::new(Self::of(plain)?))
        } else {
            Self::Stock(place_in(&AGGREGATES, function, function.name())?)
        })
    }

    pub fn function(self, name: &str) -> Result<Arc<AggregateUDF>> {
        let function = match self {
            Self::Stock(place) => Some(at_place(&AGGREGATES, place)?),
            Self::Adapted(plain) => Some(Arc::new(Adapted(plain.function(name)?).into())),
            Self::Own(origin) => origin.find(|expr| {
                let function = plain_aggregate(expr)?;
                Some((aggregate_origin(function)?, function))
            })?,
        };
        function.filter(|function| function.name() == name).ok_or_else(|| stays(name))
    }
}

fn plain_aggregate(expr: &Expr) -> Option<&Arc<AggregateUDF>> {
    let function = match expr {
        Expr::AggregateFunction(call) => &call.func,
        Expr::WindowFunction(call) => match &call.fun {
            WindowFunctionDefinition::AggregateUDF(function) => function,
            WindowFunctionDefinition::WindowUDF(_) => return None,
        },
        _ => return None,
    };
    Some(function.inner().downcast_ref::<Adapted>().map_or(function, |adapted| &adapted.0))
}

#[derive(Serialize, Deserialize)]
pub(super) struct Window {
    stock: usize,
    skips_nulls: bool,
}

impl Window {
    pub fn of(function: &WindowUDF) -> Result<Self> {
        let name = function.name();
        let fixed = function.inner().downcast_ref::<Fixed>().ok_or_else(|| stays(name))?;
        let stock = place_in(&WINDOWS, &*fixed.function, name)?;
        Ok(Self { stock, skips_nulls: fixed.skips_nulls })
    }

    pub fn function(self, name: &str) -> Result<Arc<WindowUDF>> {
        let function = Some(at_place(&WINDOWS, self.stock)?).filter(|it| it.name() == name);
        let function = function.ok_or_else(|| stays(name))?;
        Ok(Arc::new(Fixed { function, skips_nulls: self.skips_nulls }.into()))
    }
}
