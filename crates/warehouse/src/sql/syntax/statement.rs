//! The statements that a script may hold.

use datafusion::sql::sqlparser::{
    ast::{Query, With, helpers::attached_token::AttachedToken},
    parser::Parser,
    tokenizer::Token,
};
use headrace_api::{Problem, Result, problem::Position, table::PartitionPart, words::either};

use super::{Action, Insert, create_table, cursor::Cursor, flags, unsupported};
use crate::text::shortened;

const VERBS: [&str; 10] =
    ["SELECT", "WITH", "INSERT", "CREATE", "DROP", "TRUNCATE", "SHOW", "DESC", "EXPLAIN", "SET"];

pub(super) fn is_verb(word: &str) -> bool {
    VERBS.iter().any(|verb| verb.eq_ignore_ascii_case(word))
}

pub(super) fn parse(cursor: &mut Cursor) -> Result<Action> {
    if starts_query(cursor, 0) || cursor.word(0) == Some("insert") {
        query_or_insert(cursor)
    } else if cursor.take("explain") {
        explain(cursor)
    } else if cursor.take("create") {
        create_table::parse(cursor).map(Action::CreateTable)
    } else if cursor.take("drop table") {
        Ok(Action::DropTable { if_exists: cursor.take("if exists"), table: cursor.table_name()? })
    } else if cursor.take("truncate") {
        cursor.expect("table")?;
        let table = cursor.table_name()?;
        let partition = cursor.take("partition").then(|| cursor.list(fixed_level)).transpose()?;
        Ok(Action::Truncate { table, partition })
    } else if cursor.take("show tables") {
        let has_schema = cursor.take("in") || cursor.take("from");
        let schema = has_schema.then(|| cursor.identifier("a workspace's name")).transpose()?;
        Ok(Action::ShowTables { schema })
    } else if cursor.take("show partitions") {
        cursor.table_name().map(Action::ShowPartitions)
    } else if cursor.take("show create table") {
        cursor.table_name().map(Action::ShowCreateTable)
    } else if cursor.take("desc") || cursor.take("describe") {
        cursor.table_name().map(Action::Describe)
    } else if cursor.take("set") {
        flags::parse(cursor)
    } else {
        Err(refusal(cursor))
    }
}

fn refusal(cursor: &Cursor) -> Problem {
    let Some(verb) = cursor.word(0) else { return cursor.expected("a statement") };
    let object = cursor.word(1).filter(|_| matches!(verb, "alter" | "drop" | "show"));
    let name =
        shortened(format!("{verb} {}", object.unwrap_or_default()).trim_end()).to_uppercase();
    let problem = unsupported(format!("The statement {name}")).at(cursor.position());
    match verb {
        "alter" => {
            problem.fix("Change columns in the table editor, and empty a partition with TRUNCATE.")
        }
        "update" | "delete" | "merge" => {
            problem.fix("Write the rows that should remain with INSERT OVERWRITE.")
        }
        "drop" => problem.fix("Use DROP TABLE."),
        "show" => problem.fix("Use SHOW TABLES, SHOW PARTITIONS or SHOW CREATE TABLE."),
        _ => problem.fix(format!("Start with {}.", either(VERBS))).suggest(verb, VERBS),
    }
}

fn starts_query(cursor: &Cursor, ahead: usize) -> bool {
    matches!(cursor.word(ahead), Some("select" | "with" | "values"))
        || cursor.peek(ahead) == &Token::LParen
}

fn explain(cursor: &mut Cursor) -> Result<Action> {
    let at = cursor.position();
    let refuse = |what: &str| {
        unsupported(format!("EXPLAIN {}", shortened(what).to_uppercase()))
            .fix("Put a query right after EXPLAIN.")
            .at(at)
    };
    if let Some(word) = cursor.word(0).filter(|_| !starts_query(cursor, 0)) {
        return Err(refuse(word));
    }
    match query_or_insert(cursor)? {
        Action::Query(query) => Ok(Action::Explain(query)),
        _ => Err(refuse("insert")),
    }
}

/// A `WITH` clause stands before the `INSERT` whose query uses it.
fn query_or_insert(cursor: &mut Cursor) -> Result<Action> {
    let at = cursor.position();
    if cursor.take("with recursive") {
        return Err(unsupported("WITH RECURSIVE").at(at));
    }
    let has_with = cursor.take("with");
    let named =
        has_with.then(|| cursor.parse(|parser| parser.parse_comma_separated(Parser::parse_cte)));
    let named = named.transpose()?;
    let query = |cursor: &mut Cursor| {
        let mut query = cursor.parse(Parser::parse_query)?;
        if let Some(mut cte_tables) = named {
            cte_tables.extend(query.with.take().into_iter().flat_map(|with| with.cte_tables));
            query.with =
                Some(With { with_token: AttachedToken::empty(), recursive: false, cte_tables });
        }
        Ok(query)
    };
    if cursor.take("insert") {
        insert(cursor, query).map(Action::Insert)
    } else {
        query(cursor).map(Action::Query)
    }
}

fn insert(
    cursor: &mut Cursor,
    query: impl FnOnce(&mut Cursor) -> Result<Box<Query>>,
) -> Result<Insert> {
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
    Ok(Insert { table, overwrite, fixed_levels, dynamic_levels, columns, query: query(cursor)? })
}

fn column_list(cursor: &mut Cursor) -> Result<Option<Vec<(String, Position)>>> {
    let is_list = cursor.peek(0) == &Token::LParen && !starts_query(cursor, 1);
    let column = |cursor: &mut Cursor| {
        let at = cursor.position();
        Ok((cursor.identifier("a column's name")?, at))
    };
    is_list.then(|| cursor.list(column)).transpose()
}

fn fixed_level(cursor: &mut Cursor) -> Result<PartitionPart> {
    let column = cursor.identifier("a partition column")?;
    cursor.expect_token(&Token::Eq)?;
    let sign = if cursor.take_token(&Token::Minus) { "-" } else { "" };
    let value = match cursor.peek(0) {
        Token::Number(digits, _) => format!("{sign}{digits}"),
        Token::SingleQuotedString(text) if sign.is_empty() => text.clone(),
        _ => {
            let fix = "Write a constant, or name the column alone and select its value last.";
            return Err(cursor.expected("the partition's value").fix(fix));
        }
    };
    cursor.skip();
    Ok(PartitionPart { column, value })
}
