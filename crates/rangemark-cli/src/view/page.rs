//! The page itself: what its template is filled with, and its style and script.

use std::io::{self, Write};

use askama::Template;
use serde::Serialize;

use super::names::Names;
use super::ranks::Ranks;
use super::steps::Steps;
use super::timeline::Timeline;
use super::tree::Tree;
use crate::report::sheet::Sheet;
use crate::text::printable;

const STYLE: &str =
    concat!(include_str!("../../page/style.css"), include_str!("../../page/tree.css"));

/// Each comes after those that it imports.
const MODULES: [&str; 11] = [
    include_str!("../../page/dom.js"),
    include_str!("../../page/times.js"),
    include_str!("../../page/steps.js"),
    include_str!("../../page/details.js"),
    include_str!("../../page/flame.js"),
    include_str!("../../page/tree.js"),
    include_str!("../../page/tracks.js"),
    include_str!("../../page/painter.js"),
    include_str!("../../page/timeline.js"),
    include_str!("../../page/ranks.js"),
    include_str!("../../page/main.js"),
];

#[derive(Debug, Template)]
#[template(path = "page.html")]
pub(crate) struct Page {
    title: String,
    /// What ran.
    pub(crate) summary: Vec<String>,
    /// Why the figures are not those of the whole run. These come before all else.
    pub(crate) alerts: Vec<String>,
    pub(crate) findings: Vec<Finding>,
    pub(crate) caveats: Vec<String>,
    pub(crate) about_steps: Vec<String>,
    pub(crate) about_ranks: Vec<String>,
    pub(crate) sheets: Vec<Sheet>,
    pub(crate) data: Data,
}

/// What the script gets. `page/data.d.ts` has the same types.
#[derive(Debug, Serialize)]
pub(crate) struct Data {
    pub(crate) names: Names,
    pub(crate) steps: Option<Steps>,
    pub(crate) tree: Option<Tree>,
    pub(crate) timeline: Option<Timeline>,
    pub(crate) ranks: Option<Ranks>,
}

#[derive(Debug)]
pub(crate) struct Finding {
    /// What it is about, in a word or two.
    pub(crate) topic: &'static str,
    /// Its text, as plain words and code in turn.
    pub(crate) pieces: Vec<String>,
    pub(crate) evidence: Vec<Link>,
}

/// Leads to a part of the page.
#[derive(Debug)]
pub(crate) struct Link {
    pub(crate) text: String,
    /// The id of that part.
    pub(crate) part: String,
    /// The row, step or rank to choose there.
    pub(crate) choice: Option<u64>,
}

impl Page {
    pub(crate) fn new(title: String, data: Data) -> Self {
        let (summary, alerts, findings, caveats, about_steps, about_ranks, sheets) =
            Default::default();
        Self { title, summary, alerts, findings, caveats, about_steps, about_ranks, sheets, data }
    }

    pub(crate) fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        self.write_into(out)
    }

    /// The modules as one. A page in one file has no others to import, and they share a scope instead.
    fn script() -> String {
        let body = |module: &'static str| module.rsplit_once(".js\";").map_or(module, |it| it.1);
        MODULES.map(body).concat()
    }

    /// The id of the table with this `title`.
    pub(crate) fn anchor(title: &str) -> String {
        format!("table-{}", title.to_lowercase().replace(' ', "-"))
    }
}
