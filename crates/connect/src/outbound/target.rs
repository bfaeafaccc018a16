//! What a rule is about: ranges of addresses, and ports.

use std::{fmt, net::IpAddr, ops::RangeInclusive, str::FromStr};

use ipnet::{IpNet, Ipv4Net};
use serde::{Deserialize, Serialize};

pub const LINK_LOCAL: &str = "link-local";
/// The metadata services of Alibaba Cloud, and of AWS by IPv6, which are not link-local.
pub const METADATA: &str = "metadata";

const NAMED: [(&str, &[&str]); 5] = [
    ("any", &["0.0.0.0/0", "::/0"]),
    ("loopback", &["127.0.0.0/8", "::1/128"]),
    ("private", &["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7"]),
    (LINK_LOCAL, &["169.254.0.0/16", "fe80::/10"]),
    (METADATA, &["100.100.100.200/32", "fd00:ec2::254/128"]),
];

/// Such as `10.0.0.0/8`, `10.1.2.3:5432`, `[fd00::/8]:9092-9094` or `any:25`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Target {
    text: String,
    ranges: Vec<IpNet>,
    ports: RangeInclusive<u16>,
}

/// The part of a target that an address lies in.
#[derive(PartialEq)]
pub(super) struct Hit<'a> {
    range: &'a IpNet,
    ports: &'a RangeInclusive<u16>,
}

impl Target {
    pub(super) fn hit(&self, address: IpAddr, port: u16) -> Option<Hit<'_>> {
        let range = self.ranges.iter().find(|range| range.contains(&address))?;
        self.ports.contains(&port).then_some(Hit { range, ports: &self.ports })
    }
}

impl Hit<'_> {
    pub(super) fn lies_in(&self, other: &Self) -> bool {
        other.range.contains(self.range)
            && other.ports.contains(self.ports.start())
            && other.ports.contains(self.ports.end())
    }
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let whole = ranges(text).map(|ranges| (ranges, 0..=u16::MAX));
        let with_ports = || {
            let (addresses, ports) = text.rsplit_once(':')?;
            // Without brackets, an IPv6 address's last part would pass for a port.
            let is_clear = addresses.starts_with('[') || !addresses.contains(':');
            ranges(addresses).filter(|_| is_clear).zip(port_range(ports))
        };
        let (ranges, ports) = whole.or_else(with_ports).ok_or_else(|| {
            let names = NAMED.map(|(name, _)| name).join(", ");
            format!(
                "write an IP address, a range or one of {names}, and perhaps ports, as in \
                 10.0.0.0/8, 10.1.2.3:5432 or [fd00::/8]:9092-9094. A host's name won't do"
            )
        })?;
        Ok(Self { text: text.into(), ranges, ports })
    }
}

fn ranges(text: &str) -> Option<Vec<IpNet>> {
    if let Some((_, ranges)) = NAMED.iter().find(|(name, _)| *name == text) {
        return ranges.iter().map(|range| range.parse().ok()).collect();
    }
    let text = text.strip_prefix('[').map_or(Some(text), |rest| rest.strip_suffix(']'))?;
    let range = text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from))?;
    // Addresses are compared as IPv4 wherever they are that in disguise.
    let unmapped = match (range.addr().to_canonical(), range) {
        (IpAddr::V4(address), IpNet::V6(range)) if range.prefix_len() >= 96 => {
            Ipv4Net::new(address, range.prefix_len() - 96).ok()?.into()
        }
        _ => range,
    };
    Some(vec![unmapped.trunc()])
}

fn port_range(text: &str) -> Option<RangeInclusive<u16>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    Some(first.parse().ok()?..=last.parse().ok()?).filter(|ports| !ports.is_empty())
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl TryFrom<String> for Target {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Target> for String {
    fn from(target: Target) -> Self {
        target.text
    }
}
