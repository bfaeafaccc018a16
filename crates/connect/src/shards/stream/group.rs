//! A group's shards, and the columns of the table that they make.
//!
//! An ALTER reaches the shards one by one. The table gets a column or a wider type from the first
//! shard that has it, and loses a column or changes its name with the last.

use std::collections::BTreeMap;

use headrace_api::{
    Problem, Result, Uuid,
    capture::widens,
    shards::{ORIGIN_COLUMNS, Shard, ShardSet, origin_columns},
    source::SourceColumn,
};
use serde::{Deserialize, Serialize};

use super::fill::Fill;
use crate::{
    changes::{ColumnOrigin, Reshape},
    shards::{
        layout::{Layout, Pick},
        shape,
    },
};

#[derive(Serialize, Deserialize)]
pub struct Group {
    pub target: String,
    pub sets: Vec<ShardSet>,
    /// Without the origin's.
    columns: Vec<Merged>,
    pub members: BTreeMap<Uuid, Member>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Merged {
    column: SourceColumn,
    /// What the shards give that have yet to add it.
    fill: Option<Fill>,
}

#[derive(Serialize, Deserialize)]
pub struct Member {
    pub shard: Shard,
    pub columns: Vec<SourceColumn>,
    /// One for each of the group's columns.
    slots: Vec<Slot>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Slot {
    /// The shard's column of this index.
    Own(usize),
    Awaited,
    Dropped,
}

impl Member {
    /// A shard whose `columns` don't differ from this one's.
    fn like(&self, shard: Shard, columns: Vec<SourceColumn>) -> Self {
        let slot = |slot: &Slot| match *slot {
            Slot::Own(nth) => {
                shape::place_in(&columns, nth, &self.columns[nth]).map_or(Slot::Dropped, Slot::Own)
            }
            other => other,
        };
        Self { slots: self.slots.iter().map(slot).collect(), shard, columns }
    }

    fn own(&self, place: usize) -> Option<&SourceColumn> {
        if let Slot::Own(nth) = self.slots[place] { self.columns.get(nth) } else { None }
    }
}

impl Group {
    /// Refuses shards that have not one shape.
    pub fn new(
        target: &str,
        sets: &[ShardSet],
        shards: Vec<(Uuid, Shard, Vec<SourceColumn>)>,
    ) -> Result<Self> {
        let shapes = Vec::from_iter(shards.iter().map(|(_, shard, own)| (shard, &own[..])));
        let columns = shape::common(&shapes)?.to_vec();
        let shard = shapes.first().ok_or_else(|| crate::shards::no_shards(sets))?.0.clone();
        shape::check_names(&shard, &columns)?;
        let model = Member { shard, slots: (0..columns.len()).map(Slot::Own).collect(), columns };
        let members = shards.into_iter().map(|(id, shard, own)| (id, model.like(shard, own)));
        let members = members.collect();
        let columns = model.columns.into_iter().map(|column| Merged { column, fill: None });
        Ok(Self { target: target.into(), sets: sets.to_vec(), columns: columns.collect(), members })
    }

    pub fn columns(&self) -> Vec<SourceColumn> {
        let own = Vec::from_iter(self.columns.iter().map(|merged| merged.column.clone()));
        origin_columns(&own).into_iter().chain(own).collect()
    }

    pub fn layout(&self, member: &Member) -> Layout {
        let pick = |(slot, merged): (&Slot, &Merged)| match (slot, &merged.fill) {
            (Slot::Own(nth), _) => Pick::Column(*nth),
            (Slot::Awaited, Some(fill)) => Pick::Constant(fill.0.clone()),
            _ => Pick::text(None),
        };
        let own = member.slots.iter().zip(&self.columns).map(pick);
        let picks = Pick::origin(&member.shard).into_iter().chain(own).collect();
        Layout { shard: member.shard.clone(), picks }
    }

    /// A new shard has to have the shape of some other.
    pub fn admit(&self, shard: Shard, columns: Vec<SourceColumn>) -> Result<Member> {
        let mut all = self.members.values();
        if let Some(like) = all.find(|it| shape::difference(&columns, &it.columns).is_none()) {
            return Ok(like.like(shard, columns));
        }
        let usual = shape::usual(self.members.values().map(|it| (&it.shard, &it.columns[..])));
        let (model, usual) = usual.ok_or_else(|| Problem::internal("a group without shards"))?;
        Err(shape::misfits(
            model,
            &[(&shard, shape::difference(&columns, usual).unwrap_or_default())],
        ))
    }

    pub fn has_one_shape(&self) -> bool {
        let mut all = self.members.values().map(|member| &member.columns);
        let Some(first) = all.next() else { return true };
        all.all(|columns| shape::difference(columns, first).is_none())
    }

