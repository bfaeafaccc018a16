//! `INSERT`, alone or several after one `FROM`.

use datafusion::sql::sqlparser::{
    ast::{Query, Select, SetExpr, TableWithJoins, With},
    tokenizer::{Token, TokenWithSpan},
};
use headrace_api::{Problem, ProblemKind, Result, problem::Position, table::PartitionPart};

use super::{partitions::fixed_level, starts_query};
use crate::sql::syntax::{
    Name,
    cursor::{self, Cursor},
    grammar, tree, unsupported,
};

const MAX_OUTPUTS: usize = 255;
/// Stands for the shared source, in an output that has lateral views of its own.
const SOURCE: &str = "@";

pub(in crate::sql) struct Insert {
    pub table: Name,
    pub overwrite: bool,
    /// The levels in `PARTITION (…)` that are given a value.
    pub fixed_levels: Vec<PartitionPart>,
    /// Those whose values come from the query's last columns.
    pub dynamic_levels: Vec<String>,
    pub columns: Option<Vec<(String, Position)>>,
    /// The query's columns go to those of their names.
    pub by_name: bool,
    pub query: Box<Query>,
}

pub(in crate::sql) struct MultiInsert {
    pub with: Option<With>,
    /// `SELECT *` with the shared FROM clause and its lateral views.
    pub source: Box<Select>,
    /// Each query is one SELECT, of whose FROM clause only the lateral views count.
    pub outputs: Vec<Insert>,
}

pub(super) fn parse(cursor: &mut Cursor) -> Result<Insert> {
    cursor.expect("insert")?;
    let overwrite = cursor.take("overwrite");
    if !overwrite && !cursor.take("into") {
        return Err(cursor.expected("INTO or OVERWRITE"));
    }
    let at = cursor.position();
    let to_files = matches!(cursor.peek(1), Token::SingleQuotedString(_));
    if cursor.take("local directory") || (to_files && cursor.take("directory")) {
        return Err(unsupported("INSERT into a DIRECTORY").fix("Insert into a table.").at(at));
    }
    cursor.take("table");
    let table = cursor.table_name()?;
    let (mut fixed_levels, mut dynamic_levels) = (Vec::new(), Vec::new());
    let mut columns = column_list(cursor)?;
    if cursor.take("partition") {
        cursor.list(|cursor| {
            if cursor.peek(1) == &Token::Eq {
                fixed_levels.push(fixed_level(cursor)?);
            } else {
                dynamic_levels.push(cursor.identifier("a partition column")?);
            }
            Ok(())
        })?;
    }
    if columns.is_none() {
        columns = column_list(cursor)?;
    }
    let by_name = columns.is_none() && cursor.take("by name");
    let query = cursor.query()?;
    Ok(Insert { table, overwrite, fixed_levels, dynamic_levels, columns, by_name, query })
}

fn column_list(cursor: &mut Cursor) -> Result<Option<Vec<(String, Position)>>> {
    let is_list = cursor.peek(0) == &Token::LParen && !starts_query(cursor, 1);
    is_list.then(|| cursor.list(Cursor::column_name)).transpose()
}

/// Each part is read by itself, as the word INSERT would otherwise pass for an alias.
pub(super) fn parse_multiple(cursor: &mut Cursor, with: Option<With>) -> Result<MultiInsert> {
    let starts_output = |cursor: &Cursor| {
        cursor.word(0) == Some("insert") && matches!(cursor.word(1), Some("into" | "overwrite"))
    };
    let at = cursor.position();
    let mut part = cursor.split_off([grammar::word("select"), Token::Mul], starts_output);
    if cursor.at_end() {
        return Err(cursor
            .expected("INSERT INTO or INSERT OVERWRITE")
            .fix("Put SELECT before FROM."));
    }
    let query = part.query()?;
    part.expect_end()?;
    let source = only_from(&query).ok_or_else(|| {
        Problem::invalid("Only tables, joins and lateral views may stand between FROM and INSERT.")
            .fix("Move the rest into a subquery, or behind each SELECT.")
            .at(at)
    })?;
    let mut outputs = Vec::new();
    while !cursor.at_end() {
        let at = cursor.position();
        if outputs.len() == MAX_OUTPUTS {
            let message = format!("One FROM has at most {MAX_OUTPUTS} INSERTs.");
            return Err(Problem::new(ProblemKind::TooLarge, message)
                .fix("Split the statement, or use dynamic partitions.")
                .at(at));
        }
        let mut part = cursor.split_off([], starts_output);
        let output = parse(&mut part)?;
        part.expect_end()?;
        let is_source = |from: &TableWithJoins| tree::name_of(&from.relation) == Some(SOURCE);
        let is_plain =
            matches!(&*output.query.body, SetExpr::Select(own) if own.from.iter().all(is_source));
        if !is_plain || output.query.with.is_some() {
            return Err(Problem::invalid("An INSERT after FROM takes one SELECT, with no FROM.")
                .fix("Make it a statement of its own.")
                .at(at));
        }
        outputs.push(output);
    }
    Ok(MultiInsert { with, source, outputs })
}

fn only_from(query: &Query) -> Option<Box<Select>> {
    let SetExpr::Select(given) = &*query.body else { return None };
    let mut bare = tree::select(given.projection.clone(), given.from.clone());
    bare.select_token = given.select_token.clone();
    (*tree::query(None, bare.clone()) == *query).then_some(bare)
}

/// Puts a FROM before the lateral views of an output, which are read as joins.
pub(in crate::sql::syntax) fn anchor_lateral_views(tokens: &mut Vec<TokenWithSpan>) {
    let (mut depth, mut needs_from, mut places) = (0, false, Vec::new());
    for (index, pair) in tokens.windows(2).enumerate() {
        depth += cursor::bracket(&pair[0].token);
        match (depth, cursor::word(&pair[0].token), cursor::word(&pair[1].token)) {
            (0, Some("insert"), Some("into" | "overwrite")) => needs_from = true,
            (0, Some("from"), _) => needs_from = false,
            (0, Some("lateral"), Some("view")) if std::mem::take(&mut needs_from) => {
                places.push(index);
            }
            _ => {}
        }
    }
    for place in places.into_iter().take(MAX_OUTPUTS).rev() {
        let span = tokens[place].span;
        let from = ["from", SOURCE].map(|word| TokenWithSpan::new(grammar::word(word), span));
        tokens.splice(place..place, from);
    }
}
