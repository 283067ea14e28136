//! The guard as a container's first process.

use std::process::Command;

use rustix::process::{Pid, Signal};

use crate::site::*;

#[test]
fn the_commands_exit_code_is_passed_on() {
    let site = Site::new();
    assert_eq!(site.start("a", NEVER, "exit 3").exit_code(), Some(3));
    assert_eq!(site.start("a", NEVER, "kill -9 $$").exit_code(), Some(137));
}

#[test]
fn other_signals_are_forwarded() {
    let site = Site::new();
    let pod = site.start("a", NEVER, &format!("trap 'touch hup' HUP; {SERVE}"));
    pod.await_command();
    pod.signal(Signal::HUP);
    wait_for("SIGHUP to arrive", || pod.dir.join("hup").exists());
}

#[test]
fn a_slurmctld_behind_a_shell_pipeline_gets_to_save() {
    let site = Site::new();
    let slow_save = SERVE.replace("trap 'echo", "trap 'sleep 0.3; echo");
    let mut pod = site.start("a", NEVER, &format!("({slow_save}) | cat"));
    pod.await_command();
    pod.signal(Signal::TERM);
    pod.exit_code();
    assert_eq!(read(pod.state().join("saved")), "a");
}

#[test]
fn a_command_that_will_not_stop_is_killed() {
    let site = Site::new();
    let script = "trap '' TERM; echo $$ >pid; exec sleep 600";
    let mut pod = site.start_with("a", &["--stop-timeout=1"], script);
    let command = pod.await_command();
    pod.signal(Signal::TERM);
    assert_eq!(pod.exit_code(), Some(137));
    assert_eq!(process_state(command), None);
}

#[test]
fn orphans_are_reaped_and_daemons_do_not_outlive_the_lease() {
    let site = Site::new();
    let script = format!("(true & echo $! >orphan); (setsid sleep 600 & echo $! >daemon); {SERVE}");
    let mut pod = site.start("a", NEVER, &script);
    pod.await_command();
    let [orphan, daemon] = ["orphan", "daemon"]
        .map(|name| Pid::from_raw(read(pod.dir.join(name)).parse().unwrap()).unwrap());
    wait_for("the orphan to be reaped", || process_state(orphan).is_none());
    pod.signal(Signal::TERM);
    assert_eq!(pod.exit_code(), Some(0));
    assert_eq!(process_state(daemon), None);
}

#[test]
fn status_answers_only_while_the_guard_lives() {
    let site = Site::new();
    let mut pod = site.start("a", NEVER, "echo $$ >pid; while [ ! -e end ]; do sleep 0.05; done");
    pod.await_command();
    assert!(pod.status().status.success());
    pod.signal(Signal::KILL);
    pod.exit_code();
    let status = pod.status();
    std::fs::write(pod.dir.join("end"), "").unwrap();
    wait_for("the command to end", || {
        process_state(pod.command().unwrap()).is_none_or(|state| state == 'Z')
    });
    assert!(!status.status.success());
}

#[test]
fn install_leaves_a_copy_that_runs() {
    let dir = tempfile::tempdir().unwrap();
    assert!(guard().arg("install").arg("--run-dir").arg(dir.path()).status().unwrap().success());
    let copy = Command::new(dir.path().join("slurmctld-guard")).arg("--version").output().unwrap();
    assert!(copy.stdout.starts_with(b"slurmctld-guard "));
}

#[test]
fn mistakes_are_named() {
    let site = Site::new();
    let outside = site.volume().with_file_name("run");
    for (volume, run_dir, expected) in [
        (site.volume().join("nope"), outside.clone(), "mount the state volume there"),
        (site.volume(), site.volume().join("run"), "give --run-dir an emptyDir"),
        (site.volume(), outside, "cannot run no-such-slurmctld"),
    ] {
        let mut command = guard();
        command.arg("--volume").arg(volume).arg("--run-dir").arg(run_dir);
        let output = command.args(["--", "no-such-slurmctld"]).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(stderr.contains(expected), "{stderr}");
        assert_eq!(output.status.code(), Some(125));
    }
}
