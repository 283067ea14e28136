//! The command line, with no cluster.

use std::io;
use std::process::{Command, Output};

fn controller(arguments: &[&str]) -> io::Result<Output> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_slurm-health-controller"));
    command.args(arguments).env_clear().env("KUBECONFIG", "/nonexistent").output()
}

#[test]
fn the_checked_in_crds_are_current() {
    let printed = String::from_utf8(controller(&["crd"]).unwrap().stdout).unwrap();
    assert!(
        printed == include_str!("../../../deploy/crds/health.slurm.io.yaml"),
        "run: cargo run -p slurm-health-controller crd >deploy/crds/health.slurm.io.yaml"
    );
}

#[test]
fn what_keeps_it_from_starting_is_named_with_its_fix() {
    for (arguments, code, message) in [
        (&["run"][..], 1, "run in a pod, or set KUBECONFIG"),
        (&["run", "--namespace", "a/b"], 2, "a namespace has 1 to 63 of"),
        (&["run", "--listen", "nowhere"], 2, "invalid socket address"),
    ] {
        let output = controller(arguments).unwrap();
        let error = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(code), "{error}");
        assert!(error.contains(message), "{error}");
    }
}
