use super::*;
use crate::config::Source;
use crate::slurm::{NodeRecord, Reservation};
use crate::trigger;

/// 2027-03-04 00:00 UTC.
pub(crate) const NOW: Timestamp = Timestamp::from_epoch(1_804_118_400);

pub(crate) fn minutes(count: i64) -> Timestamp {
    Timestamp::from_epoch(NOW.epoch() + 60 * count)
}

pub(crate) fn config(toml: &str) -> Config {
    let ini = b"[offline]\ncluster=a\nserver=a\nfeatures=main\n\
                [online]\ncluster=b\nserver=b\nfeatures=beam,xyz\n\
                [spare]\ncluster=c\nserver=c\nfeatures=extra\n";
    Config::parse(Source::new("ini", ini), Some(Source::new("toml", toml.as_bytes()))).unwrap()
}

/// An enrolled node's record.
pub(crate) fn record(name: &str, feature: &str, state: &str) -> NodeRecord {
    let mut record = NodeRecord::new(name.parse().unwrap());
    record.features = vec![feature.into(), "flurm".into()];
    record.partitions = vec![feature.into()];
    (record.cpus, record.memory) = (4, 8000);
    record.state = state.split('+').chain(["DYNAMIC_NORM"]).map(str::to_owned).collect();
    record
}

pub(crate) fn drained(mut record: NodeRecord, reason: &str, minute: i64) -> NodeRecord {
    record.state.push("DRAIN".into());
    (record.reason, record.reason_time) = (Some(reason.into()), Some(minutes(minute)));
    record
}

pub(crate) fn parked(name: &str, feature: &str, went_to: &str, minute: i64) -> NodeRecord {
    drained(record(name, feature, "FUTURE"), &format!("flurm: moved to {went_to} in x"), minute)
}

pub(crate) fn asking(name: &str, to: &str, start: i64, end: Option<i64>) -> Reservation {
    let title = format!("flurm_{to}_{name}_{start}");
    trigger::reservation(title, name.parse().unwrap(), minutes(start), end.map(minutes))
}

pub(crate) fn back(name: &str, home: &str, start: i64) -> Reservation {
    let (source, node) = ("online".parse().unwrap(), name.parse().unwrap());
    trigger::return_reservation(
        &source,
        &node,
        &home.parse().unwrap(),
        minutes(start),
        minutes(-60),
    )
}

/// The records and reservations of offline, online and spare.
pub(crate) type Contents = [(Vec<NodeRecord>, Vec<Reservation>); 3];

pub(crate) fn fleet(config: &Config, contents: Contents) -> Fleet<'_> {
    let view = |(cluster, (records, all))| ClusterView::new(config, cluster, records, all, NOW);
    let views = config.clusters().iter().zip(contents).map(view).collect();
    Fleet::new(config, NOW, Zone::utc(), views, Vec::new())
}

/// `home place heading phase [alert] | each loan's destination, phase and end in minutes`
fn summary(fleet: &Fleet<'_>) -> String {
    let node = fleet.nodes().next().unwrap();
    let places =
        [&node.home, &node.place, &node.heading].map(|it| it.as_ref().map_or("-", Feature::as_str));
    let alert = node.alert.map_or(String::new(), |alert| format!(" {alert}"));
    let loans = node.loans.iter().map(|loan| {
        let end =
            loan.end.map_or("never".into(), |end| ((end.epoch() - NOW.epoch()) / 60).to_string());
        format!(" | {} {} {end}", loan.to, loan.phase)
    });
    format!("{} {}{alert}{}", places.join(" "), node.phase, loans.collect::<String>())
}

#[track_caller]
fn reads(contents: Contents, expected: &str) {
    assert_eq!(summary(&fleet(&config(""), contents)), expected);
}

fn at(record: NodeRecord, reservations: &[Reservation]) -> (Vec<NodeRecord>, Vec<Reservation>) {
    (vec![record], reservations.to_vec())
}

const NOTHING: (Vec<NodeRecord>, Vec<Reservation>) = (Vec::new(), Vec::new());

