use super::*;
use crate::booking::tests::Fault;
use crate::fleet::tests::parked;
use crate::slurm::{Job, NodeRecord};

#[test]
fn a_node_that_breaks_is_replaced_before_its_loan_and_during_it() {
    for release in ["22.05.8", "24.11.5"] {
        let mut it = Facility::of(Site { release, ..Site::new("") });
        it.book("run", "2", at(60), 600);
        assert_eq!(it.pass(0), "booked n[1-2]");
        it.break_down("n1");
        assert_eq!(it.pass(1), "broken n1, replaced n3");
        assert_eq!(it.after_moves(60), "arrived n[2-3]");
        it.break_down("n2");
        assert_eq!(it.pass(70), "broken n2, replaced n4");
        assert_eq!(it.after_moves(71), "left n2, returned n2, arrived n4");
        assert_eq!(it.site.bookings(), ["run n[3-4] 60..600"]);

        it.break_down("n3");
        assert_eq!(it.pass(80), "broken n3");
        it.site.edit("n1", |_| record("n1", "main", "IDLE"));
        assert_eq!(it.pass(81), "cleared n1, replaced n1");
    }
}

#[test]
fn a_node_that_was_asked_for_by_name_is_only_reported() {
    let mut it = Facility::new("");
    it.book("run", "n1", at(60), 600);
    it.break_down("n1");
    assert_eq!(it.pass(0), "booked n1, broken n1");
    assert_eq!(it.site.bookings(), ["run n1 60..600"]);
}

#[test]
fn a_feature_that_breaks_its_nodes_does_not_get_them_all() {
    let mut it = Facility::of(Site::new("").with_record(record("n5", "main", "IDLE")));
    it.book("run", "1", Start::Now, 600);
    for (minute, node) in (0..).step_by(2).zip(["n1", "n2", "n3"]) {
        it.after_moves(minute);
        it.break_down(node);
        it.pass(minute + 1);
    }
    assert_eq!(it.site.bookings(), ["run n3 3..600"]);
    assert!(it.warnings[0].starts_with("xyz gets no more nodes by itself, since n[1-3] broke"));
    it.site.edit("n1", |_| record("n1", "main", "IDLE"));
    assert_eq!(it.pass(9), "cleared n1, replaced n1");
}

#[test]
fn a_node_that_failed_to_arrive_leaves_no_gap() {
    let mut it = Facility::new("");
    it.book("run", "2", Start::Now, 600);
    it.site.edit("n1", |_| parked("n1", "main", "xyz", 0));
    assert_eq!(it.after_moves(0), "booked n[1-2], arrived n2");
    let comment = Some("flurm: failed: could not open in xyz: no mount".into());
    let [home, ..] = it.site.contents.get_mut();
    home.0[0] = NodeRecord { comment, ..record("n1", "main", "IDLE") };
    home.1.remove(0);
    assert_eq!(it.pass(10), "failed n1, replaced n3");
    assert_eq!(it.site.bookings(), ["run n[2-3] 0..600"]);
}

#[test]
fn a_node_that_would_be_late_is_replaced_or_somebody_is_told() {
    let mut it = Facility::new("");
    it.book("run", "3", Start::ReadyBy(minutes(70)), 600);
    let overrun = |node| Job::new(1, hostlist::expand(node).unwrap(), Some(minutes(65)));
    it.site.jobs = vec![overrun("n[1-2]")];
    assert_eq!(it.pass(0), "booked n[1-3], replaced n4, late n2");
    assert_eq!(it.pass(1), "");
}

#[test]
fn a_promised_loan_starts_earlier_when_others_want_the_slots() {
    let mut it = Facility::new("[policy.offline]\nmax_rebooting = 2");
    it.book("first", "2", Start::ReadyBy(minutes(70)), 600);
    it.book("second", "1", at(55), 600);
    assert_eq!(it.pass(0), "booked n[1-2], booked n3, changed n[1-2]");
    assert_eq!(it.site.bookings(), ["first n[1-2] 50..600", "second n3 55..600"]);
}

#[test]
fn a_spare_is_booked_once_although_the_pass_was_cut_off() {
    let mut it = Facility::new("");
    it.book("run", "1", at(60), 600);
    it.break_down("n1");
    let old = it.site.reservations_now()[0][0].clone();
    it.pass(0);
    it.site.contents.get_mut()[0].1.push(old);
    it.pass(1);
    assert_eq!(it.site.bookings(), ["run n2 60..600"]);
}

#[test]
fn a_node_that_is_busy_until_after_the_loan_is_no_spare() {
    let mut it = Facility::new("");
    it.book("run", "1", at(60), 120);
    it.break_down("n1");
    it.site.jobs = vec![Job::new(1, hostlist::expand("n[2-4]").unwrap(), Some(minutes(115)))];
    assert_eq!(it.pass(0), "booked n1, broken n1");
}

#[test]
fn a_write_that_is_refused_is_no_end_of_healing() {
    let mut it = Facility::new("");
    it.book("run", "2", at(60), 120);
    it.pass(0);
    ["n1", "n2"].into_iter().for_each(|node| it.break_down(node));
    it.site.fault.set(Some((it.site.writes.get() + 1, Fault::Refuses)));
    it.pass(1);
    assert_eq!(it.site.bookings(), ["run n[3-4] 60..120"]);
}
