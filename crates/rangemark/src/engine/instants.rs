//! Events that need no closing: marks, counters and GPU work.

use super::admit::{self, Admitted, for_each_input};
use crate::model::{Annotator, DeviceWork, Event, Input};

for_each_input! {
    pub(crate) fn mark(input) {
        #[inline(never)]
        fn prepare_and_mark(input: Input<'_>) {
            send(input.admit(), input, |backend, event| backend.mark(event));
        }
        match input.admit_at_once() {
            admitted @ Some(_) => send(admitted, input, |backend, event| backend.mark(event)),
            None => prepare_and_mark(input),
        }
    }
}

pub(crate) fn counter(input: Input<'_>) {
    let admitted = input.admit_at_once().or_else(|| input.admit());
    send(admitted, input, |backend, event| backend.counter(event));
}

pub(crate) fn launch(input: Input<'_>, id: u64) {
    send(input.admit(), input, |backend, event| backend.launch(event, id));
}

/// The work is in the past, so neither a pause nor standby holds it back.
pub(crate) fn device_work(input: Input<'_>, work: &DeviceWork) {
    let listened_to = admit::listened_to(input.domain());
    let admitted = listened_to.and_then(|(domain, gate)| Admitted::new(domain, gate.unclaimed()));
    send(admitted, input, |backend, event| backend.device_work(event, work));
}

#[inline(always)]
fn send(admitted: Option<Admitted>, input: Input<'_>, call: impl Fn(&dyn Annotator, &Event<'_>)) {
    if let Some(mut admitted) = admitted {
        admitted.send(input, false, call);
    }
}
