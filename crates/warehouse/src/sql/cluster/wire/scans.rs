//! How a scan reads its files.

use std::sync::Arc;

use arrow::datatypes::{Fields, Schema};
use datafusion::{
    datasource::{
        physical_plan::parquet::{ParquetAccessPlan, RowGroupAccess},
        table_schema::TableSchema,
    },
    error::Result,
    physical_expr::projection::{ProjectionExpr, ProjectionExprs},
};
use parquet::arrow::arrow_reader::RowSelector;
use serde::{Deserialize, Serialize};

use super::Packed;
use crate::sql::cluster::files::{Keys, Reading};

#[derive(Serialize, Deserialize)]
pub(super) struct SentReading {
    stored: Packed,
    levels: Packed,
    computed: Packed,
    columns: Option<Vec<(Packed, String)>>,
    test: Option<Packed>,
    limit: Option<usize>,
    selections: Vec<Vec<RowGroup>>,
    keys: Keys,
}

#[derive(Serialize, Deserialize)]
enum RowGroup {
    Skipped,
    Read,
    /// How many rows each stretch has, and whether it is skipped.
    Stretches(Vec<(usize, bool)>),
}

impl SentReading {
    pub fn of(reading: &Reading) -> Result<Self> {
        let Reading { schema, columns, test, limit, selections, keys } = reading;
        let fields = |fields: &Fields| Packed::of_schema(&Schema::new(fields.clone()));
        let column = |it: &ProjectionExpr| -> Result<_> {
            Ok((Packed::of_expr(&it.expr)?, it.alias.to_string()))
        };
        let columns = columns.as_ref().map(|all| all.iter().map(column).collect::<Result<_>>());
        let selection = |it: &ParquetAccessPlan| it.inner().iter().map(RowGroup::of).collect();
        Ok(Self {
            stored: Packed::of_schema(schema.file_schema())?,
            levels: fields(schema.table_partition_cols())?,
            computed: fields(schema.virtual_columns())?,
            columns: columns.transpose()?,
            test: test.as_ref().map(Packed::of_expr).transpose()?,
            limit: *limit,
            selections: selections.iter().map(selection).collect(),
            keys: keys.clone(),
        })
    }

    pub fn reading(self) -> Result<Reading> {
        let schema = TableSchema::builder(Arc::new(self.stored.schema()?))
            .with_table_partition_cols(self.levels.schema()?.fields)
            .with_virtual_columns(self.computed.schema()?.fields)
            .build();
        let all = schema.table_schema();
        let column = |(expr, name): (Packed, String)| -> Result<_> {
            Ok(ProjectionExpr::new(expr.expr(all)?, name))
        };
        let columns = self.columns.map(|it| it.into_iter().map(column).collect::<Result<Vec<_>>>());
        let selection = |groups: Vec<RowGroup>| {
            ParquetAccessPlan::new(groups.into_iter().map(RowGroup::access).collect())
        };
        Ok(Reading {
            columns: columns.transpose()?.map(ProjectionExprs::new),
            test: self.test.map(|test| test.expr(all)).transpose()?,
            limit: self.limit,
            selections: self.selections.into_iter().map(selection).collect(),
            keys: self.keys,
            schema,
        })
    }
}

impl RowGroup {
    fn of(access: &RowGroupAccess) -> Self {
        match access {
            RowGroupAccess::Skip => Self::Skipped,
            RowGroupAccess::Scan => Self::Read,
            RowGroupAccess::Selection(rows) => {
                Self::Stretches(rows.iter().map(|it| (it.row_count, it.skip)).collect())
            }
        }
    }

    fn access(self) -> RowGroupAccess {
        match self {
            Self::Skipped => RowGroupAccess::Skip,
            Self::Read => RowGroupAccess::Scan,
            Self::Stretches(stretches) => {
                let selector = |(row_count, skip)| RowSelector { row_count, skip };
                RowGroupAccess::Selection(stretches.into_iter().map(selector).collect())
            }
        }
    }
}
