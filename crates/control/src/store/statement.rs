//! Running SQL with our own types as its parameters and columns.

use headrace_api::{Problem, Result, Timestamp, problem::OrInternal};
use sqlx::{
    Any, Arguments as _, AssertSqlSafe, Row as _,
    any::{AnyArguments, AnyRow},
    query::Query,
};

use super::{
    Db,
    outage::answer,
    value::{Parameter, Stored},
};

/// A statement and the values of its `$n` parameters. The text is a literal, which may name
/// constants in braces; whatever comes from a user is a parameter.
macro_rules! sql {
    ($text:literal $(, $value:expr)* $(,)?) => {
        $crate::store::Statement::new(format!($text))$(.bind(&$value))*
    };
}

/// SQLite's time to prepare and bind a statement grows with the square of its parameters.
const MANY_VALUES: usize = 300;

fn marks(count: usize) -> Vec<String> {
    (1..=count).map(|number| format!("${number}")).collect()
}

#[must_use]
pub(crate) struct Statement(Query<'static, Any, AnyArguments>);

impl Statement {
    pub(crate) fn new(text: String) -> Self {
        Self(sqlx::query(AssertSqlSafe(text)))
    }

    pub(crate) fn bind<P: Parameter + ?Sized>(self, value: &P) -> Self {
        Self(self.0.bind(value.to_raw()))
    }

    /// Statements that between them cover all the values. Each is `start`, and then `IN (…)`.
    pub(crate) fn among<P: Parameter>(start: &str, values: &[P]) -> Vec<Self> {
        let statement = |values: &[P]| {
            let text = format!("{start} IN ({})", marks(values.len()).join(","));
            values.iter().fold(Self::new(text), Self::bind)
        };
        values.chunks(MANY_VALUES).map(statement).collect()
    }

    /// Tells how many rows it changed.
    pub(crate) async fn run(self, db: &mut Db) -> Result<u64> {
        Ok(answer(self.0.execute(db)).await?.rows_affected())
    }

    pub(crate) async fn all<T>(
        self,
        db: &mut Db,
        read: impl Fn(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let rows = answer(self.0.fetch_all(db)).await?;
        rows.into_iter().map(|row| read(&Row(row))).collect()
    }

    pub(crate) async fn first<T>(
        self,
        db: &mut Db,
        read: impl Fn(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(db, read).await?.into_iter().next())
    }

    /// The first column of each row.
    pub(crate) async fn column<T: Stored>(self, db: &mut Db) -> Result<Vec<T>> {
        self.all(db, |row| T::from_raw(row.0.try_get(0).or_internal()?)).await
    }

    /// The first column of the first row.
    pub(crate) async fn value<T: Stored>(self, db: &mut Db) -> Result<Option<T>> {
        Ok(self.column(db).await?.into_iter().next())
    }

    pub(crate) async fn count(self, db: &mut Db) -> Result<u64> {
        Ok(self.value(db).await?.unwrap_or_default())
    }
}

/// Many rows for one table, sent in few statements.
pub(crate) struct Inserts {
    into: &'static str,
    batches: Vec<Batch>,
}

#[derive(Default)]
pub(crate) struct Batch {
    rows: usize,
    values: AnyArguments,
    failure: Option<sqlx::error::BoxDynError>,
}

impl Inserts {
    const BATCH_ROWS: usize = 64;

    /// `into` names the table and its columns, as in SQL.
    pub(crate) fn new(into: &'static str) -> Self {
        Self { into, batches: Vec::new() }
    }

    /// Starts a row, to which the caller binds a value for each column.
    pub(crate) fn row(&mut self) -> &mut Batch {
        let is_full =
            |batch: &Batch| batch.rows == Self::BATCH_ROWS || batch.values.len() >= MANY_VALUES;
        if self.batches.last().is_none_or(is_full) {
            self.batches.push(Batch::default());
        }
        let batch = self.batches.last_mut().expect("there is one by now");
        batch.rows += 1;
        batch
    }

    pub(crate) async fn run(self, db: &mut Db, on_conflict: &str) -> Result<()> {
        let Self { into, batches } = self;
        for Batch { rows, values, failure } in batches {
            if let Some(failure) = failure {
                return Err(Problem::internal(failure));
            }
            let marks = marks(values.len());
            let rows: Vec<_> = marks.chunks(values.len() / rows).map(|row| row.join(",")).collect();
            let text = format!("INSERT INTO {into} VALUES ({}) {on_conflict}", rows.join("),("));
            Statement(sqlx::query_with(AssertSqlSafe(text), values)).run(db).await?;
        }
        Ok(())
    }
}

impl Batch {
    pub(crate) fn bind<P: Parameter + ?Sized>(&mut self, value: &P) -> &mut Self {
        if let Err(failure) = self.values.add(value.to_raw()) {
            self.failure = Some(failure);
        }
        self
    }
}

pub(crate) struct Row(AnyRow);

impl Row {
    pub(crate) fn get<T: Stored>(&self, column: &str) -> Result<T> {
        T::from_raw(self.0.try_get(column).or_internal()?)
    }

    pub(crate) fn optional_micros(&self, column: &str) -> Result<Option<Timestamp>> {
        Ok(self.get::<Option<_>>(column)?.map(|super::Micros(time)| time))
    }

    pub(crate) fn json<T: serde::de::DeserializeOwned>(&self, column: &str) -> Result<T> {
        self.get(column).map(|super::Json(value)| value)
    }

    pub(crate) fn optional_json<T: serde::de::DeserializeOwned>(
        &self,
        column: &str,
    ) -> Result<Option<T>> {
        Ok(self.get::<Option<_>>(column)?.map(|super::Json(value)| value))
    }
}
