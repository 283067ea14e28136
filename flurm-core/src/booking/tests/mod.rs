mod schedule;
mod site;
mod twins;

use proptest::prelude::*;
pub(crate) use site::{Fault, Site};

use super::*;
use crate::fleet::tests::{NOW, asking, back, drained, minutes, parked, record};
use crate::slurm::{NodeRecord, Reservation};
use crate::{Span, Zone, hostlist};

const HOUR: Span = Span::from_secs(3600);

fn any(count: usize) -> Request {
    let wanted = Wanted::Any(count, vec!["main".parse().unwrap()]);
    Request::new("xyz".parse().unwrap(), wanted, End::After(HOUR))
}

fn named(nodes: &str, to: &str) -> Request {
    Request::new(
        to.parse().unwrap(),
        Wanted::Named(hostlist::expand(nodes).unwrap()),
        End::After(HOUR),
    )
}

fn onward(nodes: &str, to: &str) -> Request {
    Request { cuts_short: true, ..named(nodes, to) }
}

fn from(start: Start, request: Request) -> Request {
    Request { start, ..request }
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, String>, words: &str) {
    assert!(result.as_ref().is_err_and(|error| error.contains(words)), "{result:?}");
}

#[test]
fn each_node_that_does_not_qualify_says_why() {
    let mut fixed = record("n5", "main", "IDLE");
    fixed.state.pop();
    fixed.features.pop();
    let course = Reservation::new(
        "course".into(),
        vec!["n3".parse().unwrap()],
        minutes(30),
        Some(minutes(90)),
    );
    let site = Site::new("")
        .with_loan("n1", 60)
        .with_record(drained(record("n2", "main", "IDLE"), "bad\x1b disk", 0))
        .with_reservation(course)
        .with_record(fixed);
    assert_eq!(
        site.book(&any(2)).unwrap_err(),
        "only 1 of the 2 nodes asked for can be booked; nothing was booked\n  \
         n2: drained: bad  disk\n  \
         n3: in the reservation 'course' of offline from Thu 2027-03-04 00:30 UTC to Thu 2027-03-04 01:30 UTC\n  \
         n1: lent to xyz until Thu 2027-03-04 01:00 UTC\n  \
         n5: not enrolled: add the feature flurm to its NodeName line in slurm.conf, reconfigure, and \
         run flurm-agent install on it"
    );
}

#[test]
fn ready_by_starts_early_and_takes_the_nodes_whose_jobs_end_in_time() {
    let busy = |toml| {
        Site::new(toml).with_job("n1", None).with_job("n2", Some(51)).with_job("n3", Some(50))
    };
    let by_one = |count| from(Start::ReadyBy(minutes(60)), any(count));
    let window = |site: &Site| site.reservations_now()[0].first().map(|it| (it.start, it.end));

    let site = busy("");
    assert_refused(site.book(&by_one(3)), "n2: busy until Thu 2027-03-04 00:51 UTC");
    assert_refused(site.book(&from(Start::ReadyBy(minutes(9)), any(1))), "the move takes 10m");
    assert_eq!(site.book(&by_one(2)).unwrap(), "n[3-4]");
    assert_eq!(window(&site), Some((minutes(50), Some(minutes(120)))));

    let site = busy("[policy.xyz]\nrequeue_after = '15m'\n[policy.offline]\nmax_rebooting = 3");
    assert_eq!(site.book(&by_one(4)).unwrap(), "n[1-4]");
    assert_eq!(window(&site), Some((minutes(60 - 2 * 10 - 15), Some(minutes(120)))));
}

#[test]
fn a_lent_node_is_booked_where_it_will_be() {
    let cluster = |start| {
        let site = Site::new("").with_loan("n1", 60);
        let plan = site.at_desk(|desk| desk.plan(&from(start, onward("n1", "extra"))))?;
        Ok(plan.changes().map(|(cluster, _)| cluster.to_string()).collect::<String>())
    };
    assert_eq!(cluster(Start::At(minutes(59))).unwrap(), "online");
    assert_eq!(cluster(Start::At(minutes(60))).unwrap(), "offline");
    assert_eq!(cluster(Start::ReadyBy(minutes(80))).unwrap(), "offline");
    assert_refused(cluster(Start::ReadyBy(minutes(79))), "back from another loan only at");
    assert_refused(Site::new("").with_loan("n1", 60).book(&named("n1", "xyz")), "extend");
}

#[test]
fn a_promise_does_not_count_on_a_loan_being_cut_short() {
    let site = Site::new("").with_loan("n1", 240);
    site.book(&from(Start::At(minutes(30)), onward("n1", "extra"))).unwrap();
    let promised = from(Start::ReadyBy(minutes(255)), named("n1", "xyz"));
    assert_refused(site.book(&promised), "back from another loan only at Thu 2027-03-04 04:10");
}

