//! `rangemark view`: a run as one HTML page.
//!
//! [`page`] fills the template with the sentences and the plain tables. The other modules make the data of
//! the parts that its script draws. Each figure of the profile is put into words here, by the code that
//! `report` uses, and the script only lays them out.

mod findings;
pub(crate) mod names;
pub(crate) mod page;
mod ranks;
pub(crate) mod steps;
mod timeline;
pub(crate) mod tree;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, io};

use anyhow::Result;
use rangemark_profile::lanes::Lanes;
use rangemark_profile::{Caveat, Fold, Profile, Query};

use self::names::Names;
use self::page::{Data, Page};
use self::ranks::Ranks;
use self::steps::Steps;
use self::timeline::Timeline;
use self::tree::Tree;
use crate::args::View;
use crate::report::{self, notes};
use crate::text::printable;
use crate::{input, os, output};

/// The most rows of the call tree, and of each other table.
pub(crate) const MOST_RANGES: usize = 1500;
const MOST_OTHERS: usize = 100;

pub(crate) fn command(options: &View) -> Result<()> {
    let path = options.output.clone().unwrap_or_else(|| beside(&options.input.paths[0]));
    output::check_name(&path, "page")?;
    let query = Query { is_brief: false, ..options.selection.query(Fold::Many, false)? };
    let mut trace = input::open(&options.input.paths)?;
    let profile = Profile::read(&mut trace, &query)?;
    input::warn_of_gaps(&profile);
    let page = page_of(&profile, &Lanes::read(&trace, &profile)?)?;
    // It holds the program's fields, as the trace does.
    output::replace(&path, true, |out| Ok(page.write(out)?))?;

    let shown = printable(&path.to_string_lossy()).into_owned();
    let is_opened = options.output.is_none()
        && os::can_show_pages()
        && start_browser(&path)
            .inspect_err(|error| output::warn(format_args!("cannot start a browser: {error}")))
            .is_ok();
    let advice = if is_opened { "; opening it." } else { ": open it in a browser." };
    output::note(format_args!("Wrote {shown}{advice}"));
    Ok(())
}

/// It does not wait for the browser to end.
fn start_browser(page: &Path) -> io::Result<()> {
    let page = std::path::absolute(page)?;
    match env::var("BROWSER").ok().filter(|browser| !browser.is_empty()) {
        Some(browser) => open::with_detached(page, browser),
        None => open::that_detached(page),
    }
}

/// Where the page of a trace goes. A plain `app.html` might be a file of the user's own.
fn beside(trace: &Path) -> PathBuf {
    let name = trace.file_name().filter(|&name| name != "-").map(|name| name.to_string_lossy());
    let Some(name) = name else { return "rangemark.html".into() };
    let stem = name.trim_end_matches(".gz").trim_end_matches(".pftrace");
    trace.with_file_name(format!("{stem}.rangemark.html"))
}

fn page_of(profile: &Profile, lanes: &Lanes) -> Result<Page> {
    let (mut names, mut sheets) =
        (Names::new(profile), report::sheets(profile, MOST_RANGES, MOST_OTHERS)?);
    let tree = Tree::of_run(profile, lanes, &mut sheets, &mut names);
    let timeline = Timeline::new(profile, lanes, &mut names);
    let steps = Steps::new(&[("", profile)]);
    let data = Data { names, steps, tree, timeline, ranks: Ranks::new(profile) };

    let (gaps, caveats): (Vec<_>, Vec<_>) =
        profile.caveats().into_iter().partition(|it| matches!(it, Caveat::Incomplete(_)));
    let mut page = Page::new(notes::programs(profile), data);
    page.summary = vec![summary(profile)];
    page.summary.extend(notes::selection(&profile.query));
    page.alerts = gaps.iter().map(ToString::to_string).collect();
    page.caveats = caveats.iter().map(ToString::to_string).collect();
    page.caveats.extend(notes::advise_diff(profile));
    page.about_steps.extend(notes::steps(profile));
    page.about_ranks.extend(notes::efficiency(profile));
    page.sheets = sheets;
    page.findings = findings::of(profile, &page);
    Ok(page)
}

/// The report's headline, without the name that is the page's title; the host, if there is only one; and
/// the GPUs.
fn summary(profile: &Profile) -> String {
    let (headline, title) = (notes::headline(profile), notes::programs(profile));
    let headline = headline.strip_prefix(&format!("{title}: ")).unwrap_or(&headline);
    // A trace may end before its process has a name.
    let headline = headline.trim_start_matches(": ");
    let hosts = BTreeSet::from_iter(profile.processes.iter().map(|process| &*process.host));
    let host = hosts.first().filter(|host| hosts.len() == 1 && !host.is_empty());
    let host = host.map(|host| format!(" · host {host}")).unwrap_or_default();
    let devices = profile.processes.iter().flat_map(|process| &process.gpu.devices);
    let models = BTreeSet::from_iter(devices.filter_map(|device| device.model.as_deref()));
    models.into_iter().fold(format!("{headline}{host}"), |text, model| format!("{text} · {model}"))
}
