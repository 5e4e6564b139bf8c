//! An annotator that logs as the stand-ins do.

use std::fmt::Write as _;
use std::fs::File;
use std::io::Write as _;
use std::sync::Mutex;

use rangemark::{Annotator, Domain, Event, Payload};

/// Logs its calls under a listener's name, for [`Run::events`](crate::Run::events).
#[derive(Debug)]
pub struct Log {
    listener: &'static str,
    file: File,
    started: Mutex<Vec<String>>,
}

impl Log {
    /// Installs one, in a scenario's process.
    pub fn install(listener: &'static str) {
        let path = std::env::var_os("STANDIN_LOG").expect("not in a scenario");
        let file = File::options().create(true).append(true).open(path).unwrap();
        rangemark::install(Self { listener, file, started: Mutex::default() }).unwrap();
    }

    fn write(&self, call: &str) {
        let thread = std::fs::read_link("/proc/thread-self").unwrap();
        let line =
            format!("{}\t{}\t{}\n", self.listener, thread.display(), call.replace('\n', "\\n"));
        (&self.file).write_all(line.as_bytes()).unwrap();
    }

    fn event(&self, verb: &str, event: &Event<'_>) {
        let mut call = format!("{verb} {}", label(event));
        if let Some(color) = event.color() {
            write!(call, " color={:08X}", color.to_argb()).unwrap();
        }
        if let Some(category) = event.category() {
            write!(call, " category={}", category.id()).unwrap();
        }
        if let Some(payload) = event.payload() {
            write!(call, " payload={}:{payload}", kind(payload)).unwrap();
        }
        self.write(&call);
    }
}

fn label(event: &Event<'_>) -> String {
    match event.domain() {
        domain if domain.is_default() => event.name().to_owned(),
        domain => format!("{}@{}", domain.name(), event.name()),
    }
}

fn kind(payload: Payload) -> String {
    format!("{payload:?}")[..3].to_lowercase()
}

impl Annotator for Log {
    fn push(&self, event: &Event<'_>) {
        self.event("push", event);
    }

    fn pop(&self, domain: &Domain) {
        self.write(&if domain.is_default() {
            "pop".into()
        } else {
            format!("pop {}", domain.name())
        });
    }

    fn mark(&self, event: &Event<'_>) {
        self.event("mark", event);
    }

    fn start(&self, event: &Event<'_>) -> u64 {
        self.event("start", event);
        let mut started = self.started.lock().unwrap();
        started.push(label(event));
        started.len() as u64 - 1
    }

    fn end(&self, _: &Domain, id: u64) {
        self.write(&format!("end {}", self.started.lock().unwrap()[id as usize]));
    }

    fn name_thread(&self, name: &str) {
        self.write(&format!("thread {name}"));
    }

    fn name_other_thread(&self, _: u32, name: &str) {
        self.write(&format!("other thread {name}"));
    }

    fn name_process(&self, name: &str) {
        self.write(&format!("process {name}"));
    }

    fn name_device(&self, device: u32, name: &str) {
        self.write(&format!("device {device} {name}"));
    }

    fn metadata(&self, key: &str, value: &str) {
        self.write(&format!("metadata {key}={value}"));
    }
}