#[test]
fn a_booking_that_lends_a_node_on_is_announced_and_outlives_a_return() {
    let site = Site::new("").with_loan("n1", 60);
    assert_refused(site.book(&named("n1", "extra")), "--cut-short");
    let plan = site.at_desk(|desk| desk.book(&from(Start::At(minutes(30)), onward("n1", "extra"))));
    assert!(
        plan.unwrap()
            .warnings
            .iter()
            .any(|it| it.to_string().starts_with("n1: this ends its loan to xyz"))
    );
    assert_refused(site.amend("n1", Amendment::Return), "booked to go on from here to extra");
}

#[test]
fn an_extension_neither_shortens_a_loan_nor_undoes_a_return() {
    let site = Site::new("").with_loan("n1", 60).with_loan("n2", 60);
    assert_refused(site.amend("n1", Amendment::ExtendTo(minutes(59))), "before the present end");
    site.amend("n2", Amendment::Return).unwrap();
    let all = Selection { feature: Some("xyz".parse().unwrap()), ..Selection::default() };
    let plan = site.at_desk(|desk| desk.amend(&all, Amendment::ExtendBy(HOUR))).unwrap();
    assert_eq!(hostlist::fold(plan.loans.iter().map(|(loan, _)| &loan.node)), "n1");
}

#[test]
fn nobody_takes_a_node_from_another_group() {
    let site = Site::new("[policy.xyz]\ngroups = ['x']\n[policy.beam]\ngroups = ['b']");
    let site = site.with_loan("n1", 60).asked_by("bob", "b");
    assert_refused(site.book(&named("n1", "beam")), "that takes the group x");
    assert_refused(site.amend("n1", Amendment::Return), "that takes the group x");
    assert_refused(site.book(&named("n2", "extra")), "only an administrator");
    assert_refused(site.book(&Request { end: End::Never, ..named("n2", "beam") }), "for good");
    assert_eq!(site.book(&named("n2", "beam")).unwrap(), "n2");
    site.contents.borrow_mut()[1].0.push(record("own", "xyz", "IDLE"));
    assert_refused(site.book(&named("own", "beam")), "at home in xyz");
}

#[test]
fn limits_count_the_nodes_that_are_away_at_one_time() {
    let toml = "[booking]\nadmin_groups = ['adm']\n[policy.xyz]\nmax_nodes = 2\nmax_duration = '3h'\n\
                [policy.offline]\nmin_nodes = 1";
    let mut site =
        Site::new(toml).with_loan("n1", 30).with_reservation(asking("n2", "xyz", 30, Some(90)));
    assert_refused(site.book(&any(2)), "would have 3 on Thu 2027-03-04 00:00 UTC");
    assert_eq!(site.book(&any(1)).unwrap(), "n3");
    assert_refused(site.amend("n1", Amendment::ExtendBy(HOUR)), "max_nodes");
    assert_refused(site.amend("n2", Amendment::ExtendTo(minutes(300))), "max_duration");
    assert_eq!(site.book(&named("n4", "beam")).unwrap(), "n4");
    let last = from(Start::At(minutes(30)), onward("n1", "beam"));
    assert_refused(site.book(&last), "offline must keep 1 working nodes");

    site = site.asked_by("carol", "adm");
    site.requester.ignores_limits = true;
    assert_eq!(site.book(&last).unwrap(), "n1");
}

#[test]
fn a_booking_steps_back_from_a_rival_that_slurm_lets_through() {
    let site = Site::new("");
    site.rival.replace(Some(asking("n1", "beam", 0, None)));
    assert_eq!(site.book(&any(2)).unwrap(), "n[2-3]");
    assert_eq!(site.reservations_now()[0].len(), 3);
}

#[test]
fn returning_twice_spares_the_next_booking() {
    let next = asking("n1", "xyz", 600, Some(700));
    let site = Site::new("").with_reservation(next.clone());
    assert_refused(site.amend("n1", Amendment::Return), "has not begun");

    let site = site.with_loan("n1", 60);
    assert_refused(site.amend("n1", Amendment::Cancel), "choose one with -b");
    for _ in 0..2 {
        site.amend("n1", Amendment::Return).unwrap();
        assert_eq!(
            site.reservations_now(),
            [vec![next.clone()], vec![back("n1", "main", 0)], vec![]]
        );
    }
}

#[test]
fn keeping_a_booking_makes_it_permanent() {
    let site = Site::new("").with_reservation(asking("n1", "xyz", 600, Some(700)));
    for _ in 0..2 {
        site.amend("n1", Amendment::Keep).unwrap();
        let [left, ..] = site.reservations_now();
        assert_eq!(
            left.iter().map(|it| (it.start, it.end)).collect::<Vec<_>>(),
            [(minutes(600), None)]
        );
    }
}

