//! Running SQL with our own types as its parameters and columns.

use headrace_api::{Result, problem::OrInternal};
use sqlx::{
    Any, AssertSqlSafe, Row as _,
    any::{AnyArguments, AnyRow},
    query::Query,
};

use super::{
    Db,
    value::{Parameter, Stored},
};

/// A statement and the values of its `$n` parameters. The text is a literal, which may name
/// constants in braces; whatever comes from a user is a parameter.
macro_rules! sql {
    ($text:literal $(, $value:expr)* $(,)?) => {
        $crate::store::Statement::new(format!($text))$(.bind(&$value))*
    };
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

    /// Tells how many rows it changed.
    pub(crate) async fn run(self, db: &mut Db) -> Result<u64> {
        Ok(self.0.execute(db).await.or_internal()?.rows_affected())
    }

    pub(crate) async fn all<T>(
        self,
        db: &mut Db,
        read: impl Fn(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let rows = self.0.fetch_all(db).await.or_internal()?;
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

pub(crate) struct Row(AnyRow);

impl Row {
    pub(crate) fn get<T: Stored>(&self, column: &str) -> Result<T> {
        T::from_raw(self.0.try_get(column).or_internal()?)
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
