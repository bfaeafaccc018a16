//! The `mysql` and `postgresql` plugins.

use super::{
    columns, inline,
    json::{Fields, Json},
    shards,
    text::{self, Keys},
};
use crate::{
    Result,
    shards::{MAX_SHARD_SETS, ShardSet},
    source::SourceKind,
    sync::{DatabaseReader, DatabaseTarget, LoadMode, Target, Writer},
};

pub fn reader(parameters: &mut Fields, kind: SourceKind) -> Result<DatabaseReader> {
    let (Connecting { source, database, session_sql, zero_dates }, object) =
        Object::of(parameters, kind)?;
    let Object { table, query, shards } = object;
    let has_table = !table.is_empty() || !shards.is_empty();
    parameters.ignore(&["splitFactor", "splitMode", "samplePercentage", "fetchSize", "checkSlave"]);
    let fix = "Text is read in each column's own character set. Use CONVERT in `column`.";
    parameters.forbid(&["mandatoryEncoding"], "another encoding", fix)?;
    let fix = "A reader changes nothing. SET statements go in `session`.";
    parameters.forbid(&["preSql", "postSql"], "SQL around the read", fix)?;
    let mut reader = DatabaseReader {
        columns: columns::selected(parameters, query.is_empty() && has_table)?,
        filter: parameters.read("where", Json::template)?,
        split_key: parameters.read("splitPk", Json::name)?,
        zero_dates_as_null: zero_dates_as_null(parameters, zero_dates)?,
        source,
        database,
        table,
        query,
        session_sql,
        shards,
        ..DatabaseReader::default()
    };
    shards::read(parameters, &mut reader)?;
    if reader.has_query() {
        parameters.excuse(&["table", "where", "splitPk"], "`querySql` takes its place");
    }
    Ok(reader)
}

/// What a reader reads.
#[derive(Default)]
struct Object {
    table: String,
    query: String,
    shards: Vec<ShardSet>,
}

impl Object {
    /// Also gives the first connection. Several of them, or of their tables, are shards.
    fn of(parameters: &mut Fields, kind: SourceKind) -> Result<(Connecting, Self)> {
        let list = parameters.get("connection");
        let connections = list.as_ref().map(Json::items).unwrap_or_default();
        if connections.len() < 2 {
            let mut place = Place::of(parameters)?;
            let (connecting, mut object) = (place.source(kind)?, Self::default());
            let query = place.single("querySql", "queries")?;
            object.query = query.as_ref().map(Json::template).transpose()?.unwrap_or_default();
            match place.get("table")?.filter(Json::names_shards) {
                Some(_) if !object.query.is_empty() => {}
                Some(tables) => object.shards = connecting.shards(&tables, "", kind)?,
                None => object.table = place.table()?,
            }
            return place.finish().map(|()| (connecting, object));
        }
        if let Some(excess) = connections.get(MAX_SHARD_SETS) {
            return Err(excess.refuse(&format!("is beyond the most connections, {MAX_SHARD_SETS}")));
        }
        let (mut first, mut object) = (None::<Connecting>, Self::default());
        for connection in &connections {
            let mut place = Place::within(parameters, Some(connection.fields()?));
            if let Some(query) = place.get("querySql")? {
                return Err(query.several("queries"));
            }
            let connecting = place.source(kind)?;
            let tables = place.get("table")?.ok_or_else(|| connection.refuse("needs `table`"))?;
            place.finish()?;
            let other = first.as_ref().filter(|first| first.source != connecting.source);
            let is_checked = first.as_ref().is_none_or(|it| it.database == connecting.database);
            if kind == SourceKind::Postgres
                && !connecting.database.is_empty()
                && (other.is_some() || !is_checked)
            {
                return Err(connection.unsupported("`selectedDatabase` for a shard").fix(
                    "Remove it. A PostgreSQL data source reads the database that it connects to.",
                ));
            }
            if other.is_some() && connecting.source.is_empty() {
                return Err(connection.refuse("needs `datasource` or `jdbcUrl`"));
            }
            let source = if other.is_some() { connecting.source.as_str() } else { "" };
            object.shards.extend(connecting.shards(&tables, source, kind)?);
            first.get_or_insert(connecting);
        }
        Ok((first.unwrap_or_default(), object))
    }
}

const ZERO_DATES: &str = "zeroDateTimeBehavior";

