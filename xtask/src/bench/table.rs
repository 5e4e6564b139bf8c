//! The results, as a table and as JSON.

use std::collections::HashMap;

use serde_json::json;

use super::cases::{Case, Comparison, Quantity, Subject};

/// One case against one peer, floor or limit.
pub(super) struct Row<'a> {
    case: &'a str,
    quantity: Quantity,
    ours: f64,
    theirs: Option<f64>,
    comparison: &'a Comparison,
}

pub(super) fn rows<'a>(cases: &'a [Case], figures: &HashMap<Subject, f64>) -> Vec<Row<'a>> {
    let rows = cases.iter().flat_map(|case| {
        case.comparisons.iter().map(|comparison| Row {
            case: &case.name,
            quantity: case.ours.quantity,
            ours: figures[&case.ours],
            theirs: comparison.others.iter().map(|other| figures[other]).reduce(|a, b| a + b),
            comparison,
        })
    });
    rows.collect()
}

impl Row<'_> {
    /// `None` if the row has no gate.
    pub(super) fn passes_gate(&self) -> Option<bool> {
        self.comparison.gate.map(|gate| self.is_within(gate))
    }

    fn meets_target(&self) -> Option<bool> {
        self.comparison.target.map(|target| self.is_within(target))
    }

    fn is_within(&self, limit: f64) -> bool {
        self.ratio().unwrap_or(self.ours) <= limit
    }

    fn result(&self) -> &'static str {
        match (self.passes_gate(), self.meets_target()) {
            (Some(false), _) => "FAIL",
            (_, Some(false)) => "misses its target",
            (None, None) => "",
            _ => "ok",
        }
    }

    fn show_limit(&self, limit: f64) -> String {
        if self.theirs.is_some() { format!("{limit:.2}x") } else { self.show(limit) }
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
    let mut lines = vec![
        ["case", "ours", "against", "theirs", "ratio", "target", "gate", "result"]
            .map(String::from),
    ];
    for (index, row) in rows.iter().enumerate() {
        let is_first = index == 0 || rows[index - 1].case != row.case;
        let cells = [
            is_first.then(|| row.case.into()),
            is_first.then(|| row.show(row.ours)),
            Some(row.comparison.label.into()),
            row.theirs.map(|theirs| row.show(theirs)),
            row.ratio().map(|ratio| format!("{ratio:.*}x", if ratio < 0.1 { 3 } else { 2 })),
            row.comparison.target.map(|target| row.show_limit(target)),
            row.comparison.gate.map(|gate| row.show_limit(gate)),
            Some(row.result().into()),
        ];
        lines.push(cells.map(Option::unwrap_or_default));
    }

    let widths: [usize; 8] =
        std::array::from_fn(|i| lines.iter().map(|line| line[i].len()).max().unwrap_or(0));
    let is_text = |column| [0, 2, 7].contains(&column);
    lines.insert(
        1,
        std::array::from_fn(|i| "-".repeat(widths[i] - 1) + if is_text(i) { "-" } else { ":" }),
    );
    let pad = |(i, cell): (usize, &String)| match is_text(i) {
        true => format!("{cell:<0$}", widths[i]),
        false => format!("{cell:>0$}", widths[i]),
    };
    let join = |line: &[String; 8]| {
        format!("| {} |", line.iter().enumerate().map(pad).collect::<Vec<_>>().join(" | "))
    };
    lines.iter().map(join).collect::<Vec<_>>().join("\n")
}

pub(super) fn json(rows: &[Row<'_>]) -> String {
    let rows = rows.iter().map(|row| {
        json!({
            "case": row.case,
            "unit": row.unit(),
            "ours": row.ours,
            "against": row.theirs.map(|_| row.comparison.label),
            "theirs": row.theirs,
            "ratio": row.ratio(),
            "target": row.comparison.target,
            "meets_target": row.meets_target(),
            "gate": row.comparison.gate,
            "pass": row.passes_gate(),
        })
    });
    format!("{:#}", rows.collect::<serde_json::Value>())
}

#[test]
fn only_a_gate_fails_a_row() {
    let result = |ours, theirs, target, gate| {
        let comparison = &Comparison { label: "", others: Vec::new(), target, gate };
        let row = Row { case: "", quantity: Quantity::Time, ours, theirs, comparison };
        (row.result(), row.passes_gate())
    };
    assert_eq!(result(1.0, Some(2.0), Some(0.5), Some(1.0)), ("ok", Some(true)));
    assert_eq!(result(1.5, Some(2.0), Some(0.5), Some(1.0)), ("misses its target", Some(true)));
    assert_eq!(result(2.5, Some(2.0), Some(0.5), Some(1.0)), ("FAIL", Some(false)));
    assert_eq!(result(9.0, Some(2.0), Some(0.5), None), ("misses its target", None));
    assert_eq!(result(8.1, None, None, Some(8.0)), ("FAIL", Some(false)));
    assert_eq!(result(9.0, Some(2.0), None, None), ("", None));
}
