//! Snapshots, exports and restores.

use std::fs;
use std::io::ErrorKind;

use health_core::lease::{JobId, LastSave, Term};
use health_guard::{Error, Snapshots};

use crate::fixtures::*;
use crate::site::*;

/// A guarded volume with one saved job, and its snapshots.
fn site_with_a_job() -> (Site, Snapshots) {
    let site = Site::new();
    write_state(&site.volume(), JOB_STATES[1], 1);
    stop(site.serving("a", NEVER));
    let snapshots = Snapshots::open(&site.volume()).unwrap();
    (site, snapshots)
}

fn export(snapshots: &Snapshots) -> Vec<u8> {
    let mut bytes = Vec::new();
    snapshots.export(None, &mut bytes).unwrap();
    bytes
}

fn next_id(pod: &Pod) -> JobId {
    LastSave::parse(&fs::read(pod.state().join("job_state")).unwrap(), 0).unwrap().next_id()
}

#[test]
fn an_export_is_restored_onto_an_empty_volume_with_the_ids_asked_for() {
    let exported = export(&site_with_a_job().1);
    for (asked, expected) in [(None, 1_000_002), (Some(50), 50), (Some(1), 2)] {
        let site = Site::new();
        let snapshots = Snapshots::open(&site.volume()).unwrap();
        let name = snapshots.import(&exported[..]).unwrap();
        snapshots.request_restore(&name, asked).unwrap();
        let pod = site.serving("b", NEVER);
        assert_eq!(read(pod.state().join("hash.1/job.1/script")), "job 1");
        assert_eq!(read(pod.state().join("clustername")), "lab");
        assert_eq!(next_id(&pod), JobId(expected));
    }
}

#[test]
fn a_restore_names_what_it_drops_and_can_itself_be_undone() {
    let (site, snapshots) = site_with_a_job();
    let name = snapshots.take().unwrap();
    let mut pod = site.serving("a", NEVER);
    let mut later = JOB_STATES[1].to_vec();
    LastSave::set_next_id(&mut later, JobId(3)).unwrap();
    let first = pod.state().join("hash.1/job.1/script");
    let written = fs::metadata(&first).unwrap().modified().unwrap();
    write_state(&pod.state(), &later, 3);
    for file in [first.with_file_name("environment"), first] {
        fs::File::open(file).unwrap().set_modified(written).unwrap();
    }

    snapshots.request_restore(&name, None).unwrap();
    assert_eq!(pod.exit_code(), Some(75));
    let pod = site.serving("a", NEVER);
    assert_eq!(pod.report().losses, loss(Term(3), 2..=3));
    assert_eq!(next_id(&pod), JobId(4));
    stop(pod);

    let replaced = snapshots.list().unwrap().pop().unwrap().name;
    let pod = site.start_with("a", &["--restore", &replaced], SERVE);
    pod.await_command();
    assert_eq!(read(pod.state().join("hash.2/job.2/script")), "job 2");
}

#[test]
fn a_deleted_state_is_refused_until_a_restore_is_asked_for() {
    let (site, snapshots) = site_with_a_job();
    let name = snapshots.take().unwrap();
    let delete = || {
        let state = fs::read_link(site.volume().with_file_name("a").join("state")).unwrap();
        fs::remove_dir_all(state.parent().unwrap()).unwrap();
        assert_eq!(site.start("a", NEVER, SERVE).exit_code(), Some(125));
    };
    delete();
    let pod = site.start_with("a", &["--restore", &name], SERVE);
    pod.await_command();
    assert_eq!(read(pod.state().join("hash.1/job.1/script")), "job 1");
    stop(pod);

    delete();
    snapshots.request_restore(&name, None).unwrap();
    assert_eq!(read(site.serving("a", NEVER).state().join("hash.1/job.1/script")), "job 1");
}

#[test]
fn an_export_that_is_not_whole_is_refused_and_leaves_nothing() {
    let (site, snapshots) = site_with_a_job();
    let whole = export(&snapshots);
    let mut flipped = whole.clone();
    flipped[whole.len() - 6] ^= 1;
    for bad in [&[][..], b"PK\x03\x04", &whole[..whole.len() - 1], &flipped] {
        assert!(matches!(
            snapshots.import(bad),
            Err(Error::NotASnapshot(_) | Error::NoStateInArchive)
        ));
    }
    assert_eq!(fs::read_dir(site.volume().join("guard.v1/snapshots")).unwrap().count(), 0);
}

#[test]
fn an_unknown_name_is_refused_with_the_known_ones() {
    let (site, snapshots) = site_with_a_job();
    let name = snapshots.take().unwrap();
    let mut pod = site.start_with("a", &["--restore", "../release"], SERVE);
    assert_eq!(pod.exit_code(), Some(125));
    assert!(pod.log().contains(&name), "{}", pod.log());
    let layout = fs::read_dir(site.volume().join("guard.v1")).unwrap();
    let inside = layout.filter_map(|it| fs::read_dir(it.unwrap().path()).ok()).flatten();
    let left: Vec<_> = inside.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    assert!(!left.iter().any(|name| name.starts_with("draft.")), "{left:?}");
    assert_eq!(read(site.serving("a", NEVER).state().join("hash.1/job.1/script")), "job 1");
}

#[test]
fn a_restore_option_that_has_outlasted_its_volume_is_ignored() {
    let start = |site: &Site| {
        let pod = site.start_with("a", &["--restore", "20270104T090000Z-scheduled"], SERVE);
        pod.await_command();
        pod
    };
    for restores_before_first_start in [true, false] {
        let site = Site::new();
        if !restores_before_first_start {
            stop(start(&site));
        }
        let snapshots = Snapshots::open(&site.volume()).unwrap();
        let name = snapshots.import(&export(&site_with_a_job().1)[..]).unwrap();
        snapshots.request_restore(&name, None).unwrap();
        stop(start(&site));
        assert_eq!(read(start(&site).state().join("hash.1/job.1/script")), "job 1");
    }
}

#[test]
fn scheduled_snapshots_make_room_first() {
    let (site, snapshots) = site_with_a_job();
    let dir = site.volume().join("guard.v1/snapshots");
    let manual = snapshots.take().unwrap();
    // Sparse, and larger than any share of this disk.
    let large = dir.join("20200101T000000Z-scheduled.tar.gz");
    fs::File::create(&large).unwrap().set_len(8 << 40).unwrap();

    let _pod = site.start_with("a", &["--snapshot-interval=1", "--snapshot-share=1"], SERVE);
    wait_for("the old one to go", || {
        fs::metadata(&large).is_err_and(|error| error.kind() == ErrorKind::NotFound)
    });
    let names: Vec<_> = snapshots.list().unwrap().into_iter().map(|it| it.name).collect();
    assert!(names[0] == manual && names[1].ends_with("-scheduled"), "{names:?}");
}
