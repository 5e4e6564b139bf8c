//! Links the shared library under the name that it is installed by.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        // Hosts keep pointers to the hooks, so `dlclose` must not unload it.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,librangemark.so.0,-z,nodelete");
    }
}
