//! Schedules, revisions, and what is free.

use super::*;

pub(super) fn row(name: &str, nodes: &str, start: i64, end: i64) -> Request {
    let request = nodes.parse().map_or_else(|_| named(nodes, "xyz"), any);
    Request {
        name: Some(name.into()),
        start: Start::At(minutes(start)),
        end: End::At(minutes(end)),
        ..request
    }
}

impl Site {
    /// What it adds, changes and cancels, or else each row at fault.
    pub(super) fn apply_rows(&self, rows: &[Request], prune: Prune) -> Result<String, String> {
        let mut faults = Vec::new();
        let plan = self.at_desk(|desk| {
            let mut draft = desk.draft();
            faults = draft.make_match(rows, &prune)?.err().unwrap_or_default();
            desk.commit(draft)
        })?;
        let changes = plan.bookings.iter().map(|it| format!("{} {}", it.action(), it.name()));
        match Vec::from_iter(faults.iter().map(|(at, error)| format!("{at}: {error}"))) {
            faults if faults.is_empty() => Ok(Vec::from_iter(changes).join(", ")),
            faults => Err(faults.join("\n")),
        }
    }

    #[track_caller]
    pub(super) fn applies(&self, rows: &[Request], changes: &str, bookings: &[&str]) {
        assert_eq!(self.apply_rows(rows, Prune::All).as_deref(), Ok(changes));
        assert_eq!(self.bookings(), bookings);
        let writes = self.writes.get();
        assert_eq!(self.apply_rows(rows, Prune::All).as_deref(), Ok(""));
        assert_eq!(self.writes.get(), writes);
    }

    fn revise(&self, name: &str, revision: Revision) -> Result<Vec<String>, String> {
        let selection = Selection { booking: Some(name.into()), ..Selection::default() };
        let revise = |desk: Desk<'_>| {
            let mut draft = desk.draft();
            draft.revise(&selection, &revision)?;
            desk.commit(draft)
        };
        self.at_desk(revise).map(|_| self.bookings())
    }
}

#[test]
fn bookings_follow_the_schedule_and_keep_their_nodes() {
    for release in ["22.05.8", "24.11.5"] {
        let site = Site { release, ..Site::new("") };
        let noted = |request| Request { note: Some("cold".into()), ..request };
        let first =
            [noted(row("a", "3", 60, 120)), row("b", "n4", 60, 120), row("c", "4", 120, 180)];
        site.applies(
            &first,
            "add a, add b, add c",
            &["a n[1-3] 60..120", "b n4 60..120", "c n[1-4] 120..180"],
        );
        // Each of the two needs the other's time.
        let swapped =
            [noted(row("A", "3", 120, 180)), row("c", "4", 60, 120), row("over", "4", -90, -30)];
        site.applies(
            &swapped,
            "change a, change c, cancel b",
            &["a n[1-3] 120..180", "c n[1-4] 60..120"],
        );
        let named_later = [row("a", "2", 120, 180), row("d", "n1", 130, 140)];
        site.applies(
            &named_later,
            "change a, add d, cancel c",
            &["a n[2-3] 120..180", "d n1 130..140"],
        );
    }
}

#[test]
fn a_schedule_with_faults_changes_nothing_and_names_them_all() {
    let site = Site::new("[policy.xyz]\nmax_duration = '2h'");
    site.applies(&[row("a", "2", 60, 120)], "add a", &["a n[1-2] 60..120"]);
    let before = site.reservations_now();
    let rows = [
        row("b", "5", 0, 60),
        row("fine", "1", 0, 60),
        row("c", "1", 60, 30),
        row("FINE", "1", 200, 260),
        row("d", "1", 300, 500),
        row("on-demand-xyz", "1", 0, 60),
    ];
    let faults = site.apply_rows(&rows, Prune::All).unwrap_err();
    for words in [
        "0: only 4 of the 5",
        "2: the end",
        "3: the name 'FINE' is there twice",
        "4: a loan",
        "5: names",
    ] {
        assert!(faults.contains(words), "{words}: {faults}");
    }
    assert!(!faults.contains("\n1: "), "{faults}");
    assert_eq!(site.reservations_now(), before);
}

