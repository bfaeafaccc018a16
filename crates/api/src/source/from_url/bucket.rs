//! `s3://` and `oss://` URLs, with options as the common clients spell them.

use url::Url;

use super::{UrlOption, decode, login, unreadable};
use crate::{
    Problem, Result,
    source::{Connection, Credentials, S3Connection},
};

pub fn from_url(url: &Url) -> Result<(Connection, Credentials)> {
    if url.port().is_some() {
        return Err(unreadable("a bucket has no port; give the server as `?endpoint=`"));
    }
    let (access_key_id, mut credentials) = login(url)?;
    let mut s3 = S3Connection {
        bucket: url.host_str().unwrap_or_default().into(),
        prefix: decode(url.path())?,
        access_key_id,
        ..S3Connection::default()
    };
    let mut allows_http = None;
    for option in UrlOption::all(url, "+")? {
        match option.key.trim_start_matches("aws") {
            "endpoint" | "endpointurl" | "endpointoverride" => s3.endpoint = option.value,
            "region" | "regionname" | "defaultregion" => s3.region = option.value,
            "accesskeyid" | "accesskey" | "accessid" => s3.access_key_id = option.value,
            "secretaccesskey" | "secretkey" | "accesskeysecret" => {
                credentials.password = option.value.into();
            }
            "allowhttp" | "disablessl" => allows_http = Some(option.is_on()?),
            "usessl" => allows_http = Some(!option.is_on()?),
            "scheme" => allows_http = Some(option.value == "http"),
            // The endpoint decides how a bucket is addressed.
            "pathstyle"
            | "pathstyleaccess"
            | "usepathstyle"
            | "forcepathstyle"
            | "s3forcepathstyle"
            | "addressingstyle"
            | "urlstyle"
            | "virtualhostedstylerequest" => {}
            "sessiontoken" | "token" => return Err(option.unsupported("Use a lasting key.")),
            _ => return Err(option.unsupported("Remove it. The options are endpoint and region.")),
        }
    }
    if url.scheme() == "oss" && s3.endpoint.is_empty() {
        find_oss_endpoint(&mut s3)?;
    }
    s3.endpoint = web_address(&s3.endpoint, allows_http == Some(true));
    if allows_http == Some(false) && s3.endpoint.starts_with("http://") {
        return Err(Problem::invalid("The URL forbids plain HTTP, but its endpoint uses it.")
            .fix("Use an https:// endpoint."));
    }
    Ok((Connection::S3(s3), credentials))
}

/// Without one, the key would be sent to Amazon.
fn find_oss_endpoint(s3: &mut S3Connection) -> Result<()> {
    // An OSS bucket's name has no dot, so what follows one is the endpoint.
    if let Some((bucket, endpoint)) = s3.bucket.split_once('.') {
        (s3.bucket, s3.endpoint) = (bucket.into(), endpoint.into());
    } else if s3.region.is_empty() {
        return Err(Problem::invalid("An oss:// URL needs its region or endpoint.")
            .fix("Add it, as in oss://key:secret@bucket?region=cn-hangzhou."));
    } else {
        s3.endpoint = format!("oss-{}.aliyuncs.com", s3.region.trim_start_matches("oss-"));
    }
    Ok(())
}

/// An endpoint with its scheme, which clients let users leave out.
pub(crate) fn web_address(endpoint: &str, plain: bool) -> String {
    match endpoint.trim() {
        whole if whole.is_empty() || whole.contains("://") => whole.into(),
        host if plain => format!("http://{host}"),
        host => format!("https://{host}"),
    }
}
