//! The job's own statements, before and after the load.

use std::mem;

use headrace_api::Result;

use super::link::{Link, Progress, of_target};
use crate::{
    Staged,
    mysql::{
        errors,
        sql::{self, TAG, quote, unquote},
        table::Name,
    },
};

const TABLE: &str = "@table";

pub struct Script {
    statements: Vec<Statement>,
    field: &'static str,
    /// The session's, in which a bare name lies.
    database: String,
}

struct Statement {
    sql: String,
    /// For messages.
    what: String,
    words: Vec<String>,
}

/// What a script makes of the target's columns.
pub enum Shape {
    Unchanged,
    Changed {
        /// The SQL after its name, if the script creates it.
        created: Option<String>,
        /// The same for each ALTER TABLE since.
        alterations: Vec<String>,
    },
    Unknown,
}

impl Shape {
    fn alter(&mut self, clauses: String) {
        match self {
            Self::Unchanged => *self = Self::Changed { created: None, alterations: vec![clauses] },
            Self::Changed { alterations, .. } => alterations.push(clauses),
            Self::Unknown => {}
        }
    }
}

impl Script {
    /// Finds a slip in any statement while nothing has run yet.
    pub async fn check(
        link: &mut Link,
        list: &[String],
        when: &str,
        field: &'static str,
    ) -> Result<Self> {
        let mut statements = Vec::new();
        for (index, text) in list.iter().enumerate() {
            let (text, what) =
                (sql::without_ending(text), format!("Statement {} {when} the load", index + 1));
            if text.is_empty() {
                continue;
            }
            link.settings().await?.check_escapes(text).map_err(|p| of_target(p.field(field)))?;
            let sql = format!("{TAG} {}", with_table(text, &link.name, link.database()));
            // Other objections may be to what earlier statements will change.
            if let Some(error) = link.objection(&sql).await?
                && error.code().is_none_or(|code| code == errors::SYNTAX)
            {
                return Err(of_target(errors::running(&error, &what, field)));
            }
            statements.push(Statement { words: sql::words(&sql).collect(), sql, what });
        }
        Ok(Self { statements, field, database: link.database().into() })
    }

    pub fn commits(&self) -> bool {
        self.statements.iter().any(Statement::commits)
    }

    /// The statements that turn foreign keys off and on, if all the others truncate the target.
    pub fn beside_truncating(&self, target: &Name) -> Option<Vec<&str>> {
        let truncates = |statement: &&Statement| {
            let name = statement.after(&["truncate", "table"]).or(statement.after(&["truncate"]));
            name.and_then(|name| self.after_name(name, target)).is_some_and(<[_]>::is_empty)
        };
        let others = self.statements.iter().filter(|statement| !truncates(statement));
        let switches = others.map(|statement| {
            let value = statement.after(&["set", "foreign_key_checks", "="])?;
            (value.len() == 1).then_some(statement.sql.as_str())
        });
        switches.collect()
    }

    pub fn shape(&self, target: &Name, mut exists: bool) -> Shape {
        // A procedure may create it.
        let mut shape = if !exists && self.commits() { Shape::Unknown } else { Shape::Unchanged };
        // The name that the target was moved to, and its shape then.
        let mut moved: Option<(&[String], Shape)> = None;
        for statement in &self.statements {
            let after_target = |start: &[&str]| self.after_name(statement.after(start)?, target);
            let has = |words: &[&str]| statement.words.iter().any(|word| words.contains(&&**word));
            let mentions = statement.words.iter().any(|word| is_named(word, &target.table));
            let creates = (after_target(&["create", "table"]))
                .or(after_target(&["create", "or", "replace", "table"]))
                .or(after_target(&["create", "table", "if", "not", "exists"]).filter(|_| !exists));
            if let Some(rest) = creates {
                let created = Some(statement.last_words(rest.len()).into());
                shape = match moved.take().filter(|(name, _)| is_like(rest, name)) {
                    Some((_, before)) => before,
                    None => Shape::Changed { created, alterations: Vec::new() },
                };
                exists = true;
            } else if let Some([_to, name @ ..]) = after_target(&["rename", "table"]) {
                (moved, exists) = (Some((name, mem::replace(&mut shape, Shape::Unknown))), false);
            } else if mentions && statement.after(&["drop"]).is_some() && has(&["table", "tables"])
                || mentions && statement.renames_a_table()
            {
                (shape, exists) = (Shape::Unknown, false);
            } else if let Some(clauses) = self.alteration(statement, target) {
                shape.alter(clauses);
            } else if statement.after(&["alter"]).is_some() {
                // It may be about the table that was moved.
                moved = None;
            }
        }
        shape
    }

    /// ALTER TABLE's clauses for a statement that may change the target's columns or keys.
    fn alteration(&self, statement: &Statement, target: &Name) -> Option<String> {
        const CHANGES: [&str; 7] =
            ["rename", "add", "drop", "modify", "change", "convert", "alter"];
        let on_target = |start: &[&str]| match statement.after(start)? {
            [index, on, table @ ..] if on == "on" => Some((index, self.after_name(table, target)?)),
            _ => None,
        };
        if let Some((index, _)) = on_target(&["drop", "index"]) {
            return Some(format!("DROP INDEX {index}"));
        }
        if let Some((index, rest)) = on_target(&["create", "unique", "index"]) {
            return Some(format!("ADD UNIQUE {index} {}", statement.last_words(rest.len())));
        }
        // Words such as IGNORE and IF EXISTS may come before the name.
        let start = statement.after(&["alter"])?;
        let name = &start[start.iter().take(3).position(|word| word == "table")? + 1..];
        let name = if name.first()? == "if" { name.get(2..)? } else { name };
        let rest = self.after_name(name, target)?;
        let has = |words: &[&str]| rest.iter().any(|word| words.contains(&&**word));
        (has(&CHANGES) && !has(&["partition"])).then(|| statement.last_words(rest.len()).into())
    }