#[test]
fn a_node_that_has_had_trouble_is_taken_last() {
    let mut failed = record("n1", "main", "IDLE");
    failed.comment = Some("flurm: failed: could not open in xyz".into());
    let site = Site::new("").with_record(failed);
    let site = site.with_record(record("n2", "main", "IDLE+REBOOT_REQUESTED"));
    assert_eq!(site.book(&any(2)).unwrap(), "n[3-4]");
    assert_eq!(site.book(&any(2)).unwrap(), "n[1-2]");
}

#[test]
fn a_broken_node_is_replaced_by_a_like_one_and_a_named_one_only_on_request() {
    let with_gpu = |name| NodeRecord { gres: vec!["gpu:2".into()], ..record(name, "main", "IDLE") };
    let site = Site::new("[policy.xyz]\nmax_nodes = 2");
    let site = site.with_record(with_gpu("n1")).with_record(with_gpu("n4"));
    site.book(&any(1)).unwrap();
    site.book(&named("n2", "xyz")).unwrap();
    let site = site.with_record(drained(with_gpu("n1"), "bad DIMM", 0));
    let site = site.with_record(record("n2", "main", "DOWN"));
    let replace = |selection: Selection| {
        site.at_desk(|desk| desk.replace(&selection)).unwrap();
        hostlist::fold(site.reservations_now()[0].iter().flat_map(|it| &it.nodes))
    };
    assert_eq!(replace(Selection::default()), "n[2,4]");
    assert_eq!(replace(Selection::default()), "n[2,4]");
    assert_eq!(
        replace(Selection { feature: "xyz".parse().ok(), ..Selection::default() }),
        "n[3-4]"
    );
}

#[test]
fn no_node_is_lent_from_or_to_where_it_may_be_switched_off_while_drained() {
    let site = |cluster| Site { saves_power: Some(cluster), ..Site::new("").with_loan("n1", 60) };
    for cluster in ["offline", "online"] {
        let refusal = format!("{cluster} may switch a drained node off for good: add DRAIN to");
        assert_refused(site(cluster).book(&any(1)), &refusal);
        site(cluster).amend("n1", Amendment::Return).unwrap();
    }
    assert_eq!(site("spare").book(&any(1)).unwrap(), "n2");
}

fn of_nodes(nodes: &str) -> Selection {
    let nodes = Some(hostlist::expand(nodes).unwrap().into_iter().collect());
    Selection { nodes, ..Selection::default() }
}

#[test]
fn a_caller_can_match_on_why_it_was_refused() {
    let site = Site::new("[policy.xyz]\nmax_nodes = 2").with_loan("n1", 60);
    let zone = Zone::utc();
    let desk = Desk::new(&site.config, &zone, &site, &site, &site.requester);
    assert!(matches!(
        desk.book(&any(2)),
        Err(BookingError::Refused(Refusal::OverMaxNodes { most: 2, count: 3, .. }))
    ));
    let Err(BookingError::Refused(Refusal::TooFewNodes(shortfall))) = desk.book(&any(4)) else {
        panic!("four nodes were not refused as too many")
    };
    assert!(matches!(
        &shortfall.obstacles[..],
        [(_, Obstacle::Clash(Clash::Lent { until, .. }))] if until.timestamp() == minutes(60)
    ));
}

#[test]
fn a_node_in_transit_is_not_kept_before_it_has_arrived() {
    let site = Site::new("").with_record(parked("n1", "main", "xyz", -1));
    let site = site.with_reservation(asking("n1", "xyz", -1, Some(60)));
    site.at_desk(|desk| desk.plan_amendment(&of_nodes("n1"), Amendment::Keep)).unwrap();
    assert_refused(site.amend("n1", Amendment::Keep), "wait for the arrival first");
    assert_eq!(site.writes.get(), 0);
}

#[test]
fn many_requests_cost_one_reading_and_one_more_to_confirm() {
    let site = Site::new("[policy.xyz]\nmax_nodes = 3");
    let done = site.at_desk(|desk| {
        let mut draft = desk.draft();
        for hour in 0..200 {
            let request = from(Start::At(minutes(60 * hour)), any(2));
            draft.book(&request)?;
            let second = draft.book(&request).unwrap_err();
            assert!(matches!(second, BookingError::Refused(Refusal::OverMaxNodes { .. })));
        }
        assert_eq!((site.readings.get(), site.writes.get()), (1, 0));
        desk.commit(draft)
    });
    let loans = done.unwrap().loans;
    let bookings = std::collections::BTreeSet::from_iter(loans.iter().map(|(it, _)| it.booking()));
    assert_eq!((bookings.len(), site.reservations_now()[0].len()), (200, 400));
    assert_eq!(site.readings.get(), 2);
}

