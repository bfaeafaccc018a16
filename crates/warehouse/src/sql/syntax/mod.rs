//! From a script's text to statements. Only what is listed in [`Action`] can be said at all.

mod create_table;
mod cursor;
mod expression;
mod flags;
mod grammar;
mod lexer;
mod limits;
mod statement;
pub(super) mod tree;
mod types;

use datafusion::sql::sqlparser::{
    ast::{Expr, Query},
    tokenizer::{Location, Span, Token},
};
use headrace_api::{Problem, Result, job::TableName, problem::Position, table::TableDefinition};

pub(super) use self::{
    create_table::{CreateTable, Shape},
    lexer::line_comments,
    statement::{
        Action, Alteration, Clause, ColumnEdit, CreateFunction, CreateView, Edit, FunctionBody,
        Insert, Lifetime, Modify, MultiInsert, Object, Pick, Place, Rows, Show, Then, Values, When,
    },
};
use self::{cursor::Cursor, grammar::Grammar, lexer::Lexed};
use crate::text::shortened;

pub(super) struct Statement {
    /// The start of its text.
    pub sql: String,
    pub at: Position,
    pub action: Action,
}

/// A table's name as a statement gives it.
#[derive(Debug, Clone)]
pub(super) struct Name {
    pub schema: Option<String>,
    pub table: String,
    pub at: Position,
}

impl Name {
    pub fn resolve(&self, default_schema: &str) -> TableName {
        let schema = self.schema.as_deref().unwrap_or(default_schema);
        TableName { schema: schema.to_lowercase(), table: self.table.clone() }
    }
}

pub(super) fn parse_script(script: &str) -> Result<Vec<Statement>> {
    let statements: Vec<_> = parse_each(script).collect::<Result<_>>()?;
    if statements.is_empty() {
        return Err(
            Problem::invalid("There is no statement to run.").fix("Write one, such as SELECT 1.")
        );
    }
    Ok(statements)
}

/// Goes on after a statement that can't be read.
pub(super) fn parse_each(script: &str) -> impl Iterator<Item = Result<Statement>> {
    let (statements, unlexed) = match statements(script) {
        Ok(statements) => (statements, None),
        Err(problem) => (Vec::new(), Some(Err(problem))),
    };
    unlexed.into_iter().chain(statements.into_iter().map(|lexed| {
        let sql = shortened(lexed.text);
        read(lexed, |cursor| {
            let at = cursor.position();
            Ok(Statement { sql, at, action: statement::parse(cursor)? })
        })
    }))
}

/// Reads a view's query. All its parts are placed `at` the view's name in a statement.
pub(super) fn parse_view(sql: &str, at: Position) -> Result<Box<Query>> {
    read(placed(only_statement(sql, "query")?, at), |cursor| cursor.query())
}

/// Reads the statement that created a function. All its parts are placed `at` the call.
pub(super) fn parse_function(ddl: &str, at: Position) -> Result<FunctionBody> {
    match read(placed(only_statement(ddl, "function")?, at), statement::parse)? {
        Action::CreateFunction(function) => Ok(function.body),
        _ => Err(Problem::internal("a function is stored as another statement.")),
    }
}

/// From its first token to its last.
pub(super) fn expression_text(sql: &str) -> Result<&str> {
    only_statement(sql, "expression").map(|lexed| lexed.text)
}

pub(super) fn parse_expression(sql: &str) -> Result<Expr> {
    read(only_statement(sql, "expression")?, |cursor| {
        if cursor.word(0) == Some("where") {
            return Err(cursor.expected("an expression").fix("Leave out WHERE."));
        }
        let expr = cursor.expression()?;
        if cursor.at_end() { Ok(expr) } else { Err(cursor.expected("the end of the expression")) }
    })
}

/// The lexer cuts at every `;`, so the steps of a function are joined again here.
fn statements(script: &str) -> Result<Vec<Lexed<'_>>> {
    let offset = |part: &str| part.as_ptr().addr() - script.as_ptr().addr();
    let (mut statements, mut is_inside) = (Vec::<Lexed>::new(), false);
    for next in lexer::statements(script)? {
        let continues = statement::continues_block(is_inside, &next.tokens);
        match statements.last_mut() {
            Some(open) if is_inside => {
                open.text = &script[offset(open.text)..offset(next.text) + next.text.len()];
                open.tokens.last_mut().into_iter().for_each(|end| end.token = Token::SemiColon);
                open.tokens.extend(next.tokens);
            }
            _ => statements.push(next),
        }
        is_inside = continues;
    }
    Ok(statements)
}

fn only_statement<'a>(sql: &'a str, what: &str) -> Result<Lexed<'a>> {
    let only = <[_; 1]>::try_from(statements(sql)?).map(|[lexed]| lexed);
    only.map_err(|_| {
        Problem::invalid(format!("One {what} is needed here.")).fix("Write it without `;`.")
    })
}

fn placed(mut lexed: Lexed, at: Position) -> Lexed {
    let place = Location::new(at.line.into(), at.column.into());
    lexed.tokens.iter_mut().for_each(|token| token.span = Span::new(place, place));
    lexed
}

/// Reads all of a statement's tokens by `rule`.
fn read<T>(lexed: Lexed, rule: impl FnOnce(&mut Cursor) -> Result<T>) -> Result<T> {
    let mut tokens = lexed.tokens;
    limits::check_nesting(&tokens)?;
    statement::anchor_lateral_views(&mut tokens);
    let tokens = grammar::respell(tokens)?;
    let grammar = Grammar::for_tokens(tokens.len());
    let mut cursor = Cursor::new(&grammar, tokens).with_text(lexed.text);
    let read = rule(&mut cursor)?;
    cursor.expect_end().map(|()| read)
}

/// Reads one `CREATE TABLE` statement into a checked definition. It never recurses.
pub fn parse_create_table(ddl: &str) -> Result<TableDefinition> {
    const EXAMPLE: &str = "Paste one statement, such as CREATE TABLE orders (id BIGINT).";
    let mut statements = lexer::statements(ddl)?.into_iter();
    let first =
        statements.next().ok_or_else(|| Problem::invalid("The DDL is empty.").fix(EXAMPLE))?;
    let grammar = Grammar::for_tokens(first.tokens.len());
    let mut cursor = Cursor::new(&grammar, first.tokens);
    if !cursor.take("create") {
        return Err(cursor.expected("CREATE TABLE").fix(EXAMPLE));
    }
    let CreateTable { table, definition, shape, .. } = create_table::parse(&mut cursor)?;
    if let Some(second) = statements.next() {
        let at = position(second.tokens[0].span.start);
        return Err(Problem::invalid("A second statement starts here.").fix(EXAMPLE).at(at));
    }
    let form = match shape {
        Shape::Listed => return Ok(definition),
        Shape::Like(_) => "LIKE",
        Shape::Queried => "AS",
    };
    Err(Problem::invalid(format!("CREATE TABLE … {form} lists no columns."))
        .fix("List the columns, or run the statement as a query.")
        .at(table.at))
}

pub(super) fn position(location: Location) -> Position {
    Position { line: location.line.max(1) as u32, column: location.column.max(1) as u32 }
}

/// Refuses a piece of SQL by its name.
pub(super) fn unsupported(what: impl std::fmt::Display) -> Problem {
    Problem::invalid(format!("{what} is not supported."))
}
