//! Lambdas, whose bodies are planned like any expression and run over a batch of elements.

use std::{cell::RefCell, sync::Arc, vec};

use arrow::{
    array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array, new_empty_array},
    compute::{concat, take},
    datatypes::{DataType, Field, SchemaRef},
};
use datafusion::{
    common::{DFSchema, tree_node::TreeNode},
    error::Result as EngineResult,
    logical_expr::{
        Expr, ExprSchemable, execution_props::ExecutionProps,
        physical_planning_context::PhysicalPlanningContext, simplify::SimplifyContext,
    },
    optimizer::simplify_expressions::ExprSimplifier,
    physical_expr::{PhysicalExpr, create_physical_expr},
};
use headrace_api::{Problem, Result, table::ColumnType, words::count};

use super::{
    Typed,
    kernel::{fingerprint, laid_out},
    recipe::note_answer,
};
use crate::{
    sql::{
        errors::Planned,
        plan::{guard_expression, in_turn},
    },
    types::{arrow_type, column_type},
};

/// About how much of the captured columns is copied at once, to stand beside each element.
const COPIED_BYTES: usize = 32 << 20;
const BATCH_ROWS: usize = 8192;

/// A lambda whose parameters have no types yet.
pub(in crate::sql) enum Lambda<'a> {
    Written(WrittenLambda<'a>),
    /// Gives in turn what the lambdas of its call gave in the process that planned them.
    Recalled(&'a RefCell<vec::IntoIter<Answer>>),
}

#[derive(Clone)]
pub(in crate::sql) enum Answer {
    Kind(Option<ColumnType>),
    Body(Body),
}

pub(in crate::sql) struct WrittenLambda<'a> {
    pub parameters: Vec<String>,
    /// The columns around it.
    pub outer: &'a DFSchema,
    /// Plans the body over the parameters and those columns.
    pub plan: Box<Plan<'a>>,
}

type Plan<'a> = dyn Fn(&DFSchema) -> Result<Typed> + 'a;

/// A lambda that is ready to run.
#[derive(Clone)]
pub(in crate::sql) struct Body {
    pub kind: ColumnType,
    /// The columns that it reads besides its parameters.
    pub captures: Vec<Expr>,
    pub is_random: bool,
    /// Tells it from other lambdas.
    pub fingerprint: u64,
    pub schema: SchemaRef,
    pub physical: Arc<dyn PhysicalExpr>,
}

impl Lambda<'_> {
    /// The type that it gives for parameters of these.
    pub fn kind(&self, kinds: &[&ColumnType]) -> Result<Option<ColumnType>> {
        match self.answer(|it| Ok(Answer::Kind((it.plan)(&it.schema(kinds)?)?.kind)))? {
            Answer::Kind(kind) => Ok(kind),
            Answer::Body(_) => Err(forgotten()),
        }
    }

    /// Plans it for parameters of these types. `finish` converts what the body gives.
    pub fn body(
        &self,
        kinds: &[&ColumnType],
        finish: impl FnOnce(Typed) -> Result<Expr>,
    ) -> Result<Body> {
        match self.answer(|it| it.body(kinds, finish).map(Answer::Body))? {
            Answer::Body(body) => Ok(body),
            Answer::Kind(_) => Err(forgotten()),
        }
    }

    fn answer(&self, plan: impl FnOnce(&WrittenLambda) -> Result<Answer>) -> Result<Answer> {
        let answer = match self {
            Self::Written(lambda) => plan(lambda)?,
            Self::Recalled(answers) => answers.borrow_mut().next().ok_or_else(forgotten)?,
        };
        note_answer(answer.clone());
        Ok(answer)
    }
}

fn forgotten() -> Problem {
    Problem::internal("a lambda's recipe is damaged")
}

