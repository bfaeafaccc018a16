//! What a walk through a log, newest row first, remembers of each key.

use std::collections::{HashMap, HashSet};

use ahash::RandomState;

use super::{digest::Digest, marks::Marks};

/// What a key takes in a hash table at worst, while that grows.
pub(super) const KEY_BYTES: usize = 96;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Rule {
    /// A key's last row decides.
    LastOfKey,
    /// A removal takes away one of the equal rows before it, if there is any.
    Multiset,
}

pub(super) enum Ledger {
    /// The integer keys that were seen, as bits from the least on.
    Dense { least: i64, seen: Marks },
    /// The keys that were seen.
    Keys(HashSet<Digest, RandomState>),
    /// How many removals of each row have yet to meet one.
    Removals(HashMap<Digest, u64, RandomState>),
}

impl Ledger {
    pub fn new(rule: Rule) -> Self {
        match rule {
            Rule::LastOfKey => Self::Keys(HashSet::default()),
            Rule::Multiset => Self::Removals(HashMap::default()),
        }
    }

    /// For a lone integer key within these bounds, if its bits fit in `bytes`.
    pub fn dense((least, greatest): (i64, i64), bytes: usize) -> Option<Self> {
        let span =
            usize::try_from(greatest.abs_diff(least)).ok().filter(|span| span / 8 < bytes)?;
        Some(Self::Dense { least, seen: Marks::new(span + 1) })
    }

    /// Notes the next older row of the log, and tells whether it is in the state.
    #[inline]
    pub fn keeps_logged(&mut self, key: Digest, is_new: bool) -> bool {
        match self {
            Self::Dense { least, seen } => {
                let place = key.0.wrapping_sub(*least as u64) as usize;
                let is_last = !seen.has(place);
                seen.set(place);
                is_last && is_new
            }
            Self::Keys(seen) => seen.insert(key) && is_new,
            Self::Removals(_) if is_new => self.keeps_old(key),
            Self::Removals(open) => {
                *open.entry(key).or_default() += 1;
                false
            }
        }
    }

    /// The same for a row from before the log.
    #[inline]
    pub fn keeps_old(&mut self, key: Digest) -> bool {
        let is_gone = self.touches(key);
        if is_gone
            && let Self::Removals(open) = self
            && let Some(count) = open.get_mut(&key)
        {
            *count -= 1;
        }
        !is_gone
    }

    /// A row from before the log is kept for sure unless this holds.
    #[inline]
    pub fn touches(&self, key: Digest) -> bool {
        match self {
            Self::Dense { least, seen } => {
                key.1 == 0 && seen.has(key.0.wrapping_sub(*least as u64) as usize)
            }
            Self::Keys(seen) => seen.contains(&key),
            Self::Removals(open) => open.get(&key).is_some_and(|&count| count > 0),
        }
    }
}
