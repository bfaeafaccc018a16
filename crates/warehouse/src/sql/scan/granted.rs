//! A row filter as a function, for rows that are computed from a scan.

use std::{
    fmt,
    hash::{Hash, Hasher},
    sync::{Arc, LazyLock},
};

use arrow::datatypes::DataType;
use datafusion::{
    error::Result,
    logical_expr::{
        ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
    },
};

use crate::sql::{errors::carry, row_filter::RowFilter};

/// Takes the filter's columns, and then any one more.
pub(in crate::sql) struct Granted(pub Arc<RowFilter>);

impl Granted {
    pub fn function(filter: Arc<RowFilter>) -> ScalarUDF {
        ScalarUDF::new_from_impl(Self(filter))
    }
}

impl ScalarUDFImpl for Granted {
    fn name(&self) -> &str {
        "granted"
    }

    fn signature(&self) -> &Signature {
        static ANY: LazyLock<Signature> =
            LazyLock::new(|| Signature::variadic_any(Volatility::Volatile));
        &ANY
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let arrays = ColumnarValue::values_to_arrays(&call.args)?;
        let passes = self.0.passes(&arrays, arrays[0].len()).map_err(carry)?;
        Ok(ColumnarValue::Array(Arc::new(passes)))
    }
}

impl PartialEq for Granted {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Granted {}

impl Hash for Granted {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl fmt::Debug for Granted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
