//! How our types are kept in BIGINT and TEXT columns.

use headrace_api::{
    Env, Problem, Result, Timestamp, Uuid,
    access::Role,
    capture::{Facet, LogPartition},
    history::Operation,
    problem::OrInternal,
    run::{Level, RunKind, State},
    source::SourceKind,
    stream::TablePhase,
    user::UserKind,
    workflow::{NodeKind, RerunPolicy},
};
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{Any, Decode, Encode, Type};

pub(crate) trait Parameter {
    type Raw: Encode<'static, Any> + Type<Any> + 'static;
    fn to_raw(&self) -> Option<Self::Raw>;
}

pub(crate) trait Stored: Sized {
    type Raw: for<'row> Decode<'row, Any> + Type<Any>;
    fn parse(raw: Self::Raw) -> Result<Self>;

    fn from_raw(raw: Option<Self::Raw>) -> Result<Self> {
        Self::parse(raw.ok_or_else(|| Problem::internal("a stored value is missing"))?)
    }
}

macro_rules! stored_as {
    ($raw:ty: $($kind:ty),+ => $write:expr, $read:expr) => {$(
        impl Parameter for $kind {
            type Raw = $raw;

            fn to_raw(&self) -> Option<$raw> {
                let write: fn(&Self) -> $raw = $write;
                Some(write(self))
            }
        }

        impl Stored for $kind {
            type Raw = $raw;

            fn parse(raw: $raw) -> Result<Self> {
                let read: fn($raw) -> Option<Self> = $read;
                let damaged = concat!("a stored ", stringify!($kind), " is damaged");
                read(raw).ok_or_else(|| Problem::internal(damaged))
            }
        }
    )+};
}

stored_as!(i64: u64 => |n| i64::try_from(*n).unwrap_or(i64::MAX), |n| n.try_into().ok());
stored_as!(i64: u32, i32 => |n| (*n).into(), |n| n.try_into().ok());
stored_as!(i64: i64 => |n| *n, Some);
stored_as!(i64: bool => |flag| i64::from(*flag), |n| Some(n != 0));
stored_as!(i64: Timestamp => Timestamp::timestamp_millis, Timestamp::from_timestamp_millis);
stored_as!(i64: Micros => |time| time.0.timestamp_micros(), |n| {
    Timestamp::from_timestamp_micros(n).map(Micros)
});
stored_as!(String: String => |text| without_nul(text), Some);
stored_as!(
    String: Uuid, Env, Role, State, Level, SourceKind, UserKind, Operation, RunKind, NodeKind,
        RerunPolicy, Facet, LogPartition, TablePhase
        => ToString::to_string, |text| text.parse().ok()
);
stored_as!(
    String: headrace_api::mask::MaskMethod, headrace_api::mask::ExportChoice
        => ToString::to_string, |text| text.parse().ok()
);

/// A time by a source's clock, which is kept to the microsecond.
pub(crate) struct Micros(pub Timestamp);

/// PostgreSQL's TEXT can't hold U+0000.
fn without_nul(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

impl Parameter for str {
    type Raw = String;

    fn to_raw(&self) -> Option<String> {
        Some(without_nul(self))
    }
}

impl<P: Parameter + ?Sized> Parameter for &P {
    type Raw = P::Raw;

    fn to_raw(&self) -> Option<P::Raw> {
        (**self).to_raw()
    }
}

impl<P: Parameter> Parameter for Option<P> {
    type Raw = P::Raw;

    fn to_raw(&self) -> Option<P::Raw> {
        self.as_ref()?.to_raw()
    }
}

impl<T: Stored> Stored for Option<T> {
    type Raw = T::Raw;

    fn parse(raw: T::Raw) -> Result<Self> {
        T::parse(raw).map(Some)
    }

    fn from_raw(raw: Option<T::Raw>) -> Result<Self> {
        raw.map(T::parse).transpose()
    }
}

pub(crate) struct Json<T>(pub T);

impl<T: Serialize> Parameter for Json<T> {
    type Raw = String;

    fn to_raw(&self) -> Option<String> {
        Some(serde_json::to_string(&self.0).expect("stored types are JSON"))
    }
}

impl<T: DeserializeOwned> Stored for Json<T> {
    type Raw = String;

    fn parse(raw: String) -> Result<Self> {
        serde_json::from_str(&raw).map(Json).or_internal()
    }
}
