//! The results, as a table and as JSON.

use serde_json::json;

use super::cases::{Budget, Case, Quantity};
use super::samples::Samples;

/// The allowance, in nanoseconds, of a loop that is so short that its alignment shows.
const NOISE: f64 = 0.3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Outcome {
    Pass,
    /// It passes only with the allowance for noise.
    WithinNoise,
    Miss,
}

/// One case against one peer, floor or limit.
pub(super) struct Row<'a> {
    case: &'a str,
    quantity: Quantity,
    /// Only these get the allowance.
    is_idle: bool,
    ours: f64,
    against: &'a str,
    theirs: Option<f64>,
    budget: Option<Budget>,
}

pub(super) fn rows<'a>(cases: &'a [Case], samples: &Samples) -> Vec<Row<'a>> {
    let rows = cases.iter().flat_map(|case| {
        case.comparisons.iter().map(|comparison| Row {
            case: &case.name,
            quantity: case.ours.quantity,
            is_idle: case.ours.is_idle(),
            ours: samples.figure(case.ours),
            against: comparison.label,
            theirs: comparison
                .others
                .iter()
                .map(|&other| samples.figure(other))
                .reduce(|sum, next| sum + next),
            budget: comparison.budget,
        })
    });
    rows.collect()
}

impl Row<'_> {
    /// `None` if there is no budget.
    pub(super) fn outcome(&self) -> Option<Outcome> {
        let (most, allowance) = match self.budget? {
            Budget::Ratio(ratio) => (ratio * self.theirs?, if self.is_idle { NOISE } else { 0.0 }),
            Budget::AtMost(limit) => (limit, 0.0),
        };
        Some(match self.ours - most {
            ..=0.0 => Outcome::Pass,
            excess if excess <= allowance => Outcome::WithinNoise,
            _ => Outcome::Miss,
        })
    }

    fn ratio(&self) -> Option<f64> {
        Some(self.ours / self.theirs?)
    }

    fn unit(&self) -> &'static str {
        match self.quantity {
            Quantity::Instructions => "instructions",
            Quantity::TraceBytes | Quantity::CodeBytes => "bytes",
            _ => "ns",
        }
    }

    fn show(&self, value: f64) -> String {
        match self.unit() {
            "instructions" => format!("{value:.1}").trim_end_matches(".0").into(),
            "bytes" => format!("{value:.0} B"),
            _ if value < 100.0 => format!("{value:.1} ns"),
            _ if value < 1e4 => format!("{value:.0} ns"),
            _ if value < 1e8 => format!("{:.0} us", value / 1e3),
            _ => format!("{:.1} s", value / 1e9),
        }
    }
}

/// A Markdown table that also reads well in a terminal.
pub(super) fn text(rows: &[Row<'_>]) -> String {
    let mut lines =
        vec![["case", "ours", "against", "theirs", "ratio", "budget", "result"].map(String::from)];
    for (index, row) in rows.iter().enumerate() {
        let is_first = index == 0 || rows[index - 1].case != row.case;
        let cells = [
            is_first.then(|| row.case.into()),
            is_first.then(|| row.show(row.ours)),
            Some(row.against.into()),
            row.theirs.map(|theirs| row.show(theirs)),
            row.ratio().map(|ratio| format!("{ratio:.*}x", if ratio < 0.1 { 3 } else { 2 })),
            row.budget.map(|budget| match budget {
                Budget::Ratio(ratio) => format!("{ratio:.2}x"),
                Budget::AtMost(limit) => row.show(limit),
            }),
            row.outcome().map(|outcome| match outcome {
                Outcome::Pass => "pass".into(),
                Outcome::WithinNoise => "pass, within noise".into(),
                Outcome::Miss => "MISS".into(),
            }),
        ];
        lines.push(cells.map(Option::unwrap_or_default));
    }

    let widths: [usize; 7] =
        std::array::from_fn(|i| lines.iter().map(|line| line[i].len()).max().unwrap_or(0));
    let is_text = |column| [0, 2, 6].contains(&column);
    lines.insert(
        1,
        std::array::from_fn(|i| "-".repeat(widths[i] - 1) + if is_text(i) { "-" } else { ":" }),
    );
    let pad = |(i, cell): (usize, &String)| match is_text(i) {
        true => format!("{cell:<0$}", widths[i]),
        false => format!("{cell:>0$}", widths[i]),
    };
    let join = |line: &[String; 7]| {
        format!("| {} |", line.iter().enumerate().map(pad).collect::<Vec<_>>().join(" | "))
    };
    lines.iter().map(join).collect::<Vec<_>>().join("\n")
}

pub(super) fn json(rows: &[Row<'_>]) -> String {
    let rows = rows.iter().map(|row| {
        let budget = row.budget.map(|budget| match budget {
            Budget::Ratio(ratio) => json!({ "ratio": ratio }),
            Budget::AtMost(limit) => json!({ "limit": limit }),
        });
        json!({
            "case": row.case,
            "unit": row.unit(),
            "ours": row.ours,
            "against": row.theirs.map(|_| row.against),
            "theirs": row.theirs,
            "ratio": row.ratio(),
            "budget": budget,
            "pass": row.outcome().map(|outcome| outcome != Outcome::Miss),
            "within_noise": row.outcome() == Some(Outcome::WithinNoise),
        })
    });
    format!("{:#}", rows.collect::<serde_json::Value>())
}

#[test]
fn only_an_idle_row_gets_an_allowance() {
    let outcome = |ours, is_idle, budget| {
        let (case, against, quantity, theirs) = ("", "", Quantity::Time, Some(2.0));
        Row { case, quantity, is_idle, ours, against, theirs, budget }.outcome()
    };
    let ratio = Some(Budget::Ratio(2.5));
    assert_eq!(outcome(5.0, false, ratio), Some(Outcome::Pass));
    assert_eq!(outcome(5.2, false, ratio), Some(Outcome::Miss));
    assert_eq!(outcome(5.2, true, ratio), Some(Outcome::WithinNoise));
    assert_eq!(outcome(5.4, true, ratio), Some(Outcome::Miss));
    assert_eq!(outcome(8.1, true, Some(Budget::AtMost(8.0))), Some(Outcome::Miss));
    assert_eq!(outcome(99.0, true, None), None);
}
