//! From the shared pass to each built-in rule's finding. Its calls block.

use std::mem;

use chrono_tz::Tz;
use headrace_api::{
    Result, Uuid,
    job::{CheckOrder, CheckedPart, DataFile, RuleFinding, Storage},
    quality::{MAX_OFFENDERS, Measure, Rule, Test, Verdict},
};

use super::{
    Step,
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
    pub job: Uuid,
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
        let mut gauges: Vec<Gauge> = Vec::new();
        for (step, rule) in steps.iter().zip(rules) {
            if let Step::Measure { probe: Some(probe), .. } = step {
                gauges.push((probe, rule.test.columns()));
            }
        }
        let mut units = Vec::new();
        for (index, part) in parts.iter().enumerate().filter(|_| !gauges.is_empty()) {
            units.extend(self.pass.units(index, &part.files)?);
        }
        let rows = Vec::from_iter(parts.iter().map(|part| rows_in(&part.files)));
        let keyed = gauges.iter().filter(|(probe, _)| matches!(probe, Probe::Unique)).count();
        let needed = rows.iter().sum::<u64>().saturating_mul(keyed as u64 * BYTES_FOR_A_KEY);
        let shares = needed.div_ceil(self.memory_limit.max(1)).max(1);
        let mut tallied =
            self.pass.run(&units, &gauges, Share { index: 0, of: shares })?.into_iter();

        let mut findings = Vec::new();
        for (index, (step, rule)) in steps.iter().zip(rules).enumerate() {
            let (probe, tables_read) = match step {
                Step::Measure { probe, tables_read } => (probe.as_ref(), tables_read.clone()),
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
                Test::Unique { .. } => self.unique(rule, &units, tallies, shares, &rows)?,
                _ => self.row_by_row(rule, &units, tallies)?,
            };
            findings.push(RuleFinding { tables_read, ..finding });
        }
        Ok(findings)
    }

    /// Where its column is masked from the job's user, only the rows that the job brings count.
    fn row_by_row(&self, rule: &Rule, units: &[Unit], tallies: Vec<Tally>) -> Result<RuleFinding> {
        let CheckOrder { state, parts, .. } = self.order;
        let is_masked = rule.test.columns().iter().any(|name| state.sight.withholds(name));
        let prefix = Storage::file_prefix(self.job);
        let counts = |file: &DataFile| !is_masked || file.name.starts_with(&prefix);
        let counted = units.iter().copied().zip(tallies).filter(|(unit, _)| counts(unit.file));
        let (units, tallies): (Vec<_>, Vec<_>) = counted.unzip();
        let rows_of = |part: &CheckedPart| -> u64 {
            part.files.iter().filter(|file| counts(file)).map(|file| file.rows).sum()
        };
        let (rows, mut offending) =
            (Vec::from_iter(parts.iter().map(rows_of)), vec![0; parts.len()]);
        units.iter().zip(&tallies).for_each(|(unit, it)| offending[unit.part] += it.offending);
        self.with_offenders(verdicts::offenders(rule, &offending, &rows), &units, &tallies)
    }

    /// `tallies` are those of the first share of keys. Each further share takes a pass of its own.
    fn unique(
        &self,
        rule: &Rule,
        units: &[Unit],
        mut tallies: Vec<Tally>,
        shares: u64,
        rows: &[u64],
    ) -> Result<RuleFinding> {
        let look = |units: &[Unit], probe: &Probe, share: Share| -> Result<Vec<Tally>> {
            let tallies = self.pass.run(units, &[(probe, rule.test.columns())], share)?;
            Ok(tallies.into_iter().flatten().collect())
        };
        let mut repeats = Vec::from_iter(rows.iter().map(|_| Repeats::default()));
        for index in 0..shares {
            if index > 0 {
                tallies = look(units, &Probe::Unique, Share { index, of: shares })?;
            }
            let mut runs = vec![Vec::new(); rows.len()];
            for (unit, tally) in units.iter().zip(mem::take(&mut tallies)) {
                repeats[unit.part].add(tally.repeats);
                runs[unit.part].push(tally.keys);
            }
            repeats.iter_mut().zip(runs).for_each(|(all, runs)| all.add(Repeats::between(runs)));
        }
        let surplus = Vec::from_iter(repeats.iter().map(|it| it.surplus));
        let finding = verdicts::offenders(rule, &surplus, rows);
        let worst = repeats.into_iter().enumerate().max_by_key(|(_, it)| it.surplus);
        let Some((part, worst)) = worst.filter(|_| finding.verdict == Verdict::Failed) else {
            return Ok(finding);
        };
        let units = Vec::from_iter(units.iter().copied().filter(|unit| unit.part == part));
        let repeated = Probe::Outside(worst.examples.into_iter().collect());
        self.with_offenders(finding, &units, &look(&units, &repeated, Share::ALL)?)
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
        let gauge: Gauge = (&Probe::Total, self.order.rules[rule].test.columns());
        let of_files = |files: &[DataFile]| -> Result<Option<f64>> {
            let tallies = self.pass.run(&self.pass.units(0, files)?, &[gauge], Share::ALL)?;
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
