use super::*;
use crate::Span;
use crate::slurm::{Job, Needs, NodeRecord, WaitingJob};

const ON_DEMAND: &str = "[policy.xyz]\non_demand = { after = '5m', idle = '15m' }\nmax_nodes = 3\n";

/// It has waited since minute 0, for an hour on this many of a node's four CPUs.
fn job(id: u32, cpus: u32) -> WaitingJob {
    let needs = Needs { nodes: 1, cpus, time: Some(Span::from_secs(3600)), ..Needs::default() };
    WaitingJob::new(id, minutes(0), needs)
}

fn needing(change: impl FnOnce(&mut Needs)) -> WaitingJob {
    let mut job = job(1, 1);
    change(&mut job.needs);
    job
}

/// The nodes that these jobs draw. n4 has GPUs.
#[track_caller]
fn drawn_by(toml: &str, queue: Vec<WaitingJob>) -> String {
    let gpu = NodeRecord { gres: vec!["gpu:2".into()], ..record("n4", "main", "IDLE") };
    let mut it =
        Facility::of(Site { queue, ..Site::new(&format!("{ON_DEMAND}{toml}")).with_record(gpu) });
    assert_eq!(it.pass(4), "");
    it.pass(5);
    hostlist::fold(it.site.reservations_now()[0].iter().flat_map(|it| &it.nodes))
}

#[test]
fn jobs_draw_as_many_nodes_as_they_need() {
    assert_eq!(drawn_by("", (1..=4).map(|id| job(id, 1)).collect()), "n1");
    assert_eq!(drawn_by("", vec![WaitingJob { copies: 5, ..job(1, 1) }]), "n[1-2]");
    assert_eq!(drawn_by("", vec![WaitingJob { copies: 500, ..job(1, 4) }]), "n[1-3]");
    assert_eq!(drawn_by("", vec![needing(|it| it.nodes = 2)]), "n[1-2]");
    assert_eq!(drawn_by("", vec![needing(|it| it.is_exclusive = true), job(2, 1)]), "n[1-2]");
    assert_eq!(drawn_by("", vec![needing(|it| it.gres = vec!["gpu:1".into()])]), "n4");
    assert_eq!(
        drawn_by("", vec![needing(|it| it.required = hostlist::expand("n3").unwrap())]),
        "n3"
    );
    let with_n3 = needing(|it| (it.nodes, it.required) = (2, hostlist::expand("n3").unwrap()));
    assert_eq!(drawn_by("", vec![with_n3]), "n[1,3]");
    assert_eq!(drawn_by("[policy.offline]\nmin_nodes = 3", vec![job(1, 4), job(2, 4)]), "n1");
}

#[test]
fn jobs_that_fit_no_node_draw_none() {
    let unfit = [
        job(1, 5),
        needing(|it| it.memory = 8001),
        needing(|it| it.nodes = 4),
        needing(|it| it.gres = vec!["gpu:3".into()]),
        needing(|it| it.constraint = Some("main".into())),
        needing(|it| it.time = None),
        needing(|it| it.time = Some(Span::from_secs(86_400))),
    ];
    assert_eq!(drawn_by("max_duration = '12h'", unfit.to_vec()), "");
}

#[test]
fn a_drawn_node_stays_while_it_is_used_and_goes_home_once_it_has_idled() {
    let mut it = Facility::new(ON_DEMAND);
    it.site.queue = vec![job(1, 4), job(2, 4)];
    assert_eq!(it.pass(5), "booked n[1-2]");
    it.site.queue.pop();
    assert_eq!(it.pass(6), "cancelled n2");
    assert_eq!(it.after_moves(7), "arrived n1");
    it.site.queue.clear();
    it.site.edit("n1", |_| record("n1", "xyz", "ALLOCATED"));
    (10..200).step_by(3).for_each(|minute| assert_eq!(it.after_moves(minute), ""));
    it.site.edit("n1", |_| NodeRecord {
        last_busy: Some(minutes(200)),
        ..record("n1", "xyz", "IDLE")
    });
    (200..215).for_each(|minute| assert_eq!(it.after_moves(minute), ""));
    assert_eq!(it.pass(215), "ended n1");
    assert_eq!(it.after_moves(216), "left n1, returned n1");
}

