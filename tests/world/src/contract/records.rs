//! Registering, draining, parking and changing a node's record.

use flurm_core::NodeName;
use flurm_core::slurm::Change::{self, *};

use super::{Site, checks};

checks![
    a_new_record_is_closed_and_in_its_partition,
    only_a_closed_record_can_be_resumed,
    a_registered_record_is_opened_and_a_parked_one_is_not,
    an_outline_is_the_record_without_its_times,
    a_job_holds_its_node,
    parking_clears_the_drain_and_a_later_one_outlasts_the_return,
    a_parked_record_takes_texts_and_features,
    partitions_follow_features_when_a_placeholder_comes_and_goes,
    a_reboot_takes_a_live_record_down,
    a_running_slurmd_neither_unparks_nor_recreates_its_record,
    the_controller_tells_what_preflight_asks,
];

fn a_new_record_is_closed_and_in_its_partition(site: &Site<'_>) {
    let record = site.record();
    assert_eq!(site.state(), "drained");
    assert!(record.is_dynamic() && record.is_enrolled() && record.has_feature("xyz"), "{record:?}");
    assert_eq!(record.partitions, ["xyz"]);
    assert_eq!(record.reason.as_deref(), (!site.is_old()).then_some("flurm: arriving"));
    assert_eq!((record.comment, record.extra), (None, None));
}

fn only_a_closed_record_can_be_resumed(site: &Site<'_>) {
    site.accepts(Resume(site.node()));
    assert_eq!(site.state(), "");
    site.refuses(Resume(site.node()));

    site.accepts(Drain(site.node(), "flurm: leaving for main in offline".into()));
    assert_eq!(
        site.record().our_drain().unwrap().to_string(),
        "flurm: leaving for main in offline"
    );
    site.accepts(Drain(site.node(), "bad \"DIMM\" a=1".into()));
    assert_eq!(site.record().site_drain(), Some("bad \"DIMM\" a=1"));

    site.park("flurm: away");
    site.accepts(Resume(site.node()));
    assert_eq!(site.state(), "");
}

fn a_registered_record_is_opened_and_a_parked_one_is_not(site: &Site<'_>) {
    site.accepts(Open(site.node()));
    assert_eq!(site.state(), "");
    assert!(!site.record().has_state("NOT_RESPONDING"));
    site.park("flurm: away");
    site.refuses(Open(site.node()));
}

fn an_outline_is_the_record_without_its_times(site: &Site<'_>) {
    let outline = || site.bench.slurm().node_outline(site.bench.cluster(), &site.node).unwrap();
    let compare = || {
        let [mut whole, mut outline] = [site.record(), outline().unwrap()];
        for record in [&mut whole, &mut outline] {
            (record.boot_time, record.slurmd_start, record.last_busy) = (None, None, None);
            (record.cpus, record.memory) = (0, 0);
        }
        assert_eq!(outline, whole);
        assert_eq!(whole.port, Some(6818));
    };
    compare();
    site.accepts(Open(site.node()));
    compare();
    site.accepts(SetComment(site.node(), "rack 1, row=b".into()));
    site.park("bad \"DIMM\" a=1");
    compare();
    site.accepts(DeleteNode(site.node()));
    assert_eq!(outline(), None);
}

fn a_job_holds_its_node(site: &Site<'_>) {
    let jobs = || site.bench.slurm().jobs(site.bench.cluster(), Some(&site.node));
    site.accepts(Resume(site.node()));
    site.bench.with_job(&|| {
        site.accepts(Drain(site.node(), "flurm: leaving".into()));
        assert_eq!(site.state(), "drained busy");
        assert_eq!(jobs().unwrap()[0].nodes, [site.node()]);
        assert_eq!(
            site.bench.slurm().holds_nodes(site.bench.cluster(), jobs().unwrap()[0].id),
            Ok(true)
        );
        site.refuses(Open(site.node()));
        site.refuses(Park(site.node()));
        site.refuses(DeleteNode(site.node()));
    });
    site.wait_until("the job has gone", || site.state() == "drained");
    assert_eq!(jobs(), Ok(Vec::new()));
    assert_eq!(site.bench.slurm().holds_nodes(site.bench.cluster(), 9999), Ok(false));
    site.refuses(Requeue(9999));

    site.park("flurm: away");
    assert!(jobs().is_err(), "the queue answers for a parked node");
}

