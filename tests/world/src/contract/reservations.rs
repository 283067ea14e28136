//! Triggers, return triggers and slots.

use flurm_core::slurm::Change::*;
use flurm_core::slurm::Reservation;
use flurm_core::{Span, Timestamp, trigger};

use super::{Site, checks};

const HOUR: Span = Span::from_secs(3600);

checks![
    a_loan_is_exclusive_and_a_return_is_not,
    a_return_trigger_moves_until_it_has_begun,
    a_trigger_keeps_its_start_whatever_becomes_of_its_node,
    a_slot_is_a_lock_beside_the_trigger,
    deleting_a_record_purges_its_future_reservations,
];

impl Site<'_> {
    fn trigger(&self, name: &str, start: Timestamp, end: Option<Timestamp>) -> Reservation {
        trigger::reservation(name.into(), self.node(), start, end)
    }

    #[track_caller]
    fn reservation(&self, name: &str) -> Reservation {
        self.reservations().into_iter().find(|it| it.name == name).unwrap()
    }
}

fn a_loan_is_exclusive_and_a_return_is_not(site: &Site<'_>) {
    let start = site.after(3600);
    let mut loan = site.trigger("loan", start, Some(start + HOUR));
    loan.comment = Some("by alice".into());
    site.accepts(CreateReservation(loan.clone()));
    loan.comment.take_if(|_| site.is_old());
    assert_eq!(site.reservations(), [loan]);

    site.refuses(CreateReservation(site.trigger("clash", start, Some(start + HOUR))));
    site.refuses(CreateReservation(site.trigger("loan", start, None)));
    site.accepts(CreateReservation(site.trigger("back", start, None)));
    site.accepts(CreateReservation(site.trigger("next", start + HOUR, Some(start + HOUR + HOUR))));
    site.refuses(SetReservationEnd("loan".into(), start + HOUR + Span::from_secs(1)));

    site.refuses(CreateReservation(site.trigger("stale", start - HOUR - HOUR, None)));
    site.refuses(DeleteReservation("none".into()));
    site.refuses(MoveReservation("none".into(), start));
}

fn a_return_trigger_moves_until_it_has_begun(site: &Site<'_>) {
    let stands_at = |start| {
        let back = site.reservation("back");
        assert_eq!((back.start, back.end), (start, Some(start + Span::YEAR)));
        assert!(back.overlaps && back.is_endless());
    };
    let until = site.after(3600);
    site.accepts(CreateReservation(site.trigger("back", until, None)));
    stands_at(until);
    site.accepts(MoveReservation("back".into(), until + HOUR));
    stands_at(until + HOUR);

    // A command's "now" has passed by the time that it reaches the controller.
    let now = site.bench.now() - Span::from_secs(2);
    site.accepts(MoveReservation("back".into(), now));
    let begun = site.reservation("back");
    assert!(
        now <= begun.start && begun.start <= site.bench.now() && begun.is_endless(),
        "{begun:?}"
    );
    site.refuses(MoveReservation("back".into(), until));
}

/// The agent knows a trigger that it has followed by its name and its start.
fn a_trigger_keeps_its_start_whatever_becomes_of_its_node(site: &Site<'_>) {
    let asked = site.bench.now() - Span::from_secs(2);
    site.accepts(CreateReservation(site.trigger("note", asked, Some(asked + HOUR))));
    let mut note = site.reservation("note");
    assert!(asked <= note.start && note.end == Some(asked + HOUR), "{note:?}");
    site.wait_until("it has begun", || site.bench.now() > note.start);

    site.park("flurm: away");
    assert_eq!(site.reservation("note"), note, "after parking");
    for end in [asked + HOUR + HOUR, asked + HOUR] {
        site.accepts(SetReservationEnd("note".into(), end));
        note.end = Some(end);
        assert_eq!(site.reservation("note"), note, "after a new end");
    }
    site.accepts(CreatePlaceholder("other".parse().unwrap()));
    site.accepts(DeleteNode("other".parse().unwrap()));
    assert_eq!(site.reservation("note"), note, "after another node came and went");
    site.bench.restart_controller();
    assert_eq!(site.reservation("note"), note, "after a restart");
    site.register("xyz");
    site.accepts(Resume(site.node()));
    assert_eq!(site.reservation("note"), note, "after the node's return");
}

fn a_slot_is_a_lock_beside_the_trigger(site: &Site<'_>) {
    let now = site.bench.now();
    site.accepts(CreateReservation(site.trigger("loan", now, Some(now + HOUR))));
    let mut slot = site.trigger("flurm-slot-0", now, Some(now + Span::from_secs(60)));
    slot.overlaps = true;
    site.accepts(CreateReservation(slot.clone()));
    site.refuses(CreateReservation(slot.clone()));
    let held = site.reservation("flurm-slot-0");
    assert_eq!((held.nodes, held.end), (slot.nodes.clone(), slot.end));

    site.park("flurm: away");
    site.accepts(DeleteReservation(slot.name.clone()));
    site.accepts(CreateReservation(slot.clone()));

    // What tidying does, with no pause between.
    site.accepts(DeleteReservation(slot.name));
    site.accepts(DeleteReservation("loan".into()));
    site.accepts(DeleteNode(site.node()));
}

fn deleting_a_record_purges_its_future_reservations(site: &Site<'_>) {
    site.park("flurm: away");
    let later = site.trigger("later", site.after(3600), Some(site.after(7200)));
    site.accepts(CreateReservation(later.clone()));
    site.accepts(DeleteNode(site.node()));
    assert_eq!(site.find(&site.node), None);
    site.bench.restart_controller();
    assert_eq!(site.reservations(), []);
    site.refuses(CreateReservation(later));
}