#[test]
fn a_booking_that_has_begun_keeps_its_nodes_where_they_are() {
    let mut site = Site::new("");
    site.applies(
        &[row("a", "3", -5, 60), row("b", "2", 90, 120)],
        "add a, add b",
        &["a n[1-3] 0..60", "b n[1,4] 90..120"],
    );
    site.let_nodes_move();
    site.now = minutes(10);
    site.edit("n3", |_| record("n3", "xyz", "ALLOCATED"));
    // The node with a job stays, and the later booking makes way.
    site.applies(
        &[row("a", "2", -5, 100), row("b", "2", 90, 120)],
        "change a, change b",
        &["a n[1,3] 0..100", "b n[2,4] 90..120"],
    );
    site.applies(&[row("a", "3", 0, 30)], "change a, cancel b", &["a n[1,3-4] 0..30"]);
    site.applies(&[row("a", "3", 0, 9)], "cancel a", &[]);
}

#[test]
fn a_slip_of_the_pen_loses_nothing() {
    let site = Site::new("");
    site.book(&Request { note: Some("cold".into()), ..row("a", "2", 60, 120) }).unwrap();
    assert_eq!(site.apply_rows(&[row("a", "2", 60, 120)], Prune::All).unwrap(), "");
    assert_refused(site.apply_rows(&[row("a", "2", -120, -60)], Prune::Nothing), "has passed");
    let namesake = Request { to: "beam".parse().unwrap(), ..row("a", "1", 0, 60) };
    assert_refused(
        site.apply_rows(&[namesake], Prune::Of("beam".parse().unwrap())),
        "a booking for xyz",
    );
    let last_year = Revision { start: Some(Start::At(minutes(-9999))), ..Revision::default() };
    assert_refused(site.revise("a", last_year), "has passed");
    site.amend("n1", Amendment::ExtendBy(HOUR)).unwrap();
    assert_refused(
        site.revise("a", Revision { shift: 60, ..Revision::default() }),
        "different ends",
    );
}

#[test]
fn of_two_bookings_that_take_one_name_at_once_one_steps_back() {
    let site = Site::new("");
    let theirs =
        Reservation { name: "flurm_beam_@a@_0".into(), ..asking("n4", "beam", 600, Some(700)) };
    site.rival.replace(Some(theirs));
    assert_refused(site.book(&row("a", "1", 0, 60)), "a booking called 'a' already");
    assert_eq!(site.bookings(), ["a n4 600..700"]);
}

#[test]
fn pruning_spares_what_is_not_the_schedules() {
    let site = Site::new("[policy.xyz]\ngroups = ['g']\n[policy.beam]\ngroups = ['h']");
    site.book(&any(1)).unwrap();
    site.book(&Request { name: Some("theirs".into()), ..named("n2", "beam") }).unwrap();
    site.book(&row("mine", "n3", 0, 60)).unwrap();
    assert_refused(site.book(&row("Mine", "n4", 0, 60)), "a booking called 'mine' already");
    let site = site.asked_by("alice", "g");
    assert_refused(
        site.apply_rows(&[row("theirs", "1", 0, 60)], Prune::All),
        "that takes the group h",
    );
    assert_eq!(site.apply_rows(&[], Prune::Nothing).unwrap(), "");
    assert_eq!(site.apply_rows(&[], Prune::Of("beam".parse().unwrap())).unwrap(), "");
    assert_eq!(site.apply_rows(&[], Prune::All).unwrap(), "cancel mine");
}

#[test]
fn a_promise_to_be_ready_is_applied_once_and_keeps_others_away() {
    for release in ["22.05.8", "24.11.5"] {
        let mut site = Site { release, ..Site::new("") };
        let rows = [Request { start: Start::ReadyBy(minutes(60)), ..row("a", "n1", 0, 120) }];
        site.applies(&rows, "add a", &["a n1 50..120"]);
        assert_eq!(site.book(&row("b", "n1", 0, 45)).is_err(), release != "22.05.8");
        site.now = minutes(55);
        site.let_nodes_move();
        assert_eq!(site.apply_rows(&rows, Prune::Nothing).unwrap(), "");
    }
}

