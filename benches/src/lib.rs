//! The loops that `cargo xtask bench` measures. Each runs in a process of its own, since who
//! listens is process-wide. xtask's table of cases says which listener goes with which loop.

mod floors;
mod ours;
#[cfg(feature = "peers")]
mod peers;
pub mod size;
pub mod spaced;

/// Makes a given number of annotations.
pub type Loop = Box<dyn Fn(u64) + Sync>;

/// Sets up the subject called `name`.
pub fn subject(name: &str) -> Loop {
    let found = floors::subject(name).or_else(|| ours::subject(name));
    #[cfg(feature = "peers")]
    let found = found.or_else(|| peers::subject(name));
    found.unwrap_or_else(|| panic!("this build has no subject called {name:?}"))
}

/// A loop around `annotate`, whose result stays alive over an empty piece of work.
fn repeat<T>(annotate: impl Fn(u64) -> T + Sync + 'static) -> Loop {
    Box::new(move |count| (0..count).for_each(|i| work(annotate(i))))
}

/// Holds `guard` across a point where, for all the compiler knows, any memory may change.
#[inline(always)]
fn work<T>(guard: T) {
    std::hint::black_box(());
    drop(guard);
}
