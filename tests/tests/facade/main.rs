//! The Rust API and the engine behind it.

mod annotate;
mod annotator;
mod balance;
mod features;
mod gate;
mod host;
mod names;
mod stack;
mod stress;
mod testing;
