//! What a reply says about the pages after it, in the words that most APIs use.

use reqwest::header::LINK;

use super::{
    page::{Page, last_key},
    reply::Reply,
};
use crate::records::object;

const HAS_MORE: [&str; 6] =
    ["hasmore", "hasmoreresults", "hasnext", "hasnextpage", "more", "moreresults"];
const IS_LAST: [&str; 4] = ["islast", "islastpage", "last", "lastpage"];
/// These count only where a reply is about its paging.
const VAGUE: [&str; 2] = ["last", "more"];
const LINKS: [&str; 9] = [
    "next",
    "nextlink",
    "nextpage",
    "nextpagelink",
    "nextpageuri",
    "nextpageurl",
    "nextrecordsurl",
    "nexturi",
    "nexturl",
];
const CURSORS: [&str; 10] = [
    "after",
    "continuation",
    "continuationtoken",
    "cursor",
    "endcursor",
    "nextcursor",
    "nextoffset",
    "nextpagetoken",
    "nexttoken",
    "scrollid",
];
const PAGE_COUNTS: [&str; 4] = ["lastpage", "pagecount", "pages", "totalpages"];
const TOTALS: [&str; 10] = [
    "total",
    "totalcount",
    "totalelements",
    "totalentries",
    "totalitems",
    "totalrecords",
    "totalresults",
    "totalrows",
    "totalsize",
    "count",
];
/// Elsewhere, a total may well be a sum of money.
const ABOUT_PAGING: [&str; 10] =
    ["", "data", "meta", "metadata", "odata", "page", "pageinfo", "pagination", "paging", "result"];
const TOTAL_HEADERS: [&str; 3] = ["x-total-count", "x-total", "x-wp-total"];
const NEXT_HEADERS: [&str; 3] = ["x-next-page", "x-next-cursor", "x-next-page-token"];

pub struct Clues<'a> {
    pub reply: &'a Reply,
    pub page: &'a Page,
}

impl Clues<'_> {
    /// The value at a path, or of a header if that starts with `header:`, unless it is blank.
    pub fn text_at(&self, path: &str) -> Option<String> {
        match path.strip_prefix("header:") {
            Some(name) => {
                self.reply.header(name.trim()).filter(|it| !it.is_empty()).map(Into::into)
            }
            None => text(self.page.at(path)?),
        }
    }

    /// Whether a path leads to a list or an object that holds something.
    pub fn is_compound_at(&self, path: &str) -> bool {
        let inner = self.page.at(path).and_then(|json| json.strip_prefix(['[', '{']));
        inner.is_some_and(|it| !it.trim_start().starts_with([']', '}']))
    }

    /// Whether more pages follow, if the reply says so in so many words.
    pub fn has_more(&self) -> Option<bool> {
        let flags =
            self.members().filter_map(|(path, key, json)| match json.parse::<bool>().ok()? {
                _ if VAGUE.contains(&key.as_str()) && !is_about_paging(path) => None,
                flag if HAS_MORE.contains(&key.as_str()) => Some(flag),
                flag => IS_LAST.contains(&key.as_str()).then_some(!flag),
            });
        flags.max()
    }

    pub fn next_link(&self) -> Option<String> {
        let headers = self.reply.headers.get_all(LINK).into_iter();
        let in_header =
            headers.filter_map(|it| str::from_utf8(it.as_bytes()).ok()).find_map(next_in_header);
        in_header.map(Into::into).or_else(|| {
            self.members().find_map(|(path, key, json)| match key.as_str() {
                "links" => next_in_list(json),
                "href" | "link" | "uri" | "url" if LINKS.contains(&parent_key(path).as_str()) => {
                    text(json)
                }
                key if LINKS.contains(&key) => text(json)
                    .filter(|it| it.starts_with('/') || it.contains('?') || it.contains("://")),
                _ => None,
            })
        })
    }

    /// The path of something on a first page that suggests a second.
    pub fn sign_of_more(&self) -> Option<String> {
        let sign = self.members().find(|(path, key, json)| {
            let is_among = |keys: &[&str]| keys.contains(&key.as_str());
            let is_next = is_among(&LINKS[..])
                || is_among(&CURSORS[..])
                || LINKS.contains(&parent_key(path).as_str());
            let value = text(json).filter(|value| !["0", "-1"].contains(&value.as_str()));
            value.is_some_and(|value| match value.parse::<u64>() {
                Ok(number) => is_next || (is_among(&PAGE_COUNTS[..]) && number > 1),
                Err(_) => is_next || key == "offset",
            })
        });
        let headers = NEXT_HEADERS.iter().map(|name| format!("header:{name}"));
        let mut headers = headers.filter(|path| self.text_at(path).is_some());
        sign.map(|(path, ..)| path.into()).or_else(|| headers.next())
    }

    /// Where the reply has the number of records on all pages.
    pub fn path_of_total(&self) -> Option<String> {
        let in_body = |wanted: &str| {
            let found =
                self.members().find(|(path, key, _)| key == wanted && is_about_paging(path));
            found.map(|(path, ..)| path.to_owned())
        };
        let headers = TOTAL_HEADERS.iter().map(|name| format!("header:{name}"));
        headers
            .chain(TOTALS.into_iter().filter_map(in_body))
            .find(|path| self.number_at(path).is_some())
    }

    pub fn number_at(&self, path: &str) -> Option<u64> {
        self.text_at(path)?.parse().ok()
    }

    /// Each value's path, its last key and its JSON.
    fn members(&self) -> impl Iterator<Item = (&str, String, &str)> {
        self.page.envelope().map(|(path, json)| (path, last_key(path), json))
    }
}

fn is_about_paging(path: &str) -> bool {
    ABOUT_PAGING.contains(&parent_key(path).as_str())
}

fn parent_key(path: &str) -> String {
    last_key(path.rsplit_once('.').map_or("", |(parent, _)| parent))
}

/// A string that is not empty, or a number.
fn text(json: &str) -> Option<String> {
    let is_plain =
        json.starts_with(|first: char| first == '"' || first == '-' || first.is_ascii_digit());
    let text = is_plain.then(|| object::text(json, false).ok())???;
    (!text.is_empty()).then(|| text.into_owned())
}

/// As in `[{"rel": "next", "href": "…"}]`.
fn next_in_list(json: &str) -> Option<String> {
    let mut next = None;
    object::each_item(json, |link| {
        if object::at(link, "rel") == Some("\"next\"") {
            next = object::at(link, "href").and_then(text);
        }
    })?;
    next
}

/// RFC 8288: `<…>; rel="prev", <…>; rel="next"`. An address may hold commas and semicolons.
fn next_in_header(header: &str) -> Option<&str> {
    header.split('<').skip(1).find_map(|link| {
        let (address, parameters) = link.split_once('>')?;
        let mut parameters = parameters.split([';', ',']).filter_map(|it| it.split_once('='));
        let (_, relations) =
            parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("rel"))?;
        let mut relations = relations.trim().trim_matches('"').split(' ');
        relations.any(|it| it.eq_ignore_ascii_case("next")).then_some(address.trim())
    })
}
