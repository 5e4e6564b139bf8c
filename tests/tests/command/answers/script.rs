//! Writes the trace of a process that never ran, so that a test knows each time to the nanosecond.

use prost::encoding::{bytes, fixed32, fixed64, string, uint64};

/// The bytes of a message.
#[derive(Clone, Default)]
struct Message(Vec<u8>);

impl Message {
    fn number(mut self, tag: u32, value: u64) -> Self {
        uint64::encode(tag, &value, &mut self.0);
        self
    }

    fn text(mut self, tag: u32, value: &str) -> Self {
        string::encode(tag, &value.to_owned(), &mut self.0);
        self
    }

    fn part(mut self, tag: u32, part: Self) -> Self {
        bytes::encode(tag, &part.0, &mut self.0);
        self
    }
}

fn message() -> Message {
    Message::default()
}

/// What a process does, one thread after the other. Names that start with `MPI_` are in that domain.
#[derive(Clone)]
pub(crate) struct Script {
    pid: u64,
    start: u64,
    dropped: u64,
    /// The name of its host, and how far the system time there is ahead.
    pub(crate) host: (&'static str, u64),
    /// The packets of each thread.
    threads: Vec<Message>,
    /// How long it is since the last thread's last event.
    pause: u64,
}

/// Higher than any real one.
const FIRST_PID: u64 = 4_500_000;

impl Script {
    pub(crate) fn new(number: u64) -> Self {
        Self::starting_at(number, 0)
    }

    pub(crate) fn starting_at(number: u64, start: u64) -> Self {
        let pid = FIRST_PID + number;
        let mut script =
            Self { pid, start, dropped: 0, host: ("host", 0), threads: Vec::new(), pause: 0 };
        let process = message().number(1, pid).text(6, "app");
        script.thread().packet(message().part(60, message().number(1, pid << 20).part(3, process)));
        script
    }

    pub(crate) fn rank(rank: u64, size: u64) -> Self {
        let mut script = Self::new(rank);
        script.metadata("mpi.rank", rank).metadata("mpi.size", size);
        script
    }

    /// Goes on with a new thread, from the start of the process.
    pub(crate) fn thread(&mut self) -> &mut Self {
        self.threads.push(message());
        self.pause = self.start;
        let (tid, track) =
            (self.threads.len() as u64, (self.pid << 20) + 4 * self.threads.len() as u64);
        let thread = message().number(1, self.pid).number(2, tid).text(5, &format!("t{tid}"));
        self.packet(message().part(60, message().number(1, track).part(4, thread)))
            .packet(message().part(59, message().part(11, message().number(11, track))))
            .packet(message().part(12, message().part(1, message().number(1, 1).text(2, "MPI"))))
    }

    pub(crate) fn metadata(&mut self, key: &str, value: u64) -> &mut Self {
        let entry = message().text(1, key).text(2, &value.to_string());
        self.packet(message().part(5, message().part(2, entry)))
    }

    pub(crate) fn drop_events(&mut self, count: u64) -> &mut Self {
        self.dropped += count;
        self
    }

    pub(crate) fn wait(&mut self, ns: u64) -> &mut Self {
        self.pause += ns;
        self
    }

    pub(crate) fn push(&mut self, name: &str) -> &mut Self {
        self.push_with(name, &[])
    }

    pub(crate) fn push_with(&mut self, name: &str, fields: &[(&str, u64)]) -> &mut Self {
        self.event(named(1, name), fields)
    }

    pub(crate) fn pop(&mut self) -> &mut Self {
        self.pop_with(&[])
    }

    pub(crate) fn pop_with(&mut self, fields: &[(&str, u64)]) -> &mut Self {
        self.event(message().number(9, 2), fields)
    }

    pub(crate) fn range(&mut self, name: &str, ns: u64) -> &mut Self {
        self.push(name).wait(ns).pop()
    }

    /// A start/end range.
    pub(crate) fn interval(&mut self, name: &str, ns: u64) -> &mut Self {
        let track = (self.pid << 20) + 4 * self.threads.len() as u64 + 2;
        self.event(named(1, name).number(11, track), &[]).wait(ns);
        self.event(message().number(9, 2).number(11, track), &[])
    }

    pub(crate) fn mark(&mut self, name: &str) -> &mut Self {
        self.event(named(3, name), &[])
    }

    fn event(&mut self, event: Message, fields: &[(&str, u64)]) -> &mut Self {
        let event = fields.iter().fold(event, |event, &(key, value)| {
            let kind_of_value = if key == "sent" { 2 } else { 3 };
            let field =
                if key == "payload" { message().number(1, 1) } else { message().text(10, key) };
            event.part(4, field.number(kind_of_value, value))
        });
        let pause = std::mem::take(&mut self.pause);
        self.packet(message().number(8, pause).part(11, event))
    }

    fn packet(&mut self, packet: Message) -> &mut Self {
        let packet = packet.number(10, self.threads.len() as u64);
        bytes::encode(1, &packet.0, &mut self.threads.last_mut().unwrap().0);
        self
    }

    pub(crate) fn bytes(&self) -> Vec<u8> {
        let mut header = message().text(1, "rangemark");
        fixed32::encode(2, &2, &mut header.0);
        fixed64::encode(3, &self.dropped, &mut header.0);
        fixed64::encode(4, &(self.pid ^ self.start << 24), &mut header.0);
        let header = header.number(7, self.pid).text(8, self.host.0).text(12, "app");
        let header = header.number(10, self.start).number(11, self.start + self.host.1);
        let mut file = message().part(1, message().number(10, 1)).part(13, header);
        for (sequence, packets) in (1..).zip(&self.threads) {
            let mut chunk = message().number(1, sequence);
            fixed32::encode(2, &(packets.0.len() as u32), &mut chunk.0);
            file = file.part(14, chunk);
            file.0.extend(&packets.0);
        }
        file.0
    }
}

fn named(kind: u64, name: &str) -> Message {
    let event = message().number(9, kind).text(23, name);
    if name.starts_with("MPI_") || name == "polling" { event.number(3, 1) } else { event }
}
