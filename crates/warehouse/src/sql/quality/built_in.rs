//! From the shared pass to each built-in rule's finding. Its calls block.

use std::mem;

use chrono_tz::Tz;
use headrace_api::{
    Result,
    job::{CheckOrder, CheckedPart, DataFile, RuleFinding},
    quality::{MAX_OFFENDERS, Measure, Rule, Test, Verdict},
};

use super::{
    Step, Written,
    keys::{Repeats, Share},
    pass::{Gauge, Pass, Unit},
    probe::{Probe, Tally},
    verdicts,
};

/// A key's bytes, and as much again twice for merging runs.
const BYTES_FOR_A_KEY: u64 = 48;

pub(super) struct BuiltIn<'a> {
    pub pass: Pass<'a>,
    pub order: &'a CheckOrder,
    pub written: &'a Written,
    pub zone: Tz,
    pub memory_limit: u64,
}

fn rows_in(files: &[DataFile]) -> u64 {
    files.iter().map(|file| file.rows).sum()
}

fn total<'t>(measure: Measure, tallies: impl Iterator<Item = &'t Tally>) -> Option<f64> {
    let (sum, filled) = tallies.fold((0.0, 0), |all, it| (all.0 + it.sum, all.1 + it.filled));
    if measure == Measure::Mean { (filled > 0).then(|| sum / filled as f64) } else { Some(sum) }
}

