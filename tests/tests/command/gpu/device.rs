//! A GPU that does whatever work a test plants.

use std::ops::Range;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use rangemark::source::{self, Annotation, DeviceWork, Role};

pub(super) const SECOND: u64 = 1_000_000_000;

pub(super) fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    #[allow(unsafe_code)]
    // SAFETY: the place is writable.
    unsafe {
        libc::clock_gettime(libc::CLOCK_BOOTTIME, &mut time)
    };
    time.tv_sec as u64 * SECOND + time.tv_nsec as u64
}

/// Reports work from a thread of its own, as librangemark does.
pub(super) struct Gpu {
    works: Option<mpsc::SyncSender<(&'static str, Option<u64>, DeviceWork)>>,
    thread: Option<JoinHandle<()>>,
}

impl Gpu {
    pub(super) fn new() -> Self {
        let (works, received) = mpsc::sync_channel::<(&str, Option<u64>, _)>(1024);
        let (tell, is_ready) = mpsc::channel();
        let thread = thread::spawn(move || {
            rangemark::name_thread("gpu");
            tell.send(()).unwrap();
            for (name, bytes, work) in received {
                let annotation =
                    Annotation::at(source::site(source::domain("CUDA"), name).unwrap());
                let as_copy = |bytes| annotation.payload(bytes).role(Role::Copy);
                let add =
                    |fields: &mut rangemark::Fields| fields.add("pageable", name == "pageable");
                match bytes {
                    Some(bytes) => as_copy(bytes).fields(&add).device_work(work),
                    None => annotation.device_work(work),
                }
            }
        });
        is_ready.recv().unwrap();
        Self { works: Some(works), thread: Some(thread) }
    }

    pub(super) fn report(&self, name: &'static str, bytes: Option<u64>, work: DeviceWork) {
        self.works.as_ref().unwrap().send((name, bytes, work)).unwrap();
    }

    pub(super) fn kernel(&self, name: &'static str, launch: u64, times: Range<u64>) {
        self.report(name, None, DeviceWork::new(0, 7, times, launch));
    }

    /// Launches a kernel that runs a second from now.
    pub(super) fn run(&self, name: &'static str, id: u64, duration: u64) {
        launch(id);
        let start = now() + SECOND;
        self.kernel(name, id, start..start + duration);
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        self.works = None;
        self.thread.take().unwrap().join().unwrap();
    }
}

pub(super) fn launch(id: u64) {
    Annotation::new("cuLaunchKernel").launch(id);
}
