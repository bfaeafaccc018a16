//! What a bucket's refusals mean. The client's own error text is never shown.

use headrace_api::{Problem, ProblemKind, source::S3Connection};

use super::client::Fault;
use crate::store::web;

/// The status that the store answered with, if it did.
pub fn status(error: &object_store::Error) -> Option<u16> {
    match Fault::of(error)? {
        Fault::Refused { status, .. } => Some(status.as_u16()),
        Fault::NoReply(_) => None,
    }
}

/// `action` is such as "list `logs/`". The problem's field is one of the connection's.
pub fn explain(error: &object_store::Error, at: &S3Connection, action: &str) -> Problem {
    let (fault, status, code, region) = match (Fault::of(error), error) {
        (Some(Fault::NoReply(problem)), _) => return problem.clone().field("endpoint"),
        (Some(fault @ Fault::Refused { status, code, region }), _) => {
            (fault, *status, code.as_str(), region)
        }
        (None, object_store::Error::InvalidPath { .. }) => {
            return Problem::unavailable(format!(
                "Headrace can't {action}: a key there has `//`, `.`, `..` or a control character."
            ))
            .fix("Rename that object, or give a path whose start leaves it out.")
            .field("prefix");
        }
        (None, _) => {
            return Problem::interrupted(format!(
                "Asked to {action}, the store sent a reply that is cut short or not S3's."
            ))
            .fix("Check the endpoint, or try again.")
            .field("endpoint");
        }
    };
    let move_to = region.as_ref().map(|region| format!("Set the region to `{region}`."));
    let (field, fix) = match (status.as_u16(), code) {
        _ if web::is_passing(status) => ("endpoint", "Try again when the store has recovered."),
        (_, "InvalidAccessKeyId") => ("access_key_id", "Check the access key ID."),
        (_, "SignatureDoesNotMatch") => ("password", "Check the secret access key."),
        (_, "RequestTimeTooSkewed") => ("endpoint", "Set this machine's clock."),
        (_, "NoSuchBucket" | "InvalidBucketName") => ("bucket", "Check the bucket's name."),
        (300..=399, _) | (_, "AuthorizationHeaderMalformed" | "InvalidRegion") => {
            ("region", move_to.as_deref().unwrap_or("Check the region and the endpoint."))
        }
        (401 | 403, _) if at.access_key_id.is_empty() => {
            ("access_key_id", "Enter an access key: without one, only a public bucket is open.")
        }
        (401 | 403, _) => ("access_key_id", "Check the access key, its secret and its rights."),
        _ => ("endpoint", "Check the endpoint, the region and the bucket."),
    };
    let kind = match web::is_passing(status) || code == "RequestTimeout" {
        true => ProblemKind::Interrupted,
        false => ProblemKind::Unavailable,
    };
    let bucket = &at.bucket;
    Problem::new(kind, format!("Asked to {action} in `{bucket}`, the store answered {fault}."))
        .fix(fix)
        .field(field)
}