/// The reader's own key comes before its URL's option.
fn zero_dates_as_null(parameters: &mut Fields, in_url: Option<String>) -> Result<bool> {
    let behavior = parameters.optional(ZERO_DATES, Json::word)?.or(in_url).unwrap_or_default();
    match behavior.to_lowercase().replace('_', "").as_str() {
        "converttonull" => Ok(true),
        "exception" | "" => Ok(false),
        _ => Err(parameters
            .object
            .refuse(&format!("has a `{ZERO_DATES}` that is not supported"))
            .fix("Use convertToNull or exception.")),
    }
}

pub fn writer(parameters: &mut Fields, kind: SourceKind) -> Result<Writer> {
    let mut place = Place::of(parameters)?;
    let Connecting { source, database, session_sql, .. } = place.source(kind)?;
    let table = place.table()?;
    place.finish()?;
    parameters.ignore(&["batchSize", "batchByteSize", "pgType"]);
    let fix = "Remove it. Empty text stays in a text column, and is NULL in any other.";
    parameters.allow_only("emptyAsNull", &["true"], fix)?;
    let columns = columns::written(parameters, !table.is_empty())?;
    let (mode, mut key) = parameters.read("writeMode", |mode| load_mode(mode, kind))?;
    key.extend(parameters.list("conflictColumn", Json::name)?);
    let target = DatabaseTarget {
        update_columns: parameters.list("updateColumn", Json::name)?,
        default_for_null: default_for_null(parameters)?,
        pre_sql: parameters.list("preSql", Json::template)?,
        post_sql: parameters.list("postSql", Json::template)?,
        source,
        database,
        table,
        mode,
        key,
        session_sql,
    };
    let target = match kind {
        SourceKind::Postgres => Target::Postgres(target),
        _ => Target::Mysql(target),
    };
    Ok(Writer { target, columns })
}

/// The mode, and the key in Addax's `update(a, b)`.
fn load_mode(value: &Json, kind: SourceKind) -> Result<(LoadMode, Vec<String>)> {
    let text = value.setting()?;
    let with_key = text.trim().strip_suffix(')').and_then(|text| text.split_once('('));
    let (word, key) = with_key.unwrap_or((&text, ""));
    let mode = match word.trim().to_lowercase().as_str() {
        "insert" | "insert into" | "copy" if key.is_empty() => LoadMode::Insert,
        "replace" | "replace into" => LoadMode::Replace,
        "update" | "upsert" | "on duplicate key update" => LoadMode::Upsert,
        _ => return Err(value.unsupported_choice("Use insert, replace or update.")),
    };
    if kind == SourceKind::Mysql && !key.is_empty() {
        value.note("names a key, but MySQL matches rows by all the table's unique keys");
        return Ok((mode, Vec::new()));
    }
    let key = key.split(',').map(text::unquoted).filter(|name| !name.is_empty());
    Ok((mode, key.map(Into::into).collect()))
}

fn default_for_null(parameters: &mut Fields) -> Result<Vec<String>> {
    parameters.allow_only("nullMode", &["writeNull", "skipNull"], "Use writeNull or skipNull.")?;
    if parameters.read("nullMode", Json::word)? != "skipnull" {
        parameters.excuse(&["skipNullColumn"], "`nullMode` is not skipNull");
        return Ok(Vec::new());
    }
    let columns = parameters.list("skipNullColumn", Json::name)?;
    Ok(if columns.is_empty() { vec!["*".into()] } else { columns })
}

/// Where a step connects, and how.
#[derive(Default)]
struct Connecting {
    source: String,
    database: String,
    session_sql: Vec<String>,
    zero_dates: Option<String>,
}

impl Connecting {
    fn shards(&self, tables: &Json, source: &str, kind: SourceKind) -> Result<Vec<ShardSet>> {
        let within = shards::bare_names_in(tables, kind, &self.database, &self.session_sql)?;
        shards::of_tables(tables, source, &within)
    }
}

/// The keys that may stand among the parameters, in their `connection`, or in both.
struct Place<'p, 'a> {
    parameters: &'p mut Fields<'a>,
    connection: Option<Fields<'a>>,
}

impl<'p, 'a> Place<'p, 'a> {
    fn of(parameters: &'p mut Fields<'a>) -> Result<Self> {
        let connection = parameters.get("connection").map(|list| list.only("connections"));
        Ok(Self::within(parameters, connection.map(|one| one?.fields()).transpose()?))
    }

