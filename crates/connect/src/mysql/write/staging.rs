//! Checking rows in a temporary table, ahead of statements that can't be undone.

use headrace_api::{Problem, Result, sync::LoadMode};

use super::{
    columns::Written,
    insert::{Inserter, Pending},
    link::Link,
    literals,
    script::{Script, Shape},
};
use crate::{
    Staged,
    mysql::{
        errors,
        sql::{TAG, quote},
        table::{Name, Table},
    },
};

const ROW: &str = "headrace_row";
/// A copy reserves AUTO_INCREMENT values in powers of two, so this many leave no gap.
const COPY_ROWS: usize = 65_535;

pub struct Staging {
    name: Name,
    written: Written,
    mode: LoadMode,
    /// With those that were refused.
    rows: u64,
    /// Whether the target has rules that a temporary table can't have.
    has_other_rules: bool,
}

/// A table with the columns that the target will have after the script, if they can be foreseen.
pub async fn model(link: &mut Link, pre: &Script) -> Result<Option<Table>> {
    let rest = match pre.shape(&link.name, link.exists) {
        Shape::Unchanged => return link.table().await.map(Some),
        Shape::Created(rest) => rest,
        Shape::Unknown => return Ok(None),
    };
    let name = beside(link, "headrace_model");
    // It may have a foreign key, or need what an earlier statement makes.
    if !create(link, &name, &rest, true).await? {
        return Ok(None);
    }
    let definition = definition(link, &name).await?;
    let engine = definition.split_once("\n) ENGINE=").and_then(|(_, rest)| rest.split(' ').next());
    link.check_engine(engine).await?;
    link.describe(name).await.map(Some)
}

impl Staging {
    pub async fn fill(
        link: &mut Link,
        model: &Table,
        written: Written,
        mode: LoadMode,
        rows: &mut dyn Staged,
    ) -> Result<Self> {
        let (name, definition) =
            (beside(link, "headrace_staging"), definition(link, &model.name).await?);
        let settings = link.settings().await?;
        // A default may be a date that today's mode refuses.
        link.execute("SET sql_mode = 0").await?;
        create(link, &name, &lookalike(model, &definition, mode), false).await?;
        link.execute(&settings.restore()).await?;
        let list = format!("{}, {ROW}", written.list());
        let inserter = Inserter::new(&name, &list, &written, LoadMode::Insert, str::to_owned);
        let rows = literals::insert_all(link, inserter, &written, rows, true).await?;
        link.execute("COMMIT AND NO CHAIN NO RELEASE").await?;
        let has_other_rules =
            [" FOREIGN KEY (", "PARTITION BY"].iter().any(|rule| definition.contains(rule));
        Ok(Self { name, written, mode, rows, has_other_rules })
    }

    /// Tries the rows against the target's foreign keys and partitions, where the script just
    /// empties it: a DELETE does the same, and can be undone.
    pub async fn rehearse(
        &self,
        link: &mut Link,
        pre: &Script,
        rows: &mut dyn Staged,
    ) -> Result<()> {
        if !self.has_other_rules || !pre.only_truncates(&link.name) {
            return Ok(());
        }
        // Unlike TRUNCATE, it would cascade, and stumble over rows that refer to each other.
        link.execute("SET @headrace_checks = @@foreign_key_checks, foreign_key_checks = 0").await?;
        link.execute(&format!("DELETE {TAG} FROM {}", link.name.sql())).await?;
        link.execute("SET foreign_key_checks = @headrace_checks").await?;
        let refused = self.copy(link, rows).await?;
        link.execute("ROLLBACK AND NO CHAIN NO RELEASE").await?;
        for numbers in refused.chunks(10_000) {
            let numbers = numbers.iter().map(u64::to_string).collect::<Vec<_>>().join(",");
            link.execute(&format!("DELETE FROM {} WHERE {ROW} IN ({numbers})", self.name.sql()))
                .await?;
        }
        link.execute("COMMIT AND NO CHAIN NO RELEASE").await
    }

    pub async fn empty_into_target(&self, link: &mut Link, rows: &mut dyn Staged) -> Result<()> {
        let table = link.table().await?;
        for column in self.written.columns.iter().map(|column| &column.declared) {
            if table.column(&column.name).is_none_or(|now| now.full_type != column.full_type) {
                let name = &column.name;
                return Err(Problem::conflict(format!(
                    "The column `{name}` changed during the job."
                ))
                .fix("Run it again.")
                .field("target.pre_sql"));
            }
        }
        self.copy(link, rows).await.map(drop)
    }

