//! Random sequences of calls, compared with a model, for each listener alone and for all at once.
//!
//! A listener that is alone gets machine code of its own, which the others would never reach.

use rangemark::{Domain, mark, pause, pop, push, range, resume};
use rangemark_tests::perfetto::Timeline;
use rangemark_tests::{Log, Scenario, recording};

static A: Domain = Domain::new("A");
static HIDDEN: Domain = Domain::new("hidden");

/// An open range, as the model sees it.
struct Open {
    step: usize,
    is_bare: bool,
    /// Who got it, and its domain.
    sent: Option<(&'static str, &'static str)>,
}

/// Prints each event that should be sent, after `all`, or after `unclaimed` if NVTX and ROCTX
/// should not get it.
#[derive(Default)]
struct Model {
    open: Vec<Open>,
    pauses: usize,
    claims: Vec<rangemark::Claim>,
}

impl Model {
    fn send(
        &self,
        verb: &str,
        domain: &'static str,
        name: &str,
    ) -> Option<(&'static str, &'static str)> {
        let to = if self.claims.is_empty() { "all" } else { "unclaimed" };
        (self.pauses == 0 && domain != "hidden").then(|| {
            println!("{to} {verb} {domain}{}{name}", if domain.is_empty() { "" } else { "@" });
            (to, domain)
        })
    }

    fn open(&mut self, step: usize, is_bare: bool, domain: &'static str, name: &str) {
        let sent = self.send("push", domain, name);
        self.open.push(Open { step, is_bare, sent });
    }

    /// Closes the innermost range that is `wanted`, and those inside it.
    fn close(&mut self, wanted: impl Fn(&Open) -> bool) {
        let first = self.open.iter().rposition(wanted).unwrap_or(self.open.len());
        for (to, domain) in self.open.drain(first..).rev().filter_map(|open| open.sent) {
            println!("{}", format!("{to} pop {domain}").trim_end());
        }
    }
}

fn play(seed: u64) {
    let (mut rng, mut model) = (fastrand::Rng::with_seed(seed), Model::default());
    let mut guards = Vec::new();
    let outer = range!("outer");
    model.open(0, false, "", "outer");
    for step in 1..60 {
        let mut guard = |range, domain, name: &str| {
            guards.push((step, range));
            model.open(step, false, domain, name);
        };
        match rng.u8(..16) {
            0 => guard(range!("{step}"), "", &step.to_string()),
            1 => guard(range!(domain: A, "{}", step), "A", &step.to_string()),
            2 => guard(range!(domain: HIDDEN, "literal"), "hidden", ""),
            3 => guard(range!("literal"), "", "literal"),
            4 => guard(range!(domain: A, "in A"), "A", "in A"),
            5 | 6 => {
                push("pushed");
                model.open(step, true, "", "pushed");
            }
            7 | 8 => {
                pop();
                model.close(|open| open.is_bare);
            }
            9..=11 if !guards.is_empty() => {
                // Mostly the innermost, as in a real program.
                let index = if rng.bool() { guards.len() - 1 } else { rng.usize(..guards.len()) };
                let (step, _) = guards.remove(index);
                model.close(|open| open.step == step);
            }
            12 if model.pauses == 0 || rng.u8(..4) == 0 => (pause(), model.pauses += 1).0,
            12 | 13 if model.pauses > 0 => (resume(), model.pauses -= 1).0,
            14 if model.claims.is_empty() => model.claims.push(rangemark::claim("test")),
            14 | 15 if !model.claims.is_empty() => model.claims.clear(),
            _ => {
                mark!("mark");
                model.send("mark", "", "mark");
            }
        }
    }
    drop(outer);
    model.close(|open| open.step == 0);
    (0..model.pauses).for_each(|_| resume());
}

/// The events that the model printed for `listener`.
fn expected(printed: &str, listener: &str) -> Vec<String> {
    let yields = matches!(listener, "nvtx" | "roctx");
    let lines = printed.lines().map(|line| line.split_once(' ').unwrap());
    let events = lines.filter(|&(to, _)| to == "all" || !yields).map(|(_, event)| event);
    // ROCTX has no domains.
    let plain = |event: &str| event.replace("A@", "").replace("pop A", "pop");
    events.map(|event| if listener == "roctx" { plain(event) } else { event.into() }).collect()
}

#[track_caller]
fn check(listeners: &str) {
    let has = |listener| listeners.contains(listener);
    let scenario = if has("recorder") { recording::scenario() } else { Scenario::new() };
    let scenario = if has("nvtx") { scenario.nvtx() } else { scenario };
    let scenario = if has("roctx") { scenario.roctx() } else { scenario };
    let run = scenario.env("RANGEMARK_FILTER", "-hidden").env("LISTENERS", listeners).run(|| {
        if std::env::var("LISTENERS").unwrap().contains("custom") {
            Log::install("custom");
        }
        (0..200).for_each(play);
    });
    for listener in listeners.split(' ') {
        let events = match listener {
            "recorder" => {
                Timeline::import(&run.directory.path().join("traces")).events_where(|_| true)
            }
            _ => run.events(listener),
        };
        assert!(events.len() > 2000, "{listener} got only {} events", events.len());
        assert_eq!(events, expected(&run.stdout, listener), "{listener}, with {listeners}");
    }
}

#[test]
fn any_sequence_leaves_every_backend_balanced() {
    for listeners in ["nvtx", "roctx", "custom", "nvtx roctx custom"] {
        check(listeners);
    }
}

#[test]
#[ignore = "needs perfetto"]
fn any_sequence_leaves_the_trace_balanced() {
    for listeners in ["recorder", "nvtx roctx recorder custom"] {
        check(listeners);
    }
}
