//! FLOAT and DOUBLE. NaN and the infinities have bars of their own, and no part in the rest.

use arrow::{
    array::{ArrayRef, AsArray},
    buffer::ScalarBuffer,
    compute::cast,
    datatypes::{DataType, Float64Type},
};
use chrono_tz::Tz;
use headrace_api::{
    Result,
    explore::{Bar, ColumnProfile},
    problem::OrInternal,
};

use super::{
    column::Summary,
    edges::{self, Ranges},
    tally::{Tally, fingerprint},
};
use crate::{cell::Cell, text::Shown};

const SPECIAL: [f64; 3] = [f64::NEG_INFINITY, f64::INFINITY, f64::NAN];

#[derive(Default)]
pub(super) struct Real {
    is_float: bool,
    /// The least and the greatest of the finite values.
    extent: Option<(f64, f64)>,
    finite: u64,
    /// The rows that have each of [`SPECIAL`].
    special: [u64; 3],
    /// Summed from each value's share, which can't overflow.
    mean: f64,
    ranges: Ranges<f64>,
}

impl Real {
    pub fn new(is_float: bool) -> Self {
        Self { is_float, ..Self::default() }
    }

    fn label(&self, value: f64) -> String {
        let cell = if self.is_float { Cell::Float(value as f32) } else { Cell::Double(value) };
        Shown(&cell, Tz::UTC).to_string()
    }

    /// Those of whole numbers, in a unit of about a thousandth of the span.
    fn edges(&self, least: f64, greatest: f64) -> Vec<f64> {
        // A span that is lost when divided has no exponent, and one bar will do.
        if greatest / 1e3 == least / 1e3 {
            return Vec::new();
        }
        let exponent = ((greatest / 1e3 - least / 1e3).log10().floor() as i32).max(-300);
        let [least, greatest] = [least, greatest].map(|it| (it / 10_f64.powi(exponent)) as i128);
        let scaled = |edge| format!("{edge}e{exponent}").parse::<f64>().ok();
        let edges = edges::numbers(least, greatest).into_iter().filter_map(scaled);
        edges.map(|edge| if self.is_float { (edge as f32).into() } else { edge }).collect()
    }
}

fn doubles(values: &ArrayRef) -> Result<ScalarBuffer<f64>> {
    let doubles = cast(values, &DataType::Float64).or_internal()?;
    Ok(doubles.as_primitive::<Float64Type>().values().clone())
}

impl Summary for Real {
    fn survey(&mut self, values: &ArrayRef, tally: &mut Tally) -> Result<()> {
        let mut fingerprints = Vec::with_capacity(values.len());
        for &value in doubles(values)?.iter() {
            // Both zeros are one value, and so are all NaNs.
            let value = if value.is_nan() { f64::NAN } else { value + 0.0 };
            fingerprints.push(fingerprint(value.to_bits()));
            if let Some(index) = SPECIAL.iter().position(|it| it.to_bits() == value.to_bits()) {
                self.special[index] += 1;
                continue;
            }
            let (least, greatest) = self.extent.unwrap_or((value, value));
            self.extent = Some((least.min(value), greatest.max(value)));
            self.finite += 1;
        }
        tally.add_unranked(fingerprints)
    }

    fn choose_bars(&mut self, _: &Tally) {
        let Some((least, greatest)) = self.extent else { return };
        self.ranges = Ranges::new(least, greatest, self.edges(least, greatest));
    }

    fn count(&mut self, values: &ArrayRef) -> Result<()> {
        let mut share = 0.0;
        for &value in doubles(values)?.iter().filter(|value| value.is_finite()) {
            self.ranges.count(value);
            share += value / self.finite as f64;
        }
        self.mean += share;
        Ok(())
    }

    fn describe(&mut self, profile: &mut ColumnProfile) -> Result<()> {
        if let Some((least, greatest)) = self.extent {
            (profile.min, profile.max) = (Some(self.label(least)), Some(self.label(greatest)));
            // The digits after the twelfth are the noise of adding up.
            let mean: f64 = format!("{:.11e}", self.mean).parse().or_internal()?;
            profile.mean = Some(self.label(mean.clamp(least, greatest)));
            let starts = self.ranges.starts.iter().map(|&start| self.label(start)).collect();
            profile.histogram =
                self.ranges.bars(starts, profile.max.clone().filter(|_| least < greatest));
        }
        let met = SPECIAL.into_iter().zip(self.special).filter(|&(_, rows)| rows > 0);
        profile.histogram.extend(met.map(|(value, rows)| Bar {
            from: self.label(value),
            to: None,
            rows,
        }));
        Ok(())
    }
}
