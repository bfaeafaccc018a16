//! What the server says of a table now, and what stands in the way of following it.

use headrace_api::{
    Problem, ProblemKind, Result, Uuid,
    stream::{Selection, SourceTable, Verdict},
};

use super::{
    charset,
    ddl::{self, Created, Cursor},
    link::{Link, LogEnd},
    schema::{Ghost, Since, Tracked},
};
use crate::{
    database::names::no_column,
    mysql::{
        errors,
        sql::{TAG, literal, quote},
        table::{Name, Table},
        wire::{Error, Row},
    },
};

/// Something about a table that its user should know.
pub struct Finding {
    pub verdict: Verdict,
    pub name: &'static str,
    pub problem: Problem,
    pub statement: Option<String>,
}

pub struct Described {
    pub created: Created,
    has_old_times: bool,
}

pub fn sql_name(table: &SourceTable) -> Name {
    Name { database: table.database.clone(), table: table.table.clone() }
}

/// In a transaction, this also keeps the table's definition from changing until the end.
pub async fn describe(link: &mut Link, table: &SourceTable) -> Result<Described> {
    let name = sql_name(table).sql();
    let unreadable = |error| errors::reading(&error, &format!("`{table}`"), "tables");
    if let Err(error) = link.attempt(&format!("SELECT {TAG} * FROM {name} LIMIT 0")).await? {
        let found = Table::find(&mut link.session, sql_name(table));
        return Err(match link.server.control.wait(&link.server.name, found).await? {
            Err(missing) if missing.kind == ProblemKind::NotFound => missing.field("tables"),
            _ => unreadable(error),
        });
    }
    let shown = link.attempt(&format!("SHOW {TAG} CREATE TABLE {name}")).await?;
    let is_view = |rows: &Vec<_>| rows.iter().any(|row: &Row| row.get(2).is_some());
    let view = || {
        Problem::invalid(format!("`{table}` is a view, which has no changes of its own."))
            .fix("Choose the tables that it reads.")
    };
    let shown = match shown {
        Ok(rows) if is_view(&rows) => return Err(view()),
        Err(Error::Server(it)) if it.message.contains("SHOW VIEW") => {
            return Err(view());
        }
        shown => shown.map_err(unreadable)?,
    };
    let (sql, dialect) = (shown.first().map_or("", |row| row.text(1)), link.host.dialect());
    let tokens = ddl::tokens(sql, &dialect);
    let mut body = Cursor(&tokens);
    body.until("(");
    let created = ddl::create(body, "", &dialect).ok_or_else(|| {
        Problem::invalid(format!("The definition of `{table}` is not understood."))
            .fix("Leave the table out, and copy it with a batch sync.")
    })?;
    let has_old_times =
        ["/* mariadb-5.3 */", "/* 5.5 binary format */"].iter().any(|it| sql.contains(it));
    Ok(Described { created, has_old_times })
}

impl Described {
    /// Marks the columns that are left out, and tells all that is amiss.
    pub fn select(&mut self, selection: &Selection, end: Option<&LogEnd>) -> Vec<Finding> {
        let Created { definition, options, cascades } = &mut self.created;
        let (table, mut findings) = (&selection.from, Vec::new());
        let alter = |clause: &str| Some(format!("ALTER TABLE {} {clause}", sql_name(table).sql()));
        let mut fail = |name, problem, statement| {
            findings.push(Finding { verdict: Verdict::Failed, name, problem, statement });
        };
        let problem = |message: String, fix: &str| Problem::invalid(message).fix(fix);
        if end.is_some_and(|end| !end.covers(&table.database)) {
            let message = format!("The binary log leaves out the database `{}`.", table.database);
            let fix = "Remove binlog-do-db and binlog-ignore-db from the server's configuration.";
            fail("Binlog filter", problem(message, fix), None);
        }
        if let Some(engine) = options.other_engine() {
            let message = format!("`{table}` has the {engine} engine, which has no transactions.");
            fail("Engine", problem(message, "Convert it to InnoDB."), alter("ENGINE = InnoDB"));
        }
        if options.is_versioned {
            let message = format!("`{table}` is system-versioned, so its log has past rows too.");
            fail("Engine", problem(message, "Copy it with a batch sync instead."), None);
        }
        if self.has_old_times {
            let message = format!("`{table}` stores times in an old format.");
            fail("Columns", problem(message, "Rebuild the table."), alter("FORCE"));
        }
        for name in &selection.exclude {
            match definition.position(name) {
                Some(index) if definition.fields[index].is_key => {
                    let message = format!("The column `{name}` is in the key of `{table}`.");
                    fail("Columns", problem(message, "Don't leave it out."), None);
                }
                Some(index) => definition.fields[index].is_excluded = true,
                None => {
                    let known = definition.fields.iter().map(|field| field.name.as_str());
                    fail("Columns", no_column(&table.table, name, known), None);
                }
            }
        }
        for (field, obstacle) in definition.captured().filter_map(|it| Some((it, it.obstacle()?))) {
            let message = format!(
                "The column `{}` of `{table}` {obstacle}, which can't be read from the log exactly.",
                field.name
            );
            fail("Columns", problem(message, "Leave the column out."), None);
        }
        if definition.captured().next().is_none() {
            let message = format!("Every column of `{table}` is left out.");
            fail("Columns", problem(message, "Keep at least one."), None);
        }
        let mut warn = |name, problem| {
            findings.push(Finding { verdict: Verdict::Warning, name, problem, statement: None });
        };
        if !definition.has_key() {
            let message = format!(
                "`{table}` has no primary key. Its rows are told apart by all their values, and \
                 one reader copies it, which may need a brief lock."
            );
            warn("Primary key", problem(message, "Add a primary key, or grant LOCK TABLES."));
        }
        for constraint in cascades {
            let fix =
                "Change those rows in the application, or verify and repair the table regularly.";
            warn("Foreign keys", problem(cascade(table, constraint), fix));
        }
        findings
    }
}

