//! The definition of one column.

use chrono::TimeDelta;

use super::{Cursor, Dialect, tokens::Token};
use crate::mysql::capture::{
    charset::{self, BINARY},
    schema::{Field, Kind, Preset, wall_clock},
};

const SHAPES: &str = "GEOMETRY|POINT|LINESTRING|POLYGON|MULTIPOINT|MULTILINESTRING|MULTIPOLYGON|\
                      GEOMETRYCOLLECTION|GEOMCOLLECTION";
const VARCHAR: &str = "VARCHAR|VARCHARACTER|CHAR VARYING|CHARACTER VARYING";
const NATIONAL_VARCHAR: &str = "NVARCHAR|NCHAR VARCHAR|NCHAR VARYING";

/// Reads up to the end, or to `FIRST` or `AFTER`.
pub fn column(sql: &mut Cursor, table_charset: &str, dialect: &Dialect) -> Option<Field> {
    let name = sql.name()?;
    let is_serial = sql.is_at("SERIAL");
    let (kind, charset, text_length) = data_type(sql, dialect)?;
    let mut field = Field::new(name, kind, charset);
    let is_automatic = matches!(field.kind, Kind::Timestamp(_)) && !dialect.has_plain_timestamps;
    (field.is_nullable, field.is_counter) = (!is_automatic && !is_serial, is_serial);
    while !sql.is_empty() && !sql.is_at("FIRST|AFTER") {
        if attribute(sql, &mut field, dialect).is_none() {
            dialect.is_canonical.then(|| sql.group().map(drop).or_else(|| sql.next().map(drop)))?;
        }
    }
    if is_automatic && !field.is_nullable && field.preset == Preset::Absent {
        field.preset = Preset::Computed;
    }
    if !field.kind.has_charset() {
        field.charset.clear();
    } else if field.charset.is_empty() {
        field.charset = table_charset.into();
    }
    if let Some(length) = text_length {
        field.kind = Kind::lob(length * u64::from(charset::width(&field.charset)?));
    }
    // The server describes a label's characters beyond the basic plane as question marks.
    let may_hide = charset::width(&field.charset) == Some(4) || field.is_binary();
    let is_unclear = |c: char| c >= char::REPLACEMENT_CHARACTER || (c == '?' && may_hide);
    if let Kind::Enum(labels) | Kind::Set(labels) = &field.kind
        && labels.iter().any(|label| label.contains(is_unclear))
    {
        field.kind = Kind::Other("enum or set with `?` or an emoji in a label".into());
    }
    Some(field)
}