#[test]
fn a_revision_changes_only_what_it_names() {
    let gpu = |name| NodeRecord { gres: vec!["gpu:2".into()], ..record(name, "main", "IDLE") };
    let site = Site::new("").with_record(gpu("n2")).with_record(gpu("n4")).with_record(gpu("n5"));
    let request = Request {
        gres: vec!["gpu".parse().unwrap()],
        note: Some("cold".into()),
        ..row("a", "1", 60, 120)
    };
    site.book(&request).unwrap();
    let revise = |revision| site.revise("a", revision).map(|all| all.concat());
    let same = Revision::default;
    assert_eq!(revise(Revision { count: Some(2), ..same() }).unwrap(), "a n[2,4] 60..120");
    assert_eq!(revise(Revision { shift: 1800, ..same() }).unwrap(), "a n[2,4] 90..150");
    assert_eq!(
        revise(Revision { length: Some(Span::from_secs(600)), ..same() }).unwrap(),
        "a n[2,4] 90..100"
    );
    let replace = |node| Revision { replace: of_nodes(node).nodes.unwrap(), ..same() };
    assert_eq!(revise(replace("n2")).unwrap(), "a n[4-5] 90..100");
    assert_refused(revise(replace("n1")), "n1 is not in the booking");
    assert_refused(revise(Revision { count: Some(4), shift: 60, ..same() }), "lacks gpu");
    assert_refused(
        revise(Revision { start: Some(Start::At(minutes(100))), ..same() }),
        "not after the start",
    );
    let comments =
        || Vec::from_iter(site.reservations_now()[0].iter().map(|it| it.comment.clone().unwrap()));
    assert_eq!(comments(), ["requested by root, any node; note: cold"; 2]);
    assert_eq!(
        revise(Revision { note: Some(String::new()), ..same() }).unwrap(),
        "a n[4-5] 90..100"
    );
    assert_eq!(comments(), ["requested by root, any node"; 2]);
}

#[test]
fn free_nodes_are_counted_within_the_policy_and_found_later() {
    let site = Site::new("[policy.beam]\nmax_nodes = 1");
    site.applies(
        &[row("a", "3", 0, 90), row("b", "2", 120, 180)],
        "add a, add b",
        &["a n[1-3] 0..90", "b n[1,4] 120..180"],
    );
    let zone = Zone::utc();
    let mut draft = Desk::new(&site.config, &zone, &site, &site, &site.requester).draft();
    let mut most = |request| hostlist::fold(&draft.most_free(&request).unwrap().nodes);
    assert_eq!(most(any(1)), "n4");
    assert_eq!(most(from(Start::At(minutes(100)), any(1))), "n[2-3]");
    assert_eq!(
        most(Request { to: "beam".parse().unwrap(), ..from(Start::At(minutes(200)), any(1)) }),
        "n2"
    );
    let mut next = |count| draft.next_free(&any(count)).map(|it| it.start).ok();
    assert_eq!(
        [1, 2, 3, 5].map(&mut next),
        [Some(NOW), Some(minutes(90)), Some(minutes(180)), None]
    );
}

pub(super) fn schedules() -> impl Strategy<Value = Vec<Request>> {
    let nodes = prop::sample::select(vec!["1", "2", "3", "n1", "n[2-3]"]);
    prop::collection::btree_map("[a-e]", (nodes, 1..8_i64, 1..4_i64), 0..5).prop_map(|rows| {
        let to_row = |(name, (nodes, start, length)): (String, _)| {
            row(&name, nodes, start * 30, start * 30 + length * 30)
        };
        rows.into_iter().map(to_row).collect()
    })
}

proptest! {
    #[test]
    fn a_schedule_is_applied_whole_or_not_at_all(old in schedules(), new in schedules(), refused in 0..30_usize) {
        let site = Site::new("");
        drop(site.apply_rows(&old, Prune::All));
        let before = site.bookings();
        site.fault.set(Some((site.writes.get() + refused, Fault::Refuses)));
        if site.apply_rows(&new, Prune::All).is_err() {
            prop_assert_eq!(site.bookings(), before);
            return Ok(());
        }
        prop_assert_eq!(site.apply_rows(&new, Prune::All), Ok(String::new()));
        let loans: usize = new.iter().map(Request::count).sum();
        prop_assert_eq!((site.bookings().len(), site.reservations_now()[0].len()), (new.len(), loans));
    }
}
