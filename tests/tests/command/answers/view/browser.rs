//! The page in Chromium, used by clicking and by keys. Each test fails on a console error or a request.

use std::process::Command;

use rangemark_tests::{assert_says, build};
use serde_json::{Value, json};

use super::super::job::Job;
use super::{Desk, MS, Script, training};

/// What `actions` return, with the desk's `page.html` open. tests/browser/drive.js says what they can use.
#[track_caller]
fn browse(desk: &Desk, actions: &str) -> Value {
    let mut driver = Command::new("playwright-node");
    driver.arg(build::root().join("tests/browser/drive.js")).arg(desk.path("page.html"));
    serde_json::from_str(&build::output(driver.arg(actions))).unwrap()
}

#[track_caller]
fn browse_run(script: Script, actions: &str) -> Value {
    let desk = Desk::with([script]);
    desk.view("");
    browse(&desk, actions)
}

#[test]
#[ignore = "needs chromium, playwright"]
fn findings_lead_to_their_evidence() {
    let seen = browse_run(
        training(2),
        r##"const topics = await texts("#findings li > b"), legend = await texts("#steps-legend span");
        await page.click("text=Step 25 in the timeline");
        const shown = [...await texts("#steps-status"), ...await texts("#timeline-status")];
        await page.click(`#findings a:has-text('"write" in the call tree')`);
        const row = await texts("#rows tr:focus"), calls = await texts("#details .call");
        await page.click("#details .call");
        return { topics, legend, shown, row, call: calls[0], then: await texts("#timeline-status") };"##,
    );
    let expected = json!({
        "topics": ["Start-up", "Slow steps"],
        "legend": ["warm-up", "steady", "outlier"],
        "shown": ["Step 25 · 110 ms, outlier", "685 ms to 806 ms. Every call here is drawn."],
        "row": ["write 40 180 ms 180 ms 18.9% 4.50 ms 102 ms"],
        "call": "102 ms at 698 ms, t1 file = 25, rows = 7",
        "then": ["693 ms to 805 ms. Every call here is drawn."],
    });
    assert_eq!(seen, expected);
}

#[test]
#[ignore = "needs chromium, playwright"]
fn the_tree_folds_sorts_and_searches_and_the_flame_zooms() {
    let seen = browse_run(
        training(2),
        r##"const seen = [], note = async (what) => seen.push((await texts(what)).join(", "));
        await note("#rows .name");
        await page.click("#rows tr:has-text('solve') .fold");
        await note("#rows .name");
        await press("ArrowRight", "ArrowDown");
        await note("#details h3");
        await page.click("#rows th >> text=max");
        await note("#rows .name");
        await page.fill("#search", "PAR");
        await note("#rows .name");
        await note("#flame .frame:not(.dimmed) span");
        await page.fill("#search", "");
        await page.click("#flame >> text=solve");
        await note("#flame .frame span");
        await note("#details h3");
        await press("Escape");
        return [...seen, await page.locator("#flame .frame").count()];"##,
    );
    let expected = json!([
        "step, solve, part, write, set up",
        "step, solve, write, set up",
        "part",
        "set up, step, write, solve, part",
        "step, solve, part",
        ", 320 ms · 33.7%",
        "zoom out, 550 ms · 57.9%, 370 ms · 38.9%, 320 ms · 33.7%",
        "solve",
        6,
    ]);
    assert_eq!(seen, expected);
}