    fn within(parameters: &'p mut Fields<'a>, mut connection: Option<Fields<'a>>) -> Self {
        for fields in connection.iter_mut().chain([&mut *parameters]) {
            fields.ignore(&["encoding", "driver", "socketTimeout", "queryTimeout"]);
        }
        Self { parameters, connection }
    }

    fn get(&mut self, key: &'static str) -> Result<Option<Json<'a>>> {
        let inner = self.connection.as_mut().and_then(|connection| connection.get(key));
        let texts = |value: &Json<'a>| value.items().iter().map(|it| it.text().ok()).collect();
        let differ = |a: Vec<_>, b: Vec<_>| a != b || a.contains(&None);
        match (inner, self.parameters.get(key)) {
            (Some(inner), Some(outer)) if differ(texts(&inner), texts(&outer)) => {
                Err(outer.refuse("differs from the one in `connection`").fix("Remove one."))
            }
            (inner, outer) => Ok(inner.or(outer)),
        }
    }

    fn single(&mut self, key: &'static str, what: &str) -> Result<Option<Json<'a>>> {
        self.get(key)?.map(|list| list.only(what)).transpose()
    }

    fn table(&mut self) -> Result<String> {
        self.single("table", "tables")?.map_or(Ok(String::new()), |table| table.table())
    }

    fn source(&mut self, kind: SourceKind) -> Result<Connecting> {
        let database = self.get("selectedDatabase")?.as_ref().map(Json::name).transpose()?;
        let mut zero_dates = None;
        let mut session_sql = self.parameters.list("session", Json::template)?;
        let name = self.single("datasource", "data sources")?;
        let (user, password) = (self.get("username")?, self.get("password")?);
        let source = match (name, self.get("jdbcUrl")?, user.clone().or(password.clone())) {
            (Some(_), Some(key), _) | (Some(_), None, Some(key)) => {
                return Err(inline::beside_datasource(&key));
            }
            (Some(name), None, None) => name.name()?,
            (None, Some(urls), _) => {
                let database = inline::database(kind, &urls, user, password)?;
                session_sql.splice(..0, database.session_sql);
                zero_dates = database.zero_dates;
                database.source
            }
            (None, None, Some(login)) => {
                let fix = format!("Add \"connection\": [{{\"jdbcUrl\": \"jdbc:{kind}://…\"}}].");
                return Err(login.refuse("is given without a `jdbcUrl`").fix(fix));
            }
            (None, None, None) => String::new(),
        };
        Ok(Connecting { source, database: database.unwrap_or_default(), session_sql, zero_dates })
    }

    fn finish(self) -> Result<()> {
        self.connection.map_or(Ok(()), Fields::finish)
    }
}

pub fn render_reader(keys: &mut Keys, reader: &DatabaseReader) {
    let DatabaseReader { table, columns, filter, split_key, query, session_sql, .. } = reader;
    keys.set("datasource", text::name(&reader.source));
    keys.text("selectedDatabase", &reader.database, text::name);
    if query.is_empty() || !table.is_empty() {
        keys.set("table", text::table(table));
    }
    if query.is_empty() || !columns.is_empty() {
        columns::render_selected(keys, columns);
    }
    keys.text("where", filter, text::template);
    keys.text("splitPk", split_key, text::name);
    keys.text("querySql", query, text::template);
    keys.list("session", session_sql, text::template);
    shards::render(keys, reader);
    if reader.zero_dates_as_null {
        keys.set(ZERO_DATES, "convertToNull");
    }
}

pub fn render_writer(keys: &mut Keys, target: &DatabaseTarget, columns: &[Option<String>]) {
    keys.set("datasource", text::name(&target.source));
    keys.text("selectedDatabase", &target.database, text::name);
    keys.set("table", text::table(&target.table));
    columns::render_written(keys, columns);
    let mode = if target.mode == LoadMode::Upsert { "update" } else { target.mode.as_str() };
    keys.unless("writeMode", mode, "insert");
    keys.list("conflictColumn", &target.key, text::name);
    keys.list("updateColumn", &target.update_columns, text::name);
    if !target.default_for_null.is_empty() {
        keys.set("nullMode", "skipNull");
    }
    if target.default_for_null != ["*"] {
        keys.list("skipNullColumn", &target.default_for_null, text::name);
    }
    keys.list("session", &target.session_sql, text::template);
    keys.list("preSql", &target.pre_sql, text::template);
    keys.list("postSql", &target.post_sql, text::template);
}