    /// Takes in a change of one shard's columns, and gives what it means for the table, if anything.
    /// After a problem the group is spent.
    pub fn reshape(&mut self, id: Uuid, reshape: &Reshape) -> Result<Option<Reshape>> {
        let (before, known) = (self.columns(), self.columns.len());
        let Some(member) = self.members.remove(&id) else { return Ok(None) };
        shape::check_names(&member.shard, &reshape.columns)?;
        let (member, is_doubtful) = self.place(member, reshape)?;
        for other in self.members.values_mut() {
            other.slots.resize(self.columns.len(), Slot::Awaited);
        }
        self.check(&member)?;
        self.members.insert(id, member);
        let origin = |(place, merged): (usize, &Merged)| match &merged.fill {
            Some(fill) if place >= known => ColumnOrigin::Added(fill.0.clone()),
            _ => ColumnOrigin::Kept(ORIGIN_COLUMNS.len() + place),
        };
        let mut origins = Vec::from_iter(self.columns.iter().enumerate().map(origin));
        for place in (0..self.columns.len()).rev() {
            if !self.settle(place) {
                origins.remove(place);
            }
        }
        origins.splice(..0, (0..ORIGIN_COLUMNS.len()).map(ColumnOrigin::Kept));
        let (columns, transaction) = (self.columns(), reshape.transaction);
        let is_news = is_doubtful || columns != before;
        Ok(is_news.then_some(Reshape { transaction, columns, origins, is_doubtful }))
    }

    /// Finds each of a shard's new columns among the group's, or adds it. Also tells whether the
    /// shard's rows may now have other values than were given for them.
    fn place(&mut self, before: Member, reshape: &Reshape) -> Result<(Member, bool)> {
        let vacated = |slot: &Slot| if let Slot::Own(_) = slot { Slot::Dropped } else { *slot };
        let mut slots = Vec::from_iter(before.slots.iter().map(vacated));
        let mut is_doubtful = reshape.is_doubtful;
        for (nth, (column, origin)) in reshape.columns.iter().zip(&reshape.origins).enumerate() {
            let place = match origin {
                ColumnOrigin::Kept(old) => {
                    before.slots.iter().position(|it| *it == Slot::Own(*old))
                }
                ColumnOrigin::Added(value) => {
                    let is_it = |&place: &usize| {
                        before.own(place).is_none()
                            && self.columns[place].column.name.eq_ignore_ascii_case(&column.name)
                    };
                    if let Some(place) = (0..before.slots.len()).rfind(is_it) {
                        let fill = self.columns[place].fill.as_ref();
                        let given = fill.filter(|_| before.slots[place] == Slot::Awaited);
                        is_doubtful |= !given.is_some_and(|given| given.is(value));
                        Some(place)
                    } else {
                        let column = SourceColumn { primary_key: false, ..column.clone() };
                        self.columns.push(Merged { column, fill: Some(Fill(value.clone())) });
                        slots.push(Slot::Awaited);
                        Some(slots.len() - 1)
                    }
                }
            };
            let place = place.ok_or_else(|| Problem::internal("a shard's column has no place"))?;
            slots[place] = Slot::Own(nth);
            let (merged, own) = (&mut self.columns[place].column.column_type, &column.column_type);
            if widens(merged, own) {
                *merged = own.clone();
            } else if !widens(own, merged) {
                let how = format!("has `{}` as {own} rather than {merged}", column.name);
                return Err(diverged(&before.shard, &how));
            }
        }
        Ok((Member { columns: reshape.columns.clone(), slots, ..before }, is_doubtful))
    }

    /// Refuses a shard whose rows could no longer be found among the table's.
    fn check(&self, member: &Member) -> Result<()> {
        let has_key = self.columns.iter().any(|merged| merged.column.primary_key);
        for (place, Merged { column, .. }) in self.columns.iter().enumerate() {
            if member.own(place).is_some_and(|own| own.primary_key) != column.primary_key {
                return Err(diverged(&member.shard, "has another primary key"));
            }
            if !has_key
                && member.slots[place] == Slot::Dropped
                && self.members.values().any(|other| other.own(place).is_some())
            {
                let how = format!("lacks `{}`, and has no key to tell its rows by", column.name);
                return Err(diverged(&member.shard, &how));
            }
        }
        Ok(())
    }

    /// Gives a column what all its shards agree on. False if none has it, so that it is removed.
    fn settle(&mut self, place: usize) -> bool {
        let held = Vec::from_iter(self.members.values().filter_map(|member| member.own(place)));
        let Some(first) = held.first() else {
            self.columns.remove(place);
            self.members.values_mut().for_each(|member| _ = member.slots.remove(place));
            return false;
        };
        let Merged { column, fill } = &mut self.columns[place];
        if held.iter().all(|own| own.name == first.name) {
            column.name.clone_from(&first.name);
        }
        if held.iter().all(|own| own.comment == first.comment) {
            column.comment.clone_from(&first.comment);
        }
        if self.members.values().all(|member| member.slots[place] != Slot::Awaited) {
            *fill = None;
        }
        true
    }
}

fn diverged(shard: &Shard, how: &str) -> Problem {
    Problem::conflict(format!("The shard `{shard}` has come to have another shape: it {how}."))
        .fix("Resync the table once all its shards have one shape again.")
}
