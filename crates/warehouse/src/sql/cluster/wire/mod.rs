//! The form in which our steps and functions travel inside DataFusion's and Ballista's messages.

mod functions;
mod recipes;
mod scans;
mod steps;

use std::{
    fmt::Display,
    sync::{Arc, LazyLock},
};

use arrow::datatypes::Schema;
use ballista_core::serde::BallistaPhysicalExtensionCodec;
use base64::{Engine, prelude::BASE64_STANDARD};
use datafusion::{
    common::internal_datafusion_err,
    error::{DataFusionError, Result},
    execution::TaskContext,
    logical_expr::{AggregateUDF, ScalarUDF, WindowUDF},
    physical_expr::PhysicalExpr,
};
use datafusion_proto::{
    physical_plan::{
        AsExecutionPlan, PhysicalExtensionCodec, PhysicalProtoConverterExtension,
        from_proto::parse_physical_expr, to_proto::serialize_physical_expr,
    },
    protobuf::{self, PhysicalPlanNode},
};
use headrace_api::Problem;
use prost::Message;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use self::functions::{Aggregate, Scalar, Window};
use super::{Plan, setback::Setback};

/// Another version may bind a function in another way.
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Every function says what it is, so none is looked up in a context.
static CONTEXT: LazyLock<TaskContext> = LazyLock::new(TaskContext::default);

#[derive(Debug, Default)]
pub(super) struct Codec {
    ballista: BallistaPhysicalExtensionCodec,
}

impl Codec {
    pub fn write(&self, plan: Plan) -> Result<Vec<u8>> {
        Ok(PhysicalPlanNode::try_from_physical_plan(plan, self)?.encode_to_vec())
    }

    pub fn read(&self, bytes: &[u8]) -> Result<Plan> {
        PhysicalPlanNode::decode(bytes).map_err(damaged)?.try_into_physical_plan(&CONTEXT, self)
    }
}

impl PhysicalExtensionCodec for Codec {
    fn try_encode(
        &self,
        step: Plan,
        bytes: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        self.write_step(step, bytes, converter)
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Plan],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Plan> {
        self.read_step(bytes, inputs, context, converter)
    }

    fn try_encode_udf(&self, function: &ScalarUDF, bytes: &mut Vec<u8>) -> Result<()> {
        write_head(&Scalar::of(function)?, bytes)
    }

    fn try_decode_udf(&self, name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
        read_head::<Scalar>(bytes)?.0.function(name)
    }

    fn try_encode_udaf(&self, function: &AggregateUDF, bytes: &mut Vec<u8>) -> Result<()> {
        write_head(&Aggregate::of(function)?, bytes)
    }

    fn try_decode_udaf(&self, name: &str, bytes: &[u8]) -> Result<Arc<AggregateUDF>> {
        read_head::<Aggregate>(bytes)?.0.function(name)
    }

    fn try_encode_udwf(&self, function: &WindowUDF, bytes: &mut Vec<u8>) -> Result<()> {
        write_head(&Window::of(function)?, bytes)
    }

    fn try_decode_udwf(&self, name: &str, bytes: &[u8]) -> Result<Arc<WindowUDF>> {
        read_head::<Window>(bytes)?.0.function(name)
    }
}

/// A line with our version and a line of JSON. Other bytes may follow.
fn write_head(head: &impl Serialize, bytes: &mut Vec<u8>) -> Result<()> {
    let json = serde_json::to_string(head).map_err(damaged)?;
    bytes.extend(format!("{VERSION}\n{json}\n").into_bytes());
    Ok(())
}

fn read_head<T: DeserializeOwned>(bytes: &[u8]) -> Result<(T, &[u8])> {
    let mut lines = bytes.splitn(3, |&byte| byte == b'\n');
    if lines.next() != Some(VERSION.as_bytes()) {
        let problem = Problem::unavailable(format!("The cluster runs another version, {VERSION}."))
            .fix("Start its scheduler and executors from the server's version of headrace.");
        return Err(Setback::Failed(problem).sent());
    }
    // The parser's words might quote a key.
    let head = serde_json::from_slice(lines.next().unwrap_or_default());
    Ok((head.map_err(|error| damaged(error.column()))?, lines.next().unwrap_or_default()))
}

fn damaged(cause: impl Display) -> DataFusionError {
    internal_datafusion_err!("a plan can't be read or written ({cause})")
}

/// One of DataFusion's messages inside our JSON.
#[derive(Serialize, Deserialize)]
struct Packed(String);

impl Packed {
    fn of(message: &impl Message) -> Self {
        Self(BASE64_STANDARD.encode(message.encode_to_vec()))
    }

    fn message<T: Message + Default>(&self) -> Result<T> {
        T::decode(&*BASE64_STANDARD.decode(&self.0).map_err(damaged)?).map_err(damaged)
    }

    fn of_schema(schema: &Schema) -> Result<Self> {
        Ok(Self::of(&protobuf::Schema::try_from(schema).map_err(damaged)?))
    }

    fn schema(&self) -> Result<Schema> {
        Schema::try_from(&self.message::<protobuf::Schema>()?).map_err(damaged)
    }

    fn of_expr(expr: &Arc<dyn PhysicalExpr>) -> Result<Self> {
        Ok(Self::of(&serialize_physical_expr(expr, &Codec::default())?))
    }

    fn expr(&self, schema: &Schema) -> Result<Arc<dyn PhysicalExpr>> {
        parse_physical_expr(&self.message()?, &CONTEXT, schema, &Codec::default())
    }
}
