//! Finding columns by name, without a pass over all of them for each.

use std::{cell::OnceCell, collections::HashMap};

type Positions = HashMap<String, Vec<usize>>;

pub struct Names<'a> {
    names: Vec<&'a str>,
    exact: HashMap<&'a str, usize>,
    folded: OnceCell<Positions>,
    loose: OnceCell<Positions>,
}

impl<'a> FromIterator<&'a str> for Names<'a> {
    fn from_iter<I: IntoIterator<Item = &'a str>>(names: I) -> Self {
        let names = Vec::from_iter(names);
        // Backwards, so that the first of two namesakes stays.
        let exact = names.iter().enumerate().rev().map(|(at, name)| (*name, at)).collect();
        Self { names, exact, folded: OnceCell::new(), loose: OnceCell::new() }
    }
}

impl Names<'_> {
    /// In any case. PostgreSQL may have both `id` and `ID`, so the same spelling comes first.
    pub fn find(&self, name: &str) -> Option<usize> {
        self.exact.get(name).or_else(|| self.in_any_case(name).first()).copied()
    }

    /// Also with other gaps between its words, if only one name is like that.
    pub fn find_alike(&self, name: &str) -> Option<usize> {
        self.find(name).or_else(|| match self.positions(&self.loose, letters, name) {
            [only] => Some(*only),
            _ => None,
        })
    }

    pub fn is_shared(&self, name: &str) -> bool {
        self.in_any_case(name).len() > 1
    }

    fn in_any_case(&self, name: &str) -> &[usize] {
        self.positions(&self.folded, str::to_lowercase, name)
    }

    fn positions<'s>(
        &self,
        index: &'s OnceCell<Positions>,
        key: fn(&str) -> String,
        name: &str,
    ) -> &'s [usize] {
        let index = index.get_or_init(|| {
            let mut index = Positions::new();
            for (at, name) in self.names.iter().enumerate() {
                index.entry(key(name)).or_default().push(at);
            }
            index
        });
        index.get(&key(name)).map_or(&[], Vec::as_slice)
    }
}

fn letters(name: &str) -> String {
    name.to_lowercase().replace(|c: char| c.is_whitespace() || c == '_' || c == '-', "")
}
