//! The `rangemark` command, and the profile that it shows.

mod answers;
mod doctor_and_run;
mod gpu;
mod imports;
mod library;
mod ranks;
mod report;
mod run;
