//! Presents our own ways of aggregating as functions of the engine's.

use std::{
    fmt,
    hash::{Hash, Hasher},
    sync::{Arc, LazyLock},
};

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::{
    common::ScalarValue,
    error::Result,
    logical_expr::{
        Accumulator, AggregateUDF, AggregateUDFImpl, GroupsAccumulator, Signature, Volatility,
        function::{AccumulatorArgs, StateFieldsArgs},
        utils::AggregateOrderSensitivity,
    },
};
use headrace_api::table::ColumnType;

use super::{
    gather::{self, Frame, Gathering, Piles},
    total::{self, Total},
};
use crate::{sql::typing::Origin, types::arrow_type};

pub(super) static ANY: LazyLock<Signature> =
    LazyLock::new(|| Signature::variadic_any(Volatility::Immutable));

pub(super) enum Method {
    Total(Total),
    Gather(Arc<Gathering>),
}

/// Two with the same name and result type count as the same function.
pub(super) fn own(name: String, result: &ColumnType, method: Method) -> Arc<AggregateUDF> {
    let own = Own { name, result: arrow_type(result), method, origin: Origin::next() };
    Arc::new(AggregateUDF::new_from_impl(own))
}

pub(in crate::sql) fn aggregate_origin(function: &AggregateUDF) -> Option<&Origin> {
    function.inner().downcast_ref::<Own>()?.origin.as_ref()
}

pub(super) fn state_fields(name: &str, types: &[DataType]) -> Vec<FieldRef> {
    let field =
        |(index, it): (_, &DataType)| Field::new(format!("{name}[{index}]"), it.clone(), true);
    types.iter().enumerate().map(field).map(Arc::new).collect()
}

struct Own {
    name: String,
    result: DataType,
    method: Method,
    origin: Option<Origin>,
}

impl AggregateUDFImpl for Own {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &ANY
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.result.clone())
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        Ok(match self.method {
            Method::Total(_) => state_fields(args.name, &total::STATE),
            Method::Gather(_) => state_fields(args.name, &gather::STATE),
        })
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(match &self.method {
            Method::Total(total) => Box::new(total.of_all()),
            Method::Gather(gathering) => Box::new(Frame::growing(gathering.clone())),
        })
    }

    fn create_sliding_accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        match &self.method {
            Method::Total(_) => self.accumulator(args),
            Method::Gather(gathering) => Ok(Box::new(Frame::moving(gathering.clone()))),
        }
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(match &self.method {
            Method::Total(total) => Box::new(total.of_groups()),
            Method::Gather(gathering) => Box::new(Piles::new(gathering.clone())),
        })
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }

    fn default_value(&self, data_type: &DataType) -> Result<ScalarValue> {
        match &self.method {
            Method::Total(_) => ScalarValue::try_from(data_type),
            Method::Gather(gathering) => Frame::growing(gathering.clone()).evaluate(),
        }
    }
}

impl PartialEq for Own {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.result == other.result
    }
}

impl Eq for Own {}

impl Hash for Own {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl fmt::Debug for Own {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
