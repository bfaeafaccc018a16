//! What a script's `SET` statements have switched.

use chrono_tz::Tz;
use serde::{Deserialize, Serialize};

/// The default is MaxCompute's, except that its cost guards are off and positions are understood.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Modes {
    pub odps2: bool,
    pub decimal_odps2: bool,
    /// Whether arithmetic may give more than 18 decimals.
    pub extended_scale: bool,
    /// Whether a DECIMAL as text ends at its last digit that is not zero.
    pub trim_zeros: bool,
    pub hive: bool,
    /// Whether a bad cast is an error rather than NULL.
    pub strict: bool,
    /// Whether `20270131` and `2027/1/31` are dates too. No flag sets it; a sync's expressions do.
    pub loose_dates: bool,
    pub allow_full_scan: bool,
    pub allow_cross_join: bool,
    pub order_needs_limit: bool,
    pub group_by_position: bool,
    pub order_by_position: bool,
    /// In place of the workspace's. A binder has its own.
    #[serde(skip)]
    pub zone: Option<Tz>,
}

impl Default for Modes {
    fn default() -> Self {
        Self {
            odps2: false,
            decimal_odps2: false,
            extended_scale: false,
            trim_zeros: true,
            hive: false,
            strict: true,
            loose_dates: false,
            allow_full_scan: true,
            allow_cross_join: true,
            order_needs_limit: false,
            group_by_position: true,
            order_by_position: true,
            zone: None,
        }
    }
}

impl Modes {
    /// Whether a bad value or a division by zero gives NULL.
    pub fn lenient(&self) -> bool {
        self.hive || !self.strict
    }
}

/// A time zone in JSON.
pub(super) mod zone_name {
    use chrono_tz::Tz;
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(zone: &Tz, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(zone.name())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Tz, D::Error> {
        String::deserialize(from)?.parse().map_err(D::Error::custom)
    }
}
