//! Two pods, one volume.

use std::fs::{self, File};

use rustix::fs::{CWD, Mode, mkfifoat};
use rustix::process::{Signal, kill_process_group};

use crate::site::*;

#[test]
fn a_live_holder_saves_before_its_successor_starts() {
    let site = Site::new();
    let mut old = site.serving("old", NEVER);
    let new = site.start("new", NEVER, &format!("cp state/saved found; {SERVE}"));
    new.await_command();
    assert_eq!(read(new.dir.join("found")), "old");
    assert_eq!(old.exit_code(), Some(0));
}

#[test]
fn a_replaced_pod_does_not_take_the_lease_back() {
    let site = Site::new();
    let mut old = site.serving("old", NEVER);
    let mut new = site.serving("new", NEVER);
    old.exit_code();
    let mut restarted = site.start("old", NEVER, SERVE);
    assert_eq!(restarted.exit_code(), Some(75));
    assert!(restarted.log().contains("has replaced this pod"));

    // Not even while the lease is free, between two containers of the new pod.
    new.signal(Signal::TERM);
    new.exit_code();
    assert_eq!(site.start("old", NEVER, SERVE).exit_code(), Some(75));
    site.serving("new", NEVER);
}

#[test]
fn a_dead_holder_times_out() {
    let site = Site::new();
    let old = site.serving("old", 2);
    fs::write(old.state().join("node_state"), "kept").unwrap();
    drop(old);
    let new = site.serving("new", NEVER);
    assert!(new.log().contains("waiting for term 1"));
    assert_eq!(read(new.state().join("node_state")), "kept");
}

#[test]
fn a_waiting_guard_can_be_stopped() {
    let site = Site::new();
    drop(site.serving("old", NEVER));
    let mut new = site.start("new", NEVER, SERVE);
    wait_for("the queue", || new.log().contains("waiting for term 1"));
    new.signal(Signal::TERM);
    assert_eq!(new.exit_code(), Some(0));
    assert_eq!(new.command(), None);
}

#[test]
fn a_holder_frozen_in_mid_save_cannot_reach_its_successors_state() {
    let site = Site::new();
    let script = "cd state; exec 3>job_state.new; touch $OLDPWD/open; kill -STOP $$
                  echo stale >&3; echo stale >node_state; echo stale >$OLDPWD/state/resv_state
                  touch $OLDPWD/tried; exec sleep 600";
    let mut old = site.start("old", 2, &format!("echo $$ >pid; {script}"));
    let command = old.await_command();
    wait_for("the save to begin", || old.dir.join("open").exists());
    wait_for("the freeze", || process_state(command) == Some('T'));
    old.signal(Signal::STOP);

    let new = site.serving("new", NEVER);
    fs::write(new.state().join("job_state.new"), "fresh").unwrap();
    kill_process_group(command, Signal::CONT).unwrap();
    wait_for("the stale writes", || old.dir.join("tried").exists());
    assert_eq!(fs::read_dir(new.state()).unwrap().count(), 1);
    assert_eq!(read(new.state().join("job_state.new")), "fresh");

    old.signal(Signal::CONT);
    assert_eq!(old.exit_code(), Some(75));
    assert_eq!(process_state(command), None);
}

#[test]
fn a_stalled_volume_pauses_slurmctld_until_it_answers_again() {
    let site = Site::new();
    // In a process group of its own, as under supervisord.
    let mut pod = site.start("a", 3, "setsid sh -c 'echo $$ >pid; exec sleep 600' & wait");
    let command = pod.await_command();

    // Opening a FIFO blocks the lease's thread just as a dead file server would.
    let stall = site.volume().join("guard.v1/lease/ticket.0");
    mkfifoat(CWD, &stall, Mode::RWXU).unwrap();
    wait_for("the pause", || process_state(command) == Some('T'));
    wait_for("the flag", || pod.dir.join("paused").exists());

    let writer = File::options().write(true).open(&stall).unwrap();
    fs::remove_file(&stall).unwrap();
    drop(writer);
    wait_for("slurmctld to resume", || process_state(command) == Some('S'));
    wait_for("the flag to go", || !pod.dir.join("paused").exists());
    pod.signal(Signal::TERM);
    pod.exit_code();
}
