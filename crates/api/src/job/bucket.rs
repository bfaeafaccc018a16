//! Where a warehouse on S3 lies.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Problem, Result};

/// Leaves room for a table's id and a file's name in a key, and in a policy that names them.
const MAX_PREFIX: usize = 200;

/// It holds no secret.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Bucket {
    /// Absent for Amazon's own.
    pub endpoint: Option<String>,
    pub region: String,
    pub name: String,
    /// Without a slash at either end. It may be empty.
    pub prefix: String,
}

impl Bucket {
    /// Reads `s3://bucket/prefix`. A refusal does not quote it, as someone may have put keys in it.
    pub fn parse(url: &str, endpoint: Option<String>, region: String) -> Result<Self> {
        let refuse = |cause: &str| {
            Problem::invalid(format!("The warehouse's address {cause}."))
                .fix("Write it as s3://bucket/prefix, and give keys and endpoint separately.")
        };
        let path = url.strip_prefix("s3://").ok_or_else(|| refuse("must begin with s3://"))?;
        let path = path.trim_end_matches('/');
        // Any other might be a wildcard or a variable in a policy, or be spelled in two ways.
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
        if !path.chars().all(is_plain) {
            return Err(refuse("may have only letters, digits, `-`, `_`, `.` and `/`"));
        }
        if path.split('/').any(|part| matches!(part, "" | "." | "..")) {
            return Err(refuse("has a part that is empty, `.` or `..`"));
        }
        let (name, prefix) = path.split_once('/').unwrap_or((path, ""));
        if prefix.len() > MAX_PREFIX {
            return Err(refuse(&format!("has a prefix of more than {MAX_PREFIX} characters")));
        }
        Ok(Self { endpoint, region, name: name.into(), prefix: prefix.into() })
    }

    /// Such as `s3://lake/headrace`.
    pub fn url(&self) -> String {
        format!("s3://{}/{}", self.name, self.prefix).trim_end_matches('/').into()
    }

    /// The whole key of something in the warehouse, such as `<table id>/<file name>`.
    pub fn key(&self, path: &str) -> String {
        if self.prefix.is_empty() { path.into() } else { format!("{}/{path}", self.prefix) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_has_one_spelling_and_nothing_that_a_policy_would_expand() {
        let parse = |url| Bucket::parse(url, None, "us-east-1".into());
        for (url, spelled, key) in [
            ("s3://lake", "s3://lake", "t/f"),
            ("s3://lake/", "s3://lake", "t/f"),
            ("s3://lake/a/b.c/", "s3://lake/a/b.c", "a/b.c/t/f"),
        ] {
            let bucket = parse(url).unwrap();
            assert_eq!((&*bucket.url(), &*bucket.key("t/f")), (spelled, key));
        }
        for url in ["lake", "s3://", "s3://a//b", "s3://a/../b", "s3://a/*", "s3://k:hush@a/b"] {
            assert!(!parse(url).unwrap_err().to_string().contains("hush"), "{url}");
        }
    }
}