#[test]
fn a_job_that_slurm_never_starts_draws_a_node_only_once() {
    let mut it = Facility::new(ON_DEMAND);
    it.site.queue = vec![job(1, 1)];
    let events: Vec<_> =
        (5..120).map(|minute| it.after_moves(minute)).filter(|it| !it.is_empty()).collect();
    assert_eq!(events, ["booked n1", "arrived n1", "ended n1", "left n1, returned n1"]);
}

#[test]
fn a_wide_job_keeps_its_nodes_while_it_waits_for_a_busy_one() {
    let mut it = Facility::new(&ON_DEMAND.replace("= 3", "= 2"));
    it.site.queue = vec![job(1, 4)];
    it.pass(5);
    it.after_moves(6);
    it.site.edit("n1", |_| record("n1", "xyz", "ALLOCATED"));
    it.site.queue = vec![needing(|it| it.nodes = 2)];
    let events: Vec<_> = (7..90).map(|at| it.after_moves(at)).filter(|it| !it.is_empty()).collect();
    assert_eq!(events, ["booked n2", "arrived n2"]);
}

#[test]
fn a_node_that_is_busy_for_days_is_not_drained_for_a_short_job() {
    let mut it = Facility::new(ON_DEMAND);
    let running = |nodes, end| Job::new(9, hostlist::expand(nodes).unwrap(), Some(minutes(end)));
    (it.site.jobs, it.site.queue) =
        (vec![running("n[1-3]", 4000), running("n4", 30)], vec![job(1, 4), job(2, 4)]);
    assert_eq!(it.pass(5), "booked n4");
}

#[test]
fn bookings_come_before_queues() {
    let mut it = Facility::new(ON_DEMAND);
    it.book("soon", "n1", at(60), 120);
    it.site.queue = vec![WaitingJob { copies: 9, ..job(1, 4) }];
    // The booking counts against max_nodes, and its node would not be free for long enough.
    it.pass(5);
    assert_eq!(it.site.bookings(), ["on-demand-xyz n[2-3] 5..79", "soon n1 60..120"]);
    it.after_moves(6);
    it.book("urgent", "2", at(30), 50);
    assert_eq!(it.site.bookings().last().unwrap(), "urgent n[1,4] 30..50");
    let loans = crate::fleet::Fleet::observe(&it.site.config, &it.site, &it.site, true);
    let ends = loans.loans().filter(|loan| loan.is_on_demand()).map(|loan| loan.end.unwrap());
    assert_eq!(ends.filter(|end| *end <= minutes(20)).count(), 1);
}

#[test]
fn stand_ins_are_there_until_the_nodes_are() {
    let big = NodeRecord { cpus: 64, gres: vec!["gpu:2".into()], ..record("n2", "main", "IDLE") };
    let mut it = Facility::of(Site::new("").with_record(big));
    let stand_ins = |it: &Facility| {
        let records = it.site.contents.borrow()[1].0.clone();
        let parked = records.into_iter().filter(NodeRecord::is_parked);
        Vec::from_iter(parked.map(|it| format!("{} {} {}", it.name, it.cpus, it.gres.concat())))
    };
    it.book("first", "n1", at(10), 60);
    it.pass(0);
    assert_eq!(stand_ins(&it), ["flurm-coming-xyz-1 4 "]);
    it.book("second", "n[1-2]", at(100), 160);
    it.pass(1);
    assert_eq!(stand_ins(&it), ["flurm-coming-xyz-1 64 gpu:2", "flurm-coming-xyz-2 64 gpu:2"]);

    let own = (1..=16).map(|number| record(&format!("b{number}"), "beam", "IDLE"));
    it.site.contents.get_mut()[1].0.extend(own);
    it.pass(2);
    assert_eq!((stand_ins(&it).len(), it.warnings[0].ends_with("MaxNodeCount by 1")), (1, true));
    it.after_moves(100);
    assert_eq!(stand_ins(&it), [""; 0]);
}
