//! Whether a table's rows are the same under its next definition.

use headrace_api::{capture::widens, table::ColumnType};

use super::{
    Definition, Field, Kind,
    fill::{fill, null},
    same_name,
};
use crate::{
    changes::ColumnOrigin,
    mysql::capture::{charset, ddl::Cause},
};

pub struct Succession {
    pub origins: Vec<ColumnOrigin>,
    /// Whether the server may have given rows values that the log doesn't have.
    pub is_doubtful: bool,
}

/// Makes `new` the followed table's definition. `is_strict` says that the change would have failed
/// rather than replace a value that doesn't fit.
pub fn succeed(
    old: &Definition,
    new: &mut Definition,
    exclude: &[String],
    is_strict: bool,
) -> Result<Succession, Cause> {
    let mut succession = Succession { origins: Vec::new(), is_doubtful: false };
    // An expression may give other values once its operands have other types.
    let mut is_retyped = false;
    for field in &mut new.fields {
        let index = field.origin.as_ref().and_then(|origin| old.position(origin));
        let name = field.name.clone();
        let differs = |before: &Field| before.kind != field.kind || before.charset != field.charset;
        is_retyped |= index.is_some_and(|index| differs(&old.fields[index]));
        field.is_excluded = match index {
            Some(index) => old.fields[index].is_excluded,
            None => exclude.iter().any(|excluded| same_name(excluded, &name)),
        };
        let is_redefined = std::mem::take(&mut field.is_redefined);
        field.origin = Some(name.clone());
        if field.is_excluded && field.is_key {
            return Err(format!("the column `{name}`, which is left out, became part of its key"));
        } else if field.is_excluded {
            continue;
        } else if let Some(obstacle) = field.obstacle() {
            return Err(format!("its column `{name}` now {obstacle}, which can't be captured"));
        }
        let Some(index) = index else {
            let value = fill(field);
            if value.is_none() && field.is_key {
                return Err(format!("the key `{name}` was added with values that are not logged"));
            }
            succession.is_doubtful |= value.is_none();
            succession.origins.push(ColumnOrigin::Added(value.unwrap_or_else(|| null(field))));
            continue;
        };
        let before = &old.fields[index];
        let is_stamp = matches!(field.kind, Kind::Timestamp(_));
        let loses_nulls = before.is_nullable && !field.is_nullable && (!is_strict || is_stamp);
        if loses_nulls && field.is_key {
            return Err(format!("the column `{name}` joined its key, which replaces its NULLs"));
        } else if !keeps_values(before, field, is_strict) {
            let (from, to) = (spelled(before), spelled(field));
            return Err(format!(
                "the column `{name}` went from {from} to {to}, which may change its values"
            ));
        }
        succession.is_doubtful |=
            loses_nulls || is_redefined || (field.is_counter && !before.is_counter);
        let captured = old.fields[..index].iter().filter(|field| !field.is_excluded).count();
        succession.origins.push(ColumnOrigin::Kept(captured));
    }
    succession.is_doubtful |= is_retyped && new.captured().any(|field| field.is_generated);
    match succession.origins.is_empty() {
        true => Err("all of its columns that remain are left out".into()),
        false => Ok(succession),
    }
}

fn spelled(field: &Field) -> String {
    let sql = field.kind.sql(field.is_binary());
    match field.charset.is_empty() || field.is_binary() {
        true => format!("{sql:.80}"),
        false => format!("{sql:.80} in {}", field.charset),
    }
}

fn keeps_values(old: &Field, new: &Field, is_strict: bool) -> bool {
    let has_charsets = old.kind.has_charset() && new.kind.has_charset();
    if !widens(&old.column_type(), &new.column_type())
        || (has_charsets && !charset::includes(&new.charset, &old.charset))
    {
        return false;
    }
    let is_recoded = old.charset != new.charset;
    let holds = |characters: u64| match (&new.kind, new.kind.capacity()) {
        (Kind::Lob(_), Some(bytes)) if !is_strict => {
            characters * u64::from(charset::width(&new.charset).unwrap_or(4)) <= bytes
        }
        (_, capacity) => capacity.is_some_and(|capacity| characters <= capacity),
    };
    let longest = |labels: &[String]| labels.iter().map(|it| it.chars().count() as u64).max();
    match (&old.kind, &new.kind) {
        // The server takes the labels' bytes over as they are.
        (Kind::Enum(labels) | Kind::Set(labels), Kind::Enum(_) | Kind::Set(_))
            if is_recoded && !old.charset.starts_with("utf8") && !labels.concat().is_ascii() =>
        {
            false
        }
        (Kind::Enum(old), Kind::Enum(new)) => {
            old.iter().all(|label| new.contains(label))
                || (is_strict && new.iter().all(|label| old.contains(label)))
        }
        // A value lists its labels in the column's order.
        (Kind::Set(old), Kind::Set(new)) => {
            let mut new = new.iter();
            old.iter().all(|label| new.any(|it| it == label))
        }
        (Kind::Enum(labels), _) => longest(labels).is_some_and(holds),
        (Kind::Char(from), Kind::Char(to)) => from == to || (from < to && !new.is_binary()),
        (Kind::Lob(from), Kind::Lob(to)) if !is_recoded => from <= to,
        (Kind::Char(_) | Kind::Varchar(_) | Kind::Lob(_), Kind::Varchar(_) | Kind::Lob(_)) => {
            old.kind.capacity().is_some_and(holds)
        }
        (
            &Kind::Integer { bytes: from, unsigned: was_unsigned, .. },
            &Kind::Integer { bytes: to, unsigned, .. },
        ) => match (was_unsigned, unsigned) {
            (true, false) => from < to,
            (false, true) => is_strict && from <= to,
            _ => from <= to,
        },
        (
            Kind::Integer { is_padded: false, .. },
            Kind::Char(_) | Kind::Varchar(_) | Kind::Lob(_),
        ) => holds(20),
        (Kind::Integer { .. } | Kind::Decimal { .. }, Kind::Decimal { .. })
            if new.column_type() != ColumnType::String =>
        {
            true
        }
        (&Kind::Decimal { precision, scale }, &Kind::Decimal { precision: to, scale: same }) => {
            precision <= to && scale == same
        }
        (Kind::Integer { .. } | Kind::Float(_) | Kind::Double(_), Kind::Double(None))
        | (Kind::Float(_), Kind::Float(None))
        | (Kind::Date, Kind::DateTime(_)) => true,
        (Kind::Bit(from), Kind::Bit(to))
        | (Kind::DateTime(from), Kind::DateTime(to))
        | (Kind::Timestamp(from), Kind::Timestamp(to)) => from <= to,
        (old, new) => old == new,
    }
}
