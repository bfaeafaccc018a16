//! What the statements in the log do to tables.

mod alter;
mod column;
mod create;
mod tokens;

pub use alter::{alter, may_drop_rows};
pub use create::{Created, create};
use headrace_api::stream::SourceTable;
pub use tokens::{Cursor, tokens};

/// Why a statement can't be followed, as the end of a sentence.
pub type Cause = String;

const NOT_UNDERSTOOD: &str = "a statement that is not understood has changed it";

/// The settings of the session that ran a statement.
#[derive(Default)]
pub struct Dialect {
    pub database: String,
    pub is_mariadb: bool,
    /// Whether the names of tables and databases ignore case.
    pub folds_names: bool,
    pub has_ansi_quotes: bool,
    pub has_escapes: bool,
    pub real_is_float: bool,
    pub empty_is_null: bool,
    /// Whether a value that doesn't fit fails the statement.
    pub is_strict: bool,
    /// Whether a TIMESTAMP is declared like any other column.
    pub has_plain_timestamps: bool,
    /// How many seconds its zone is ahead of UTC, if that is known and never changes.
    pub zone: Option<i32>,
    /// The server wrote the statement itself, so nothing that matters has an unusual spelling.
    pub is_canonical: bool,
}

impl Dialect {
    pub fn table(&self, database: &str, table: &str) -> SourceTable {
        let fold = |name: &str| if self.folds_names { name.to_lowercase() } else { name.into() };
        SourceTable { database: fold(database), table: fold(table) }
    }
}

/// The details are only read if the table matters.
pub enum Statement<'a> {
    Harmless,
    Create {
        table: SourceTable,
        replaces: bool,
        body: Cursor<'a>,
    },
    /// With `IGNORE`, it drops the rows that are in its way.
    Alter {
        table: SourceTable,
        ignores: bool,
        clauses: Cursor<'a>,
    },
    AddUnique(SourceTable),
    DropKey(SourceTable),
    Rename(Vec<(SourceTable, SourceTable)>),
    Truncate(SourceTable),
    Drop(Vec<SourceTable>),
    DropDatabase(String),
    /// Rows were changed, perhaps in these tables, and only the statement was logged.
    Write(Vec<SourceTable>),
    Unknown(Vec<SourceTable>),
}

impl<'a> Statement<'a> {
    pub fn read(mut sql: Cursor<'a>, dialect: &Dialect) -> Self {
        if sql.eat("SET STATEMENT") {
            sql = sql.after("FOR").unwrap_or(sql);
        }
        Self::known(sql, dialect).unwrap_or_else(|| Self::Unknown(sql.mentions(dialect)))
    }

    fn known(mut sql: Cursor<'a>, dialect: &Dialect) -> Option<Self> {
        let tables = |list: Cursor| list.items().map(|mut it| it.table(dialect)).collect();
        Some(if sql.eat("CREATE") {
            let replaces = sql.eat("OR REPLACE");
            if sql.eat("TABLE") {
                sql.eat("IF NOT EXISTS");
                Self::Create { table: sql.table(dialect)?, replaces, body: sql }
            } else if sql.eat("UNIQUE") {
                Self::AddUnique(sql.after("ON")?.table(dialect)?)
            } else if replaces && sql.eat("DATABASE|SCHEMA") {
                Self::DropDatabase(dialect.table(sql.name()?, "").database)
            } else if replaces && sql.eat("SEQUENCE") {
                Self::Drop(vec![sql.table(dialect)?])
            } else {
                Self::Harmless
            }
        } else if sql.eat("ALTER") {
            let ignores = sql.eat("IGNORE ONLINE|ONLINE IGNORE|IGNORE");
            if !sql.eat("ONLINE TABLE|TABLE") {
                return Some(Self::Harmless);
            }
            sql.eat("IF EXISTS");
            Self::Alter { table: sql.table(dialect)?, ignores, clauses: without_wait(sql) }
        } else if sql.eat("DROP TABLE|DROP TABLES") {
            sql.eat("IF EXISTS");
            let dropped: Option<_> = tables(sql);
            Self::Drop(dropped?)
        } else if sql.eat("DROP DATABASE|DROP SCHEMA") {
            sql.eat("IF EXISTS");
            Self::DropDatabase(dialect.table(sql.name()?, "").database)
        } else if sql.eat("DROP INDEX") {
            sql.eat("IF EXISTS");
            match sql.name()?.eq_ignore_ascii_case("PRIMARY") {
                true => Self::DropKey(sql.after("ON")?.table(dialect)?),
                false => Self::Harmless,
            }
        } else if sql.eat("RENAME TABLE|RENAME TABLES") {
            sql.eat("IF EXISTS");
            let pair = |mut it: Cursor| Some((it.table(dialect)?, it.after("TO")?.table(dialect)?));
            Self::Rename(sql.items().map(pair).collect::<Option<_>>()?)
        } else if sql.eat("TRUNCATE TABLE|TRUNCATE") {
            Self::Truncate(sql.table(dialect)?)
        } else if sql.eat("INSERT|REPLACE") {
            while sql.eat("LOW_PRIORITY|DELAYED|HIGH_PRIORITY|IGNORE|INTO") {}
            Self::Write(vec![sql.table(dialect)?])
        } else if sql.eat("LOAD") {
            Self::Write(vec![sql.after("INTO TABLE")?.table(dialect)?])
        } else if sql.eat("UPDATE|DELETE") {
            Self::Write(sql.until("SET|WHERE").mentions(dialect))
        } else if sql.eat("WITH|SELECT|DO|CALL") {
            Self::Write(sql.mentions(dialect))
        } else {
            let others = "DROP|RENAME USER|GRANT|REVOKE|SET|ANALYZE|OPTIMIZE|REPAIR|FLUSH";
            sql.eat(others).then_some(Self::Harmless)?
        })
    }
}

fn without_wait(mut sql: Cursor) -> Cursor {
    if !sql.eat("NOWAIT") && sql.eat("WAIT") {
        sql.next();
    }
    sql
}