impl BuiltIn<'_> {
    pub fn finish(&self, steps: Vec<Step>) -> Result<Vec<RuleFinding>> {
        let CheckOrder { rules, parts, .. } = self.order;
        let mut gauges = Vec::new();
        for (step, rule) in steps.iter().zip(rules) {
            if let Step::Measure(Some(probe)) = step {
                gauges.push(self.gauge(probe, rule));
            }
        }
        let is_keyed = |gauge: &&Gauge| matches!(gauge.probe, Probe::Unique);
        let reads_stored = gauges.iter().any(|gauge| gauge.is_whole || is_keyed(&gauge));
        let mut units = Vec::new();
        for (index, part) in parts.iter().enumerate().filter(|_| !gauges.is_empty()) {
            for file in part.files.iter().filter(|it| reads_stored || self.written.has(it)) {
                units.extend(self.pass.units(index, file, self.written.has(file))?);
            }
        }
        let rows = Vec::from_iter(parts.iter().map(|part| rows_in(&part.files)));
        let keyed =
            gauges.iter().filter(is_keyed).flat_map(|it| units.iter().zip(it.concerns(&units)));
        let keys: usize = keyed.filter(|(_, is_read)| *is_read).map(|(unit, _)| unit.rows()).sum();
        let needed = (keys as u64).saturating_mul(BYTES_FOR_A_KEY);
        let shares = needed.div_ceil(self.memory_limit.max(1)).max(1);
        let mut tallied =
            self.pass.run(&units, &gauges, Share { index: 0, of: shares })?.into_iter();

        let mut findings = Vec::new();
        for (index, (step, rule)) in steps.iter().zip(rules).enumerate() {
            let probe = match step {
                Step::Measure(probe) => probe.as_ref(),
                Step::Found(finding) => {
                    findings.push(finding.clone());
                    continue;
                }
            };
            let tallies = probe.and_then(|_| tallied.next()).unwrap_or_default();
            let finding = match rule.test {
                Test::RowCount { min, max } => verdicts::row_count(min, max, &rows),
                Test::Change { measure, max_drop, max_rise, .. } => {
                    let pairs = self.now_and_before(index, measure, &units, &tallies)?;
                    verdicts::change(&pairs, max_drop, max_rise)
                }
                Test::Unique { .. } => self.unique(rule, &units, tallies, shares)?,
                _ => self.row_by_row(rule, &units, &tallies)?,
            };
            findings.push(finding);
        }
        Ok(findings)
    }

    /// A tolerance is a share of the whole partition, unless its values are masked from the writer.
    fn is_whole(&self, rule: &Rule) -> bool {
        let is_masked = rule.test.columns().iter().any(|it| self.order.state.sight.withholds(it));
        matches!(rule.test, Test::Change { .. })
            || (rule.tolerance.is_some_and(|percent| percent > 0.0) && !is_masked)
    }

    fn gauge<'g>(&self, probe: &'g Probe, rule: &'g Rule) -> Gauge<'g> {
        Gauge { probe, columns: rule.test.columns(), is_whole: self.is_whole(rule) }
    }

    /// How many rows of each partition the rule judges.
    fn judged(&self, rule: &Rule) -> Vec<u64> {
        let is_whole = self.is_whole(rule);
        let rows_of = |part: &CheckedPart| -> u64 {
            part.files.iter().filter(|it| is_whole || self.written.has(it)).map(|it| it.rows).sum()
        };
        self.order.parts.iter().map(rows_of).collect()
    }

    fn row_by_row(&self, rule: &Rule, units: &[Unit], tallies: &[Tally]) -> Result<RuleFinding> {
        let rows = self.judged(rule);
        let mut offending = vec![0; rows.len()];
        units.iter().zip(tallies).for_each(|(unit, it)| offending[unit.part] += it.offending);
        self.with_offenders(verdicts::offenders(rule, &offending, &rows), units, tallies)
    }

    /// `tallies` are those of the first share of keys. Each further share takes a pass of its own.
    fn unique(
        &self,
        rule: &Rule,
        units: &[Unit],
        mut tallies: Vec<Tally>,
        shares: u64,
    ) -> Result<RuleFinding> {
        let look = |units: &[Unit], gauge: Gauge, share: Share| -> Result<Vec<Tally>> {
            Ok(self.pass.run(units, &[gauge], share)?.into_iter().flatten().collect())
        };
        let (gauge, rows) = (self.gauge(&Probe::Unique, rule), self.judged(rule));
        let mut repeats = Vec::from_iter(rows.iter().map(|_| Repeats::default()));
        for index in 0..shares {
            if index > 0 {
                tallies = look(units, gauge, Share { index, of: shares })?;
            }
            let mut keys = vec![(Vec::new(), Vec::new()); rows.len()];
            for (unit, tally) in units.iter().zip(mem::take(&mut tallies)) {
                let (runs, stored) = &mut keys[unit.part];
                if unit.is_new || gauge.is_whole {
                    repeats[unit.part].add(tally.repeats);
                    runs.push(tally.keys);
                } else {
                    stored.extend(tally.keys);
                }
            }
            for (all, (mut runs, mut stored)) in repeats.iter_mut().zip(keys) {
                // As one run, since repeats among them are not this write's.
                stored.sort();
                stored.dedup();
                runs.push(stored);
                all.add(Repeats::between(runs));
            }
        }
        let surplus = Vec::from_iter(repeats.iter().map(|it| it.surplus));
        let finding = verdicts::offenders(rule, &surplus, &rows);
        let worst = repeats.into_iter().enumerate().max_by_key(|(_, it)| it.surplus);
        let Some((part, worst)) = worst.filter(|_| finding.verdict == Verdict::Failed) else {
            return Ok(finding);
        };
        let units = Vec::from_iter(units.iter().filter(|unit| unit.part == part).cloned());
        let repeated = Probe::Outside(worst.examples.into_iter().collect());
        let finder = Gauge { probe: &repeated, is_whole: true, ..gauge };
        self.with_offenders(finding, &units, &look(&units, finder, Share::ALL)?)
    }

    fn with_offenders(
        &self,
        mut finding: RuleFinding,
        units: &[Unit],
        tallies: &[Tally],
    ) -> Result<RuleFinding> {
        if finding.verdict != Verdict::Failed {
            return Ok(finding);
        }
        finding.columns =
            self.pass.table.definition.all_columns().map(|it| it.name.clone()).collect();
        for (unit, Tally { first, .. }) in units.iter().zip(tallies) {
            let wanted = &first[..first.len().min(MAX_OFFENDERS - finding.offenders.len())];
            if !wanted.is_empty() {
                finding.offenders.extend(self.pass.rows(unit, wanted, self.zone)?);
            }
        }
        Ok(finding)
    }

    /// For each part its measure, and the mean of those of its earlier days.
    fn now_and_before(
        &self,
        rule: usize,
        measure: Measure,
        units: &[Unit],
        tallies: &[Tally],
    ) -> Result<Vec<(Option<f64>, Option<f64>)>> {
        let gauge = self.gauge(&Probe::Total, &self.order.rules[rule]);
        let of_files = |files: &[DataFile]| -> Result<Option<f64>> {
            let mut units = Vec::new();
            for file in files {
                units.extend(self.pass.units(0, file, false)?);
            }
            let tallies = self.pass.run(&units, &[gauge], Share::ALL)?;
            Ok(total(measure, tallies.iter().flatten()))
        };
        let mut pairs = Vec::new();
        for (index, CheckedPart { files, earlier, .. }) in self.order.parts.iter().enumerate() {
            let start = |part| units.partition_point(|unit| unit.part < part);
            let now = match measure {
                Measure::Rows => Some(rows_in(files) as f64),
                _ => total(measure, tallies[start(index)..start(index + 1)].iter()),
            };
            let mut days = Vec::new();
            for day in earlier.iter().filter(|day| day.rule == rule) {
                days.extend(if day.value.is_some() { day.value } else { of_files(&day.files)? });
            }
            let before = (!days.is_empty()).then(|| days.iter().sum::<f64>() / days.len() as f64);
            pairs.push((now, before));
        }
        Ok(pairs)
    }
}
