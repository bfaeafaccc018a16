//! Global transaction ids, which stay the same on every replica.

use std::collections::BTreeMap;

use headrace_api::Uuid;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq)]
pub enum Gtid {
    Mysql { server: Uuid, tag: String, number: u64 },
    Mariadb { domain: u32, server: u32, number: u64 },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Gtids {
    /// By server and tag, the first and the last number of each run, in order.
    Mysql(BTreeMap<Uuid, BTreeMap<String, Vec<(u64, u64)>>>),
    /// By domain, the server and the number of its last transaction.
    Mariadb(BTreeMap<u32, (u32, u64)>),
}

impl Gtids {
    /// Reads `UUID:1-20:22:tag:1,UUID:5`, or MariaDB's `0-1-20,1-2-5`.
    pub fn parse(text: &str, is_mariadb: bool) -> Option<Self> {
        let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
        if is_mariadb {
            let last = |item: &str| {
                let (domain, rest) = item.split_once('-')?;
                let (server, number) = rest.split_once('-')?;
                Some((domain.parse().ok()?, (server.parse().ok()?, number.parse().ok()?)))
            };
            return items.map(last).collect::<Option<_>>().map(Self::Mariadb);
        }
        let mut servers = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
        for item in items {
            let (mut parts, mut tag) = (item.split(':'), "");
            let tags = servers.entry(parts.next()?.parse().ok()?).or_default();
            for part in parts {
                let (first, last) = part.split_once('-').unwrap_or((part, part));
                match first.parse() {
                    Ok(first) => {
                        tags.entry(tag.into()).or_default().push((first, last.parse().ok()?))
                    }
                    Err(_) => tag = part,
                }
            }
        }
        Some(Self::Mysql(servers))
    }

    pub fn insert(&mut self, gtid: Gtid) {
        match (self, gtid) {
            (Self::Mysql(servers), Gtid::Mysql { server, tag, number }) => {
                let runs = servers.entry(server).or_default().entry(tag).or_default();
                let from = runs.partition_point(|(_, last)| last + 1 < number);
                let to = runs.partition_point(|(first, _)| *first <= number + 1);
                let join = |(a, b): (u64, u64), (c, d): (u64, u64)| (a.min(c), b.max(d));
                let joined = runs.drain(from..to).fold((number, number), join);
                runs.insert(from, joined);
            }
            (Self::Mariadb(domains), Gtid::Mariadb { domain, server, number }) => {
                domains.insert(domain, (server, number));
            }
            _ => {}
        }
    }

    pub fn includes(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Mysql(servers), Self::Mysql(others)) => {
                sources(others).all(|(id, tag, runs)| {
                    let own = servers.get(id).and_then(|tags| tags.get(tag));
                    let holds =
                        |run: &(u64, u64), part: &(u64, u64)| run.0 <= part.0 && part.1 <= run.1;
                    runs.iter().all(|part| own.into_iter().flatten().any(|run| holds(run, part)))
                })
            }
            (Self::Mariadb(domains), Self::Mariadb(others)) => others
                .iter()
                .all(|(domain, (_, last))| domains.get(domain).is_some_and(|own| own.1 >= *last)),
            _ => false,
        }
    }

    /// As the server takes it in a request for the transactions that are not among these.
    pub fn encoded(&self) -> Vec<u8> {
        let servers = match self {
            Self::Mysql(servers) => servers,
            Self::Mariadb(domains) => {
                let last =
                    domains.iter().map(|(domain, (id, last))| format!("{domain}-{id}-{last}"));
                return last.collect::<Vec<_>>().join(",").into();
            }
        };
        let has_tags = sources(servers).any(|(_, tag, _)| !tag.is_empty());
        let count = sources(servers).count() as u64;
        let head = if has_tags { 1 << 56 | count << 8 | 1 } else { count };
        let mut bytes = head.to_le_bytes().to_vec();
        for (server, tag, runs) in sources(servers) {
            bytes.extend(server.as_bytes());
            bytes.extend(has_tags.then_some((tag.len() as u8) << 1));
            bytes.extend(tag.as_bytes());
            let ends = runs.iter().flat_map(|(first, last)| [*first, last + 1]);
            bytes.extend([runs.len() as u64].into_iter().chain(ends).flat_map(u64::to_le_bytes));
        }
        bytes
    }
}

fn sources<T>(
    servers: &BTreeMap<Uuid, BTreeMap<String, T>>,
) -> impl Iterator<Item = (&Uuid, &String, &T)> {
    servers.iter().flat_map(|(id, tags)| tags.iter().map(move |(tag, runs)| (id, tag, runs)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hole_stays_open_until_its_transaction_comes() {
        let server = Uuid::from_u128(7);
        let set = |runs: &str| Gtids::parse(&format!("{server}:{runs}"), false).unwrap();
        let mut read = set("1-20:22-25");
        for (number, runs) in
            [(27, "1-20:22-25:27"), (23, "1-20:22-25:27"), (21, "1-25:27"), (26, "1-27")]
        {
            assert_eq!(read.includes(&set(&number.to_string())), number == 23);
            read.insert(Gtid::Mysql { server, tag: String::new(), number });
            assert_eq!(read, set(runs));
        }
    }
}
