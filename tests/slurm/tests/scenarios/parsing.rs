//! Flurm reads hostlists and free text as the real Slurm writes them.

use flurm_core::config::{Config, Source};
use flurm_core::hostlist;
use flurm_core::ports::Slurm;
use flurm_core::slurm::{Change, Reservation};
use flurm_core::{NodeName, Span, Timestamp};
use flurm_slurm::Scontrol;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use slurm_lab::{Lab, now};

const HOSTLISTS: usize = 300;
const TEXTS: usize = 40;

/// The same cases in every run.
fn cases<S: Strategy>(strategy: S, count: usize) -> Vec<S::Value> {
    let mut runner = TestRunner::deterministic();
    (0..count).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

fn hostlists() -> impl Strategy<Value = String> {
    let range = (0..120_u32, 0..4_u32, 1..4_usize).prop_map(|(low, more, width)| match more {
        0 => format!("{low:0width$}"),
        _ => format!("{low:0width$}-{:0width$}", low + more),
    });
    let group = ("[a-c][a-c0-9-]{0,2}", prop::collection::vec(range, 1..4))
        .prop_map(|(prefix, ranges)| format!("{prefix}[{}]", ranges.join(",")));
    let ranged = prop::collection::vec(group, 1..3).prop_map(|groups| groups.concat());
    let item = prop_oneof!["[a-c]{1,2}[0-9]{0,3}(-ib)?", ranged];
    (prop::collection::vec(item, 1..4), "[, ]").prop_map(|(items, between)| items.join(&between))
}

fn spaced(nodes: &[NodeName]) -> String {
    nodes.iter().map(NodeName::as_str).collect::<Vec<_>>().join(" ")
}

#[test]
#[ignore = "needs the lab"]
fn hostlists_and_free_text_are_read_as_slurm_means_them() {
    let lab = Lab::builder().not_enrolled().start();
    hostlists_agree(&lab);
    free_text_reads_back(&lab);
}

fn hostlists_agree(lab: &Lab) {
    let mut pairs = Vec::new();
    for list in cases(hostlists(), HOSTLISTS) {
        let nodes = hostlist::expand(&list).unwrap();
        let folded = hostlist::fold(&nodes);
        pairs.push((list, spaced(&nodes)));
        pairs.push((folded.clone(), spaced(&hostlist::expand(&folded).unwrap())));
    }
    let lists: String = pairs.iter().map(|(list, _)| format!("{list}\n")).collect();
    std::fs::write(lab.shared_directory().join("lists"), lists).unwrap();
    let each =
        "while read -r list; do echo $(scontrol show hostnames \"$list\"); done </shared/lists";
    let answers = lab.offline().controller().ok(&format!("set -f; {each}"));
    assert_eq!(answers.lines().count(), pairs.len());
    for ((list, ours), theirs) in pairs.iter().zip(answers.lines()) {
        assert_eq!(ours, theirs, "{list}");
    }
}

fn free_text_reads_back(lab: &Lab) {
    let ini = b"[offline]\ncluster=cluster-a\nserver=ctla\nfeatures=main\n[b]\ncluster=b\nserver=ctlb\nfeatures=b";
    let toml = format!("[cluster.offline]\nscontrol = {:?}", lab.scontrol_executable());
    let config =
        Config::parse(Source::new("ini", ini), Some(Source::new("toml", toml.as_bytes()))).unwrap();
    let (slurm, cluster, n1) =
        (Scontrol::new(), &config.clusters()[0], "n1".parse::<NodeName>().unwrap());
    let text = "[a-zé]( ?([a-zé=,;'%$]|State=IDLE|Nodes=n9|StartTime=1|NodeName=n9|Reason=x|\\[root@1\\])){0,6}[a-z]";

    let mut made = Vec::new();
    for (index, text) in (1..).zip(cases(text, TEXTS)) {
        let start =
            Timestamp::from_epoch(now().try_into().unwrap()) + Span::from_secs(3600 * index);
        let end = Some(start + Span::from_secs(60));
        let new = Reservation::new(format!("{index}{text}"), vec![n1.clone()], start, end);
        let changes = [
            Change::Drain(n1.clone(), text.clone()),
            Change::SetComment(n1.clone(), text.clone()),
            Change::CreateReservation(new.clone()),
        ];
        changes.iter().for_each(|change| slurm.apply(cluster, change).unwrap());
        let record = slurm.node(cluster, &n1).unwrap().unwrap();
        assert_eq!((record.site_drain(), record.comment.as_deref()), (Some(&*text), Some(&*text)));
        made.push(new);
    }
    let mut read = slurm.reservations(cluster).unwrap();
    read.sort_by_key(|reservation| reservation.start);
    assert_eq!(read, made);
}
