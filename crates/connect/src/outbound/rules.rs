//! Whether an address may be connected to. No I/O.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::LazyLock,
};

use headrace_api::outbound::OutboundRule;
use serde::{Deserialize, Serialize};

use super::target::{LINK_LOCAL, METADATA, Target};

static BUILT_IN: LazyLock<[Target; 2]> =
    LazyLock::new(|| [LINK_LOCAL, METADATA].map(|name| name.parse().expect("a named range")));

/// A denial wins, unless an allowance for the address lies inside it. Once anything is allowed,
/// all else is denied.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Rules {
    pub allow: Vec<Target>,
    pub deny: Vec<Target>,
    /// The URL of a folder that the server serves itself, which is open whatever the rules.
    pub own_files: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Denial {
    BuiltIn,
    ByRule,
    NotAllowed,
}

impl Rules {
    pub fn check(&self, to: SocketAddr) -> Result<(), Denial> {
        let (address, port) = (reached(to.ip()), to.port());
        self.check_denials(address, port)?;
        if let IpAddr::V6(outer) = address
            && let Some(inner) = carried(outer)
        {
            self.check_denials(reached(inner.into()), port)?;
        }
        let is_allowed = self.allow.iter().any(|target| target.hit(address, port).is_some());
        if is_allowed || self.allow.is_empty() { Ok(()) } else { Err(Denial::NotAllowed) }
    }

    fn check_denials(&self, address: IpAddr, port: u16) -> Result<(), Denial> {
        let allowances = || self.allow.iter().filter_map(|target| target.hit(address, port));
        for denied in BUILT_IN.iter().filter_map(|target| target.hit(address, port)) {
            if !allowances().any(|allowed| allowed.lies_in(&denied)) {
                return Err(Denial::BuiltIn);
            }
        }
        for denied in self.deny.iter().filter_map(|target| target.hit(address, port)) {
            if !allowances().any(|allowed| allowed.lies_in(&denied) && allowed != denied) {
                return Err(Denial::ByRule);
            }
        }
        Ok(())
    }

    pub fn list(&self) -> Vec<OutboundRule> {
        let rule = |allows, built_in| {
            move |target: &Target| OutboundRule { allows, target: target.to_string(), built_in }
        };
        let denials = BUILT_IN.iter().map(rule(false, true));
        let denials = denials.chain(self.deny.iter().map(rule(false, false)));
        denials.chain(self.allow.iter().map(rule(true, false))).collect()
    }
}

/// Where the system takes a connection to this address.
fn reached(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        address => address,
    }
}

/// The IPv4 address to which a gateway or a tunnel would pass the connection on.
fn carried(address: Ipv6Addr) -> Option<Ipv4Addr> {
    let joined = |high: u16, low: u16| Ipv4Addr::from(u32::from(high) << 16 | u32::from(low));
    match address.segments() {
        _ if address.is_loopback() => None,
        // IPv4-compatible and IPv4-translated addresses, NAT64, and ISATAP.
        [0, 0, 0, 0, 0 | 0xffff, 0, high, low]
        | [0x64, 0xff9b, 0 | 1, _, _, _, high, low]
        | [_, _, _, _, 0 | 0x200, 0x5efe, high, low] => Some(joined(high, low)),
        // 6to4.
        [0x2002, high, low, ..] => Some(joined(high, low)),
        // Teredo.
        [0x2001, 0, .., high, low] => Some(joined(!high, !low)),
        _ => None,
    }
}
