//! The workspace as a whole: its shape, packages, examples, manual, releases and platforms.

mod examples;
mod imports;
mod install;
mod layers;
mod manual;
mod outside;
mod platforms;
mod releases;
mod set_up;
mod wheel;