/// With the character set that the type implies, and the length of a `TEXT(n)` or a `BLOB(n)`.
fn data_type(sql: &mut Cursor, dialect: &Dialect) -> Option<(Kind, &'static str, Option<u64>)> {
    let is_national = sql.eat("NATIONAL") || sql.is_at("NCHAR|NVARCHAR");
    let spelled = *sql;
    let is = |phrases| spelled.is_at(phrases);
    let several = "DOUBLE PRECISION|LONG VARBINARY|LONG VARCHAR|LONG CHAR VARYING";
    if !(sql.eat(several) || sql.eat(VARCHAR) || sql.eat(NATIONAL_VARCHAR)) {
        sql.name()?;
    }
    let sizes: Vec<_> = sql.group().into_iter().flat_map(Cursor::items).collect();
    let size = |index: usize| match sizes.get(index)?.0 {
        [Token::Number(digits)] => digits.parse::<u32>().ok(),
        _ => None,
    };
    let small = |index| size(index).and_then(|size| u8::try_from(size).ok());
    let label = |mut label: Cursor| Some(label.text()?.trim_end_matches(' ').to_owned());
    let labels = || sizes.iter().copied().map(label).collect::<Option<Vec<_>>>();
    let (mut unsigned, mut is_padded) = (is("SERIAL"), false);
    while sql.is_at("SIGNED|UNSIGNED|ZEROFILL") {
        is_padded |= sql.is_at("ZEROFILL");
        unsigned |= !sql.is_at("SIGNED");
        sql.next();
    }
    let integer = |bytes| Some(Kind::Integer { bytes, unsigned, is_padded });
    let digits = small(0).unwrap_or(0);
    let is_float = is("FLOAT|FLOAT4") || (is("REAL") && dialect.real_is_float);
    let kind = match () {
        () if is("TINYINT|INT1|BOOL|BOOLEAN") => integer(1),
        () if is("SMALLINT|INT2") => integer(2),
        () if is("MEDIUMINT|INT3|MIDDLEINT") => integer(3),
        () if is("INT|INTEGER|INT4") => integer(4),
        () if is("BIGINT|INT8|SERIAL") => integer(8),
        () if is("DECIMAL|DEC|NUMERIC|FIXED") => {
            let precision = if digits == 0 { 10 } else { digits };
            let kind = Kind::Decimal { precision, scale: small(1).unwrap_or(0) };
            // As text, it would have its leading zeros.
            Some(kind).filter(|_| !is_padded || precision <= 38)
        }
        () if is_float && (digits <= 24 || small(1).is_some()) => {
            Some(Kind::Float(small(0).zip(small(1))))
        }
        () if is("FLOAT|FLOAT4|FLOAT8|DOUBLE|REAL") => Some(Kind::Double(small(0).zip(small(1)))),
        () if is("BIT") => Some(Kind::Bit(digits.max(1))),
        () if is("YEAR") => Some(Kind::Year).filter(|_| digits != 2),
        () if is("DATE") => Some(Kind::Date),
        () if is("DATETIME") => Some(Kind::DateTime(digits.min(6))),
        () if is("TIMESTAMP") => Some(Kind::Timestamp(digits.min(6))),
        () if is("TIME") => Some(Kind::Time(digits.min(6))),
        () if is(VARCHAR) || is(NATIONAL_VARCHAR) || is("VARBINARY") => size(0).map(Kind::Varchar),
        () if is("CHAR|CHARACTER|NCHAR|BINARY") => Some(Kind::Char(size(0).unwrap_or(1))),
        () if is("TINYTEXT|TINYBLOB") => Some(Kind::Lob(1)),
        () if is("TEXT|BLOB") => Some(Kind::Lob(2)),
        () if is("MEDIUMTEXT|MEDIUMBLOB|LONG") => Some(Kind::Lob(3)),
        () if is("LONGTEXT|LONGBLOB") => Some(Kind::Lob(4)),
        () if is("JSON") => Some(if dialect.is_mariadb { Kind::Lob(4) } else { Kind::Json }),
        () if is("ENUM") => labels().map(Kind::Enum),
        () if is("SET") => labels().map(Kind::Set),
        () if is(SHAPES) => Some(Kind::Geometry),
        () if is("UUID") => Some(Kind::Uuid),
        () if is("INET4") => Some(Kind::Inet4),
        () => None,
    };
    let charset = match () {
        () if is("BINARY|VARBINARY|TINYBLOB|BLOB|MEDIUMBLOB|LONGBLOB|LONG VARBINARY") => BINARY,
        () if is("JSON") => "utf8mb4",
        () if is_national => "utf8mb3",
        () => "",
    };
    let other = || Kind::Other({ spelled }.name().unwrap_or_default().to_lowercase());
    let length = size(0).filter(|length| *length > 0 && is("TEXT|BLOB"));
    Some((kind.unwrap_or_else(other), charset, length.map(Into::into)))
}