    /// Begins the load's transaction, and runs the statements in it as far as they allow.
    pub async fn run(&self, link: &mut Link) -> Result<()> {
        link.execute("SET autocommit = 0").await?;
        for statement in &self.statements {
            // Even one that fails may commit what came before it.
            if statement.commits() {
                link.progress = Progress::Prepared;
            }
            self.run_one(link, statement).await?;
        }
        Ok(())
    }

    /// Ends the load's transaction as late as the statements allow.
    pub async fn run_and_commit(&self, link: &mut Link, rows: &mut dyn Staged) -> Result<()> {
        let undoable = self.statements.iter().take_while(|statement| !statement.commits()).count();
        let (within, after) = self.statements.split_at(undoable);
        for statement in within {
            self.run_one(link, statement).await?;
        }
        link.confirm(rows).await?;
        link.progress = Progress::Committing;
        link.execute("COMMIT AND NO CHAIN NO RELEASE").await?;
        link.progress = Progress::Committed;
        for statement in after {
            link.execute("SET autocommit = 1").await?;
            self.run_one(link, statement).await?;
        }
        Ok(())
    }

    async fn run_one(
        &self,
        link: &mut Link,
        Statement { sql, what, .. }: &Statement,
    ) -> Result<()> {
        let outcome = link.attempt(sql).await?;
        outcome.map(drop).map_err(|error| of_target(errors::running(&error, what, self.field)))
    }

    /// The words after the target's name, if they start with it.
    fn after_name<'a>(&self, words: &'a [String], target: &Name) -> Option<&'a [String]> {
        let (in_database, table, rest) = match words {
            [database, dot, table, rest @ ..] if dot == "." => {
                (is_named(database, &target.database), table, rest)
            }
            [table, rest @ ..] => (self.database == target.database, table, rest),
            [] => return None,
        };
        (in_database && is_named(table, &target.table)).then_some(rest)
    }
}

impl Statement {
    /// Whether it may commit by itself. That is so of any but the few that are known not to.
    fn commits(&self) -> bool {
        match self.words.first().map_or("", String::as_str) {
            "insert" | "update" | "delete" | "replace" | "select" | "with" | "do" => false,
            _ => {
                !sql::is_plain_set(&self.sql) || self.words.iter().any(|w| w.contains("autocommit"))
            }
        }
    }

    fn renames_a_table(&self) -> bool {
        let renames = |pair: &[String]| {
            pair[0] == "rename" && !["column", "index", "key"].contains(&&*pair[1])
        };
        self.words.windows(2).any(renames)
    }

    fn after(&self, start: &[&str]) -> Option<&[String]> {
        self.words
            .split_at_checked(start.len())
            .filter(|(head, _)| *head == start)
            .map(|(_, rest)| rest)
    }

    /// Its SQL from this many words before the end.
    fn last_words(&self, count: usize) -> &str {
        let mut left = self.words.len() - count;
        let before = sql::pieces(&self.sql).take_while(|piece| {
            let is_before = left > 0;
            left -= usize::from(is_before && !sql::is_blank(piece));
            is_before
        });
        &self.sql[before.map(str::len).sum()..]
    }
}

/// Whether the words are `LIKE` and that name.
fn is_like(words: &[String], name: &[String]) -> bool {
    let bare = |words: &[String]| words.iter().map(|word| unquote(word)).collect::<Vec<_>>();
    words.split_first().is_some_and(|(first, rest)| first == "like" && bare(rest) == bare(name))
}

fn is_named(word: &str, name: &str) -> bool {
    unquote(word) == name.to_lowercase()
}

/// Fills in `@table`: as a name or part of one, which is then quoted, or inside a string.
fn with_table(sql: &str, name: &Name, database: &str) -> String {
    let fill = |piece: &str| match piece.chars().next() {
        _ if !piece.contains(TABLE) || sql::is_blank(piece) => piece.into(),
        Some(mark @ ('\'' | '"')) => {
            piece.replace(TABLE, &name.table.replace(mark, &format!("{mark}{mark}")))
        }
        _ if piece.starts_with("@@") || piece.starts_with("/*") => piece.into(),
        _ => {
            let table = unquote(piece).replace(TABLE, &name.table);
            if name.database == database {
                quote(&table)
            } else {
                Name { table, ..name.clone() }.sql()
            }
        }
    };
    sql::pieces(sql).map(fill).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_is_filled_in_wherever_it_stands() {
        let name = Name { database: "shop".into(), table: "it's".into() };
        let sql =
            "INSERT INTO @table_old SELECT '@table', @@table_open_cache FROM `@table`, @table";
        assert_eq!(
            with_table(sql, &name, "shop"),
            "INSERT INTO `it's_old` SELECT 'it''s', @@table_open_cache FROM `it's`, `it's`"
        );
        assert_eq!(with_table("TRUNCATE @table", &name, "other"), "TRUNCATE `shop`.`it's`");
    }
}
