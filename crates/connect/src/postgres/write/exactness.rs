//! Conditions on the text `v`, true if the server would quietly store another value.

use headrace_api::table::ColumnType;
use tokio_postgres::{
    Client, Error,
    types::{Kind, Type},
};

use crate::postgres::types::ValueType;

/// Each field of a composite's text as it is written, with its `place` from 1.
const FIELDS: &str = r#"regexp_matches(substring(v FROM E'^\\s*[(](.*)[)]\\s*$') || ',',
    E'((?:"(?:[^"\\\\]|\\\\.)*"|\\\\.|[^,"\\\\])*),', 'g') WITH ORDINALITY fields (parts, place)"#;
/// The value of one of them.
const FIELD: &str = r#"regexp_replace(regexp_replace(NULLIF(parts[1], ''), '^"(.*)"$', E'\\1'),
    E'\\\\(.)|"(")', E'\\1\\2', 'g')"#;

/// For a column. `None` if nothing can change, or if the warehouse's type rules that out.
pub async fn would_change(
    client: &Client,
    value_type: &ValueType,
    bare_type: &str,
    sized_type: &str,
) -> Result<Option<String>, Error> {
    let ValueType { base, modifier } = value_type;
    if Type::from_oid(base.oid()).is_none() {
        return within(client, base.oid(), *modifier).await;
    }
    let is_text = value_type.column_type() == ColumnType::String;
    let size_is_kept = match *base {
        _ if *modifier < 0 => true,
        Type::VARCHAR | Type::BPCHAR => value_type.max_chars() <= Some(u16::MAX.into()),
        Type::TIMESTAMP | Type::TIMESTAMPTZ => *modifier >= 6,
        Type::NUMERIC => {
            !is_text && value_type.precision_and_scale().is_some_and(|(_, scale)| scale >= 0)
        }
        _ => false,
    };
    let cut = (!size_is_kept).then(|| cut(bare_type, sized_type));
    Ok(any(cut.into_iter().chain(rounded(base).filter(|_| is_text))))
}

/// For any text that is read as a type, which may be a domain, an array or a composite.
async fn within(client: &Client, oid: u32, modifier: i32) -> Result<Option<String>, Error> {
    let sql = "SELECT format_type(oid, -1), format_type(oid, $2), typbasetype, typtypmod, \
                 CASE WHEN typlen < 0 AND typdelim = ',' THEN typelem ELSE 0 END, typrelid \
               FROM pg_type WHERE oid = $1";
    let row = client.query_typed_one(sql, &[(&oid, Type::OID), (&modifier, Type::INT4)]).await?;
    if let Some(built_in) = Type::from_oid(oid) {
        let cut = (modifier >= 0).then(|| cut(row.get(0), row.get(1)));
        return Ok(any(cut.into_iter().chain(rounded(&built_in))));
    }
    Ok(match (row.try_get(2)?, row.try_get(4)?, row.try_get::<_, u32>(5)?) {
        (base @ 1.., ..) => Box::pin(within(client, base, row.try_get(3)?)).await?,
        (_, item @ 1.., _) => Box::pin(within(client, item, modifier)).await?.map(|condition| {
            format!("EXISTS (SELECT FROM unnest(v::text[]) item (v) WHERE {condition})")
        }),
        (.., relation @ 1..) => Box::pin(in_fields(client, relation)).await?,
        // Other types that are not built in may have no `=`.
        _ => None,
    })
}

async fn in_fields(client: &Client, relation: u32) -> Result<Option<String>, Error> {
    let sql = "SELECT atttypid, atttypmod FROM pg_attribute \
               WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum";
    let mut cases = String::new();
    for (place, field) in (1..).zip(client.query_typed(sql, &[(&relation, Type::OID)]).await?) {
        if let Some(condition) = within(client, field.try_get(0)?, field.try_get(1)?).await? {
            cases += &format!("WHEN {place} THEN {condition} ");
        }
    }
    Ok((!cases.is_empty()).then(|| {
        format!(
            "EXISTS (SELECT FROM (SELECT {FIELD}, place FROM {FIELDS}) field (v, place) \
             WHERE CASE place {cases} END)"
        )
    }))
}

fn cut(bare_type: &str, sized_type: &str) -> String {
    format!("v::{sized_type} <> v::{bare_type}")
}

/// What a built-in type does to text even without a size.
fn rounded(base: &Type) -> Option<String> {
    let (item, brackets) = match base.kind() {
        Kind::Array(item) => (item, "[]"),
        Kind::Range(item) | Kind::Multirange(item) => (item, ""),
        _ => (base, ""),
    };
    Some(match *item {
        Type::TIME | Type::TIMETZ | Type::INTERVAL | Type::TIMESTAMP | Type::TIMESTAMPTZ => {
            "v ~ '[.][0-9]{6}0*[1-9]'".into()
        }
        Type::DATE => "v ~ '[1-9][0-9]?:|:[0-9:.]*[1-9]'".into(),
        Type::MONEY if item != base => "v ~ '[.][0-9]{2}0*[1-9]'".into(),
        Type::FLOAT4 => format!("v::real{brackets}::text::float8{brackets} <> v::float8{brackets}"),
        Type::NAME => format!("v::name{brackets}::text{brackets} <> v::text{brackets}"),
        Type::CHAR if item == base => "v::\"char\"::text <> v".into(),
        _ => return None,
    })
}

fn any(conditions: impl Iterator<Item = String>) -> Option<String> {
    conditions.reduce(|a, b| format!("{a} OR {b}"))
}