#[test]
fn a_loan_is_followed_through_every_phase() {
    let (idle, note) = (record("n1", "main", "IDLE"), [asking("n1", "xyz", -1, Some(60))]);
    let leaving = drained(record("n1", "main", "MIXED"), "flurm: leaving for xyz in online", -1);
    let (left, there) = (parked("n1", "main", "xyz", -1), record("n1", "xyz", "IDLE"));
    let arriving = drained(there.clone(), "flurm: arriving", 0);
    let (home, due) = (|| at(left.clone(), &note), [back("n1", "main", 0)]);

    reads([at(idle.clone(), &[]), NOTHING, NOTHING], "main main - home");
    reads([at(idle.clone(), &note), NOTHING, NOTHING], "main main - booked | xyz booked 60");
    reads([at(leaving, &note), NOTHING, NOTHING], "main main xyz draining | xyz draining 60");
    for online in [NOTHING, at(arriving, &[]), at(record("n1", "xyz", "IDLE+DRAIN"), &[])] {
        reads([home(), online, NOTHING], "main - xyz in transit | xyz in transit 60");
    }
    reads(
        [home(), at(there.clone(), &[back("n1", "main", 90)]), NOTHING],
        "main xyz - lent | xyz lent 90",
    );
    reads([home(), at(there.clone(), &[]), NOTHING], "main xyz - lent | xyz lent 60");
    reads([home(), at(there, &due), NOTHING], "main xyz main returning | xyz returning 0");
    let gone = || at(parked("n1", "xyz", "main", 0), &due);
    reads([at(left.clone(), &[]), gone(), NOTHING], "main - main returning | xyz returning 0");
    reads([at(idle, &[]), gone(), NOTHING], "main main - home");
}

#[test]
fn a_booking_that_waits_for_the_return_is_not_the_note() {
    let home = at(parked("n1", "main", "xyz", -60), &[asking("n1", "beam", -1, Some(60))]);
    let online = at(record("n1", "xyz", "MIXED"), &[back("n1", "main", -1)]);
    reads([home, online, NOTHING], "main xyz main returning | xyz returning -1 | beam booked 60");
}

#[test]
fn a_node_that_is_lent_on_keeps_its_home() {
    let home = || at(parked("n1", "main", "xyz", -60), &[asking("n1", "xyz", -60, Some(60))]);
    let onward = [back("n1", "main", 60), asking("n1", "extra", -1, Some(30))];
    let online = || at(parked("n1", "xyz", "extra", -1), &onward);
    reads([home(), online(), NOTHING], "main - extra in transit | extra in transit 30");
    let spare = at(record("n1", "extra", "IDLE"), &[back("n1", "main", 30)]);
    reads([home(), online(), spare], "main extra - lent | extra lent 30");
}

#[test]
fn a_loan_inside_one_cluster_has_no_note() {
    let lent = at(record("n1", "xyz", "IDLE"), &[back("n1", "beam", 60)]);
    reads([NOTHING, lent, NOTHING], "beam xyz - lent | xyz lent 60");
    let moving = at(parked("n1", "beam", "xyz", 0), &[asking("n1", "xyz", 0, Some(60))]);
    reads([NOTHING, moving, NOTHING], "beam - xyz in transit | xyz in transit 60");
}

#[test]
fn a_record_left_by_a_permanent_move_is_no_home() {
    let old = at(parked("n1", "main", "xyz", -1), &[asking("n1", "xyz", -1, None)]);
    reads([old, at(record("n1", "xyz", "IDLE"), &[]), NOTHING], "xyz xyz - home");
}

#[test]
fn only_what_a_person_must_cure_is_overdue() {
    let old = [asking("n1", "xyz", -45, Some(60))];
    let leaving =
        |state| drained(record("n1", "main", state), "flurm: leaving for xyz in online", -45);
    let mut blocked = leaving("IDLE");
    blocked.extra = Some("flurm: waiting: online is full".into());
    let cases = [
        (leaving("ALLOCATED"), None, "jobs are still running"),
        (blocked, Some(Alert::Overdue), "online is full"),
        (
            leaving("IDLE+NOT_RESPONDING"),
            Some(Alert::Overdue),
            "it has not answered its controller yet",
        ),
        (record("n1", "main", "IDLE"), Some(Alert::Overdue), "its agent has not begun the move"),
        (parked("n1", "main", "xyz", -19), None, "it has not registered for xyz yet"),
        (
            parked("n1", "main", "xyz", -21),
            Some(Alert::Overdue),
            "it has not registered for xyz yet",
        ),
    ];
    let config = config("");
    for (record, alert, reason) in cases {
        let fleet = fleet(&config, [at(record, &old), NOTHING, NOTHING]);
        let node = fleet.nodes().next().unwrap();
        assert_eq!((node.alert, node.reason.as_deref()), (alert, Some(reason)));
    }
    // Even when its trigger has long run out, the record says where it was going.
    reads(
        [at(parked("n1", "main", "xyz", -900), &[]), NOTHING, NOTHING],
        "main - xyz in transit overdue",
    );
}

