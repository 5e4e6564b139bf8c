//! Gives each name one colour, for every picture of a run.

use std::cmp::Reverse;

use rangemark_profile::{Group, Profile};
use rustc_hash::FxHashMap;

/// Paul Tol's "light" scheme, which is made for labelled cells that colour-blind readers can tell apart.
const PALETTE: [[u8; 3]; 8] = [
    [0x77, 0xaa, 0xdd],
    [0xee, 0x88, 0x66],
    [0xee, 0xdd, 0x88],
    [0x44, 0xbb, 0x99],
    [0xff, 0xaa, 0xbb],
    [0x99, 0xdd, 0xff],
    [0xbb, 0xcc, 0x33],
    [0xaa, 0xaa, 0x00],
];
/// For what is no range.
pub(crate) const GREY: [u8; 3] = [0xcc, 0xcf, 0xd4];

/// Colours are dealt out in turn, so the names that take most of the time never share one.
#[derive(Debug, Default)]
pub(crate) struct Colors(FxHashMap<String, usize>);

impl Colors {
    pub(crate) fn new(profile: &Profile) -> Self {
        let mut rows: Vec<_> = profile.tree.all().map(|node| &profile.tree[node]).collect();
        rows.retain(|row| row.parent.is_some());
        rows.sort_by_key(|row| (Reverse(row.times.weight()), profile.labels.name(row.label)));
        let mut colors = Self::default();
        rows.into_iter().for_each(|row| _ = colors.of(profile.labels.name(row.label)));
        colors
    }

    pub(crate) fn of(&mut self, name: &str) -> [u8; 3] {
        if name == Group::OUTSIDE {
            return GREY;
        }
        let next = self.0.len();
        PALETTE[*self.0.entry(name.to_owned()).or_insert(next) % PALETTE.len()]
    }
}