pub fn cascade(table: &SourceTable, constraint: &str) -> String {
    format!(
        "The foreign key {} changes rows of `{table}` by cascade, and the log doesn't have those \
         changes.",
        quote(constraint)
    )
}

/// Describes a table, and the working copies of it that there are, as of the log's end.
pub async fn enrol(link: &mut Link, id: Uuid, selection: &Selection) -> Result<Tracked> {
    link.query("START TRANSACTION").await?;
    let outcome = enrol_in_transaction(link, id, selection).await;
    if outcome
        .as_ref()
        .is_err_and(|it| matches!(it.kind, ProblemKind::Interrupted | ProblemKind::Cancelled))
    {
        return outcome;
    }
    link.query("COMMIT").await.and(outcome)
}

async fn enrol_in_transaction(link: &mut Link, id: Uuid, selection: &Selection) -> Result<Tracked> {
    let mut described = describe(link, &selection.from).await?;
    let name = link.host.dialect().table(&selection.from.database, &selection.from.table);
    let (mut ghosts, mut seen) = (Vec::new(), Vec::new());
    let (at, end) = loop {
        let (at, end) = (link.clock().await?, link.end().await?);
        let mut copies = working_copies(link, &name).await?;
        copies.retain(|copy| !seen.contains(copy));
        if copies.is_empty() {
            break (at, end);
        }
        for copy in copies {
            match describe(link, &copy).await {
                Ok(it) => {
                    ghosts.push(Ghost { name: copy.clone(), definition: it.created.definition })
                }
                Err(problem) if problem.kind == ProblemKind::Interrupted => return Err(problem),
                Err(_) => {}
            }
            seen.push(copy);
        }
    };
    let findings = described.select(selection, Some(&end));
    if let Some(failed) = findings.into_iter().find(|it| it.verdict == Verdict::Failed) {
        return Err(failed.problem);
    }
    let (definition, exclude) = (described.created.definition, selection.exclude.clone());
    let since = Some(Since { place: end.spot.place, at });
    Ok(Tracked { id, name, exclude, definition, ghosts, since })
}

/// The tables that gh-ost and pt-online-schema-change are filling.
async fn working_copies(link: &mut Link, table: &SourceTable) -> Result<Vec<SourceTable>> {
    let names = ["_{}_gho", "_{}_new", "__{}_new"].map(|it| it.replace("{}", &table.table));
    let sql = format!(
        "SELECT table_name FROM information_schema.TABLES \
         WHERE table_schema = {} AND table_name IN ({})",
        literal(&table.database),
        names.map(|name| literal(&name)).join(", ")
    );
    let (rows, dialect) = (link.query(&sql).await?, link.host.dialect());
    Ok(rows.iter().map(|row| dialect.table(&table.database, row.text(0))).collect())
}

pub async fn database_charset(link: &mut Link, database: &str) -> Result<String> {
    let sql = format!(
        "SELECT default_character_set_name FROM information_schema.SCHEMATA WHERE schema_name = {}",
        literal(database)
    );
    Ok(charset::canonical(&link.value(&sql).await?))
}