impl WrittenLambda<'_> {
    fn body(
        &self,
        kinds: &[&ColumnType],
        finish: impl FnOnce(Typed) -> Result<Expr>,
    ) -> Result<Body> {
        let schema = self.schema(kinds)?;
        let mut expr = finish((self.plan)(&schema)?)?;
        if expr.get_type(&schema).planned()? == DataType::Null {
            expr = expr.cast_to(&DataType::Utf8, &schema).planned()?;
        }
        let Typed { expr, kind } = Typed::of(expr, &schema)?;
        let spans_rows =
            |expr: &Expr| Ok(matches!(expr, Expr::AggregateFunction(_) | Expr::WindowFunction(_)));
        if expr.exists(spans_rows).planned()? {
            return Err(Problem::invalid("A lambda can't hold an aggregate or a window function.")
                .fix("Compute it in a subquery."));
        }
        let mut used: Vec<_> = (0..kinds.len()).collect();
        for column in expr.column_refs() {
            used.push(schema.index_of_column(column).planned()?);
        }
        used.sort_unstable();
        used.dedup();
        let fields = used.iter().map(|&index| schema.qualified_field(index));
        let captures = fields.clone().skip(kinds.len()).map(Expr::from).collect();
        let fields = fields.map(|(table, field)| (table.cloned(), field.clone())).collect();
        let schema = DFSchema::new_with_metadata(fields, Default::default()).planned()?;
        Ok(Body {
            kind: kind.unwrap_or_default(),
            captures,
            is_random: expr.is_volatile(),
            fingerprint: fingerprint((&self.parameters, &expr)),
            physical: executable(expr, &schema, in_turn)?,
            schema: schema.inner().clone(),
        })
    }

    /// The parameters, then the columns that they don't hide, as a kernel hands them over.
    fn schema(&self, kinds: &[&ColumnType]) -> Result<DFSchema> {
        if self.parameters.len() != kinds.len() {
            let (wanted, given) = (count(kinds.len() as u64, "parameter"), self.parameters.len());
            return Err(Problem::invalid(format!("The lambda must have {wanted}, not {given}.")));
        }
        let field = |name: &str, layout| Arc::new(Field::new(name, layout, true));
        let own = self
            .parameters
            .iter()
            .zip(kinds)
            .map(|(name, kind)| (None, field(name, arrow_type(kind))));
        let outer = self.outer.iter().filter(|(_, it)| !self.parameters.contains(it.name()));
        let outer = outer.map(|(table, it)| {
            let layout = column_type(it.data_type()).map(|kind| arrow_type(&kind));
            (table.cloned(), field(it.name(), layout.unwrap_or_else(|| it.data_type().clone())))
        });
        DFSchema::new_with_metadata(own.chain(outer).collect(), Default::default()).planned()
    }
}

impl Body {
    /// Runs once for each entry of `rows`, which names the row of `captured` that goes with it.
    pub fn run(
        &self,
        parameters: &[&ArrayRef],
        captured: &[ArrayRef],
        rows: &UInt32Array,
    ) -> Result<ArrayRef> {
        let layout = arrow_type(&self.kind);
        let row_bytes: usize =
            captured.iter().map(|it| it.get_buffer_memory_size() / it.len().max(1)).sum();
        let step = (COPIED_BYTES / row_bytes.max(1)).clamp(1, BATCH_ROWS);
        let part = |start: usize| -> EngineResult<ArrayRef> {
            let rows = rows.slice(start, step.min(rows.len() - start));
            let mut columns: Vec<_> =
                parameters.iter().map(|it| it.slice(start, rows.len())).collect();
            for column in captured {
                columns.push(take(column, &rows, None)?);
            }
            let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
            let batch = RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?;
            laid_out(self.physical.evaluate(&batch)?.into_array(rows.len())?, &layout)
        };
        let parts: Vec<_> =
            (0..rows.len()).step_by(step).map(part).collect::<EngineResult<_>>().planned()?;
        if parts.is_empty() {
            return Ok(new_empty_array(&layout));
        }
        let parts: Vec<&dyn Array> = parts.iter().map(AsRef::as_ref).collect();
        concat(&parts).map_err(Into::into).planned()
    }
}

/// Makes an expression ready to run outside a query. `guard` sees it once it is simplified.
pub(in crate::sql) fn executable(
    expr: Expr,
    schema: &DFSchema,
    guard: fn(Expr) -> Expr,
) -> Result<Arc<dyn PhysicalExpr>> {
    let context = SimplifyContext::builder().with_schema(Arc::new(schema.clone())).build();
    let simplifier = ExprSimplifier::new(context);
    let expr = simplifier.coerce(expr, schema).and_then(|expr| simplifier.simplify(expr));
    let expr = expr.map(guard).and_then(guard_expression).planned()?.data;
    create_physical_expr(&expr, schema, &ExecutionProps::new(), &PhysicalPlanningContext::default())
        .planned()
}
