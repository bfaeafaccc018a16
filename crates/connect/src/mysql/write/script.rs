//! The job's own statements, before and after the load.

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
    /// It creates the table, with this SQL after the name.
    Created(String),
    Unknown,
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

    pub fn only_truncates(&self, target: &Name) -> bool {
        self.statements.iter().all(|statement| {
            let name = statement.after(&["truncate", "table"]).or(statement.after(&["truncate"]));
            name.and_then(|name| self.after_name(name, target)).is_some_and(<[_]>::is_empty)
        })
    }

    pub fn shape(&self, target: &Name, mut exists: bool) -> Shape {
        // A procedure may create it.
        let mut shape = if !exists && self.commits() { Shape::Unknown } else { Shape::Unchanged };
        for statement in &self.statements {
            let after_target = |start: &[&str]| self.after_name(statement.after(start)?, target);
            let has = |words: &[&str]| statement.words.iter().any(|word| words.contains(&&**word));
            let mentions = statement.words.iter().any(|word| is_named(word, &target.table));
            let creates = (after_target(&["create", "table"]))
                .or(after_target(&["create", "or", "replace", "table"]))
                .or(after_target(&["create", "table", "if", "not", "exists"]).filter(|_| !exists));
            if let Some(rest) = creates {
                (shape, exists) = (Shape::Created(statement.last_words(rest.len()).into()), true);
            } else if mentions && statement.after(&["drop"]).is_some() && has(&["table", "tables"])
            {
                (shape, exists) = (Shape::Unknown, false);
            } else if mentions
                && (statement.after(&["rename"]).or(statement.after(&["alter"]))).is_some()
                && has(&["rename", "add", "drop", "modify", "change", "convert", "default"])
                && !has(&["partition"])
            {
                exists &= !has(&["rename"]);
                shape = Shape::Unknown;
            }
        }
        shape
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
