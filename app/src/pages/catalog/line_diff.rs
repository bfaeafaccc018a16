//! The lines in which two DDL statements differ.

/// Unchanged lines shown on each side of a change.
const CONTEXT: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Line<'a> {
    Kept(&'a str),
    Added(&'a str),
    Removed(&'a str),
    /// This many kept lines, far from any change.
    Folded(usize),
}

pub fn line_diff<'a>(before: &'a str, after: &'a str) -> Vec<Line<'a>> {
    let (before, after): (Vec<_>, Vec<_>) = (before.lines().collect(), after.lines().collect());
    fold(&align(&before, &after))
}

/// A line that only gains or loses its separator, because of its neighbour, has not changed.
fn is_same(a: &str, b: &str) -> bool {
    a.trim_end_matches([',', ';']) == b.trim_end_matches([',', ';'])
}

/// Keeps a longest common subsequence.
fn align<'a>(before: &[&'a str], after: &[&'a str]) -> Vec<Line<'a>> {
    let mut common = vec![vec![0u32; after.len() + 1]; before.len() + 1];
    for (old, old_line) in before.iter().enumerate().rev() {
        for (new, new_line) in after.iter().enumerate().rev() {
            common[old][new] = if is_same(old_line, new_line) {
                common[old + 1][new + 1] + 1
            } else {
                common[old + 1][new].max(common[old][new + 1])
            };
        }
    }
    let (mut old, mut new, mut lines) = (0, 0, Vec::new());
    while old < before.len() && new < after.len() {
        if is_same(before[old], after[new]) {
            lines.push(Line::Kept(after[new]));
            (old, new) = (old + 1, new + 1);
        } else if common[old + 1][new] >= common[old][new + 1] {
            lines.push(Line::Removed(before[old]));
            old += 1;
        } else {
            lines.push(Line::Added(after[new]));
            new += 1;
        }
    }
    lines.extend(before[old..].iter().map(|line| Line::Removed(line)));
    lines.extend(after[new..].iter().map(|line| Line::Added(line)));
    lines
}

fn fold<'a>(lines: &[Line<'a>]) -> Vec<Line<'a>> {
    let is_kept = |line: &Line| matches!(line, Line::Kept(_));
    let mut shown = Vec::new();
    for run in lines.chunk_by(|a, b| is_kept(a) == is_kept(b)) {
        if is_kept(&run[0]) && run.len() > 3 * CONTEXT {
            shown.extend(&run[..CONTEXT]);
            shown.push(Line::Folded(run.len() - 2 * CONTEXT));
            shown.extend(&run[run.len() - CONTEXT..]);
        } else {
            shown.extend(run);
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::{Line::*, *};

    #[test]
    fn only_changed_lines_are_marked() {
        assert_eq!(
            line_diff("a,\nb,\nc\n);", "a,\nx,\nc,\nd\n)\nLIFECYCLE 7;"),
            [
                Kept("a,"),
                Removed("b,"),
                Added("x,"),
                Kept("c,"),
                Added("d"),
                Kept(")"),
                Added("LIFECYCLE 7;")
            ]
        );
        assert_eq!(line_diff("", "a"), [Added("a")]);
    }

    #[test]
    fn a_long_unchanged_stretch_is_folded() {
        let before: String = (0..100).map(|number| format!("c{number}\n")).collect();
        let after = format!("{before}new");
        assert_eq!(line_diff(&before, &after)[3..6], [Kept("c3"), Folded(92), Kept("c96")]);
    }
}
