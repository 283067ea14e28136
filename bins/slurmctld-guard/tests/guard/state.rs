//! Adoption, crashes in a takeover, and lost jobs.

use std::fs;
use std::process::Command;

use health_core::lease::{JobId, LastSave, Term};
use rustix::process::Signal;

use crate::fixtures::*;
use crate::site::*;

#[test]
fn lost_jobs_are_named_once_and_their_scripts_kept() {
    for job_state in JOB_STATES {
        let site = Site::new();
        write_state(&site.volume(), job_state, 5);
        let first = site.serving("a", NEVER);
        assert_eq!(first.report().losses, loss(Term(1), 2..=5));
        stop(first);

        let second = site.serving("a", NEVER);
        assert_eq!(second.report().losses, loss(Term(1), 2..=5));
        assert_eq!(read(second.state().join("lost-jobs/term.1/job.5/script")), "job 5");
        assert!(second.state().join("hash.5/job.5/lost").is_dir());
        assert!(!second.state().join("hash.1/job.1/lost").exists());
    }
}

#[test]
fn the_hold_on_an_id_ends_once_slurm_has_passed_it() {
    let site = Site::new();
    write_state(&site.volume(), JOB_STATES[1], 3);
    let pod = site.serving("a", NEVER);
    let mut later = JOB_STATES[1].to_vec();
    later[31..35].copy_from_slice(&3_u32.to_be_bytes());
    fs::write(pod.state().join("job_state"), later).unwrap();
    stop(pod);

    let pod = site.serving("a", NEVER);
    assert!(!pod.state().join("hash.2/job.2/lost").exists());
    assert!(pod.state().join("hash.3/job.3/lost").exists());
}

#[test]
fn jobs_whose_files_a_power_cut_damaged_are_named_and_made_to_fail() {
    let site = Site::new();
    let mut job_state = JOB_STATES[1].to_vec();
    LastSave::set_next_id(&mut job_state, JobId(6)).unwrap();
    write_state(&site.volume(), &job_state, 6);
    let file = |id: u32, name| site.volume().join(format!("hash.{id}/job.{id}/{name}"));
    fs::write(file(2, "script"), "").unwrap();
    fs::write(file(3, "script"), "#!/bin/sh\nrm -r /scratch").unwrap();
    fs::write(file(4, "environment"), [0; 8]).unwrap();
    fs::remove_file(file(5, "environment")).unwrap();
    // The header is packed before the jobs are, so job_state may hold this one too.
    fs::write(file(6, "script"), "").unwrap();
    fs::write(site.volume().join("clustername"), [0; 3]).unwrap();

    stop(site.serving("a", NEVER));
    let pod = site.serving("a", NEVER);
    assert_eq!(pod.report().losses, loss(Term(1), 2..=6));
    for id in 1..=6 {
        let script = read(pod.state().join(format!("hash.{id}/job.{id}/script")));
        assert_eq!(script.ends_with("exit 1"), id > 1, "{script}");
    }
    assert!(read(pod.state().join("lost-jobs/term.1/job.3/script")).ends_with("/scratch"));
    assert!(pod.state().join("hash.6/job.6/lost").is_dir());
    assert!(!pod.state().join("clustername").exists());
}

#[test]
fn a_crash_in_mid_save_is_judged_by_the_file_that_slurm_will_load() {
    let site = Site::new();
    write_state(&site.volume(), JOB_STATES[1], 2);
    fs::rename(site.volume().join("job_state"), site.volume().join("job_state.old")).unwrap();
    assert_eq!(site.serving("a", NEVER).report().losses, loss(Term(1), 2..=2));
}

#[test]
fn an_unknown_format_is_reported_and_left_alone() {
    let site = Site::new();
    write_state(&site.volume(), b"something from the future", 2);
    let pod = site.serving("a", NEVER);
    let report = pod.report();
    assert!(report.unchecked.unwrap().contains("header"));
    assert_eq!(report.losses, []);
    assert_eq!(read(pod.state().join("job_state")), "something from the future");
    assert_eq!(fs::read_dir(pod.state().join("hash.2/job.2")).unwrap().count(), 2);
}

#[test]
fn the_documented_way_back_restores_an_adopted_state() {
    let site = Site::new();
    write_state(&site.volume(), JOB_STATES[1], 1);
    stop(site.serving("a", NEVER));
    assert_eq!(read(site.volume().join("clustername")), "moved-by-slurmctld-guard");

    let docs = include_str!("../../../../docs/guard.md");
    let recipe = docs.lines().find(|line| line.contains("mv -f ")).unwrap();
    let status = Command::new("sh").args(["-ec", recipe]).current_dir(site.volume()).status();
    assert!(status.unwrap().success());
    assert_eq!(read(site.volume().join("clustername")), "lab");
    assert_eq!(read(site.volume().join("hash.1/job.1/script")), "job 1");
    assert_eq!(fs::read(site.volume().join("job_state")).unwrap(), JOB_STATES[1]);

    assert_eq!(read(site.serving("b", NEVER).state().join("hash.1/job.1/script")), "job 1");
}

#[test]
fn a_volume_that_could_be_misread_is_refused() {
    let refusal = |site: &Site| {
        let mut pod = site.start("a", NEVER, SERVE);
        assert_eq!(pod.exit_code(), Some(125));
        pod.log()
    };
    let site = Site::new();
    fs::create_dir(site.volume().join("guard.v2")).unwrap();
    assert!(refusal(&site).contains("a newer guard"));

    let site = Site::new();
    fs::create_dir(site.volume().join("lab")).unwrap();
    write_state(&site.volume().join("lab"), JOB_STATES[1], 1);
    assert!(refusal(&site).contains("one level down"));

    let site = Site::new();
    fs::create_dir(site.volume().join("home")).unwrap();
    assert!(refusal(&site).contains("no state of Slurm's"));

    let site = Site::new();
    stop(site.serving("a", NEVER));
    write_state(&site.volume(), JOB_STATES[1], 1);
    assert!(refusal(&site).contains("has run without the guard"));
}

#[test]
fn a_guard_frozen_in_its_takeover_does_no_harm_when_it_wakes() {
    const JOBS: u32 = 400;
    let site = Site::new();
    write_state(&site.volume(), JOB_STATES[1], JOBS);
    let mut frozen = site.start("frozen", 1, SERVE);
    wait_for("the takeover to begin", || site.volume().join("guard.v1/term.1").exists());
    frozen.signal(Signal::STOP);

    let pod = site.serving("b", NEVER);
    frozen.signal(Signal::CONT);
    assert_ne!(frozen.exit_code(), Some(0));
    for id in 1..=JOBS {
        let script = pod.state().join(format!("hash.{}/job.{id}/script", id % 10));
        assert_eq!(read(script), format!("job {id}"));
    }
    let losses = pod.report().losses;
    assert_eq!(losses, loss(losses[0].term, 2..=JOBS));
}
