//! Connections that are written into a script. Their text never reaches a message or the job.

use super::{
    json::{Fields, Json},
    text::parameters,
};
use crate::{
    Problem, Result, Secret,
    job::OpenSource,
    source::{Connection, Credentials, DatabaseUrl, S3Connection, SourceKind, web_address},
};

const MAX_ALTERNATIVES: usize = 32;

pub struct Database {
    pub source: String,
    /// What the URL asks of each connection.
    pub session_sql: Option<String>,
    /// The first `zeroDateTimeBehavior` among the URLs.
    pub zero_dates: Option<String>,
}

/// `urls` are alternatives. As in DataX, one that is of no use is passed over.
pub fn database(
    kind: SourceKind,
    urls: &Json,
    user: Option<Json>,
    password: Option<Json>,
) -> Result<Database> {
    let user = user.as_ref().map(Json::setting).transpose()?;
    let password = password.as_ref().map(secret).transpose()?;
    let read = |item: &Json| -> Result<_> {
        let mut url = url(item, kind)?;
        url.server.user = user.clone().unwrap_or(url.server.user);
        url.credentials.password = password.clone().unwrap_or(url.credentials.password);
        Ok((url.connection().checked().map_err(|problem| item.locate(problem))?, url))
    };
    let items = urls.items();
    if items.len() > MAX_ALTERNATIVES {
        return Err(urls.refuse(&format!("lists more than {MAX_ALTERNATIVES} addresses")));
    }
    let (mut usable, mut first_fault) = (Vec::new(), None::<Problem>);
    for item in &items {
        match read(item) {
            Ok(address) => usable.push(address),
            Err(problem) => {
                item.note(&format!("is passed over. {}", problem.message.trim_end_matches('.')));
                first_fault.get_or_insert(problem);
            }
        }
    }
    let zero_dates = usable.iter().map(|(_, url)| url.zero_dates.clone()).find(|it| !it.is_empty());
    let mut usable = usable.into_iter();
    let Some((connection, first)) = usable.next() else {
        return Err(first_fault.unwrap_or_else(|| urls.refuse("lists no address")));
    };
    let mut source = OpenSource::new(&first.server.database, connection, first.credentials);
    for (alternative, url) in usable {
        if url.credentials != source.credentials || url.schemas != first.schemas {
            let fix = "Give them the same password and `currentSchema`.";
            return Err(urls.refuse("lists addresses with different settings").fix(fix));
        }
        if alternative != source.connection && !source.alternatives.contains(&alternative) {
            source.alternatives.push(alternative);
        }
    }
    urls.document.found.borrow_mut().notes.extend(first.notes.into_iter().map(Into::into));
    let session_sql = search_path(urls, &first.schemas)?;
    Ok(Database { source: register(urls, source), session_sql, zero_dates })
}

fn url(item: &Json, kind: SourceKind) -> Result<DatabaseUrl> {
    let text = item.replacing(|mention| {
        // Before an `@` or after a `?`, what looks like a name may be part of a password.
        let (before, after) = item.text()?.split_at(mention.place.start);
        let is_shown = !before.contains('?') && !after.contains('@');
        match item.document.params.contains_key(mention.name) || is_shown {
            true => item.value_of(mention),
            false => Err(item.refuse("has a parameter without a value").fix("Give it one.")),
        }
    })?;
    let url = DatabaseUrl::read(&text);
    if !url.as_ref().is_ok_and(|url| url.credentials.is_empty()) {
        keep_secret(item);
    }
    let url = url.map_err(|problem| item.locate(problem))?;
    if url.kind != kind {
        let (is, needed) = (url.kind.label(), kind.label());
        let fix = format!("Use the `{}` plugin, or a {needed} URL.", url.kind);
        return Err(item.refuse(&format!("is a {is} URL, in a {needed} step")).fix(fix));
    }
    Ok(url)
}

