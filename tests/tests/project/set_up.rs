//! How xtask installs outside tools, in a cache of the test's own.

use std::fs;

use rangemark_tests::{Scenario, build};

#[test]
#[ignore = "needs pip"]
fn a_broken_tool_is_announced_and_repaired_and_a_sound_one_is_left_alone() {
    let cache = tempfile::tempdir().unwrap();
    let xtask = build::artifact(&["--package", "xtask"], "debug/xtask");
    let provide = || {
        let mut command = std::process::Command::new(&xtask);
        // The usual cache is on the `PATH`, and its copy of the tool must not be found.
        let path = std::env::var_os("PATH").unwrap();
        let path = std::env::split_paths(&path).filter(|path| !path.ends_with("rangemark/bin"));
        command.args(["tools", "wheel"]).env("PATH", std::env::join_paths(path).unwrap());
        // An installer's chatter must stay out of stdout, where `bench --json` puts its results.
        let chatty = Scenario::new().env("PIP_VERBOSE", "1");
        let run = chatty.env("XDG_CACHE_HOME", cache.path()).command(&mut command);
        assert_eq!(run.stdout, "");
        run.stderr
    };
    let announcement =
        "These tools are missing or broken, and will be installed:\n  wheel: wheel==";
    assert!(provide().starts_with(announcement));
    assert_eq!(provide(), "");

    let part = cache.path().join("rangemark/wheel/wheel/__main__.py");
    fs::remove_file(&part).unwrap();
    assert!(provide().starts_with(announcement) && part.exists());
}
