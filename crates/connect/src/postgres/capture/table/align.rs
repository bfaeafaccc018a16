//! Telling which columns a `Relation` message means.
//!
//! The message has names and types, but not the numbers that last through a rename. Its columns lie
//! somewhere between those known before it and those of the catalog, which may be far ahead. They
//! are always in the order of their numbers, a new one comes last, and a dropped one never returns.

use std::ops::RangeInclusive;

use crate::postgres::capture::{catalog::Column, messages::Field};

/// The cost of supposing that a column was renamed and then renamed again, where a reading that
/// only needs it to be retyped, or renamed before it was dropped, costs 1.
const FAR_FETCHED: u32 = 1 << 16;
const IMPOSSIBLE: u32 = u32::MAX;

pub struct Alignment {
    /// For each field, its column's number. `None` for one that was both added and dropped since.
    pub numbers: Vec<Option<i16>>,
    /// Another reading is less likely, but not far-fetched.
    pub has_rival: bool,
}

enum Slot<'a> {
    /// As it was known and as it is now, which is at least one of the two.
    Column(Option<&'a Column>, Option<&'a Column>),
    /// Up to so many columns, of which nothing is known.
    Vanished(usize),
}

/// `unknown` are the numbers given out since `known` was complete. `None` if no reading is best.
pub fn align<'a>(
    fields: &[Field],
    known: &'a [Column],
    now: &[&'a Column],
    unknown: RangeInclusive<i16>,
) -> Option<Alignment> {
    let mut slots = Vec::new();
    for number in 1..=*unknown.end() {
        let was = known.binary_search_by_key(&number, |it| it.number).ok().map(|at| &known[at]);
        let is = now.binary_search_by_key(&number, |it| it.number).ok().map(|at| now[at]);
        match (was, is, slots.last_mut()) {
            (_, Some(Column { is_generated: true, .. }), _) => {}
            (None, None, _) if !unknown.contains(&number) => {}
            (None, None, Some(Slot::Vanished(count))) => *count += 1,
            (None, None, _) => slots.push(Slot::Vanished(1)),
            _ => slots.push(Slot::Column(was, is)),
        }
    }
    // For the slots so far, the two cheapest readings of the first so many fields.
    let mut readings = vec![Cheapest::NONE; fields.len() + 1];
    readings[0].best = 0;
    let mut taken: Vec<Vec<u16>> = Vec::new();
    for slot in &slots {
        let mut next = vec![Cheapest::NONE; readings.len()];
        for (start, from) in readings.iter().enumerate().filter(|(_, it)| it.best != IMPOSSIBLE) {
            for (count, cost) in slot.choices(&fields[start..]) {
                next[start + count].offer(from.best + cost, count);
                next[start + count].offer(from.second.saturating_add(cost), count);
            }
        }
        taken.push(next.iter().map(|it| it.taken).collect());
        readings = next;
    }
    let Cheapest { best, second, .. } = readings[fields.len()];
    if best == second {
        return None;
    }
    let (mut numbers, mut end) = (vec![None; fields.len()], fields.len());
    for (slot, taken) in slots.iter().zip(taken).rev() {
        let count = usize::from(taken[end]);
        end -= count;
        if let (Slot::Column(was, is), 1) = (slot, count) {
            numbers[end] = was.or(*is).map(|column| column.number);
        }
    }
    Some(Alignment { numbers, has_rival: second / FAR_FETCHED == best / FAR_FETCHED })
}

impl Slot<'_> {
    /// How many of the fields that are left it may take, each with its cost.
    fn choices(&self, left: &[Field]) -> Vec<(usize, u32)> {
        let (was, is) = match *self {
            Self::Vanished(most) => {
                return (0..=most.min(left.len())).map(|n| (n, n as u32)).collect();
            }
            Self::Column(was, is) => (was, is),
        };
        let may_lack = match (was, is) {
            (Some(was), Some(_)) => was.is_generated,
            (Some(_), None) => true,
            (None, _) => left.is_empty(),
        };
        let cost = |field: &Field| {
            let has = |test: &dyn Fn(&Column) -> bool| was.into_iter().chain(is).any(test);
            let renaming = if is.is_some() { FAR_FETCHED } else { 1 };
            renaming * u32::from(!has(&|column| column.name == field.name))
                + u32::from(!has(&|column| column.kind.oid == field.type_oid))
        };
        may_lack.then_some((0, 0)).into_iter().chain(left.first().map(|it| (1, cost(it)))).collect()
    }
}

#[derive(Clone, Copy)]
struct Cheapest {
    best: u32,
    second: u32,
    /// How many fields the last slot has in the best.
    taken: u16,
}

impl Cheapest {
    const NONE: Self = Self { best: IMPOSSIBLE, second: IMPOSSIBLE, taken: 0 };

    fn offer(&mut self, cost: u32, taken: usize) {
        if cost < self.best {
            *self = Self { best: cost, second: self.best, taken: taken as u16 };
        } else {
            self.second = self.second.min(cost);
        }
    }
}
