use super::*;
use crate::Span;
use crate::booking::Amendment;
use crate::slurm::JobRun;

fn a_week(toml: &str) -> Facility {
    let mut it = Facility::new(toml);
    it.book("run", "2", at(60), 300);
    it.book("dropped", "1", at(60), 300);
    assert_eq!(it.pass(0), "booked n3, booked n[1-2]");
    it.site.amend("n3", Amendment::Cancel).unwrap();
    assert_eq!(it.pass(1), "cancelled n3");
    assert_eq!(it.after_moves(60), "arrived n[1-2]");
    assert_eq!(it.pass(240), "ends_soon n[1-2]");
    it.site.amend("n1", Amendment::ExtendBy(Span::from_secs(7200))).unwrap();
    assert_eq!(it.pass(241), "changed n1");
    assert_eq!(it.after_moves(300), "ended n2, left n2, returned n2");
    assert_eq!(it.pass(360), "ends_soon n1");
    it
}

#[test]
fn each_event_is_told_until_the_hook_has_taken_it() {
    assert_eq!(a_week("").ledger.untold(), []);
    let Facility { mut ledger, log, .. } = a_week("[balance]\nhook = ['/bin/true']");
    let mut ids = Vec::from_iter(ledger.untold().iter().map(|event| event.id.clone()));
    assert_eq!(ids.len(), log.len());
    ledger.apply(&Entry::Told(ids.remove(1)));
    assert!(ledger.untold().iter().map(|event| &event.id).eq(&ids));
}

/// A stored format: add a line for what is new, and change none.
#[test]
fn the_first_version_of_the_log_is_read_and_written_alike() {
    let it = a_week("");
    let stored = include_str!("../../../tests/golden/events-1.jsonl").lines();
    let stored: Vec<Entry> = stored.map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(
        stored,
        it.log,
        "{}",
        Vec::from_iter(it.log.iter().map(|it| serde_json::to_string(it).unwrap())).join("\n")
    );
    let mut replayed = Ledger::default();
    stored.iter().for_each(|entry| replayed.apply(entry));
    assert_eq!(replayed, it.ledger);
}

#[test]
fn a_lost_log_loses_no_booking() {
    let mut it = a_week("");
    let bookings = it.site.bookings();
    it.ledger = Ledger::default();
    assert_eq!(it.pass(361), "booked n1, arrived n1, ends_soon n1");
    assert_eq!(it.site.bookings(), bookings);
}

#[test]
fn usage_counts_each_second_of_a_stay_once() {
    let mut it = a_week("");
    let usage = |it: &Facility, from, until, by: &[Grouping]| {
        let mut stays = Stays::new(minutes(from)..minutes(until));
        it.log.iter().for_each(|entry| stays.apply(entry));
        let rows =
            UsageRow::of(&stays.finish(&it.site.config, &it.site, |error| panic!("{error}")), by);
        Vec::from_iter(
            rows.into_iter().map(|row| (row.booking, row.nodes, row.node_hours, row.used)),
        )
    };
    assert_eq!(usage(&it, 0, 360, &[Grouping::Booking]), [(Some("run".into()), 2, 9.0, None)]);
    assert_eq!(usage(&it, 0, 60, &[]), []);

    let run = |start, end: Option<i64>| {
        JobRun::new(vec!["n1".parse().unwrap()], minutes(start), end.map(minutes))
    };
    it.site.runs = Some(vec![run(0, Some(250)), run(245, Some(270)), run(330, None)]);
    assert_eq!(usage(&it, 240, 360, &[]), [(None, 2, 3.0, Some(1.0 / 3.0))]);
}