    async fn copy(&self, link: &mut Link, rows: &mut dyn Staged) -> Result<Vec<u64>> {
        let settings = link.be_strict(self.written.has_instants()).await?;
        let (list, staged) =
            (self.written.list(), |name: &str| format!("{}.{name}", self.name.sql()));
        let mut inserter = Inserter::new(&link.name, &list, &self.written, self.mode, staged);
        let refused = inserter.insert(link, self, rows).await?;
        link.execute(&settings.restore()).await?;
        Ok(refused)
    }
}

impl Pending for Staging {
    fn count(&self) -> usize {
        self.rows as usize
    }

    fn number(&self, index: usize) -> u64 {
        index as u64
    }

    fn write(&self, start: usize, most: usize, sql: &mut String) -> usize {
        let (list, table, count) = (self.written.list(), self.name.sql(), most.min(COPY_ROWS));
        let range = format!("{ROW} >= {start} AND {ROW} < {}", start + count);
        *sql += &format!("SELECT {list} FROM {table} WHERE {range} ORDER BY {ROW}");
        count
    }
}

fn beside(link: &Link, table: &str) -> Name {
    Name { database: link.name.database.clone(), table: table.into() }
}

/// Tells whether the table was created. Only with `may_fail` can that be false.
async fn create(link: &mut Link, name: &Name, body: &str, may_fail: bool) -> Result<bool> {
    let sql = format!("CREATE {TAG} TEMPORARY TABLE {} {body}", name.sql());
    let Err(error) = link.attempt(&sql).await? else {
        return Ok(true);
    };
    match error.code() {
        Some(errors::DATABASE_DENIED | errors::TABLE_DENIED) => Err(Problem::unavailable(
            "A statement before the load can't be undone, so the rows are first checked in a \
             temporary table, which the account may not create.",
        )
        .fix("Grant it CREATE TEMPORARY TABLES, or empty the table with DELETE.")
        .field("target.pre_sql")),
        Some(code) if may_fail && !errors::is_passing(code) => Ok(false),
        _ => Err(link.failed(&error)),
    }
}

/// The server's own CREATE TABLE, which has a line for each column, key and constraint.
async fn definition(link: &mut Link, name: &Name) -> Result<String> {
    let settings = link.settings().await?;
    link.execute("SET sql_mode = 0, sql_quote_show_create = 1").await?;
    let rows = link.query(&format!("SHOW {TAG} CREATE TABLE {}", name.sql())).await?;
    link.execute(&settings.restore()).await?;
    Ok(rows.first().map(|row| row.text(1)).unwrap_or_default().into())
}

/// The body of a table that refuses the rows that the model would if it were empty.
///
/// `CREATE TABLE … LIKE` would fail on partitions and full-text keys, and has no place for the
/// rows' numbers.
fn lookalike(model: &Table, definition: &str, mode: LoadMode) -> String {
    let mut parts = vec![format!("{ROW} BIGINT NOT NULL PRIMARY KEY")];
    let counter = model.columns.iter().find(|column| column.auto_increment);
    let counter = counter.map(|column| (format!("{} ", quote(&column.name)), &column.full_type));
    let (lines, options) = definition.split_once("\n)").unwrap_or((definition, ""));
    for line in lines.lines().skip(1).map(|line| line.trim().trim_end_matches(',')) {
        let unique = line.strip_prefix("PRIMARY KEY").or(line.strip_prefix("UNIQUE KEY"));
        parts.extend(match (&counter, unique) {
            // The target gives the numbers.
            (Some((name, kind)), _) if line.starts_with(name) => Some(format!("{name}{kind} NULL")),
            (_, Some(key)) => (mode == LoadMode::Insert).then(|| format!("UNIQUE KEY{key}")),
            _ => {
                let is_check = line.starts_with("CONSTRAINT") && line.contains("` CHECK (");
                (line.starts_with('`') || is_check).then(|| line.into())
            }
        });
    }
    let options = options.split_once(" COMMENT=").map_or(options, |(before, _)| before);
    let is_text_option =
        |option: &&str| option.starts_with("CHARSET=") || option.starts_with("COLLATE=");
    let text_options: Vec<_> = options.split_whitespace().filter(is_text_option).collect();
    format!("({}) ENGINE=InnoDB {}", parts.join(",\n"), text_options.join(" "))
}
