//! Joins traces into one. The result has the recorder's own format, so it can be merged again.

mod arrows;
mod copy;
mod identities;
mod sequence;