#[test]
fn a_wait_for_a_lent_node_succeeds_only_if_a_job_can_start() {
    let config = config("");
    let lent = |record| {
        let home = at(parked("n1", "main", "xyz", -60), &[asking("n1", "xyz", -60, Some(60))]);
        fleet(&config, [home, at(record, &[back("n1", "main", 60)]), NOTHING])
    };
    let state = |state| record("n1", "xyz", state);
    let since = |it, reason: &str, minute| NodeRecord {
        reason: Some(reason.into()),
        reason_time: Some(minutes(minute)),
        ..state(it)
    };
    let cases = [
        (state("IDLE"), "Reached", 0),
        (state("IDLE+POWERED_DOWN+NOT_RESPONDING"), "Reached", 0),
        (state("IDLE+NOT_RESPONDING"), "Pending", 0),
        (since("DOWN", "Not responding", -10), "Pending", 1),
        (since("DOWN", "Not responding", -11), "Stuck", 1),
        (since("IDLE+DRAIN+INVALID_REG", "Low RealMemory", 0), "Stuck", 1),
        (since("MIXED+DRAIN+REBOOT_REQUESTED", "Reboot ASAP", -30), "Pending", 0),
        (since("DOWN+REBOOT_ISSUED", "reboot requested : reboot issued", -10), "Pending", 0),
        (since("DOWN+REBOOT_ISSUED", "reboot requested : reboot issued", -11), "Stuck", 1),
    ];
    for (record, expected, alarms) in cases {
        let fleet = lent(record.clone());
        let progress = Goal::arrival(fleet.loans().next().unwrap()).progress(&fleet);
        assert!(format!("{progress:?}").starts_with(expected), "{record:?}: {progress:?}");
        let alert = fleet.nodes().next().unwrap().alert;
        let is_broken = alarms == 1 || record.state[..2] == ["IDLE", "NOT_RESPONDING"];
        assert_eq!(alert, is_broken.then_some(Alert::Broken), "{record:?}");
        assert_eq!(fleet.alarms().count(), alarms, "{record:?}");
    }
}

#[test]
fn a_broken_node_with_no_loan_is_the_sites_affair() {
    let broken = drained(record("n1", "main", "IDLE"), "bad DIMM", 0);
    reads([at(broken, &[]), NOTHING, NOTHING], "main main - home");
}

#[test]
fn a_permanent_move_is_awaited_between_its_arrival_and_the_first_ping() {
    let config = config("");
    let booked = at(record("n1", "main", "IDLE"), &[asking("n1", "xyz", 0, None)]);
    let goal = Goal::arrival(fleet(&config, [booked, NOTHING, NOTHING]).loans().next().unwrap());
    let progress = |state| {
        goal.progress(&fleet(&config, [NOTHING, at(record("n1", "xyz", state), &[]), NOTHING]))
    };
    assert!(matches!(progress("IDLE+NOT_RESPONDING"), Progress::Pending(_)));
    assert!(progress("IDLE").is_reached());
}

#[test]
fn a_failed_move_ends_the_wait_for_it() {
    let config = config("");
    let goal = {
        let booked = at(record("n1", "main", "IDLE"), &[asking("n1", "xyz", 0, Some(60))]);
        Goal::arrival(fleet(&config, [booked, NOTHING, NOTHING]).loans().next().unwrap())
    };
    let mut home = record("n1", "main", "IDLE");
    let progress = |record| goal.progress(&fleet(&config, [at(record, &[]), NOTHING, NOTHING]));
    assert_eq!(progress(home.clone()), Progress::Stuck("its booking is gone".into()));
    home.comment = Some("flurm: failed: could not open in xyz".into());
    assert_eq!(progress(home), Progress::Stuck("failed: could not open in xyz".into()));
}