fn parking_clears_the_drain_and_a_later_one_outlasts_the_return(site: &Site<'_>) {
    let kept = |reason| site.bench.release().keeps_a_parked_reason().then_some(reason);
    site.accepts(Drain(site.node(), "before".into()));
    site.bench.stop_slurmd();
    site.accepts(Park(site.node()));
    assert_eq!(site.state(), "parked");
    assert_eq!(site.record().reason.as_deref(), kept("before"));
    site.refuses(Park(site.node()));

    site.accepts(Drain(site.node(), "after".into()));
    site.bench.restart_controller();
    assert_eq!(site.state(), "parked drained");
    assert_eq!(site.record().site_drain(), Some("after"));

    site.bench.reboot();
    site.register("beamline1");
    assert_eq!(site.state(), "drained");
    assert_eq!(site.record().reason.as_deref(), kept("after"));
    assert_eq!(site.record().partitions, ["xyz"], "slurmd's feature counts for an old record");
}

fn a_parked_record_takes_texts_and_features(site: &Site<'_>) {
    let features = vec!["flurm".to_owned(), "beamline1".to_owned()];
    site.park("flurm: away");
    site.accepts(SetComment(site.node(), "flurm: waiting: it's full, [really]".into()));
    site.accepts(SetExtra(site.node(), "flurm: failed: /a/b".into()));
    site.accepts(SetFeatures(site.node(), features.clone()));
    let as_set = || {
        let record = site.record();
        assert_eq!(record.comment.as_deref(), Some("flurm: waiting: it's full, [really]"));
        assert_eq!(record.extra.as_deref(), Some("flurm: failed: /a/b"));
        assert_eq!(record.features, features);
    };
    as_set();
    assert_eq!(site.state(), "parked drained");
    site.register("beamline1");
    as_set();

    site.accepts(SetComment(site.node(), String::new()));
    site.accepts(SetExtra(site.node(), String::new()));
    assert_eq!((site.record().comment, site.record().extra), (None, None));
}

fn partitions_follow_features_when_a_placeholder_comes_and_goes(site: &Site<'_>) {
    let placeholder: NodeName = "flurm-for-n1".parse().unwrap();
    let serve = |feature: &str| SetFeatures(site.node(), vec!["flurm".into(), feature.into()]);
    site.park("flurm: away");
    site.accepts(serve("beamline1"));
    site.register("beamline1");
    assert_eq!(site.record().partitions, ["xyz"]);

    site.accepts(CreatePlaceholder(placeholder.clone()));
    assert_eq!(site.record().partitions, ["beamline1"]);
    assert!(site.find(&placeholder).unwrap().is_parked());
    assert_eq!(site.records().len(), 2);

    site.accepts(serve("beamline2"));
    site.accepts(DeleteNode(placeholder.clone()));
    assert_eq!(site.record().partitions, ["beamline2"]);
    assert_eq!(site.find(&placeholder), None);
    site.refuses(Drain(placeholder.clone(), "gone".into()));
    site.refuses(DeleteNode(placeholder));

    site.accepts(serve("xyz"));
    site.bench.restart_controller();
    assert_eq!(site.record().partitions, ["xyz"]);
    assert_eq!(site.state(), "drained");
}

fn a_reboot_takes_a_live_record_down(site: &Site<'_>) {
    site.accepts(Drain(site.node(), "flurm: arriving".into()));
    site.bench.reboot();
    site.register("xyz");
    assert_eq!(site.state(), if site.is_old() { "down drained" } else { "drained" });
    assert_eq!(site.record().our_drain().unwrap().to_string(), "flurm: arriving");
    site.accepts(Resume(site.node()));
    assert_eq!(site.state(), "");
}

fn a_running_slurmd_neither_unparks_nor_recreates_its_record(site: &Site<'_>) {
    // A registration that the controller had asked for just before does undo either. So the
    // planner stops slurmd first, and this check tries again.
    let lasts = |change: fn(NodeName) -> Change, holds: &dyn Fn() -> bool| {
        (0..3).any(|_| {
            site.accepts(change(site.node()));
            site.bench.restart_controller();
            holds()
        })
    };
    assert!(lasts(Park, &|| site.state() == "parked"));
    assert!(lasts(DeleteNode, &|| site.find(&site.node).is_none()));
}

fn the_controller_tells_what_preflight_asks(site: &Site<'_>) {
    let (slurm, cluster) = (site.bench.slurm(), site.bench.cluster());
    let settings = slurm.settings(cluster).unwrap();
    let keys = ["ClusterName", "MaxNodeCount", "SlurmdPort", "GresTypes"];
    assert_eq!(
        keys.map(|key| settings.get(key)),
        [Some("cluster-b"), Some("200"), Some("6818"), None]
    );
    let partitions: Vec<_> =
        slurm.partitions(cluster).unwrap().into_iter().map(|it| it.name).collect();
    assert_eq!(partitions, ["beamline1", "beamline2", "xyz"]);
}
