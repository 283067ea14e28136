//! A facility's week, played from its spreadsheet, with only the timer running passes.

use std::collections::BTreeSet;

use serde_json::Value;
use slurm_lab::{Cluster, Host, Lab, now, wait_until};

use super::{NAME_NODES, bookings, in_sheet};

const TOML: &str = r#"
    [agent]
    interval = "12h"
    visit_port = 6819
    [balance]
    interval = "2s"
    hook = ["/bin/sh", "/opt/site/hook"]
    ends_soon = "10m"
    metrics_file = "/run/fleet.prom"
    [policy.xyz]
    on_demand = { after = "3s", idle = "10s" }
    max_nodes = 2"#;

/// It fails the first time that it is told of a replacement.
const HOOK: &str =
    "[ $FLURM_EVENT != replaced ] || [ -e /run/failed ] || { touch /run/failed; exit 1; }
    cat >>/shared/events";

fn apply(login: &Host, rows: &str) -> String {
    login.write(
        "/tmp/plan.csv",
        &format!("\u{feff}Beamtime\r\n\r\nName;Feature;Contact;Nodes;Start;End;Note\r\n{rows}"),
    );
    let changes = login.ok("flurm-reserve apply /tmp/plan.csv --prune");
    assert_eq!(login.ok("flurm-reserve apply /tmp/plan.csv --prune"), "Nothing to do");
    changes
}