#[test]
#[ignore = "needs chromium, playwright"]
fn the_timeline_zooms_pans_and_explains_by_mouse_and_by_keys() {
    let seen = browse_run(
        training(2),
        r##"const seen = [], chart = "#timeline-chart", at = (share, y) => spot(chart, [168, 0], share, y);
        const note = async () => seen.push((await texts("#timeline-status"))[0].replace(". Every call here is drawn.", ""));
        await page.hover(chart, await at(750 / 950, 30));
        seen.push(...await texts("#tooltip"));
        const swatch = await page.$eval("#rows tr:has-text('write') .swatch", (it) => it.style.background);
        seen.push(swatch === await pixel(chart, await at(780 / 950, 24)));
        await page.focus("#lanes");
        for (const key of ["w", "d", "s"]) await press(key).then(note);
        await page.click("#steps-chart", await spot("#steps-chart", [64, 16], 9.5 / 40, 140));
        await note();
        await press("0", "n", "n", "j", "n", "Enter");
        await note();
        await page.dblclick(chart, await at(0.5, 12));
        await note();
        const length = async () => (await texts("#timeline-status"))[0].match(/[\d.]+/g).slice(0, 2).map(Number);
        await press("0");
        await page.hover(chart, await at(0.5, 12));
        await page.keyboard.down("Control");
        await page.mouse.wheel(0, -100);
        await page.keyboard.up("Control");
        await page.locator("#timeline-status", { hasNotText: "950 ms" }).waitFor();
        const zoomed = await length();
        await page.mouse.down();
        await page.hover(chart, await at(0.4, 12));
        await page.mouse.up();
        return [...seen, zoomed[0] > 0, (await length())[0] > zoomed[0]];"##,
    );
    let expected = json!([
        "write 102 ms at 698 ms file = 25 rows = 7",
        true,
        "238 ms to 713 ms",
        "333 ms to 808 ms",
        "0 ms to 950 ms",
        "539.5 ms to 550.5 ms",
        "457.90 ms to 460.10 ms write · 2.00 ms at 458.00 ms · file = 1 · rows = 7",
        "397.0 ms to 463.0 ms step · 60.0 ms at 400.0 ms",
        true,
        true,
    ]);
    assert_eq!(seen, expected);
}

