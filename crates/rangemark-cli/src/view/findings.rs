//! The findings of a run, each with links to the parts of the page that show it.

use rangemark_profile::{FindingKind, Group, Pace, Profile};

use super::page::{Finding, Link, Page};
use crate::text::{count, quoted_name};

pub(super) fn of(profile: &Profile, page: &Page) -> Vec<Finding> {
    // A name's own backticks must not be taken for those around a flag.
    let is_plain =
        profile.tree.all().any(|it| profile.labels.name(profile.tree[it].label).contains('`'));
    let finding = |it: rangemark_profile::Finding| Finding {
        topic: topic(it.kind),
        pieces: it.text.split(|c| c == '`' && !is_plain).map(str::to_owned).collect(),
        evidence: evidence(&it, profile, page),
    };
    profile.findings().into_iter().map(finding).collect()
}

fn topic(kind: FindingKind) -> &'static str {
    match kind {
        FindingKind::StartUp => "Start-up",
        FindingKind::Drift => "Drift",
        FindingKind::Outlier => "Slow steps",
        FindingKind::GpuBound => "GPU-bound",
        FindingKind::HostBound => "Host-bound",
        FindingKind::BothBound => "Host and GPU",
        FindingKind::PageableCopies => "Copies",
        FindingKind::Synchronisation => "GPU waits",
        FindingKind::Serial => "Serial phase",
        FindingKind::UnevenThreads => "Uneven threads",
        FindingKind::Overhead => "Overhead",
        FindingKind::Outside => "Not annotated",
        FindingKind::Waiting => "Waiting",
        FindingKind::Transfer => "Transfer",
        FindingKind::FileIo => "Files",
        FindingKind::Hang => "Hang",
        FindingKind::Unfinished => "Unfinished",
        FindingKind::NoVerdict => "No verdict",
        _ => "Finding",
    }
}

/// Only the parts that the page has are linked.
fn evidence(finding: &rangemark_profile::Finding, profile: &Profile, page: &Page) -> Vec<Link> {
    use FindingKind::*;
    let data = &page.data;
    let link =
        |text: &str, part: &str, choice| Link { text: text.into(), part: part.into(), choice };
    let table = |title: &str| {
        let is_there = page.sheets.iter().any(|sheet| sheet.title == title);
        is_there.then(|| {
            link(&format!("Table of {}", title.to_lowercase()), &Page::anchor(title), None)
        })
    };
    let steps = || data.steps.as_ref().map(|_| link("Steps", "steps", None));
    let timeline = || data.timeline.as_ref().map(|_| link("Timeline", "timeline", None));
    let slowest_step = || {
        let outliers = profile.step_times().into_iter().filter(|it| it.pace == Pace::Outlier);
        let number = outliers.max_by_key(|it| it.time).filter(|_| data.timeline.is_some())?.number;
        Some(link(&format!("Step {} in the timeline", count(number)), "timeline", Some(number)))
    };
    let ranks = || {
        let text =
            finding.rank.map_or("Ranks by time".into(), |rank| format!("Rank {rank} by time"));
        data.ranks.as_ref().map(|_| link(&text, "ranks", finding.rank.map(u64::from)))
    };
    let parts = match finding.kind {
        StartUp | Drift => [steps(), None],
        Outlier => [steps(), slowest_step()],
        GpuBound => [table("Kernels"), table("Devices")],
        HostBound | BothBound | Synchronisation => [table("Devices"), timeline()],
        PageableCopies => [table("Copies and sets"), None],
        Serial | UnevenThreads => [timeline(), None],
        Waiting | Transfer | FileIo => [ranks(), table("Ranks")],
        Hang | Unfinished | NoVerdict => [table("Ranks").or_else(|| table("Devices")), timeline()],
        _ => [None, None],
    };
    let name = if finding.kind == Outside { Some(Group::OUTSIDE) } else { finding.name.as_deref() };
    let row = name.and_then(|name| {
        let row = data.tree.as_ref()?.largest_called(data.names.find(name)?)?;
        Some(link(&format!("{} in the call tree", quoted_name(name)), "tree", Some(row as u64)))
    });
    let mut links = Vec::from_iter(parts.into_iter().chain([row]).flatten());
    if links.is_empty() && data.tree.is_some() {
        links.push(link("Call tree", "tree", None));
    }
    links
}
