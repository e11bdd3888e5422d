//! Builds the library that gives a sandbox's programs its clock.

use std::env;
use std::path::PathBuf;

const SOURCE: &str = "preload/clock.c";
const CLOCK_FILE: &str = "/opt/runtime/lib/zoneinfo";

fn main() {
    println!("cargo::rerun-if-changed={SOURCE}");
    println!("cargo::rustc-env=CLOCK_FILE={CLOCK_FILE}");
    if env::var("CARGO_CFG_TARGET_OS").as_deref() != Ok("linux") {
        return;
    }
    let library = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("clock.so");
    let compiler = cc::Build::new()
        .opt_level(2)
        .debug(false)
        .define("CLOCK_FILE", &*format!("{CLOCK_FILE:?}"))
        .get_compiler();
    let mut command = compiler.to_command();
    command.args(["-shared", "-nostdlib", "-s", "-fno-stack-protector", "-fno-delete-null-pointer-checks"]);
    command.args(["-Wno-nonnull-compare", SOURCE, "-o"]).arg(library);
    // Before 2.34 glibc keeps `dlsym` there. musl takes the name for its own.
    command.args(["-Wl,--no-as-needed", "-l:libdl.so.2"]);
    let status = command.status().expect("a C compiler is installed");
    assert!(status.success(), "{command:?} failed");
}
