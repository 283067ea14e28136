//! Builds the two libraries in `preload/`, which the guard carries inside itself.
//!
//! Cargo cannot make a program depend on a shared library's bytes. They are linked against no C
//! library, so they load under whichever glibc slurmctld has.

use std::env;
use std::error::Error;
use std::path::Path;
use std::process::Command;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=preload");
    println!("cargo::rustc-check-cfg=cfg(preloaded)");
    for name in ["finder", "hooks"] {
        let mut rustc = Command::new(env::var("RUSTC")?);
        rustc.args(["--edition=2024", "--crate-type=cdylib", "--cfg=preloaded"]);
        rustc.args(["-Cpanic=abort", "-Copt-level=s", "-Clto", "-Cstrip=symbols"]);
        rustc.args(["-Ctarget-feature=-crt-static", "-Clink-arg=-nostdlib"]);
        if env::var("CARGO_CFG_TARGET_ENV")? == "gnu" {
            // Before glibc 2.34, dlsym is there.
            rustc.arg("-Clink-args=-Wl,--no-as-needed -l:libdl.so.2");
        }
        rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
        rustc.arg("--target").arg(env::var("TARGET")?).arg(format!("preload/{name}.rs"));
        rustc.arg("-o").arg(Path::new(&env::var("OUT_DIR")?).join(format!("{name}.so")));
        if !rustc.status()?.success() {
            return Err(format!("preload/{name}.rs did not compile").into());
        }
    }
    Ok(())
}
