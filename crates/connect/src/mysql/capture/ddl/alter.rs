//! `ALTER TABLE`. Its clauses take effect together: each names columns as they were before, except
//! that `AFTER` and keys name them as they will be.

use headrace_api::stream::SourceTable;

use super::{
    Cause, Cursor, Dialect, NOT_UNDERSTOOD,
    column::{column, preset},
    create::{Constraint, Options, constraint, has_unique},
};
use crate::mysql::capture::{
    charset::BINARY,
    schema::{Definition, Field, Preset, same_name},
};

const LOSES_ROWS: &str = "DROP PARTITION|TRUNCATE PARTITION|EXCHANGE PARTITION|\
                          CONVERT PARTITION|CONVERT TABLE|DISCARD|IMPORT";
/// Each of these takes up the rest of the statement.
const KEEPS_ROWS: &str = "PARTITION BY|REMOVE PARTITIONING|ADD PARTITION|COALESCE PARTITION|\
                          REORGANIZE PARTITION|REBUILD PARTITION|OPTIMIZE PARTITION|\
                          ANALYZE PARTITION|CHECK PARTITION|REPAIR PARTITION|ORDER BY";
const COLUMN_CLAUSES: &str = "ADD|DROP|MODIFY|CHANGE|RENAME|ALTER";

pub struct Altered {
    /// Each column that was there before keeps its `origin`.
    pub definition: Definition,
    pub renamed: Option<SourceTable>,
    pub cascades: Vec<String>,
}

struct Alteration<'a> {
    old: &'a Definition,
    dialect: &'a Dialect,
    charset: String,
    /// What becomes of each old column.
    kept: Vec<Option<Field>>,
    /// The columns that are added or moved, in the statement's order.
    placed: Vec<(Placed, Place<'a>)>,
    presets: Vec<(&'a str, Cursor<'a>)>,
    drops_key: bool,
    key: Vec<String>,
    renamed: Option<SourceTable>,
    cascades: Vec<String>,
}

enum Placed {
    Added(Field),
    Moved(String),
}

enum Place<'a> {
    First,
    After(&'a str),
    Last,
}

/// Rows whose values are no longer listed go without a word.
pub fn may_drop_rows(sql: Cursor) -> bool {
    let rest = sql.after("REORGANIZE PARTITION").map_or(&[][..], |rest| rest.0);
    (0..rest.len()).any(|at| Cursor(&rest[at..]).is_at("VALUES IN"))
}

pub fn alter(old: &Definition, mut sql: Cursor, dialect: &Dialect) -> Result<Altered, Cause> {
    let clauses: Vec<_> = sql.until(KEEPS_ROWS).items().collect();
    if clauses.iter().any(|clause| clause.is_at(LOSES_ROWS)) {
        return Err("a partition or a tablespace was dropped, emptied or exchanged, and the log \
                    doesn't have its rows"
            .into());
    }
    // A new default character set holds for the statement's own columns too.
    let (mut options, mut converts) = (Options::default(), false);
    for mut clause in clauses.iter().copied().filter(|clause| !clause.is_at(COLUMN_CLAUSES)) {
        converts |= clause.eat("CONVERT TO");
        options.read(clause, dialect).ok_or(NOT_UNDERSTOOD)?;
    }
    if let Some(engine) = options.other_engine() {
        return Err(format!("its engine was changed to {engine}"));
    }
    let mut alteration = Alteration {
        old,
        dialect,
        charset: options.charset.unwrap_or_else(|| old.charset.clone()),
        kept: old.fields.iter().cloned().map(Some).collect(),
        placed: Vec::new(),
        presets: Vec::new(),
        drops_key: false,
        key: Vec::new(),
        renamed: None,
        cascades: Vec::new(),
    };
    if converts {
        for field in alteration.kept.iter_mut().flatten() {
            field.convert(&alteration.charset);
        }
    }
    let mut own = clauses.iter().filter(|clause| clause.is_at(COLUMN_CLAUSES));
    let understood = own.try_for_each(|clause| alteration.take(*clause));
    let has_unique = old.has_unique || clauses.iter().copied().any(has_unique);
    let altered = understood.filter(|()| !options.is_versioned);
    Ok(altered.and_then(|()| alteration.finish(converts, has_unique)).ok_or(NOT_UNDERSTOOD)?)
}

