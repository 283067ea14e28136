//! Every kind of reservation that Slurm has, against a booking. No node moves here.

use slurm_lab::{Lab, now};

use super::{Case, assert_line};
use crate::steps::assert_refused;

const HOUR: u64 = 3600;
const DAY: u64 = 24 * HOUR;

pub(super) const CASES: [Case; 15] = [
    ("maint", |lab| holds_a_node(lab, "nodes=n1 flags=maint", 0)),
    ("overlap", |lab| holds_a_node(lab, "nodes=n1 flags=overlap", 0)),
    ("flex and magnetic", |lab| holds_a_node(lab, "nodes=n1 flags=flex,magnetic", 0)),
    ("one core", |lab| holds_a_node(lab, "nodes=n1 corecnt=1", 0)),
    ("replace", |lab| holds_a_node(lab, "nodecnt=1 features=flurm flags=replace", 0)),
    ("hourly", |lab| holds_a_node(lab, "nodes=n1 flags=hourly", 7 * DAY + 5 * HOUR)),
    ("daily", |lab| holds_a_node(lab, "nodes=n1 flags=daily", 8 * DAY)),
    ("weekly", |lab| holds_a_node(lab, "nodes=n1 flags=weekly,maint", 14 * DAY)),
    ("time_float", |lab| holds_a_node(lab, "nodes=n1 flags=time_float", 7 * DAY)),
    ("weekday and weekend", some_days_of_the_week),
    ("between two turns, and licenses", what_holds_nothing_is_passed),
    ("a whole partition or cluster at home", everything_at_home),
    ("at the borrower", at_the_borrower),
    ("made after the booking", made_later),
    ("keep", keep),
];

/// Reserves 20 minutes from an hour on, and returns a time just before that.
fn reserve(cluster: &slurm_lab::Cluster, terms: &str) -> u64 {
    let before = now() + HOUR - 300;
    cluster.reserve("theirs", &format!("starttime=now+3600 duration=20 {terms}"));
    before
}

fn half_hour(which: &str, start: u64) -> String {
    format!("flurm-reserve -p xyz {which} -d 30m --start uts{start}")
}

fn holds_a_node(lab: &Lab, terms: &str, later: u64) {
    let (login, offline) = (lab.login(), lab.offline());
    let start = reserve(&offline, terms) + later;
    let held = offline.only_reservation().nodes;
    login.ok(&half_hour("-n 1", start));
    assert!(offline.reservations().iter().any(|it| it.nodes != held), "{held} was booked");
    assert_refused(&login.fails(&half_hour(&format!("-w {held}"), start)), 1, &[&held, "'theirs'"]);
}

fn some_days_of_the_week(lab: &Lab) {
    let (login, offline) = (lab.login(), lab.offline());
    let noon = |day: &str| login.ok(&format!("date -d '{day} 12:00' +%s")).parse::<u64>().unwrap();
    for (flag, day, other) in [("weekday", "tue", "sat"), ("weekend", "sun", "wed")] {
        let first = noon(day) + 7 * DAY;
        let terms = format!("nodes=n1 starttime=uts{first} duration=20 flags={flag}");
        offline.reserve(flag, &terms);
        let refused = login.fails(&half_hour("-w n1", first + 14 * DAY));
        assert_refused(&refused, 1, &[&format!("'{flag}'")]);
        login.ok(&format!("{} --dry-run", half_hour("-w n1", noon(other) + 21 * DAY)));
        offline.delete_reservation(flag);
    }
}

fn what_holds_nothing_is_passed(lab: &Lab) {
    let start = reserve(&lab.offline(), "nodes=n1 flags=daily") + 7 * DAY + 3 * HOUR;
    let licenses = format!("licenses=tool:1 flags=any_nodes starttime=uts{start} duration=20");
    lab.offline().reserve("licenses", &licenses);
    lab.login().ok(&half_hour("-n 2", start));
}

fn everything_at_home(lab: &Lab) {
    for terms in ["nodes=ALL flags=maint", "nodes=ALL partition=main flags=part_nodes,overlap"] {
        let refused = lab.login().fails(&half_hour("-n 1", reserve(&lab.offline(), terms)));
        assert_refused(&refused, 1, &["n[1-2]: in the reservation 'theirs' of offline"]);
        lab.offline().delete_reservation("theirs");
    }
}

/// The borrower has no record of n1 yet, but these reservations would take it in.
fn at_the_borrower(lab: &Lab) {
    let (login, online) = (lab.login(), lab.online());
    for terms in ["nodes=ALL flags=maint", "nodes=ALL partition=xyz flags=part_nodes"] {
        let start = reserve(&online, terms);
        assert_refused(&login.fails(&half_hour("-w n1", start)), 1, &["'theirs' of online"]);
        login.ok(&format!("{} --dry-run", half_hour("-w n1", start + HOUR)));
        online.delete_reservation("theirs");
    }
    // One for the borrower's own users is what the nodes are wanted for.
    let start = reserve(&online, "nodes=ALL partition=xyz flags=part_nodes");
    online.scontrol("update reservationname=theirs users=alice");
    let booked = login.run(&half_hour("-w n1", start));
    assert!(booked.succeeded() && booked.stderr.contains("'theirs' of online"), "{booked}");
}

fn made_later(lab: &Lab) {
    let login = lab.login();
    login.ok(&half_hour("-w n1", now() + HOUR));
    reserve(&lab.offline(), "nodes=n1 flags=maint");
    assert_line(&login.fails("flurm-status --check"), &["n1", "BLOCKED", "'theirs'"]);
}

fn keep(lab: &Lab) {
    let start = reserve(&lab.offline(), "nodes=n1 flags=maint");
    lab.login().ok(&half_hour("-w n1", start - 2000));
    assert_refused(&lab.login().fails("flurm-reserve keep -w n1"), 1, &["'theirs'"]);
}