fn search_path(urls: &Json, schemas: &str) -> Result<Option<String>> {
    let is_name = |schema: &str| {
        let name = super::text::unquoted(schema);
        let is_quoted = schema.trim().starts_with('"');
        let fits = |c: char| c.is_alphanumeric() || c == '_' || (is_quoted && "- .$".contains(c));
        !name.is_empty() && name.chars().all(fits) && !schema.contains('`')
    };
    match schemas {
        "" => Ok(None),
        _ if schemas.split(',').all(is_name) => Ok(Some(format!("SET search_path TO {schemas}"))),
        _ => Err(urls
            .refuse("has a `currentSchema` that is not a list of names")
            .fix("Remove it, and name tables as schema.table.")),
    }
}

/// The name of the data source that a step for OSS or S3 names or describes.
pub fn bucket(parameters: &mut Fields) -> Result<String> {
    parameters.forbid(&["securityToken"], "a temporary key", "Use a lasting one.")?;
    let describes = ["endpoint", "region", "accessId", "accessKey"].map(|key| parameters.get(key));
    let described = describes.into_iter().flatten().next();
    if let Some(name) = parameters.get("datasource") {
        // The data source's own bucket may be another one, with objects of the same names.
        let described = described.or(parameters.get("bucket"));
        return described.map_or_else(|| name.name(), |key| Err(beside_datasource(&key)));
    }
    let Some(bucket) = parameters.required_if(described.is_some(), "bucket")? else {
        return Ok(String::new());
    };
    let s3 = S3Connection {
        endpoint: web_address(&parameters.read("endpoint", Json::setting)?, false),
        region: parameters.read("region", Json::setting)?,
        bucket: bucket.setting()?,
        prefix: String::new(),
        access_key_id: parameters.read("accessId", secret)?.expose().into(),
    };
    if s3.endpoint.is_empty() && s3.region.is_empty() {
        return Err(parameters.object.refuse("needs `endpoint`").fix("For Amazon, give `region`."));
    }
    let name = s3.bucket.clone();
    let connection = Connection::S3(s3).checked().map_err(|it| parameters.object.locate(it))?;
    let password = parameters.read("accessKey", secret)?;
    let credentials = Credentials { password, ..Credentials::default() };
    Ok(register(&bucket, OpenSource::new(name, connection, credentials)))
}

pub fn beside_datasource(key: &Json) -> Problem {
    key.refuse("describes a connection, and `datasource` names one").fix("Keep one of the two.")
}

/// Unless it is the whole secret, a `${name}` without a value is taken to be part of it.
fn secret(value: &Json) -> Result<Secret> {
    keep_secret(value);
    let text = value.text()?;
    let filled = value.replacing(|mention| {
        let is_whole = mention.braced && mention.place.len() == text.len();
        match is_whole || value.document.params.contains_key(mention.name) {
            true => value.value_of(mention),
            false => Ok(text[mention.place.clone()].to_owned()),
        }
    });
    filled.map(Into::into)
}

/// Records the parameters that a secret is made of.
pub fn keep_secret(value: &Json) {
    let params = value.document.params;
    let used = parameters(value.text().unwrap_or_default(), params);
    let given = used.filter(|mention| params.contains_key(mention.name));
    let secret_params = &mut value.document.found.borrow_mut().secret_params;
    secret_params.extend(given.map(|mention| mention.name.to_owned()));
}

/// Names a source after its kind and its `name`, which is its database or bucket.
fn register(place: &Json, mut source: OpenSource) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
    let object: String = source.name.chars().take(64).map(plain).collect();
    source.name = format!("{}_{object}", source.connection.kind());
    let sources = &mut place.document.found.borrow_mut().inline_sources;
    // The other side may name a registered data source, anywhere in the text.
    let is_registered = place.document.text.contains(&format!("\"{}\"", source.name));
    if is_registered {
        source.name += "_inline";
    }
    let plain_name = source.name.clone();
    for number in 2.. {
        if sources.iter().all(|other| other.name != source.name || *other == source) {
            break;
        }
        source.name = format!("{plain_name}_{number}");
    }
    let name = source.name.clone();
    if !sources.contains(&source) {
        sources.push(source);
    }
    name
}
