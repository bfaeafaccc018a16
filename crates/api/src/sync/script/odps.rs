//! The `odps` plugins, which stand for the built-in warehouse whatever project they name.

use serde_json::{Value, json};

use super::{
    columns,
    document::ProjectTable,
    inline,
    json::{Fields, Json},
    text::{self, Keys},
};
use crate::{
    Result,
    sync::{Target, WarehouseReader, WarehouseTarget, WriteMode, Writer},
    table::PartitionPart,
};

/// Reads the table's name, and drops all that leads to MaxCompute.
fn table(parameters: &mut Fields) -> Result<String> {
    for key in ["accessId", "accessKey", "securityToken"] {
        parameters.get(key).iter().for_each(inline::keep_secret);
    }
    parameters.excuse(&["project"], "`odps` is the warehouse of the job's own environment");
    parameters.ignore(&["datasource", "odpsServer", "tunnelServer", "endpoint", "accountType"]);
    parameters.ignore(&["packageAuthorizedProject", "isCompress", "maxRetryTime"]);
    parameters.allow_only("schema", &["default"], "A job works in its own environment.")?;
    parameters.allow_only("tunnelQuota", &["default"], "Remove it, and set `setting.speed`.")?;
    let fix = "Run it with `headrace sql`.";
    parameters.forbid(&["preSql", "postSql"], "SQL around the sync", fix)?;
    let table = parameters.read("table", |list| list.only("tables")?.table())?;
    check_project(parameters, &table).map(|()| table)
}

/// Without their projects, a copy from one to another would write the table that it reads.
fn check_project(parameters: &mut Fields, table: &str) -> Result<()> {
    let Some(key) = parameters.get("project").or(parameters.get("datasource")) else {
        return Ok(());
    };
    let (project, table) = (key.text()?.to_lowercase(), table.to_lowercase());
    let this = ProjectTable { project: project.clone(), table: table.clone() };
    let other = key.document.found.borrow_mut().warehouse_table.replace(this);
    if other.is_some_and(|other| other.table == table && other.project != project) {
        return Err(key.unsupported("a copy of a table into another project").fix(
            "Both steps use the warehouse of the job's environment. Write a table of another name.",
        ));
    }
    Ok(())
}

pub fn reader(parameters: &mut Fields) -> Result<WarehouseReader> {
    let table = table(parameters)?;
    parameters.ignore(&["splitMode"]);
    let fix = "Select the partitions with `where`, which may match none.";
    parameters.allow_only("successOnNoPartition", &["false"], fix)?;
    let mut reader = WarehouseReader {
        partitions: parameters.list("partition", partition_pattern)?,
        columns: columns::selected(parameters, !table.is_empty())?,
        filter: parameters.read("where", Json::template)?,
        table,
    };
    match parameters.optional("enableWhere", Json::flag)? {
        Some(true) => {
            parameters.excuse(&["partition"], "with `enableWhere`, `where` takes its place");
            reader.partitions.clear();
        }
        Some(false) => {
            parameters.excuse(&["where"], "`enableWhere` is false");
            reader.filter.clear();
        }
        None => {}
    }
    Ok(reader)
}

const QUERY_MARK: &str = "/*query*/";

fn partition_pattern(item: &Json) -> Result<String> {
    if item.verbatim().is_none() && item.text()?.contains(QUERY_MARK) {
        return Err(item.unsupported("a query").fix("Put the condition in `where`."));
    }
    item.template()
}

pub fn writer(parameters: &mut Fields) -> Result<Writer> {
    let table = table(parameters)?;
    parameters.ignore(&["consistencyCommit", "blockSizeInMB", "writeTimeoutInMs"]);
    parameters.ignore(&["maxFieldLength", "enableOverLengthOutput", "maxOverLengthOutputCount"]);
    parameters.allow_only("overLengthRule", &["keepOn"], "Remove it: strings are stored whole.")?;
    let fix = "Make the value with a `compute` transformer.";
    parameters.forbid(&["partitionColumnMapping"], "a reformatted partition value", fix)?;
    let mode = write_mode(parameters, !table.is_empty())?;
    let mut columns = columns::written(parameters, !table.is_empty())?;
    let Levels { fixed, dynamic } = parameters.read("partition", levels)?;
    let is_dynamic = parameters.read("supportDynamicPartition", Json::flag)? || !dynamic.is_empty();
    for level in dynamic {
        let is_listed = columns.iter().flatten().any(|name| name.eq_ignore_ascii_case(&level));
        if !columns.is_empty() && !is_listed {
            columns.push(Some(level));
        }
    }
    let target = WarehouseTarget {
        table,
        partition: fixed,
        dynamic_partitions: is_dynamic,
        mode,
        key: parameters.list("key", Json::name)?,
        empty_as_null: parameters.read("emptyAsNull", Json::flag)?,
    };
    Ok(Writer { target: Target::Warehouse(target), columns })
}

fn write_mode(parameters: &mut Fields, is_needed: bool) -> Result<WriteMode> {
    let named = parameters.optional("writeMode", Json::keyword)?;
    let truncate = parameters.required_if(is_needed && named.is_none(), "truncate");
    let truncate = truncate.map_err(|problem| {
        problem.fix("Set it to true to replace the partition's rows, or to false to add to them.")
    })?;
    let Some(truncate) = truncate else { return Ok(named.unwrap_or_default()) };
    let overwrites = truncate.flag()?;
    match named {
        None => Ok(if overwrites { WriteMode::Overwrite } else { WriteMode::Append }),
        Some(mode) if overwrites == (mode == WriteMode::Overwrite) => Ok(mode),
        Some(_) => Err(truncate.refuse("contradicts `writeMode`").fix("Remove one of them.")),
    }
}

