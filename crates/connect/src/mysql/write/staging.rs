//! Checking rows in a temporary table, ahead of statements that can't be undone.

use headrace_api::{Problem, Result, sync::LoadMode};

use super::{
    columns::Written,
    insert::{Inserter, Pending},
    link::Link,
    literals,
    model::{beside, create_as_shown, definition},
    script::Script,
};
use crate::{
    Staged,
    mysql::{
        sql::{TAG, literal, quote},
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

impl Staging {
    pub async fn fill(
        link: &mut Link,
        model: &Table,
        written: Written,
        mode: LoadMode,
        rows: &mut dyn Staged,
    ) -> Result<Self> {
        let (name, definition) =
            (beside(link, "headrace_staging"), definition(link, &model.name.sql()).await?);
        create_as_shown(link, &name, &lookalike(model, &definition, mode), false).await?;
        let list = format!("{}, {ROW}", written.list());
        let inserter = Inserter::new(&name, &list, &written, LoadMode::Insert, str::to_owned);
        let rows = literals::insert_all(link, inserter, &written, rows, true).await?;
        link.execute("COMMIT AND NO CHAIN NO RELEASE").await?;
        let has_other_rules =
            [" FOREIGN KEY (", "PARTITION BY"].iter().any(|rule| definition.contains(rule));
        Ok(Self { name, written, mode, rows, has_other_rules })
    }

    /// Tries the rows against the target's foreign keys, partitions and triggers, where the script
    /// just empties it: a DELETE does the same, and can be undone.
    pub async fn rehearse(
        &self,
        link: &mut Link,
        pre: &Script,
        rows: &mut dyn Staged,
    ) -> Result<()> {
        let Some(switches) = pre.beside_truncating(&link.name) else { return Ok(()) };
        if !self.has_other_rules && !has_triggers_to_try(link).await? {
            return Ok(());
        }
        // Unlike TRUNCATE, it would cascade, and stumble over rows that refer to each other.
        link.execute("SET @headrace_checks = @@foreign_key_checks, foreign_key_checks = 0").await?;
        link.execute(&format!("DELETE {TAG} FROM {}", link.name.sql())).await?;
        link.execute("SET foreign_key_checks = @headrace_checks").await?;
        for switch in switches {
            link.execute(switch).await?;
        }
        let refused = self.copy(link, rows).await?;
        link.execute("ROLLBACK AND NO CHAIN NO RELEASE").await?;
        link.execute("SET foreign_key_checks = @headrace_checks").await?;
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

/// Whether a trigger may refuse rows. One for DELETE would run where TRUNCATE runs none, and what
/// one writes to a table without transactions would stay.
async fn has_triggers_to_try(link: &mut Link) -> Result<bool> {
    let (database, table) = (literal(&link.name.database), literal(&link.name.table));
    let sql = format!(
        "SELECT event_manipulation FROM information_schema.TRIGGERS \
         WHERE event_object_schema = {database} AND event_object_table = {table} \
           AND NOT EXISTS (SELECT 1 FROM information_schema.TABLES \
             WHERE table_schema = {database} AND engine <> 'InnoDB')"
    );
    let events = link.query(&sql).await?;
    let has = |event| events.iter().any(|row| row.text(0) == event);
    Ok(has("INSERT") && !has("DELETE"))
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
