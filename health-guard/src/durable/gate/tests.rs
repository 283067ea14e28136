//! What no Slurm or disk of the labs can be made to do. The notices are those of the hooks.

use std::sync::mpsc::{self, Receiver};
use std::time::Instant;

use health_core::lease::{GuardReport, Term};
use tempfile::TempDir;

use super::*;
use crate::run_dir::RunDir;

struct Fixture {
    gate: AnswerGate,
    events: Receiver<Event>,
    dir: TempDir,
}

impl Fixture {
    /// slurmctld has loaded the hooks, and has not saved yet.
    fn new(mode: DurabilityMode) -> Self {
        let (dir, (sender, events)) = (tempfile::tempdir().unwrap(), mpsc::channel());
        let run_dir = RunDir::new(dir.path()).unwrap();
        let context = GateContext {
            mode,
            state: TermState::new(dir.path().into(), dir.path().into(), Term(1)),
            status: StatusWriter::publish(run_dir, GuardReport::default()).unwrap(),
            lease: LeaseDeadline::default(),
            events: sender,
        };
        context.lease.extend(Instant::now() + Duration::from_secs(3600));
        let mut fixture = Self { gate: AnswerGate::new(context).unwrap(), events, dir };
        fixture.tell(notice::LOADED, true);
        fixture
    }

    fn tell(&mut self, kind: u8, flag: bool) -> UnixStream {
        let (hooks, guard) = UnixStream::pair().unwrap();
        self.gate.handle(kind, flag, guard).unwrap();
        hooks.set_nonblocking(true).unwrap();
        hooks
    }

    fn begin_save(&mut self, protocol: u8) {
        self.tell(notice::SAVE_BEGINS, true);
        let header = [b"\0\0\0\x11PROTOCOL_VERSION\0", &[protocol, 0][..], &[0; 11], &[1]].concat();
        fs::write(self.dir.path().join("job_state.new"), header).unwrap();
        self.tell(notice::SAVE_WRITTEN, false);
    }

    fn end_save(&mut self, sync_failed: bool) {
        fs::rename(self.dir.path().join("job_state.new"), self.dir.path().join(JOB_STATE)).unwrap();
        self.tell(notice::SAVE_ENDED, sync_failed);
    }

    fn save(&mut self, protocol: u8) {
        self.begin_save(protocol);
        self.end_save(false);
    }

    fn obstacle(&self) -> DurabilityObstacle {
        match self.events.try_recv() {
            Ok(Event::MustStop(Error::NotDurable(obstacle))) => obstacle,
            _ => panic!("slurmctld is left running"),
        }
    }
}

#[derive(Debug, PartialEq)]
enum Answer {
    Held,
    Sent,
    Dropped,
}

fn fate(mut answer: &UnixStream) -> Answer {
    match answer.read(&mut [0]) {
        Err(_) => Answer::Held,
        Ok(0) => Answer::Dropped,
        Ok(_) => Answer::Sent,
    }
}

#[test]
fn answers_share_the_first_save_that_begins_after_them() {
    let mut fixture = Fixture::new(DurabilityMode::On);
    let early = [fixture.tell(notice::HOLD, false), fixture.tell(notice::HOLD, false)];
    fixture.begin_save(NEWEST_PROTOCOL);
    let late = fixture.tell(notice::HOLD, false);
    assert_eq!(fate(&early[0]), Answer::Held);
    fixture.end_save(false);
    assert_eq!(early.each_ref().map(fate), [Answer::Sent, Answer::Sent]);
    assert_eq!(fate(&late), Answer::Held);
    fixture.save(NEWEST_PROTOCOL);
    assert_eq!(fate(&late), Answer::Sent);
}

#[test]
fn a_sync_that_fails_once_drops_the_answer_though_slurm_tries_again() {
    let mut fixture = Fixture::new(DurabilityMode::On);
    fixture.save(NEWEST_PROTOCOL);
    let answer = fixture.tell(notice::HOLD, false);
    fixture.begin_save(NEWEST_PROTOCOL);
    fixture.end_save(true);
    assert_eq!(fate(&answer), Answer::Dropped);
}

