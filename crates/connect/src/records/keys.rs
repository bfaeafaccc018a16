//! Which of a record's keys are read.

use std::collections::{BTreeSet, HashMap};

use crate::file::name_key;

/// Records may have data for keys, so only so many are remembered.
const MOST_REMEMBERED: usize = 10_000;
const MOST_LEFT_OUT: usize = 11;

#[derive(Default)]
pub struct Keys {
    /// Those that are read. A key's slot is its position here.
    pub names: Vec<String>,
    pub left_out: BTreeSet<String>,
    exact: HashMap<String, Option<usize>>,
    alike: HashMap<String, usize>,
    /// The last record's, since most have the same keys in the same order.
    usual: Vec<(String, Option<usize>)>,
}

impl Keys {
    /// A name that is not among those `seen` also stands for a key with other case or separators.
    pub fn add(&mut self, name: &str, is_seen: bool) -> usize {
        if let Some(Some(slot)) = self.exact.get(name) {
            return *slot;
        }
        let slot = self.names.len();
        self.names.push(name.into());
        self.exact.insert(name.into(), Some(slot));
        if !is_seen {
            self.alike.entry(name_key(name)).or_insert(slot);
        }
        slot
    }

    /// The slot of the key that a record has at this position.
    #[inline]
    pub fn slot(&mut self, position: usize, name: &str) -> Option<usize> {
        match self.usual.get(position) {
            Some((usual, slot)) if usual == name => *slot,
            _ => self.look_up(position, name),
        }
    }

    fn look_up(&mut self, position: usize, name: &str) -> Option<usize> {
        let slot = self.exact.get(name).copied().unwrap_or_else(|| {
            let slot = self.alike.get(&name_key(name)).copied();
            if self.exact.len() < MOST_REMEMBERED && name.len() <= 256 {
                self.exact.insert(name.into(), slot);
            }
            if slot.is_none() && self.left_out.len() < MOST_LEFT_OUT {
                self.left_out.insert(name.chars().take(100).collect());
            }
            slot
        });
        if position == self.usual.len() && position < MOST_REMEMBERED {
            self.usual.push(Default::default());
        }
        if let Some(usual) = self.usual.get_mut(position) {
            name.clone_into(&mut usual.0);
            usual.1 = slot;
        }
        slot
    }
}
