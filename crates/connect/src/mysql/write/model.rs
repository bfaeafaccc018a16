//! Foreseeing what the statements before the load make of the target, on a temporary table.

use headrace_api::{Problem, Result};

use super::{link::Link, script::Shape};
use crate::mysql::{
    errors,
    sql::{self, TAG},
    table::{Name, Table},
    wire,
};

const STORAGE_OPTIONS: [&str; 5] =
    ["row_format", "key_block_size", "compression", "encryption", "tablespace"];

/// A table with the columns that the target will have, if they can be foreseen.
pub async fn foresee(link: &mut Link, shape: Shape) -> Result<Option<Table>> {
    let (created, alterations) = match shape {
        Shape::Unchanged => return link.table().await.map(Some),
        Shape::Changed { created, alterations } => (created, alterations),
        Shape::Unknown => return Ok(None),
    };
    let name = beside(link, "headrace_model");
    let is_created = match created {
        None => {
            let target = link.table().await?.name;
            create_like(link, &name, &target.sql()).await?
        }
        Some(body) => match after_like(&body) {
            Some(original) => create_like(link, &name, &original).await?,
            // It may need what an earlier statement makes.
            None => create(link, &name, &temporary_body(&body), true).await?,
        },
    };
    if !is_created {
        return Ok(None);
    }
    for clauses in alterations {
        let sql = format!("ALTER {TAG} TABLE {} {}", name.sql(), temporary_items(&clauses));
        if let Err(error) = link.attempt(&sql).await? {
            return not_foreseen(link, &error).map(|()| None);
        }
    }
    let definition = definition(link, &name.sql()).await?;
    let engine = definition.split_once("\n) ENGINE=").and_then(|(_, rest)| rest.split(' ').next());
    link.check_engine(engine).await?;
    link.describe(name).await.map(Some)
}

pub fn beside(link: &Link, table: &str) -> Name {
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

/// As `create`, for SQL from `definition`. A default may be a date that today's mode refuses.
pub async fn create_as_shown(
    link: &mut Link,
    name: &Name,
    body: &str,
    may_fail: bool,
) -> Result<bool> {
    let settings = link.settings().await?;
    link.execute("SET sql_mode = 0").await?;
    let is_created = create(link, name, body, may_fail).await?;
    link.execute(&settings.restore()).await?;
    Ok(is_created)
}

/// `CREATE TEMPORARY TABLE … LIKE` would fail on partitions and full-text keys.
async fn create_like(link: &mut Link, name: &Name, original_sql: &str) -> Result<bool> {
    if let Err(error) = link.attempt(&format!("SHOW {TAG} CREATE TABLE {original_sql}")).await? {
        return not_foreseen(link, &error).map(|()| false);
    }
    let definition = definition(link, original_sql).await?;
    let body = definition.find("(\n").map_or("", |start| &definition[start..]);
    create_as_shown(link, name, &temporary_body(body), true).await
}

/// Fails unless the server's objection is to the statement itself.
fn not_foreseen(link: &Link, error: &wire::Error) -> Result<()> {
    if error.code().is_none_or(errors::is_passing) { Err(link.failed(error)) } else { Ok(()) }
}

fn after_like(body: &str) -> Option<String> {
    let mut pieces = sql::pieces(body).filter(|piece| !sql::is_blank(piece));
    pieces.next()?.eq_ignore_ascii_case("like").then(|| pieces.collect())
}

/// The server's own CREATE TABLE, which has a line for each column, key and constraint.
pub async fn definition(link: &mut Link, table_sql: &str) -> Result<String> {
    let settings = link.settings().await?;
    link.execute("SET sql_mode = 0, sql_quote_show_create = 1").await?;
    let rows = link.query(&format!("SHOW {TAG} CREATE TABLE {table_sql}")).await?;
    link.execute(&settings.restore()).await?;
    Ok(rows.first().map(|row| row.text(1)).unwrap_or_default().into())
}

/// What follows a table's name in its CREATE TABLE, without what a temporary table can't have.
fn temporary_body(body: &str) -> String {
    let is_list = sql::words(body).next().is_some_and(|first| first == "(");
    if !is_list || sql::words(body).any(|word| word == "select") {
        return body.into();
    }
    let mut pieces = with_depths(body).skip_while(|(_, depth)| *depth == 0).skip(1).peekable();
    let mut list = String::new();
    while let Some((piece, _)) = pieces.next_if(|(_, depth)| *depth > 0) {
        list += piece;
    }
    // The server shows partitions in a comment that it runs.
    let starts_partitions = |piece: &str| {
        piece.eq_ignore_ascii_case("partition")
            || (piece.starts_with("/*!") && piece.to_lowercase().contains("partition by"))
    };
    let mut rest = pieces.map(|(piece, _)| piece).take_while(|piece| !starts_partitions(piece));
    let mut options = String::new();
    while let Some(piece) = rest.next() {
        if STORAGE_OPTIONS.iter().any(|option| piece.eq_ignore_ascii_case(option)) {
            let _value = rest.find(|piece| *piece != "=" && !sql::is_blank(piece));
        } else {
            options += piece;
        }
    }
    format!("({}{options}", temporary_items(&list))
}

/// A list of definitions or of ALTER's clauses, without those that a temporary table can't have.
fn temporary_items(list: &str) -> String {
    let pieces: Vec<_> = with_depths(list).collect();
    let items = pieces.split(|piece| *piece == (",", 0));
    let items = items.map(|item| item.iter().map(|(piece, _)| *piece).collect::<String>());
    let is_possible = |item: &String| {
        let words: Vec<_> = sql::words(item).collect();
        let is_method = matches!(&words[..], [first, .., last]
            if first == "lock" || first == "algorithm" && ["instant", "inplace"].contains(&&**last));
        !is_method && !words.iter().any(|word| word == "foreign" || word == "fulltext")
    };
    items.filter(is_possible).collect::<Vec<_>>().join(",")
}

/// Each piece, with how many brackets are open after it.
fn with_depths(sql: &str) -> impl Iterator<Item = (&str, i32)> {
    sql::pieces(sql).scan(0, |depth, piece| {
        *depth += i32::from(piece == "(") - i32::from(piece == ")");
        Some((piece, *depth))
    })
}