impl<'a> Alteration<'a> {
    fn take(&mut self, mut sql: Cursor<'a>) -> Option<()> {
        let harmless = "DROP FOREIGN KEY|DROP CHECK|RENAME INDEX|RENAME KEY|ALTER INDEX|ALTER KEY|\
                        ALTER CHECK|ALTER CONSTRAINT";
        if sql.eat(harmless) {
            return Some(());
        } else if sql.eat("ADD") {
            return self.add(sql);
        } else if sql.eat("DROP PRIMARY KEY") {
            self.drops_key = true;
        } else if sql.eat("DROP INDEX|DROP KEY|DROP CONSTRAINT") {
            sql.eat("IF EXISTS");
            self.drops_key |= sql.name()?.eq_ignore_ascii_case("PRIMARY");
        } else if sql.eat("DROP COLUMN|DROP") {
            if let Some(index) = self.old_column(&mut sql, true)? {
                self.kept[index] = None;
            }
            sql.eat("RESTRICT|CASCADE");
        } else if sql.is_at("MODIFY|CHANGE") {
            let renames = sql.is_at("CHANGE");
            sql.next();
            sql.eat("COLUMN");
            let Some(index) = self.old_column(&mut sql, renames)? else { return Some(()) };
            let mut field = column(&mut sql, &self.charset, self.dialect)?;
            let old = &self.old.fields[index];
            // Its expression may be a new one.
            field.is_redefined = field.is_generated;
            field.origin = old.origin.clone();
            self.key.extend(field.is_key.then(|| field.name.clone()));
            field.is_key = old.is_key;
            match place(&mut sql)? {
                Place::Last => {}
                place => self.placed.push((Placed::Moved(field.name.clone()), place)),
            }
            self.kept[index] = Some(field);
        } else if sql.eat("RENAME COLUMN") {
            let Some(index) = self.old_column(&mut sql, true)? else { return Some(()) };
            self.kept[index].as_mut()?.name = sql.eat("TO").then(|| sql.name())??.into();
        } else if sql.eat("RENAME TO|RENAME AS|RENAME =|RENAME") {
            self.renamed = Some(sql.table(self.dialect)?);
        } else if sql.eat("ALTER COLUMN|ALTER") {
            sql.eat("IF EXISTS");
            self.presets.push((sql.name()?, sql));
            return Some(());
        }
        sql.is_empty().then_some(())
    }

    fn add(&mut self, mut sql: Cursor<'a>) -> Option<()> {
        sql.eat("COLUMN");
        let unless_there = sql.eat("IF NOT EXISTS");
        for mut item in sql.group().unwrap_or(sql).items() {
            match constraint(item) {
                Some(Constraint::PrimaryKey(_)) if item.after("IF NOT EXISTS").is_some() => None?,
                Some(Constraint::PrimaryKey(names)) => self.key = names,
                Some(Constraint::Cascade(name)) => self.cascades.push(name),
                Some(Constraint::Other) => {}
                None => {
                    let mut field = column(&mut item, &self.charset, self.dialect)?;
                    if unless_there && self.old.position(&field.name).is_some() {
                        continue;
                    }
                    self.key.extend(field.is_key.then(|| field.name.clone()));
                    (field.is_key, field.origin) = (false, None);
                    self.placed.push((Placed::Added(field), place(&mut item)?));
                    item.is_empty().then_some(())?;
                }
            }
        }
        Some(())
    }

    /// The index of the column that is named next, unless it is missing and may be.
    fn old_column(&self, sql: &mut Cursor, takes_name: bool) -> Option<Option<usize>> {
        let may_lack = sql.eat("IF EXISTS");
        let name = if takes_name { sql.name() } else { { *sql }.name() };
        let index = self.old.position(name?);
        (index.is_some() || may_lack).then_some(index)
    }

    fn finish(self, converts: bool, has_unique: bool) -> Option<Altered> {
        let fields = self.kept.into_iter().flatten().collect();
        let mut new = Definition { charset: self.charset, fields, has_unique };
        for (placed, place) in self.placed {
            let field = match placed {
                Placed::Added(field) => field,
                Placed::Moved(name) => new.fields.remove(new.position(&name)?),
            };
            let index = match place {
                Place::First => 0,
                Place::After(name) => new.position(name)? + 1,
                Place::Last => new.fields.len(),
            };
            new.fields.insert(index, field);
        }
        for (name, mut sql) in self.presets {
            let Some(index) = new.position(name) else { continue };
            let field = &mut new.fields[index];
            if sql.eat("DROP DEFAULT") {
                field.preset = Preset::Absent;
            } else if sql.eat("SET DEFAULT") {
                let found = preset(&mut sql, &field.kind, self.dialect).filter(|_| sql.is_empty());
                field.preset = found.unwrap_or(Preset::Computed);
            }
        }
        for field in &mut new.fields {
            field.is_key &= !self.drops_key;
            if converts && field.kind.has_charset() && field.charset != BINARY {
                field.charset.clone_from(&new.charset);
            }
        }
        new.add_key(&self.key)?;
        let is_first = |(index, field): (usize, &Field)| {
            !new.fields[..index].iter().any(|earlier| same_name(&earlier.name, &field.name))
        };
        let has_no_twins = new.fields.iter().enumerate().all(is_first);
        let Self { renamed, cascades, .. } = self;
        has_no_twins.then_some(Altered { definition: new, renamed, cascades })
    }
}

fn place<'a>(sql: &mut Cursor<'a>) -> Option<Place<'a>> {
    Some(match () {
        () if sql.eat("FIRST") => Place::First,
        () if sql.eat("AFTER") => Place::After(sql.name()?),
        () => Place::Last,
    })
}
