//! `CREATE TABLE`, and the parts that `ALTER TABLE` has in common with it.

use super::{
    Cursor, Dialect,
    column::{column, setting},
};
use crate::mysql::capture::{charset, schema::Definition};

pub struct Created {
    pub definition: Definition,
    pub options: Options,
    /// The foreign keys that change its rows, which the log doesn't show.
    pub cascades: Vec<String>,
}

#[derive(Default)]
pub struct Options {
    pub charset: Option<String>,
    pub engine: Option<String>,
    pub is_versioned: bool,
}

pub enum Constraint {
    PrimaryKey(Vec<String>),
    Cascade(String),
    Other,
}

/// Reads what follows the table's name.
pub fn create(mut sql: Cursor, database_charset: &str, dialect: &Dialect) -> Option<Created> {
    let (items, mut options) = (sql.group()?, Options::default());
    options.read(sql.until("PARTITION BY|START TRANSACTION"), dialect)?;
    let charset = options.charset.clone().unwrap_or_else(|| database_charset.into());
    let mut definition = Definition { charset, fields: Vec::new(), has_unique: has_unique(items) };
    let (mut key, mut cascades) = (Vec::new(), Vec::new());
    for mut item in items.items() {
        match constraint(item) {
            Some(Constraint::PrimaryKey(names)) => key = names,
            Some(Constraint::Cascade(name)) => cascades.push(name),
            Some(Constraint::Other) => {}
            None => definition.fields.push(column(&mut item, &definition.charset, dialect)?),
        }
    }
    definition.add_key(&key)?;
    Some(Created { definition, options, cascades })
}

pub fn has_unique(sql: Cursor) -> bool {
    (0..sql.0.len()).any(|at| Cursor(&sql.0[at..]).is_at("UNIQUE"))
}

/// `None` if it is a column.
pub fn constraint(mut sql: Cursor) -> Option<Constraint> {
    const KINDS: &str = "PRIMARY KEY|FOREIGN KEY|UNIQUE|CHECK|INDEX|KEY|FULLTEXT|SPATIAL|\
                         PERIOD FOR|VECTOR INDEX|VECTOR KEY";
    let name = sql.eat("CONSTRAINT").then(|| sql.until(KINDS).name()).flatten();
    if sql.eat("PRIMARY KEY") {
        sql.until("(");
        let names = sql.group()?.items().map(|mut part| part.name().map(Into::into));
        return names.collect::<Option<_>>().map(Constraint::PrimaryKey);
    }
    if sql.is_at("FOREIGN KEY") && sql.after("CASCADE|SET NULL|SET DEFAULT").is_some() {
        return Some(Constraint::Cascade(name.unwrap_or("without a name").into()));
    }
    sql.is_at(KINDS).then_some(Constraint::Other)
}

impl Options {
    pub fn read(&mut self, mut sql: Cursor, dialect: &Dialect) -> Option<()> {
        const WITH_A_VALUE: &str = "COMMENT|AUTO_INCREMENT|ROW_FORMAT|KEY_BLOCK_SIZE|ALGORITHM|\
                                    LOCK|TABLESPACE|COMPRESSION|ENCRYPTION|STORAGE";
        const ALONE: &str =
            ",|DEFAULT|FORCE|ENABLE KEYS|DISABLE KEYS|WITH VALIDATION|WITHOUT VALIDATION";
        while !sql.is_empty() {
            if sql.eat("CHARACTER SET|CHAR SET|CHARSET") {
                let charset = charset::canonical(&setting(&mut sql)?);
                self.charset = Some(Some(charset).filter(|name| name != "default")?);
            } else if sql.eat("COLLATE") {
                self.charset = charset::of_collation(&setting(&mut sql)?).or(self.charset.take());
            } else if sql.eat("ENGINE") {
                self.engine = Some(setting(&mut sql)?);
            } else if sql.eat("WITH SYSTEM VERSIONING") {
                self.is_versioned = true;
            } else if sql.eat(WITH_A_VALUE) {
                sql.eat("=");
                sql.next()?;
            } else if !sql.eat(ALONE) {
                sql.next();
                match sql.eat("=") {
                    true => drop(sql.next()),
                    false => dialect.is_canonical.then_some(())?,
                }
            }
        }
        Some(())
    }

    pub fn other_engine(&self) -> Option<&str> {
        self.engine.as_deref().filter(|engine| !engine.eq_ignore_ascii_case("InnoDB"))
    }
}