#[test]
fn no_answer_leaves_while_the_lease_is_in_doubt() {
    let mut fixture = Fixture::new(DurabilityMode::On);
    let (answer, lease) = (fixture.tell(notice::HOLD, false), fixture.gate.context.lease.clone());
    fixture.begin_save(NEWEST_PROTOCOL);
    lease.extend(Instant::now());
    let saving = thread::spawn(move || fixture.end_save(false));
    thread::sleep(TICK);
    assert_eq!(fate(&answer), Answer::Held);
    lease.extend(Instant::now() + Duration::from_secs(3600));
    saving.join().unwrap();
    assert_eq!(fate(&answer), Answer::Sent);
}

#[test]
fn a_newer_release_is_served_as_without_the_guard_or_refused() {
    for (mode, expected) in
        [(DurabilityMode::On, Answer::Sent), (DurabilityMode::Required, Answer::Dropped)]
    {
        let mut fixture = Fixture::new(mode);
        fixture.save(NEWEST_PROTOCOL + 1);
        assert_eq!(fate(&fixture.tell(notice::HOLD, false)), expected);
        assert!(!fixture.dir.path().join("durable.1").exists());
        if mode == DurabilityMode::Required {
            assert!(matches!(fixture.obstacle(), DurabilityObstacle::NewerRelease(_)));
        }
    }
}

#[test]
fn a_build_without_the_functions_is_refused() {
    let mut fixture = Fixture::new(DurabilityMode::Required);
    fixture.tell(notice::LOADED, false);
    assert!(matches!(fixture.obstacle(), DurabilityObstacle::UnknownBuild));
}

#[test]
fn saves_that_the_hooks_see_in_part_or_not_at_all_prove_nothing() {
    let mut fixture = Fixture::new(DurabilityMode::Required);
    for _ in 0..=MAX_SAVES_FOR_PROOF {
        fixture.tell(notice::SAVE_ENDED, false);
    }
    assert!(matches!(fixture.obstacle(), DurabilityObstacle::UnseenSaves));

    let mut fixture = Fixture::new(DurabilityMode::Required);
    fs::write(fixture.dir.path().join(JOB_STATE), "").unwrap();
    for _ in 0..=MAX_TICKS_SINCE_UNSEEN_SAVE {
        fixture.gate.look_for_missing_hooks();
    }
    assert!(matches!(fixture.obstacle(), DurabilityObstacle::UnseenSaves));
}

#[test]
fn a_job_state_that_is_touched_or_deleted_does_not_end_the_holding() {
    let touch = |path: &Path| fs::File::open(path)?.set_modified(std::time::UNIX_EPOCH);
    for disturb in [touch, |path: &Path| fs::remove_file(path)] {
        let mut fixture = Fixture::new(DurabilityMode::On);
        fixture.save(NEWEST_PROTOCOL);
        disturb(&fixture.dir.path().join(JOB_STATE)).unwrap();
        for _ in 0..=MAX_TICKS_SINCE_UNSEEN_SAVE {
            fixture.gate.look_for_missing_hooks();
        }
        assert_eq!(fate(&fixture.tell(notice::HOLD, false)), Answer::Held);
    }
}

#[test]
fn no_answer_leaves_unsaved_while_the_volume_still_says_that_none_does() {
    let mut fixture = Fixture::new(DurabilityMode::On);
    fs::create_dir(fixture.dir.path().join("durable.1")).unwrap();
    fixture.tell(notice::LOADED, false);
    assert!(matches!(fixture.events.try_recv(), Ok(Event::MustStop(Error::Io { .. }))));
    assert_eq!(fate(&fixture.tell(notice::HOLD, false)), Answer::Dropped);
}
