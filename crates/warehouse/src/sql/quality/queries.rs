//! The rules' own queries. They run with the rights of the job, like any other.

use arrow::array::RecordBatch;
use chrono_tz::Tz;
use datafusion::sql::sqlparser::ast::Query;
use headrace_api::{
    Problem, ProblemKind, Result,
    job::{CheckOrder, RuleFinding},
    quality::{MAX_OFFENDERS, check_comparable, named_column},
    table::Column,
    words::count,
};

use super::{
    keys::{KeySet, Keys},
    shown_row,
    staged::{Staged, TablesRead},
    verdicts::{failed_if, finding, number},
};
use crate::{
    sql::{
        Session,
        plan::result_name,
        run::Sink,
        syntax::{self, Action},
    },
    types::column_type,
};

/// A word's place in a hash table that is about to grow, with room for the job's other needs.
const BYTES_FOR_A_WORD: u64 = 96;

pub(super) fn parse(sql: &str) -> Result<Box<Query>> {
    let mut statements = syntax::parse_script(sql)?.into_iter().map(|statement| statement.action);
    match (statements.next(), statements.next()) {
        (Some(Action::Query(query)), None) => Ok(query),
        _ => {
            Err(Problem::invalid("A rule's SQL is one query.").fix("Start it with SELECT or WITH."))
        }
    }
}

/// What a query has given.
struct Answer<S> {
    sink: S,
    columns: Vec<Column>,
}

impl Session<'_> {
    async fn answer<S: Sink>(
        &self,
        order: &CheckOrder,
        read: &TablesRead,
        sql: &str,
        sink: impl FnOnce(&[Column]) -> Result<S>,
    ) -> Result<Answer<S>> {
        let catalog = Staged::over(&self.catalog, order, read);
        let session = Session { schema: &order.state.table.schema, catalog, ..*self };
        let (engine, plan, _) = session.plan_alone(parse(sql)?).await?;
        let columns =
            Vec::from_iter(plan.schema().fields().iter().enumerate().map(|(index, field)| {
                let kind = column_type(field.data_type()).unwrap_or_default();
                Column::new(result_name(field.name(), index), kind)
            }));
        let sink = engine.drain(plan, sink(&columns)?, self.stop).await?;
        Ok(Answer { sink, columns })
    }

    pub(super) async fn ask(
        &self,
        order: &CheckOrder,
        read: &TablesRead,
        sql: &str,
        min: Option<f64>,
        max: Option<f64>,
    ) -> Result<RuleFinding> {
        let rows = FirstRows { zone: self.timezone, count: 0, first: Vec::new() };
        let Answer { sink, columns } = self.answer(order, read, sql, |_| Ok(rows)).await?;
        if min.is_none() && max.is_none() {
            let summary = format!("The query returns {}.", count(sink.count, "row"));
            let found = finding(failed_if(sink.count > 0), Some(sink.count as f64), summary);
            let columns = columns.into_iter().map(|column| column.name).collect();
            return Ok(RuleFinding { columns, offenders: sink.first, ..found });
        }
        let not_a_number = || {
            Problem::invalid("A query with bounds has to return one number.")
                .fix("Select one aggregate, or remove the bounds to count its rows.")
        };
        let [row] = &sink.first[..] else { return Err(not_a_number()) };
        let [value] = &row[..] else { return Err(not_a_number()) };
        let value =
            value.as_deref().map(str::parse::<f64>).transpose().map_err(|_| not_a_number())?;
        let allowed = min.unwrap_or(f64::NEG_INFINITY)..=max.unwrap_or(f64::INFINITY);
        let verdict = failed_if(value.is_none_or(|value| !allowed.contains(&value)));
        let summary = format!("The query returns {}.", value.map_or("NULL".into(), number));
        Ok(finding(verdict, value, summary))
    }

    /// The keys that `table` has in `theirs`.
    pub(super) async fn referenced(
        &self,
        order: &CheckOrder,
        read: &TablesRead,
        own: &[String],
        table: &str,
        theirs: &[String],
        keys: &Keys,
    ) -> Result<KeySet> {
        let quoted = |name: &str| format!("`{}`", name.replace('`', "``"));
        let list = Vec::from_iter(theirs.iter().map(|name| quoted(name))).join(", ");
        let sql = format!("SELECT {list} FROM {}", quoted(table));
        let gather = |found: &[Column]| {
            for (name, other) in own.iter().zip(found) {
                check_comparable(named_column(&order.state.table.definition, name)?, other)?;
            }
            let most = (self.memory_limit / BYTES_FOR_A_WORD) as usize;
            Ok(AllKeys { keys: keys.clone(), found: KeySet::default(), most })
        };
        // The places in a query that nobody wrote would only confuse.
        let answer = self.answer(order, read, &sql, gather).await;
        let answer = answer.map_err(|problem| Problem { position: None, ..problem })?;
        Ok(answer.sink.found)
    }
}

struct FirstRows {
    zone: Tz,
    count: u64,
    first: Vec<Vec<Option<String>>>,
}

impl Sink for FirstRows {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let wanted = batch.num_rows().min(MAX_OFFENDERS - self.first.len());
        self.first.extend((0..wanted).map(|row| shown_row(batch.columns(), row, self.zone)));
        self.count += batch.num_rows() as u64;
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

struct AllKeys {
    keys: Keys,
    found: KeySet,
    most: usize,
}

impl Sink for AllKeys {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.found.add(self.keys.of(batch.columns())?.valid());
        if self.found.words() > self.most {
            let message = "The other table has more keys than fit in a job's memory.";
            return Err(Problem::new(ProblemKind::TooLarge, message).fix(
                "Write it as a custom SQL rule with LEFT ANTI JOIN, which can use the disk.",
            ));
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}
