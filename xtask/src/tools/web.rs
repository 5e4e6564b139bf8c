//! The tools that check and drive the page of `rangemark view`.

use super::{Packages, Recipe, Source, Tool};

pub(super) const BIOME: Tool = Tool {
    name: "biome",
    probe: "biome-2 --version",
    source: Source::Cached(Recipe {
        needs: &["npm"],
        packages: Packages::Npm("@biomejs/biome@2.6.12"),
        commands: &[("biome-2", r#"exec "$home/node_modules/.bin/biome" "$@""#)],
        ..Recipe::NOTHING
    }),
};

/// It downloads no browser, and drives the system's Chromium.
pub(super) const PLAYWRIGHT: Tool = Tool {
    name: "playwright",
    probe: "playwright-node -e 'require(\"playwright-core\").chromium.name()'",
    source: Source::Cached(Recipe {
        needs: &["npm"],
        packages: Packages::Npm("playwright-core@1.56.1"),
        commands: &[("playwright-node", r#"NODE_PATH="$home/node_modules" exec node "$@""#)],
        ..Recipe::NOTHING
    }),
};

pub(super) const TYPESCRIPT: Tool = Tool {
    name: "typescript",
    probe: "tsc-5 --version",
    source: Source::Cached(Recipe {
        needs: &["npm"],
        packages: Packages::Npm("typescript@5.9.3"),
        commands: &[("tsc-5", r#"exec "$home/node_modules/.bin/tsc" "$@""#)],
        ..Recipe::NOTHING
    }),
};
