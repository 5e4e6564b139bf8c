//! Folds names that differ only in their numbers: `step 1` and `step 2` become `step #`.
//!
//! Each number of a name is judged apart, so `step 7 layer 3` can become `step # layer 3`. It is
//! folded for one of two reasons:
//!
//! - Many values follow the words that lead up to it, in whatever name. So `op_id = 7` is folded
//!   even in the name of an operator that ran once.
//! - With those folded, many names are still alike, and it is one of the numbers that they differ in.

use std::ops::Range;

use rangemark_format::names::numbers;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::small::hash;
use crate::trace::family;

/// Up to this many names of a kind are taken to mean something, like the layers of a model.
pub(crate) const FEW: usize = 16;

/// The numbers to fold, as hashes of where they stand.
#[derive(Clone, Debug, Default)]
pub(crate) struct Folds {
    by_lead: FxHashSet<u64>,
    by_place: FxHashSet<u64>,
}

impl Folds {
    pub(crate) fn extend(&mut self, other: &Self) {
        self.by_lead.extend(&other.by_lead);
        self.by_place.extend(&other.by_place);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.by_lead.is_empty() && self.by_place.is_empty()
    }

    /// Folds every number of the names that are like `name`.
    pub(crate) fn add_family(&mut self, name: &str, domain: &str) {
        let family = family(name, domain);
        self.by_place.extend(numbers(name).enumerate().map(|(place, _)| hash((family, place))));
    }

    /// Learns from distinct `names` and their domains, so that at most `few` stay alike.
    pub(crate) fn learn(&mut self, names: &[(&str, &str)], few: usize) {
        let mut values = FxHashMap::<u64, FxHashSet<&str>>::default();
        for &(name, domain) in names {
            for (lead, number) in leads(name, domain) {
                let seen = values.entry(lead).or_default();
                if seen.len() > FEW || (seen.insert(&name[number]) && seen.len() > FEW) {
                    self.by_lead.insert(lead);
                }
            }
        }
        let mut families = FxHashMap::<u64, FxHashSet<String>>::default();
        for &(name, domain) in names {
            let mut folded = String::new();
            self.apply(name, domain, &mut folded);
            families.entry(family(name, domain)).or_default().insert(folded);
        }
        for (family, members) in families.iter().filter(|(_, members)| members.len() > few) {
            let mut first = FxHashMap::default();
            for member in members {
                for (place, number) in numbers(member).enumerate() {
                    if *first.entry(place).or_insert(&member[number.clone()]) != &member[number] {
                        self.by_place.insert(hash((family, place)));
                    }
                }
            }
        }
    }

    /// Puts the folded name into `out`, and says whether it has kept no number. Folding that again
    /// changes nothing.
    pub(crate) fn apply(&self, name: &str, domain: &str, out: &mut String) -> bool {
        let family = (!self.by_place.is_empty()).then(|| family(name, domain));
        let (mut copied, mut is_whole) = (0, true);
        out.clear();
        for (place, (lead, number)) in leads(name, domain).enumerate() {
            if self.by_lead.contains(&lead)
                || family.is_some_and(|family| self.by_place.contains(&hash((family, place))))
            {
                out.extend([&name[copied..number.start], "#"]);
                copied = number.end;
            } else {
                is_whole = false;
            }
        }
        out.push_str(&name[copied..]);
        is_whole
    }
}

/// `name` with `#` for each number.
pub(crate) fn folded(name: &str) -> String {
    Vec::from_iter(rangemark_format::names::pieces(name)).join("#")
}

/// Each number, with a hash of the words since the last comma or number.
fn leads<'a>(name: &'a str, domain: &str) -> impl Iterator<Item = (u64, Range<usize>)> + use<'a> {
    let (domain, mut end) = (hash(domain), 0);
    let mut lead = domain;
    numbers(name).map(move |number| {
        let before = &name.as_bytes()[end..number.start];
        let words = &before[before.iter().rposition(|&byte| byte == b',').unwrap_or(0)..];
        // Mere punctuation says nothing, so then the last number's lead goes on.
        let has_words = words.iter().any(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii());
        lead = if has_words { hash((domain, words)) } else { hash((lead, before)) };
        end = number.end;
        (lead, number)
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn rows(names: &[String], few: usize) -> Vec<String> {
        let mut folds = Folds::default();
        folds.learn(&names.iter().map(|name| (&**name, "")).collect::<Vec<_>>(), few);
        let fold = |name: &str| {
            let mut out = String::new();
            folds.apply(name, "", &mut out);
            out
        };
        let rows: BTreeSet<_> = names.iter().map(|name| fold(name)).collect();
        rows.iter().for_each(|row| assert_eq!(fold(row), *row));
        rows.into_iter().collect()
    }

    fn names(count: u64, name: impl Fn(u64) -> String) -> Vec<String> {
        (0..count).map(name).collect()
    }

    #[test]
    fn only_the_numbers_with_many_values_fold() {
        let all = [
            names(100, |n| format!("step {n} layer {}", n % 2)),
            names(100, |n| format!("aten::mm, seq = {n}, op_id = {}", n * 3)),
            names(2, |n| format!("aten::conv{}d, op_id = {n}", n + 1)),
            names(100, |n| format!("f32 tile {}x{}", n / 10, n % 10)),
        ];
        let expected = [
            "aten::conv1d, op_id = #",
            "aten::conv2d, op_id = #",
            "aten::mm, seq = #, op_id = #",
            "f32 tile #x#",
            "step # layer 0",
            "step # layer 1",
        ];
        assert_eq!(rows(&all.concat(), FEW), expected);
    }

    #[test]
    fn a_few_fold_only_on_request() {
        let all = [names(12, |n| format!("layer {n}")), vec!["sha256".into()]].concat();
        assert_eq!(rows(&all, FEW).len(), 13);
        assert_eq!(rows(&all, 1), ["layer #", "sha256"]);
    }
}