#[test]
fn a_draft_that_meets_a_rival_takes_its_bookings_back() {
    let site = Site::new("").with_reservation(asking("n1", "xyz", 0, Some(60)));
    let rival = asking("n3", "beam", 0, None);
    site.rival.replace(Some(rival.clone()));
    let outcome = site.at_desk(|desk| {
        let mut draft = desk.draft();
        draft.amend(&of_nodes("n1"), Amendment::Cancel)?;
        draft.book(&named("n[1-2]", "beam"))?;
        draft.book(&named("n3", "xyz"))?;
        desk.commit(draft)
    });
    assert_refused(outcome.clone(), "n3 is booked for beam");
    assert_refused(outcome, "some changes were made");
    assert_eq!(site.reservations_now()[0], [rival]);
}

#[test]
fn a_draft_does_not_take_its_own_later_change_for_a_rival() {
    let site = Site::new("").with_loan("n1", 60);
    let done = site.at_desk(|desk| {
        let mut draft = desk.draft();
        draft.amend(&of_nodes("n1"), Amendment::ExtendBy(HOUR))?;
        draft.amend(&of_nodes("n1"), Amendment::Keep)?;
        desk.commit(draft)
    });
    let outcomes: Vec<_> = done.unwrap().loans.into_iter().map(|(_, outcome)| outcome).collect();
    assert_eq!(outcomes, [Outcome::Extended, Outcome::Kept]);
}

#[derive(Clone, Debug)]
enum Wish {
    Book(Request),
    Amend(Selection, Amendment),
}

fn wishes() -> impl Strategy<Value = Vec<Wish>> {
    let book = (1..3_usize, 0..4_i64)
        .prop_map(|(count, hour)| Wish::Book(from(Start::At(minutes(60 * hour)), any(count))));
    let amendments =
        vec![Amendment::ExtendBy(HOUR), Amendment::Return, Amendment::Cancel, Amendment::Keep];
    let amend = ("n[1-4]", prop::sample::select(amendments))
        .prop_map(|(node, amendment)| Wish::Amend(of_nodes(&node), amendment));
    prop::collection::vec(prop_oneof![book, amend], 1..8)
}

fn faults() -> impl Strategy<Value = (usize, Fault)> {
    (0..7_usize, prop::sample::select(&[Fault::Refuses, Fault::LosesTheAnswer, Fault::Dies][..]))
}

proptest! {
    #[test]
    fn a_draft_comes_to_the_same_as_its_requests_one_by_one(wishes in wishes()) {
        let site = || Site::new("[policy.xyz]\nmax_nodes = 3").with_loan("n1", 60);
        let (singly, at_once) = (site(), site());
        at_once.at_desk(|desk| {
            let mut draft = desk.draft();
            for wish in &wishes {
                let (made, drafted) = match wish {
                    Wish::Book(it) => (singly.at_desk(|desk| desk.book(it)), draft.book(it)),
                    Wish::Amend(which, how) => {
                        (singly.at_desk(|desk| desk.amend(which, *how)), draft.amend(which, *how))
                    }
                };
                assert_eq!(made.is_ok(), drafted.is_ok(), "{made:?} {drafted:?}");
            }
            desk.commit(draft)
        }).unwrap();
        let terms = |site: &Site| site.reservations_now().map(|all| {
            let mut terms: Vec<_> = all.into_iter().map(|it| (it.nodes, it.start, it.end)).collect();
            terms.sort();
            terms
        });
        prop_assert_eq!(terms(&at_once), terms(&singly));
    }

    #[test]
    fn a_booking_is_whole_or_names_what_it_left(fault in faults()) {
        let site = Site::new("");
        site.fault.set(Some(fault));
        let result = site.book(&any(4));
        let [made, ..] = site.reservations_now();
        match result {
            Ok(_) => prop_assert_eq!(made.len(), 4),
            Err(error) => prop_assert!(made.iter().all(|it| error.contains(&it.name)), "{}", error),
        }
    }

    #[test]
    fn running_a_failed_command_again_gives_what_one_good_run_does(
        fault in faults(),
        amendment in prop::sample::select(
            vec![Amendment::ExtendBy(HOUR), Amendment::ExtendTo(minutes(120)), Amendment::Return, Amendment::Keep]
        ),
    ) {
        let site = || Site::new("").with_loan("n1", 60).with_loan("n2", 60).with_loan("n3", 60);
        let (good, bad) = (site(), site());
        good.amend("n[1-3]", amendment).unwrap();
        bad.fault.set(Some(fault));
        if bad.amend("n[1-3]", amendment).is_err() {
            bad.fault.set(None);
            bad.amend("n[1-3]", amendment).unwrap();
        }
        let terms = |site: &Site| {
            site.reservations_now().map(|all| all.into_iter().map(|it| (it.nodes, it.start, it.end)).collect::<Vec<_>>())
        };
        prop_assert_eq!(terms(&bad), terms(&good));
    }
}
