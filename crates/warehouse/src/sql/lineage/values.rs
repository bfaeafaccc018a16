//! The origins of a step's expressions.

use std::mem;

use datafusion::{
    common::{
        DFSchema,
        tree_node::{TreeNode, TreeNodeRecursion},
    },
    logical_expr::{Expr, ExprSchemable},
};
use headrace_api::{
    Result,
    lineage::Derivation::{Computed, Copied},
};

use super::{
    Origins, Sources,
    walk::{Step, sources},
};
use crate::sql::{
    errors::{Planned, carry},
    plan::forms::unfenced,
    scan::is_mask,
};

impl Step<'_> {
    pub(super) fn decide<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e Expr>,
    ) -> Result<Vec<Origins>> {
        let values = self.values(exprs)?;
        self.deciding.extend(values.iter().flat_map(|origins| origins.0.keys().cloned()));
        Ok(values)
    }

    pub(super) fn values<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e Expr>,
    ) -> Result<Vec<Origins>> {
        exprs.into_iter().map(|expr| self.value(expr)).collect()
    }

    fn value(&mut self, expr: &Expr) -> Result<Origins> {
        let (expr, mut origins) = (unfenced(expr), Origins::default());
        if let Expr::WindowFunction(call) = expr
            && !call.params.partition_by.is_empty()
        {
            // Like GROUP BY, its partitions only tell which rows go together.
            let mut call = call.clone();
            self.decide(&mem::take(&mut call.params.partition_by))?;
            return self.value(&Expr::WindowFunction(call));
        }
        if let Expr::Cast(cast) = expr
            && self.is_text(expr)
            && self.is_text(&cast.expr)
        {
            // From one of the engine's layouts of text to another.
            return self.value(&cast.expr);
        }
        // Lineage is the same whoever writes, so a mask counts as no step.
        if let Expr::ScalarFunction(call) = expr
            && is_mask(expr)
        {
            return self.value(&call.args[0]);
        }
        let is_copy = matches!(expr, Expr::Column(_) | Expr::ScalarSubquery(_));
        let step = if is_copy { Copied } else { Computed };
        let walked = expr.apply(|part| {
            for found in self.named_by(part).map_err(carry)? {
                origins.add(&found, step);
            }
            Ok(TreeNodeRecursion::Continue)
        });
        walked.planned().map(|_| origins)
    }

    fn is_text(&self, expr: &Expr) -> bool {
        let mut kinds = self.inputs.iter().filter_map(|(schema, _)| expr.get_type(*schema).ok());
        kinds.next().is_some_and(|kind| kind.is_string())
    }

    /// What a part of an expression reads by itself, without its operands.
    fn named_by(&mut self, part: &Expr) -> Result<Vec<Origins>> {
        let subquery = match part {
            Expr::Column(column) => {
                let find = |(schema, columns): &(&DFSchema, Vec<Origins>)| {
                    columns.get(schema.maybe_index_of_column(column)?).cloned()
                };
                let found: Vec<_> = self.inputs.iter().filter_map(find).collect();
                return Ok(if found.is_empty() { vec![self.everything()] } else { found });
            }
            Expr::Literal(value, _) => {
                let answers = self.tracer.latest_partitions();
                let origins = value.try_as_str().flatten().and_then(|text| answers.get(text));
                return Ok(origins.cloned().into_iter().collect());
            }
            Expr::ScalarSubquery(subquery) => subquery,
            Expr::InSubquery(test) => &test.subquery,
            Expr::SetComparison(test) => &test.subquery,
            Expr::Exists(test) => &test.subquery,
            _ => return Ok(Vec::new()),
        };
        let Sources { mut columns, deciding } = sources(self.tracer, &subquery.subquery)?;
        self.deciding.extend(deciding);
        columns.extend((!subquery.outer_ref_columns.is_empty()).then(|| self.everything()));
        Ok(columns)
    }
}
