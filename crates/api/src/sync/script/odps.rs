//! The `odps` writer, which stands for the built-in warehouse whatever its data source.

use super::{
    columns,
    json::{Fields, Json},
    name,
};
use crate::{
    Result,
    sync::{Target, WarehouseTarget, WriteMode, Writer},
    table::PartitionPart,
};

pub fn writer(parameters: &mut Fields) -> Result<Writer> {
    parameters.ignore(&["datasource", "tunnelQuota", "isCompress", "consistencyCommit"]);
    parameters.allow_only("schema", &["default"], "A job writes to its own environment.")?;
    parameters.allow_only("overLengthRule", &["keepOn"], "Long strings are stored whole.")?;
    parameters.forbid(
        &["preSql", "postSql"],
        "SQL around the load",
        "Run it with `headrace sql`.",
    )?;
    let table = name(&parameters.required("table")?.only("tables")?)?;
    let truncate = parameters.required("truncate").map_err(|problem| {
        problem.fix("Set it to true to replace the partition's rows, or to false to add to them.")
    })?;
    Ok(Writer {
        target: Target::Warehouse(WarehouseTarget {
            dynamic_partitions: false,
            table,
            partition: match parameters.get("partition") {
                Some(list) => partition(&list.only("partitions")?)?,
                None => Vec::new(),
            },
            mode: if truncate.flag()? { WriteMode::Overwrite } else { WriteMode::Append },
            empty_as_null: parameters.flag("emptyAsNull")?,
        }),
        columns: columns(parameters, name)?.into_iter().map(Some).collect(),
    })
}

fn partition(value: &Json) -> Result<Vec<PartitionPart>> {
    partition_parts(value.text()?).ok_or_else(|| {
        value.refuse("does not name a partition").fix("Write it like dt=${bizdate},site='eu/west'.")
    })
}

/// Reads `column=value` pairs joined by `,` or `/`. A quoted value may hold either.
fn partition_parts(text: &str) -> Option<Vec<PartitionPart>> {
    const SEPARATORS: [char; 2] = [',', '/'];
    const QUOTES: [char; 2] = ['\'', '"'];
    let mut parts = Vec::new();
    let mut rest = text.trim();
    while !rest.is_empty() {
        let (column, after) = rest.split_once('=')?;
        let (column, after) = (column.trim(), after.trim_start());
        let (value, after) = match after.chars().next().filter(|first| QUOTES.contains(first)) {
            Some(quote) => after[1..].split_once(quote)?,
            None => {
                let (bare, after) = after.split_at(after.find(SEPARATORS).unwrap_or(after.len()));
                // A wildcard, or a second pair that lacks its separator, would become the value.
                (Some(bare.trim_end()).filter(|bare| !bare.contains(['\'', '"', '=', '*']))?, after)
            }
        };
        if column.is_empty() || column.contains(SEPARATORS) || value.is_empty() {
            return None;
        }
        parts.push(PartitionPart { column: column.into(), value: value.into() });
        rest = match after.trim_start() {
            "" => "",
            more => more.strip_prefix(SEPARATORS)?,
        };
    }
    Some(parts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_partition_is_read_however_it_is_joined_and_quoted() {
        let read = |text| {
            let pair = |part: PartitionPart| format!("{}:{}", part.column, part.value);
            partition_parts(text).map(|parts| parts.into_iter().map(pair).collect::<Vec<_>>())
        };
        for text in ["dt=${d},hh=01", "dt=${d}/hh=01/", " dt = '${d}' , hh = \"01\" "] {
            assert_eq!(read(text).unwrap(), ["dt:${d}", "hh:01"], "{text}");
        }
        assert_eq!(read(r#"a='x/y,z=1',b="it's""#).unwrap(), ["a:x/y,z=1", "b:it's"]);
        for text in ["dt", "dt=", "=1", "dt='1", "dt='1'2", "dt=a/b", "dt,hh=1", "a=1 b=2", "dt=*"]
        {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