fn attribute(sql: &mut Cursor, field: &mut Field, dialect: &Dialect) -> Option<()> {
    if sql.eat("NOT NULL") {
        field.is_nullable = false;
    } else if sql.eat("NULL") {
        field.is_nullable = true;
    } else if sql.eat("DEFAULT") {
        field.preset = preset(sql, &field.kind, dialect)?;
    } else if sql.eat("ON UPDATE") {
        preset(sql, &field.kind, dialect)?;
    } else if sql.eat("AUTO_INCREMENT|SERIAL DEFAULT VALUE") {
        (field.is_counter, field.is_nullable) = (true, false);
    } else if sql.eat("PRIMARY KEY|KEY") {
        field.is_key = true;
    } else if sql.eat("COMMENT") {
        field.comment = sql.text()?;
    } else if sql.eat("CHARACTER SET|CHAR SET|CHARSET") {
        field.charset = charset::canonical(&setting(sql)?);
    } else if sql.eat("COLLATE") {
        if let Some(charset) = charset::of_collation(&setting(sql)?) {
            field.charset = charset;
        }
    } else if sql.eat("ASCII") {
        field.charset = "latin1".into();
    } else if sql.eat("UNICODE") {
        field.charset = "ucs2".into();
    } else if sql.eat("BYTE") {
        field.charset = BINARY.into();
    } else if sql.eat("GENERATED ALWAYS AS|AS") {
        field.is_generated = true;
        sql.group()?;
    } else if sql.eat("COMPRESSED") {
        field.kind = Kind::Other("compressed".into());
    } else if sql.eat("CHECK") {
        sql.group()?;
    } else if sql.eat("CONSTRAINT") {
        sql.until("CHECK|REFERENCES");
    } else if sql.eat("REFERENCES") {
        sql.table(dialect)?;
        sql.group();
    } else if sql.eat("ON DELETE") {
        // An action on an update is taken for a column's ON UPDATE, or is not understood.
        sql.eat("CASCADE|RESTRICT|SET NULL|NO ACTION").then_some(())?;
    } else if sql.eat("SRID|COLUMN_FORMAT|STORAGE|ENGINE_ATTRIBUTE|SECONDARY_ENGINE_ATTRIBUTE") {
        sql.eat("=");
        sql.next()?;
    } else {
        let others = "UNIQUE KEY|UNIQUE|BINARY|VIRTUAL|STORED|PERSISTENT|VISIBLE|INVISIBLE|\
                      NOT ENFORCED|ENFORCED|NOT SECONDARY";
        sql.eat(others).then_some(())?;
    }
    Some(())
}

/// A name or a string, such as a character set's.
pub fn setting(sql: &mut Cursor) -> Option<String> {
    sql.eat("=");
    sql.text().or_else(|| sql.name().map(Into::into))
}

/// What follows `DEFAULT`.
pub fn preset(sql: &mut Cursor, kind: &Kind, dialect: &Dialect) -> Option<Preset> {
    let found = match sql.group() {
        Some(mut inside) => literal(&mut inside, dialect).filter(|_| inside.is_empty()),
        None => literal(sql, dialect).or_else(|| {
            sql.name();
            sql.group();
            None
        }),
    };
    Some(match (found, kind) {
        (Some(Preset::Text(text)), Kind::Timestamp(_)) if !text.starts_with("0000-00-00") => {
            let in_utc = |(clock, zone): (_, i32)| clock - TimeDelta::seconds(zone.into());
            let clock: Option<chrono::NaiveDateTime> =
                wall_clock(&text).zip(dialect.zone).map(in_utc);
            clock.map_or(Preset::Computed, |clock| Preset::Text(clock.to_string()))
        }
        (found, _) => found.unwrap_or(Preset::Computed),
    })
}

fn literal(sql: &mut Cursor, dialect: &Dialect) -> Option<Preset> {
    let mut rest = *sql;
    let sign = if rest.eat("-") { "-" } else { "" };
    rest.eat("+");
    let is_introduced = rest.eat("_utf8mb4|_utf8mb3|_utf8|_binary|_latin1|_ascii|N");
    let found = match rest.text() {
        Some(text) if text.is_empty() && dialect.empty_is_null => Preset::Null,
        Some(text) if text.contains(char::REPLACEMENT_CHARACTER) => Preset::Computed,
        Some(text) if sign.is_empty() && (text.is_ascii() || !is_introduced) => Preset::Text(text),
        Some(_) => Preset::Computed,
        None if rest.eat("NULL") => Preset::Null,
        None if rest.eat("TRUE") => Preset::Number(format!("{sign}1")),
        None if rest.eat("FALSE") => Preset::Number("0".into()),
        None => match rest.next()? {
            Token::Number(digits) => Preset::Number(format!("{sign}{digits}")),
            Token::Bytes(bytes) if sign.is_empty() => Preset::Bytes(bytes.clone()),
            _ => return None,
        },
    };
    *sql = rest;
    Some(found)
}
