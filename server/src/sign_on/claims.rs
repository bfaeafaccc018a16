//! What a provider says of a user.

use headrace_api::{Problem, Result, sign_on::Provider};
use headrace_control::sign_on::Identity;
use serde::Deserialize;
use serde_json::{Map, Value};

/// The standard's limit.
const MAX_SUBJECT_BYTES: usize = 255;

#[derive(Clone, Deserialize)]
pub struct Claims(Map<String, Value>);

impl Claims {
    /// A name may hold dots itself, as a URL does. If none does, they lead into objects.
    fn get(&self, name: &str) -> Option<&Value> {
        let mut steps = name.split('.');
        let nested = self.0.get(steps.next()?);
        self.0.get(name).or_else(|| steps.try_fold(nested?, |value, step| value.get(step)))
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.get(name)?.as_str().filter(|text| !text.is_empty())
    }

    /// A list of one may come as its item alone.
    pub fn texts(&self, name: &str) -> Vec<&str> {
        match self.get(name) {
            Some(Value::Array(items)) => items.iter().filter_map(Value::as_str).collect(),
            _ => self.text(name).into_iter().collect(),
        }
    }

    pub fn is_complete(&self, provider: &Provider) -> bool {
        self.get(&provider.name_claim).is_some() && self.get(&provider.groups_claim).is_some()
    }

    pub fn complete_from(&mut self, more: Self) {
        for (name, value) in more.0 {
            self.0.entry(name).or_insert(value);
        }
    }

    pub fn identity(&self, provider: &Provider) -> Result<Identity> {
        let is_plain =
            |sub: &&str| sub.len() <= MAX_SUBJECT_BYTES && !sub.contains(char::is_control);
        let subject = self.text("sub").filter(is_plain).ok_or_else(|| {
            Problem::unavailable("The ID token's subject is empty, too long or not plain text.")
        })?;
        let name = self.text(&provider.name_claim).or_else(|| self.text("email"));
        Ok(Identity {
            subject: subject.into(),
            name: name.unwrap_or(subject).into(),
            groups: self.texts(&provider.groups_claim).into_iter().map(Into::into).collect(),
        })
    }
}
