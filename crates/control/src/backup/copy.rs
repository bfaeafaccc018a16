//! Copying metadata, as of one moment, from either store to either store. No table is named here.

use std::{fs::File, path::Path};

use futures::TryStreamExt;
use headrace_api::{Problem, Result, problem::OrInternal};
use sqlx::{
    Arguments, AssertSqlSafe, Connection, Row,
    any::{AnyArguments, AnyRow},
    migrate::Migrator,
};

use super::{
    Arrival,
    metadata::{self, LEDGER, Metadata, cannot_write, create_private},
};
use crate::store::{Db, MIGRATIONS, Statement};

/// One statement takes about this many values, or this many bytes of text.
const BATCH_VALUES: usize = 300;
const BATCH_BYTES: usize = 4 << 20;

struct Column {
    name: String,
    /// Otherwise it is TEXT.
    is_number: bool,
}

impl Metadata {
    /// Writes it to an SQLite file, and syncs that. Servers may be using it meanwhile.
    pub async fn save_as(&mut self, file: &Path) -> Result<()> {
        if self.is_postgres {
            let mut copy = Metadata::create(file).await?;
            self.copy_to(&mut copy, None).await?;
            copy.close().await?;
        } else {
            create_private(file)?;
            let vacuum = sqlx::query("VACUUM INTO $1").bind(file.to_string_lossy().into_owned());
            vacuum.execute(&mut self.db).await.map_err(|cause| cannot_write(file, cause))?;
        }
        File::open(file).and_then(|file| file.sync_all()).map_err(|cause| cannot_write(file, cause))
    }

    /// Fills an empty database in one transaction. With an arrival, the copy is also brought up to
    /// this version and made fit for its new place. Without, it is exact.
    pub async fn copy_to(&mut self, target: &mut Self, arrival: Option<&Arrival>) -> Result<()> {
        target.require_empty().await?;
        let (from_postgres, to_postgres) = (self.is_postgres, target.is_postgres);
        if !to_postgres {
            // Tables come in no order, and the source has kept their references right.
            target.execute("PRAGMA foreign_keys = OFF").await?;
        }
        let begin = self.either("BEGIN", "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
        let mut from = self.db.begin_with(begin).await.or_internal()?;
        let mut to = target.db.begin().await.or_internal()?;

        let applied = metadata::migrations(&mut from, from_postgres).await?;
        let same = MIGRATIONS.iter().filter(|migration| applied.contains(&migration.version));
        Migrator::with_migrations(same.cloned().collect()).run(&mut *to).await.map_err(refused)?;
        let references = if to_postgres { lift_references(&mut to).await? } else { Vec::new() };
        for table in metadata::tables(&mut to, to_postgres).await? {
            if table != LEDGER {
                let columns = columns(&mut to, to_postgres, &table).await?;
                copy_rows(&mut from, &mut to, &table, &columns).await?;
                if to_postgres {
                    run(&mut to, format!("ANALYZE \"{table}\"")).await?;
                }
            }
        }
        for statement in references {
            run(&mut to, statement).await?;
        }
        from.rollback().await.or_internal()?;
        if let Some(arrival) = arrival.filter(|_| to_postgres) {
            arrival.settle(&mut to).await?;
        }
        to.commit().await.map_err(refused)?;
        if let Some(arrival) = arrival.filter(|_| !to_postgres) {
            // SQLite turns references on only between transactions. Its file is still a draft.
            target.execute("PRAGMA foreign_keys = ON").await?;
            target.settle(arrival).await?;
        }
        Ok(())
    }
}

/// Drops PostgreSQL's foreign keys, and gives the statements that add and check them again.
async fn lift_references(db: &mut Db) -> Result<Vec<String>> {
    let keys = sql!(
        "SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname) AS lift,
           format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname,
             pg_get_constraintdef(pg_constraint.oid)) AS put_back
         FROM pg_constraint JOIN pg_namespace ON pg_namespace.oid = connamespace
         WHERE contype = 'f' AND nspname = current_schema()"
    );
    let keys: Vec<(String, String)> =
        keys.all(db, |row| Ok((row.get("lift")?, row.get("put_back")?))).await?;
    let (lift, put_back): (Vec<_>, Vec<_>) = keys.into_iter().unzip();
    run(db, lift.join(";")).await.map(|()| put_back)
}

async fn columns(db: &mut Db, is_postgres: bool, table: &str) -> Result<Vec<Column>> {
    let columns = match is_postgres {
        true => sql!(
            "SELECT attname::text AS name, atttypid::regtype::text AS type FROM pg_attribute
             WHERE attrelid = quote_ident($1)::regclass AND attnum > 0 AND NOT attisdropped",
            table
        ),
        false => sql!("SELECT name, type FROM pragma_table_info($1)", table),
    };
    let read = |row: &crate::store::Row| {
        let is_number = row.get::<String>("type")?.eq_ignore_ascii_case("bigint");
        Ok(Column { name: row.get("name")?, is_number })
    };
    columns.all(db, read).await
}

async fn copy_rows(from: &mut Db, to: &mut Db, table: &str, columns: &[Column]) -> Result<()> {
    let names = Vec::from_iter(columns.iter().map(|column| format!("\"{}\"", column.name)));
    let names = names.join(", ");
    // A migration may have put some there.
    Statement::new(format!("DELETE FROM \"{table}\"")).run(to).await?;
    let insert = format!("INSERT INTO \"{table}\" ({names})");
    let select = format!("SELECT {names} FROM \"{table}\"");
    let mut rows = sqlx::query(AssertSqlSafe(select)).fetch(from);
    let mut batch = Batch::default();
    while let Some(row) = rows.try_next().await.map_err(refused)? {
        batch.add(&row, columns).map_err(refused)?;
        if batch.values.len() >= BATCH_VALUES || batch.bytes >= BATCH_BYTES {
            std::mem::take(&mut batch).send(to, &insert).await?;
        }
    }
    if batch.rows.is_empty() { Ok(()) } else { batch.send(to, &insert).await }
}

#[derive(Default)]
struct Batch {
    /// Each row's marks, such as `($3,$4)`.
    rows: Vec<String>,
    values: AnyArguments,
    bytes: usize,
}

impl Batch {
    fn add(&mut self, row: &AnyRow, columns: &[Column]) -> Result<(), sqlx::error::BoxDynError> {
        let mut marks = Vec::new();
        for (place, column) in columns.iter().enumerate() {
            if column.is_number {
                self.values.add(row.try_get::<Option<i64>, _>(place)?)?;
            } else {
                let text: Option<String> = row.try_get(place)?;
                self.bytes += text.as_ref().map_or(0, String::len);
                self.values.add(text)?;
            }
            marks.push(format!("${}", self.values.len()));
        }
        self.rows.push(format!("({})", marks.join(",")));
        Ok(())
    }

    async fn send(self, db: &mut Db, insert: &str) -> Result<()> {
        let text = AssertSqlSafe(format!("{insert} VALUES {}", self.rows.join(",")));
        sqlx::query_with(text, self.values).execute(db).await.map(drop).map_err(refused)
    }
}

async fn run(db: &mut Db, script: String) -> Result<()> {
    sqlx::raw_sql(AssertSqlSafe(script)).execute(db).await.map(drop).map_err(refused)
}

fn refused(cause: impl std::fmt::Display) -> Problem {
    Problem::unavailable(format!("The metadata can't be copied: {cause}."))
        .fix("Check that the target has room, and that its account may create tables.")
}
