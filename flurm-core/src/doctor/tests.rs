use super::*;
use crate::Span;
use crate::fleet::tests::{config, fleet, record};

/// The problems of a sound site, after `harm` was done to what online says.
fn problems(
    toml: &str,
    changed: &[(&str, &str)],
    harm: impl FnOnce(&mut ClusterFacts),
) -> Vec<String> {
    let config = config(toml);
    let facts = |cluster: &Cluster, changed: &[(&str, &str)]| {
        let sound = [
            ("ClusterName", cluster.slurm_name.as_str()),
            ("SlurmdPort", cluster.slurm_name.as_str()),
            ("SLURM_VERSION", "23.02.1"),
            ("SlurmctldParameters", "idle_on_node_suspend,enable_configless"),
            ("SelectType", "select/cons_tres"),
            ("MaxNodeCount", "100"),
            ("TLSType", "tls/none"),
            ("MessageTimeout", "100 sec"),
            ("EnforcePartLimits", "NO"),
            ("TreeWidth", "65533"),
        ];
        let partition =
            |it: &crate::Feature| Partition::new(it.to_string(), Some(Span::from_secs(3600)));
        let (settings, partitions) = (
            sound.iter().chain(changed).copied().collect(),
            cluster.features.iter().map(partition).collect(),
        );
        ClusterFacts { settings, partitions, refuses_changes: false, clock_lead: Some(Ok(2)) }
    };
    let [offline, online, _] = config.clusters() else { panic!() };
    let mut clusters = [(offline, facts(offline, &[])), (online, facts(online, changed))];
    harm(&mut clusters[1].1);
    let nodes = [vec![record("n1", "main", "IDLE")], vec![record("n2", "beam", "IDLE")], vec![]];
    let findings = examine(&config, &fleet(&config, nodes.map(|it| (it, vec![]))), &clusters);
    findings.iter().map(|it| format!("{:?} {}: {}", it.severity, it.check, it.problem)).collect()
}

#[track_caller]
fn assert_only(problems: &[String], start: &str) {
    assert!(matches!(problems, [one] if one.starts_with(start)), "{problems:?}");
}

#[test]
fn settings_are_judged_at_their_edges() {
    assert_eq!(problems("", &[("MaxNodeCount", "3")], |_| {}), [""; 0]);
    let cases = [
        (
            "MaxNodeCount",
            "2",
            "Warning max-node-count: online has room for 1 more nodes, and 1 could",
        ),
        ("MaxNodeCount", "1", "Error max-node-count"),
        ("TopologyPlugin", "topology/block", "Warning topology: online uses topology/block"),
        ("TLSType", "tls/s2n", "Error tls: online uses TLS"),
        ("MessageTimeout", "101 sec", "Warning message-timeout"),
        ("PrivateData", "jobs,nodes", "Warning private-data: online hides its nodes from"),
        ("TreeWidth", "50", "Warning tree-width"),
        (
            "SLURM_VERSION",
            "22.05.7",
            "Warning version: offline and online run Slurm 23.02.1 and 22.05.7",
        ),
    ];
    for (key, value, start) in cases {
        assert_only(&problems("", &[(key, value)], |_| {}), start);
    }
    assert!(problems("", &[("SLURM_VERSION", "22.05.6")], |_| {})[0].starts_with("Error version"));
}

#[test]
fn power_saving_is_named_where_it_may_switch_off_a_drained_node() {
    let with = |exempt| {
        let programs = [("SuspendProgram", "/off"), ("ResumeProgram", "/on")];
        let others = [("SuspendExcStates", exempt), ("SlurmctldParameters", "enable_configless")];
        problems("", &[programs, others].concat(), |_| {})
    };
    assert_eq!(with("down,drain"), [""; 0]);
    assert_only(&with("down"), "Error power-saving: in online, a drained node");
}

#[test]
fn a_clock_that_is_off_or_unknown_is_reported() {
    let behind = problems("", &[], |facts| facts.clock_lead = Some(Ok(-3)));
    assert_only(&behind, "Error clock: the clock of online is 3 s behind");
    let error = PortError::Unreachable("no sdiag".into());
    assert_only(&problems("", &[], |facts| facts.clock_lead = Some(Err(error))), "Warning clock");
}

#[test]
fn a_partition_must_take_the_features_nodes_and_suit_its_loans() {
    let elsewhere = problems("[profile.beam]\npartition = 'xyz'", &[], |_| {});
    assert_only(&elsewhere, "Error partition: the partition xyz of online leaves out n2");
    assert_only(&problems("[policy.xyz]\nmax_duration = '1h'", &[], |_| {}), "Warning time-limit");
}
