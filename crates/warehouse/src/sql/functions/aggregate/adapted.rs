//! Gives any aggregate DISTINCT, and windows whose start moves.

use std::{mem, sync::Arc};

use arrow::{
    array::{ArrayRef, new_empty_array},
    compute::SortOptions,
    datatypes::{DataType, FieldRef, Schema},
};
use datafusion::{
    common::ScalarValue,
    error::Result,
    logical_expr::{
        Accumulator, AggregateUDF, AggregateUDFImpl, GroupsAccumulator, Signature,
        function::{AccumulatorArgs, StateFieldsArgs},
        utils::AggregateOrderSensitivity,
    },
    physical_expr::{
        aggregate::{AggregateExprBuilder, AggregateFunctionExpr},
        expressions::Column,
    },
};

use super::{
    gather::{self, Frame, Gathering, Options, Piles},
    own::{ANY, state_fields},
};

#[derive(Debug, PartialEq, Eq, Hash)]
pub(in crate::sql) struct Adapted(pub Arc<AggregateUDF>);

impl Adapted {
    /// The function without DISTINCT, from which to make accumulators later.
    fn plain(&self, args: &AccumulatorArgs) -> Result<AggregateFunctionExpr> {
        let fields = args.expr_fields.iter().enumerate();
        let columns = fields.map(|(index, field)| Arc::new(Column::new(field.name(), index)) as _);
        AggregateExprBuilder::new(self.0.clone(), columns.collect())
            .schema(Arc::new(Schema::new(args.expr_fields.to_vec())))
            .with_ignore_nulls(args.ignore_nulls)
            .alias(args.name)
            .build()
    }

    fn distinct(&self, args: &AccumulatorArgs) -> Result<Arc<Gathering>> {
        let plain = self.plain(args)?;
        let columns = vec![(args.expr_fields[0].data_type().clone(), SortOptions::default())];
        let options = Options { distinct: true, ..Options::default() };
        Ok(Gathering::new(columns, options, None, move |spans, columns| {
            if spans.rows() == 0 {
                return Ok(new_empty_array(plain.field().data_type()));
            }
            let results = spans.iter().flatten().map(|span| {
                let mut accumulator = plain.create_accumulator()?;
                accumulator.update_batch(&[columns[0].slice(span.start, span.len())])?;
                accumulator.evaluate()
            });
            ScalarValue::iter_to_array(results.collect::<Result<Vec<_>>>()?)
        }))
    }
}

impl AggregateUDFImpl for Adapted {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        &ANY
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.0.return_type(types)
    }

    fn return_field(&self, fields: &[FieldRef]) -> Result<FieldRef> {
        self.0.return_field(fields)
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        match args.is_distinct {
            true => Ok(state_fields(args.name, &gather::STATE)),
            false => self.0.state_fields(args),
        }
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        match args.is_distinct {
            true => Ok(Box::new(Frame::growing(self.distinct(&args)?))),
            false => self.0.accumulator(args),
        }
    }

    fn create_sliding_accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        if args.is_distinct {
            return Ok(Box::new(Frame::moving(self.distinct(&args)?)));
        }
        let plain = self.plain(&args)?;
        let newer = plain.create_accumulator()?;
        Ok(Box::new(Queue { plain, older: Vec::new(), newer, newer_rows: Vec::new() }))
    }

    fn groups_accumulator_supported(&self, args: AccumulatorArgs) -> bool {
        args.is_distinct || self.0.groups_accumulator_supported(args)
    }

    fn create_groups_accumulator(
        &self,
        args: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        match args.is_distinct {
            true => Ok(Box::new(Piles::new(self.distinct(&args)?))),
            false => self.0.create_groups_accumulator(args),
        }
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }
}

/// A moving frame as two stacks, at a constant cost for each row.
///
/// Taking a row's value out again would leave its rounding error, or its NaN, in every later result.
#[derive(Debug)]
struct Queue {
    plain: AggregateFunctionExpr,
    /// The state of the older rows from each one on. The oldest is last.
    older: Vec<Vec<ScalarValue>>,
    newer: Box<dyn Accumulator>,
    newer_rows: Vec<Vec<ArrayRef>>,
}

impl Queue {
    fn age(&mut self) -> Result<()> {
        self.newer = self.plain.create_accumulator()?;
        for batch in mem::take(&mut self.newer_rows).into_iter().rev() {
            for row in (0..batch[0].len()).rev() {
                let mut accumulator = self.plain.create_accumulator()?;
                let values: Vec<_> = batch.iter().map(|values| values.slice(row, 1)).collect();
                accumulator.update_batch(&values)?;
                self.older.last().map_or(Ok(()), |later| merge(&mut *accumulator, later))?;
                self.older.push(accumulator.state()?);
            }
        }
        Ok(())
    }
}

fn merge(accumulator: &mut dyn Accumulator, state: &[ScalarValue]) -> Result<()> {
    accumulator.merge_batch(&state.iter().map(ScalarValue::to_array).collect::<Result<Vec<_>>>()?)
}

impl Accumulator for Queue {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.newer_rows.push(values.to_vec());
        self.newer.update_batch(values)
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        for _ in 0..values[0].len() {
            if self.older.is_empty() {
                self.age()?;
            }
            self.older.pop();
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let mut all = self.plain.create_accumulator()?;
        self.older.last().map_or(Ok(()), |older| merge(&mut *all, older))?;
        merge(&mut *all, &self.newer.state()?)?;
        all.evaluate()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        datafusion::common::internal_err!("a window's frame is never split")
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        self.state().map(drop)
    }

    fn size(&self) -> usize {
        let older = self.older.len() * self.older.first().map_or(0, ScalarValue::size_of_vec);
        size_of_val(self) + older + self.newer.size() + size_of_val(&*self.newer_rows)
    }
}
