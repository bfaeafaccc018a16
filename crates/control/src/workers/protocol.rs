//! What a worker's build and a server's must have in common.

use std::{collections::BTreeMap, sync::LazyLock};

use headrace_api::{Problem, Result, access::Access, worker::Offer};

use crate::vault::digest;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A digest of the version, and of the form of every call that a worker or a runner makes. It
/// tells apart two builds from between releases.
pub fn protocol() -> &'static str {
    static PROTOCOL: LazyLock<String> = LazyLock::new(|| {
        let (mut calls, mut named) = (Vec::new(), Vec::new());
        for it in headrace_api::endpoints() {
            if matches!(it.access, Access::GroupToken | Access::Worker | Access::Lease) {
                let (request, response) = (it.request_schema, it.response_schema);
                calls.push((it.path, request(&mut named), response(&mut named)));
            }
        }
        let forms = serde_json::to_string(&(VERSION, calls, BTreeMap::from_iter(named)));
        digest(&forms.expect("schemas are JSON"))
    });
    &PROTOCOL
}

pub(super) fn check(offer: &Offer) -> Result<()> {
    let message = match &offer.version {
        version if version != VERSION => {
            let version: String = version.chars().take(40).flat_map(char::escape_debug).collect();
            format!("The worker is Headrace {version}, but the server is {VERSION}.")
        }
        _ if offer.protocol != protocol() => {
            format!("The worker is another build of Headrace {VERSION} than the server.")
        }
        _ => return Ok(()),
    };
    Err(Problem::conflict(message).fix("Run the same version on the worker as on the server."))
}
