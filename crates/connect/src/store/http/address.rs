//! Where a file is.

use headrace_api::{Problem, Result};
use url::Url;

pub fn base(base_url: &str) -> Result<Url> {
    Url::parse(base_url).map_err(|error| {
        Problem::invalid(format!("The base URL is not a web address: {error}."))
            .fix("Write it as https://files.example.com/exports.")
            .field("base_url")
    })
}

/// The path added to the base URL. It can't lead out of it, as the source's secrets go along.
pub fn of_file(base_url: &str, path: &str) -> Result<Url> {
    let mut url = base(base_url).map_err(|problem| problem.field("source"))?;
    let (path, query) = match path.trim().split_once('?') {
        Some((path, query)) => (path, Some(query)),
        None => (path.trim(), None),
    };
    url.set_query(query);
    let (folder, file) =
        (format!("{}/", url.path().trim_end_matches('/')), path.trim_start_matches('/'));
    if file.is_empty() {
        return Ok(url);
    }
    url.set_path(&format!("{folder}{file}"));
    // Some servers undo escapes before they resolve `..`.
    let unescaped = percent_encoding::percent_decode_str(file).decode_utf8_lossy();
    let climbs = unescaped.split(['/', '\\']).any(|segment| segment == "..");
    if climbs || path.contains("://") || !url.path().starts_with(&folder) {
        return Err(Problem::invalid("The file path leads outside the data source's base URL.")
            .fix("Enter just the part that follows the base URL, such as /logs/access.log.")
            .field("paths"));
    }
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_under_the_base_url() {
        for (path, expected) in [
            ("/a b#1.csv", Some("https://files.example/x/a%20b%231.csv")),
            ("a%2Bb.csv?v=1", Some("https://files.example/x/a%2Bb.csv?v=1")),
            ("/", Some("https://files.example/x")),
            ("//other.example/a", Some("https://files.example/x/other.example/a")),
            ("@other.example/a", Some("https://files.example/x/@other.example/a")),
            ("https://other.example/a", None),
            ("../y/a", None),
            ("%2e%2e/y/a", None),
            ("..%2Fy/a", None),
            (".\t./y/a", None),
        ] {
            let url = of_file("https://files.example/x", path).ok();
            assert_eq!(url.as_ref().map(Url::as_str), expected, "{path}");
        }
    }
}