#[derive(Debug, Default, PartialEq)]
struct Levels {
    fixed: Vec<PartitionPart>,
    /// Those that take their values from the rows.
    dynamic: Vec<String>,
}

fn levels(value: &Json) -> Result<Levels> {
    let items = value.items();
    if items.iter().all(Json::is_object) {
        let fixed = items.iter().map(level).collect::<Result<_>>()?;
        return Ok(Levels { fixed, dynamic: Vec::new() });
    }
    let value = value.only("partitions")?;
    // A parameter that holds the names too can't wait for the run.
    let text = if value.text()?.contains('=') { value.template() } else { value.setting() }?;
    split_levels(&text).ok_or_else(|| {
        value.refuse("does not name a partition").fix("Write it like dt=${bizdate},site='eu/west'.")
    })
}

fn level(item: &Json) -> Result<PartitionPart> {
    let mut level = item.fields()?;
    let column = level.read("name", Json::name)?;
    let value = level.read("value", Json::template)?;
    level.finish().map(|()| PartitionPart { column, value })
}

const SEPARATORS: [char; 2] = [',', '/'];
const QUOTES: [char; 2] = ['\'', '"'];

/// Reads levels joined by `,` or `/`, which a quoted value may hold. `dt` and `dt=*` are dynamic.
fn split_levels(text: &str) -> Option<Levels> {
    let mut levels = Levels::default();
    let mut rest = text.trim();
    while !rest.is_empty() {
        let (column, after) = rest.split_at(rest.find([',', '/', '=']).unwrap_or(rest.len()));
        let column = column.trim().to_owned();
        let (value, after) = match after.strip_prefix('=') {
            Some(after) => split_value(after.trim_start())?,
            None => (None, after),
        };
        let is_name = column.starts_with(|first: char| !first.is_ascii_digit())
            && column.chars().all(|c| c.is_alphanumeric() || c == '_');
        match value {
            _ if !is_name => return None,
            Some("") => return None,
            Some(value) => levels.fixed.push(PartitionPart { column, value: value.into() }),
            None => levels.dynamic.push(column),
        }
        rest = match after.trim_start() {
            "" => "",
            more => more.strip_prefix(SEPARATORS)?,
        };
    }
    Some(levels)
}

/// The value with which `text` starts, unless that is `*`, and what follows it.
fn split_value(text: &str) -> Option<(Option<&str>, &str)> {
    if let Some(quote) = text.chars().next().filter(|first| QUOTES.contains(first)) {
        return text[1..].split_once(quote).map(|(value, after)| (Some(value), after));
    }
    let (bare, after) = text.split_at(text.find(SEPARATORS).unwrap_or(text.len()));
    match bare.trim_end() {
        "*" => Some((None, after)),
        // A wildcard, or a second pair that lacks its separator, would become the value.
        bare => (!bare.contains(['\'', '"', '=', '*'])).then_some((Some(bare), after)),
    }
}

pub fn render_reader(keys: &mut Keys, reader: &WarehouseReader) {
    let WarehouseReader { table, partitions, columns, filter } = reader;
    keys.set("table", text::table(table));
    keys.list("partition", partitions, |pattern| {
        if pattern.contains(QUERY_MARK) { text::verbatim(pattern) } else { text::template(pattern) }
    });
    columns::render_selected(keys, columns);
    keys.unless("enableWhere", partitions.is_empty() && !filter.is_empty(), false);
    keys.text("where", filter, text::template);
}

pub fn render_writer(keys: &mut Keys, target: &WarehouseTarget, columns: &[Option<String>]) {
    keys.set("table", text::table(&target.table));
    if !target.partition.is_empty() {
        keys.set("partition", render_levels(&target.partition));
    }
    keys.unless("supportDynamicPartition", target.dynamic_partitions, false);
    columns::render_written(keys, columns);
    match target.mode {
        WriteMode::Merge => keys.set("writeMode", target.mode.as_str()),
        mode => keys.set("truncate", mode == WriteMode::Overwrite),
    }
    keys.list("key", &target.key, text::name);
    keys.unless("emptyAsNull", target.empty_as_null, false);
}

/// As one string if that reads back the same.
fn render_levels(parts: &[PartitionPart]) -> Value {
    let pair = |PartitionPart { column, value }: &PartitionPart| {
        let is_bare = split_value(value) == Some((Some(value.trim()), "")) && value.trim() == value;
        if is_bare { format!("{column}={value}") } else { format!("{column}='{value}'") }
    };
    let joined = parts.iter().map(pair).collect::<Vec<_>>().join(",");
    if split_levels(&joined).is_some_and(|read| read.fixed == parts && read.dynamic.is_empty()) {
        return text::template(&joined);
    }
    let level = |part: &PartitionPart| json!({"name": text::name(&part.column), "value": text::template(&part.value)});
    parts.iter().map(level).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_partition_is_read_however_it_is_joined_and_quoted() {
        let read = |text| {
            let pair = |part: PartitionPart| format!("{}:{}", part.column, part.value);
            let Levels { fixed, dynamic } = split_levels(text)?;
            Some(fixed.into_iter().map(pair).chain(dynamic).collect::<Vec<_>>())
        };
        for text in ["dt=${d},hh=01", "dt=${d}/hh=01/", " dt = '${d}' , hh = \"01\" "] {
            assert_eq!(read(text).unwrap(), ["dt:${d}", "hh:01"], "{text}");
        }
        assert_eq!(read(r#"a='x/y,z=1',b="it's""#).unwrap(), ["a:x/y,z=1", "b:it's"]);
        assert_eq!(read("dt, hh=*,site='*'").unwrap(), ["site:*", "dt", "hh"]);
        for text in ["20270101", "dt=", "=1", "dt='1", "dt='1'2", "dt=2027/01", "a=1 b=2", "dt=2*"]
        {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
