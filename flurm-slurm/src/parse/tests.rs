use flurm_core::Span;
use proptest::prelude::*;

use super::*;

fn node_line(name: &str, tail: &str) -> String {
    format!(
        "NodeName={name} Arch=x86_64 CoresPerSocket=2  CPUAlloc=1 AvailableFeatures=main,flurm ActiveFeatures=main \
         Gres=gpu:a100:2(S:0,1),nic:1 NodeAddr=10.0.0.1 OS=Linux 6.1 #1 SMP  RealMemory=9 State=MIXED+DRAIN+DYNAMIC_NORM \
         Partitions=day,week  BootTime=5 CfgTRES=cpu=2 AllocTRES= CurrentWatts=0 AveWatts=0 {tail}\n"
    )
}

fn reservation_line(name: &str, tail: &str) -> String {
    format!(
        "ReservationName={name} StartTime=100 EndTime=200 Duration=00:01:40 Nodes=n[1-2] NodeCnt=2 CoreCnt=4 \
         Features=(null) PartitionName=(null) Flags=OVERLAP,IGNORE_JOBS TRES=cpu=4 Users=root State=ACTIVE \
         MaxStartDelay=(null){tail}\n"
    )
}

#[test]
fn a_node_line_gives_every_field() {
    let tail = "Reason=bad State=IDLE [x] Comment=no [root@77] Comment=rack 4\nrow=2 Extra=a b ReservationName=r";
    let records = nodes(&(node_line("n1", tail) + &node_line("n2", ""))).unwrap();
    let [first, second] = records.as_slice() else { panic!("{records:?}") };
    assert_eq!(first.state, ["MIXED", "DRAIN", "DYNAMIC_NORM"]);
    assert_eq!(first.gres, ["gpu:a100:2", "nic:1"]);
    assert_eq!(first.partitions, ["day", "week"]);
    assert_eq!(first.site_drain(), Some("bad State=IDLE [x] Comment=no"));
    assert_eq!(first.reason_time, Some(Timestamp::from_epoch(77)));
    assert_eq!(
        (first.comment.as_deref(), first.extra.as_deref()),
        (Some("rack 4\nrow=2"), Some("a b"))
    );
    assert_eq!((second.name.as_str(), &second.reason, &second.comment), ("n2", &None, &None));
}

#[test]
fn a_name_that_imitates_fields_is_only_a_name() {
    let imitation = reservation_line("flurm_xyz_1", "");
    for name in ["x Nodes=n9", "a\nb", imitation.trim_end().trim_start_matches("ReservationName=")]
    {
        let read = reservations(
            &(reservation_line(name, "") + &reservation_line("last", " Comment=by alice")),
        )
        .unwrap();
        let names: Vec<_> = read.iter().map(|reservation| reservation.name.as_str()).collect();
        assert_eq!(names, [name, "last"]);
        assert_eq!((read[0].nodes.len(), read[1].comment.as_deref()), (2, Some("by alice")));
    }
}

#[test]
fn only_slurms_own_words_mean_an_empty_list() {
    assert_eq!(reservations("No reservations in the system\n"), Ok(vec![]));
    assert_eq!(nodes("No nodes in the system\n"), Ok(vec![]));
    for text in ["", "error", "ReservationName=cut StartTime=1", "NodeName=cut"] {
        assert!(
            reservations(text).is_err() && nodes(text).is_err() && settings(text).is_err(),
            "{text}"
        );
    }
}

#[test]
fn a_partitions_default_time_falls_back_to_its_limit() {
    let text = "PartitionName=a DefaultTime=NONE MaxTime=1-00:00:00\nPartitionName=b DefaultTime=NONE MaxTime=UNLIMITED\n\
                PartitionName=c DefaultTime=00:30:00 MaxTime=UNLIMITED\n";
    let times: Vec<_> =
        partitions(text).unwrap().iter().map(|partition| partition.default_time).collect();
    assert_eq!(times, [Some(Span::from_secs(86_400)), None, Some(Span::from_secs(1800))]);
}

#[test]
fn a_job_without_a_limit_has_no_end() {
    let read = jobs("7|500|n[1-2]\n8|NONE|n3\n").unwrap();
    assert_eq!(
        (read[0].id, read[0].end, read[0].nodes.len()),
        (7, Some(Timestamp::from_epoch(500)), 2)
    );
    assert_eq!(read[1].end, None);
}

proptest! {
    #[test]
    fn free_text_never_changes_the_fixed_fields(text in "([a-zé =\\[\\]@]|State=IDLE| Nodes=n9| StartTime=1| Extra=)*") {
        let node = nodes(&node_line("n1", &format!("Reason={text} [root@1] Comment={text}"))).unwrap().remove(0);
        prop_assert!(node.is_drained() && node.is_busy());
        let reservation = reservations(&reservation_line(&text, &format!(" Comment={text}"))).unwrap().remove(0);
        prop_assert_eq!((reservation.name, reservation.nodes.len()), (text, 2));
    }
}

#[test]
fn the_fields_of_newer_releases_are_passed_over() {
    let tail = "SuspendTime=INFINITE Reason=two words [slurm@9] InstanceId=i InstanceType=t \
                ReservationName=r TLSCertTokenSet=No TLSCertLastRenewal=9 Topology=a:b";
    let node = nodes(&node_line("n1", tail)).unwrap().remove(0);
    assert_eq!((node.site_drain(), node.comment.as_deref()), (Some("two words"), None));

    let by_cores = reservation_line("r", "")
        .replace(" TRES=", "   NodeName=n1 CoreIDs=0-1   NodeName=n2 CoreIDs=3 TRES=")
        .replace(" State=", " AllowedPartitions=(null) QOS=(null) State=")
        .replace("EndTime=200", "EndTime=Unknown");
    let read = reservations(&by_cores).unwrap().remove(0);
    assert_eq!((read.nodes.len(), read.end, read.overlaps), (2, None, true));
}

#[test]
fn a_plugins_setting_does_not_hide_the_controllers() {
    let text = "Configuration data as of 5\nClusterName   = a\nSelectType = select/cons_tres\n\
                SlurmctldParameters = (null)\n\nCgroup Support Configuration:\nSelectType = x\n";
    let read = settings(text).unwrap();
    assert_eq!(
        (read.get("selecttype"), read.get("SlurmctldParameters")),
        (Some("select/cons_tres"), None)
    );
}