#[test]
#[ignore = "needs chromium, playwright"]
fn the_flags_that_a_large_page_gives_bring_the_detail_back() {
    let desk = Desk::with([training(4000)]);
    assert!(desk.view("").len() < 5_000_000);
    let seen = browse(
        &desk,
        r##"const [whole] = await texts("#timeline-status");
        await page.click("text=Slow step 25");
        const [slow] = await texts("#timeline-status");
        await page.click("#steps-chart", await spot("#steps-chart", [64, 16], 9.5 / 40, 140));
        return [whole, slow, ...await texts(".flags")];"##,
    );
    assert_says(seen[0].as_str().unwrap(), &["are joined"]);
    assert_says(seen[1].as_str().unwrap(), &["Every call here is drawn."]);
    assert_eq!(seen[2], "--from 539.5ms --to 550.5ms");
    desk.view(seen[2].as_str().unwrap());
    let seen = browse(&desk, r##"return texts("#timeline-status");"##);
    assert_eq!(seen, json!(["539.5 ms to 550.5 ms. Every call here is drawn."]));
}

#[test]
#[ignore = "needs chromium, playwright"]
fn the_figures_of_a_real_gpu_run_are_those_of_the_report() {
    let desk = Desk::new();
    let trace = std::fs::read(build::root().join("tests/fixtures/h200-eager.pftrace.gz")).unwrap();
    desk.put("t", &trace);
    desk.view("");
    let seen = browse(
        &desk,
        r##"const rows = [];
        for (const row of await page.locator("#rows tbody tr").all()) {
          await row.click();
          rows.push((await texts("#details dd")).join(" "));
        }
        await page.emulateMedia({ colorScheme: "dark" });
        await page.click("#flame-modes >> text=GPU time");
        const words = await texts("#findings p, #steps .lead, #table-kernels tbody tr");
        return { said: [...rows, ...words], frames: await texts("#flame .frame") };"##,
    );
    let report = desk.shell("unset COLUMNS; rangemark report t --top all").stdout;
    let said = Vec::from_iter(seen["said"].as_array().unwrap().iter().filter_map(Value::as_str));
    assert!(said.len() > 30);
    assert_says(&report.replace(['█', '░', '▏', '`'], ""), &said);
    assert_says(&seen["frames"].to_string(), &["backward2.83 s · 64.2%", "fmha_cutlassB"]);
}

#[test]
#[ignore = "needs chromium, playwright"]
fn one_late_rank_shows_among_a_thousand() {
    let late = |job: &mut Job, _| {
        (0..1000).for_each(|rank| job.work(rank, "solve", if rank == 617 { 30 } else { 10 }));
    };
    let desk = Job::of_steps(1000, late).end();
    assert!(desk.view("").len() < 3_000_000);
    let seen = browse(
        &desk,
        r##"const chart = "#ranks-chart", at = (rank) => spot(chart, [84, 12], 0.54, 26 + 2 * (rank >> 2));
        const colors = [await pixel(chart, await at(617)), await pixel(chart, await at(100))];
        await page.click("text=Rank 617 by time");
        const [late] = await texts("#ranks-status");
        await page.focus(chart);
        await press("ArrowDown");
        const [next] = await texts("#ranks-status");
        await page.click("text=All ranks");
        return { colors, late, next, all: (await texts("#ranks-status"))[0] };"##,
    );
    // Late in a step it is still computing, and the others wait.
    assert_eq!(seen["colors"], json!(["rgb(188, 214, 238)", "rgb(224, 123, 40)"]));
    let text = |key: &str| seen[key].as_str().unwrap();
    assert_says(text("late"), &["Rank 617: outside MPI 600 ms, waiting 0 ns"]);
    assert_says(text("next"), &["Rank 618: outside MPI 200 ms, waiting 400 ms"]);
    assert_says(text("all"), &["Each line stands for 4 of the 1,000 ranks"]);
}

#[test]
#[ignore = "needs chromium, playwright"]
fn names_and_fields_stay_text() {
    let name = "</script><!--<img src=x onerror=alert(1)> `&amp;`\u{202e}";
    let mut script = Script::new(0);
    script.wait(MS).mark(name).wait(400 * MS);
    (0..10).for_each(|_| _ = script.push_with(name, &[("<b>key", 1)]).wait(10 * MS).pop());
    let seen = browse_run(
        script,
        r##"await page.click("#rows tr:has-text('script')");
        await page.hover("#timeline-chart", await spot("#timeline-chart", [168, 0], 0.99, 12));
        const places = ["#details h3", "#table-marks tbody th", "#tooltip", "#details .call small", "#steps .lead"];
        return [await page.locator("img").count(), ...await Promise.all(places.map(async (it) => (await texts(it))[0]))];"##,
    );
    let shown = name.replace('\u{202e}', "\\u{202e}");
    assert_eq!(seen.as_array().unwrap()[..3], [json!(0), json!(shown), json!(shown)]);
    assert_says(seen[3].as_str().unwrap(), &[&shown, "<b>key = 1"]);
    assert_eq!(seen[4], "<b>key = 1");
    assert_says(seen[5].as_str().unwrap(), &[&shown]);
}

#[test]
#[ignore = "needs chromium, playwright"]
fn an_empty_page_and_one_of_a_single_instant_open() {
    assert_eq!(browse_run(Script::new(0), r#"return texts("h2");"#), json!([]));
    let instant = Script::new(0).range("nothing", 0).clone();
    let actions =
        r##"await page.focus("#lanes"); await press("w", "n", "Enter"); return texts("h2");"##;
    assert_eq!(browse_run(instant, actions), json!(["Call tree", "Timeline"]));
}

#[test]
#[ignore = "needs chromium, playwright"]
fn a_diff_is_the_same_page_and_keeps_its_exit_code() {
    let desk = Desk::new();
    for (name, solve, write) in [("a", 8, 4), ("b", 12, 2)] {
        let mut script = Script::new(0);
        (0..20).for_each(|_| {
            _ = script.push("step").range("solve", solve * MS).range("write", write * MS).pop();
        });
        desk.put(name, &script.bytes());
    }
    let run = desk.shell("rangemark diff a b --fail-above 30% --format html > page.html");
    assert_eq!(run.status.code(), Some(1));
    let seen = browse(
        &desk,
        r##"await page.click("text=In the call tree");
        const [row, charts] = [await texts("#rows tr:focus"), await page.locator(".histogram").count()];
        await page.click("#steps-chart", await spot("#steps-chart", [64, 16], 0.01, 140));
        const frames = await texts(".frame.slower span, .frame.faster span");
        return { verdict: (await texts("#findings p"))[0], row, charts, frames, step: await texts("#steps-status") };"##,
    );
    let expected = json!({
        "verdict": "Failed: slower by more than 30%.",
        "row": ["solve 160 ms 240 ms +50.0% +80.0 ms 20 +50.0%"],
        "charts": 2,
        "frames": ["280 ms · +16.7%", "240 ms · +50.0%", "40.0 ms · -50.0%"],
        "step": ["Step 1 · Before: 12.0 ms, steady · After: 14.0 ms, steady"],
    });
    assert_eq!(seen, expected);
}
