//! Choosing a batch read's columns, from what the documents show and what the job asks for.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use headrace_api::{
    Problem, Result,
    source::SourceColumn,
    table::{Column, ColumnType, TableDefinition},
};
use mongodb::bson::doc;

use super::{
    catalog::Collection,
    kind::{Kind, Sorts},
    layout::{EXTRA, Field, KEY, MOST_FIELDS},
    server::Server,
    survey::Survey,
};
use crate::database::names::no_column;

/// The documents that are looked at from each end, if a table is to be made for them.
const TO_PROPOSE: u32 = 50_000;
/// And if there is one.
const TO_CONFIRM: u32 = 1_000;

pub struct Chosen {
    pub read: Vec<Field>,
    /// All that were seen, listed or not.
    pub available: Vec<Field>,
}

/// `expected` are the target's columns, which settle what the documents leave open.
pub async fn fields(
    server: &Arc<Server>,
    from: &Collection,
    listed: &[String],
    expected: &[Column],
) -> Result<Chosen> {
    let each = if expected.is_empty() { TO_PROPOSE } else { TO_CONFIRM };
    let mut survey = Survey::of_ends(server, from, each).await?;
    let has_all = |survey: &Survey, _| match listed {
        [] => expected.is_empty() || in_order_of(expected, &seen(survey, from)).is_some(),
        _ => listed.iter().all(|name| name == EXTRA || survey.sorts_of(name).is_some()),
    };
    // A rare field is looked for to the end.
    if !survey.is_whole && !has_all(&survey, 0) {
        survey.read(server, from, doc! { "find": &from.name }, has_all).await?;
    }
    let mut names = seen(&survey, from);
    let (read, targets) = if listed.is_empty() {
        // An empty collection has any field.
        if survey.documents == 0 {
            let mut known: HashSet<_> = warehouse_names(&names).chain([String::new()]).collect();
            let others = expected.iter().map(|it| it.name.clone());
            let others = others.filter(|name| known.insert(name.to_lowercase()));
            names.splice(names.len() - 1..names.len() - 1, others);
        }
        let (read, targets) = (all_for(expected, &names), namesakes(expected, &names));
        check_places(&read, expected, &targets, from)?;
        (read, targets)
    } else {
        check(listed, &survey, from)?;
        let targets = match expected.len() == listed.len() {
            true => listed.iter().cloned().zip(expected).collect(),
            false => namesakes(expected, listed),
        };
        (listed.into(), targets)
    };
    let field = |name: &String| match name.as_str() {
        EXTRA => Field::extra(),
        _ => {
            let sorts = survey.sorts_of(name).unwrap_or_default();
            // A field that is read but not written has a target without a name.
            let target = targets.get(name).filter(|it| !it.name.is_empty());
            let target = target.map(|column| &column.column_type);
            Field { name: name.clone(), kind: kind(sorts, target, name == KEY) }
        }
    };
    let unread = names.iter().filter(|name| !listed.is_empty() && !read.contains(name));
    let available = read.iter().chain(unread.take(MOST_FIELDS)).map(field).collect();
    Ok(Chosen { read: read.iter().map(field).collect(), available })
}

/// With `_id` first and `_extra` last.
fn seen(survey: &Survey, from: &Collection) -> Vec<String> {
    let key = (from.is_plain && survey.sorts_of(KEY).is_none()).then_some(KEY);
    let names = key.into_iter().chain(survey.fields().map(|(name, _)| name));
    names.chain([EXTRA]).map(Into::into).collect()
}

/// Fields have no order of their own, so they take the target's.
fn all_for(expected: &[Column], seen: &[String]) -> Vec<String> {
    let first = in_order_of(expected, seen).unwrap_or_default();
    let room = MOST_FIELDS.saturating_sub(first.len());
    let others = seen.iter().filter(|name| !first.contains(name)).enumerate();
    let others = others.filter(|(nth, name)| *nth < room || *name == EXTRA).map(|(_, name)| name);
    first.iter().chain(others).cloned().collect()
}

/// The target's column for each field that has one of its name.
fn namesakes<'a>(expected: &'a [Column], fields: &[String]) -> HashMap<String, &'a Column> {
    let by_name: HashMap<_, _> = expected.iter().map(|it| (it.name.to_lowercase(), it)).collect();
    let paired = fields.iter().zip(warehouse_names(fields));
    let find = |name: &String, own| by_name.get(&own).or(by_name.get(&name.to_lowercase()));
    paired.filter_map(|(name, own)| Some((name.clone(), *find(name, own)?))).collect()
}

/// What a new table's columns would be called.
fn warehouse_names(fields: &[String]) -> impl Iterator<Item = String> + use<> {
    let column = |name: &String| SourceColumn::new(name, "", ColumnType::String);
    let columns: Vec<_> = fields.iter().map(column).collect();
    TableDefinition::from_source("", &columns).columns.into_iter().map(|column| column.name)
}

/// The field for each of the target's columns, if each has one of its name.
fn in_order_of(expected: &[Column], fields: &[String]) -> Option<Vec<String>> {
    let lowered = fields.iter().map(|name| (name.to_lowercase(), name));
    let mut by_name: HashMap<_, _> = lowered.collect();
    by_name.extend(warehouse_names(fields).zip(fields));
    let found = expected.iter().map(|it| by_name.get(&it.name.to_lowercase()).copied().cloned());
    let found: Vec<_> = found.collect::<Option<_>>()?;
    (found.iter().collect::<HashSet<_>>().len() == found.len()).then_some(found)
}

fn check(listed: &[String], survey: &Survey, from: &Collection) -> Result<()> {
    let mut taken = HashSet::new();
    for (index, name) in listed.iter().enumerate() {
        let problem = if !taken.insert(name) {
            Problem::invalid(format!("The field `{name}` is listed twice.")).fix("List it once.")
        } else if survey.documents > 0 && name != EXTRA && survey.sorts_of(name).is_none() {
            no_column(&from.name, name, survey.fields().map(|(name, _)| name))
        } else {
            continue;
        };
        return Err(problem.field(format!("columns.{index}")));
    }
    Ok(())
}

/// As many fields as the target has columns are paired by position, which must not mix up names.
fn check_places(
    read: &[String],
    expected: &[Column],
    targets: &HashMap<String, &Column>,
    from: &Collection,
) -> Result<()> {
    let is_misplaced = |(name, there): (&String, &Column)| {
        targets.get(name).is_some_and(|own| own.name != there.name)
    };
    let lacks_field = |column: &&Column| targets.values().all(|it| it.name != column.name);
    match expected.iter().find(lacks_field) {
        Some(Column { name, .. })
            if read.len() == expected.len() && read.iter().zip(expected).any(is_misplaced) =>
        {
            Err(Problem::invalid(format!("No document of {} has `{name}`.", from.object()))
                .fix("List the fields to read and the columns to write.")
                .field("columns"))
        }
        _ => Ok(()),
    }
}

fn kind(sorts: Sorts, target: Option<&ColumnType>, is_key: bool) -> Kind {
    let own = Kind::narrowest(sorts);
    let is_mixed = own == Kind::Json && sorts != Sorts::OTHER;
    let kind = match target {
        None => own,
        // They stay numbers for the job's steps.
        Some(ColumnType::String) if own.roomy() == Kind::Long => own,
        // The quotes of JSON have no place there. Each value is converted, or its row is dirty.
        Some(target) if is_mixed && !is_key => {
            Kind::of_type(target, Sorts::NONE).unwrap_or(Kind::String)
        }
        Some(target) => Kind::of_type(target, sorts).unwrap_or(own),
    };
    kind.roomy()
}