fn events(login: &Host) -> Vec<Value> {
    let lines = login.ok("cat /shared/events 2>/dev/null || true");
    lines.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

fn has_node(event: &Value, kind: &str, node: &str) -> bool {
    event["event"] == kind && event["nodes"].as_array().unwrap().contains(&node.into())
}

#[track_caller]
fn await_event(login: &Host, kind: &str, node: &str) -> Value {
    let what = format!("the event {kind} for {node}");
    slurm_lab::wait_for(&what, || events(login).into_iter().find(|it| has_node(it, kind, node)))
}

/// When slurmctld first logged that the node's record was given this state.
fn logged(cluster: &Cluster, node: &str, state: &str) -> f64 {
    let line = format!("grep -m 1 'node {node} state set to {state}' /var/log/slurm/slurmctld.log");
    cluster
        .controller()
        .ok(&format!("date +%s -d $({line} | tr -d '[' | cut -d . -f 1)"))
        .parse()
        .unwrap()
}

#[test]
#[ignore = "needs the lab"]
fn a_facility_runs_its_week_from_a_spreadsheet() {
    let lab = Lab::builder()
        .nodes(6)
        .accounting()
        .flurm_toml(TOML)
        .file("login", "/opt/site/hook", HOOK)
        .start();
    let (login, offline, online) = (lab.login(), lab.offline(), lab.online());
    login.ok("flurm-agent install --login --balance");
    let [soon, later, tomorrow] = ["1 hour", "5 hours", "1 day"].map(|it| in_sheet(&login, it));

    let other = format!("check;beamline2;;n6;{later};{tomorrow};\r\n");
    let added =
        apply(&login, &format!("Müller, run 1;Beamline1;x;2;{soon};{later};=cold\r\n{other}"));
    assert!(added.starts_with("add     Müller, run 1: n[1-2] for beamline1 from"), "{added}");
    online.controller().wait_ok("scontrol -F show node flurm-coming-beamline1-2");
    let early = online.submit("-p beamline1 -N 2", NAME_NODES);

    offline.scontrol("update nodename=n1 state=drain reason='bad DIMM'");
    let replaced = await_event(&login, "replaced", "n3");
    assert_eq!(
        (&replaced["replaced"][0], &replaced["booking"]["note"]),
        (&"n1".into(), &"=cold".into())
    );

    // The beam is early, and the check is called off.
    let (began, row) = (now(), format!("Müller, run 1;Beamline1;x;2;{};", in_sheet(&login, "now")));
    let changed = apply(&login, &format!("{row}{later};=cold\r\n"));
    assert!(
        changed.starts_with("change  Müller") && changed.contains("\ncancel  check: n6"),
        "{changed}"
    );
    assert_eq!(early.completes(), "n[2-3]");
    await_event(&login, "arrived", "n2");

    let survivor = online.occupy("-p beamline1 -w n2");
    online.scontrol("update nodename=n2 state=drain reason='fan'");
    await_event(&login, "arrived", "n4");
    assert_eq!(bookings(&lab), ["Müller, run 1 n[3-4]"]);
    assert!(
        login
            .read("/run/fleet.prom")
            .contains(r#"flurm_fleet_node_alert{node="n2",alert="broken"} 1"#)
    );
    survivor.release().completes();

    let held = online.submit("-p xyz --hold", "true");
    let unfit = [format!("-d afterok:{}", held.id()), "--begin=now+1day".into()];
    let unfit = unfit.map(|options| online.submit(&format!("-p xyz {options}"), "true"));
    let burst: Vec<_> =
        (0..4).map(|_| online.submit("-p xyz --exclusive", "sleep 4; hostname")).collect();
    let ran_on: BTreeSet<_> = burst.iter().map(|job| job.completes()).collect();
    assert!(ran_on.iter().all(|node| ["n5", "n6"].contains(&node.as_str())), "{ran_on:?}");
    for node in ["n5", "n6"] {
        await_event(&login, "returned", node);
    }
    assert!(unfit.iter().chain([&held]).all(|job| job.state() == "PENDING"));

    apply(&login, &format!("{row}{};=cold\r\n", in_sheet(&login, "5 minutes")));
    await_event(&login, "ends_soon", "n3");
    apply(&login, "");
    let visitors = ["n2", "n3", "n4", "n5", "n6"];
    let back = visitors.map(|node| await_event(&login, "returned", node));
    assert_eq!(bookings(&lab), [""; 0]);
    let told = events(&login);
    assert_eq!(BTreeSet::from_iter(told.iter().map(|it| it["id"].to_string())).len(), told.len());

    // Each stay lies between the time that the node was open there, and that it was away from home.
    let usage: Value = serde_json::from_str(&login.ok("flurm-reserve usage --json")).unwrap();
    let rows = usage["rows"].as_array().unwrap();
    let named = |row: &Value| {
        format!("{} {} {} {}", row["feature"], row["booking"], row["requester"], row["nodes"])
    };
    let expected =
        [r#""beamline1" "Müller, run 1" "root" 3"#, r#""xyz" "on-demand-xyz" "on-demand" 2"#];
    assert_eq!(Vec::from_iter(rows.iter().map(named)), expected);
    let (mut least, mut most) = (0.0, 0.0);
    for (node, returned) in visitors.into_iter().zip(back) {
        let returned: f64 = login.ok(&format!("date +%s -d {}", returned["time"])).parse().unwrap();
        least += logged(&online, node, "FUTURE") - logged(&online, node, "IDLE") - 1.0;
        most += returned - logged(&offline, node, "FUTURE") + 1.0;
    }
    let seconds = |row: &Value| row["node_hours"].as_f64().unwrap() * 3600.0;
    let lent: f64 = rows.iter().map(seconds).sum();
    assert!((least..=most).contains(&lent), "{lent} s is not from {least} to {most}");

    let jobs = format!(
        "sacct -a -X -n -P -S uts{began} -s CD,F,NF,TO,CA -E now -o State,NNodes,ElapsedRaw"
    );
    let mut ended = String::new();
    wait_until("all jobs in the accounting", || {
        ended = online.controller().ok(&jobs);
        ended.lines().count() == 6
    });
    let node_seconds = |line: &str| {
        let (nodes, elapsed) = line.strip_prefix("COMPLETED|").unwrap().split_once('|').unwrap();
        nodes.parse::<f64>().unwrap() * elapsed.parse::<f64>().unwrap()
    };
    let total: Value =
        serde_json::from_str(&login.ok("flurm-reserve usage --json --by requester")).unwrap();
    let used: f64 = total["rows"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| seconds(it) * it["used"].as_f64().unwrap())
        .sum();
    // The first two jobs may have shared n2.
    let by_slurm: f64 = ended.lines().map(node_seconds).sum();
    assert!((used - by_slurm).abs() <= 1.5, "{used} s used, and {by_slurm} by sacct");
}
