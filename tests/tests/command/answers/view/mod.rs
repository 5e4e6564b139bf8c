//! The page of `rangemark view` and `diff --format html`.

mod browser;
mod file;
mod lanes;

use super::script::Script;
use super::{Desk, MS};

/// After 400 ms of setting up, 40 steps of 10 ms: `solve` takes 8, and `write` 2. The first takes 50 ms more
/// to solve, and the 25th takes 100 ms more to write. `solve` has this many `parts`.
fn training(parts: u64) -> Script {
    let mut script = Script::new(0);
    script.range("set up", 400 * MS);
    for step in 1..=40 {
        script.push("step").push("solve");
        (0..parts).for_each(|_| _ = script.range("part", 8 * MS / parts));
        script.wait(if step == 1 { 50 * MS } else { 0 }).pop();
        let time = if step == 25 { 102 * MS } else { 2 * MS };
        script.push_with("write", &[("file", step)]).wait(time).pop_with(&[("rows", 7)]).pop();
    }
    script
}

impl Desk {
    /// The text of the page of `t`, which is left as `page.html`.
    #[track_caller]
    fn view(&self, options: &str) -> String {
        self.table(&format!("rangemark view t -o page.html {options}"));
        self.read("page.html")
    }
}
