//! Numbers of any size, kept as text so that no digit is lost.

use std::sync::Arc;

use arrow::array::{AsArray, StringArray};
use headrace_api::Result;

use super::Speller;
use crate::convert::{Misfit, Sifted};

impl Speller {
    /// Spells each number plainly. Empty text is NULL, and any other is a misfit.
    pub fn digits(&self, texts: &StringArray) -> Result<Sifted> {
        let (plain, _) = self.respell(texts)?;
        let mut misfits = Vec::new();
        let numbers = plain.as_string::<i32>().iter().enumerate().map(|(row, text)| {
            let text = text.filter(|text| !text.is_empty())?;
            let is_number = text.parse::<f64>().is_ok();
            misfits.extend((!is_number).then(|| Misfit { row, cause: "is not a number".into() }));
            is_number.then_some(text)
        });
        Ok(Sifted { values: Arc::new(numbers.collect::<StringArray>()), misfits })
    }
}
