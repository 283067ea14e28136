//! The controller among as many nodes as Kubernetes supports.

use std::thread::{scope, sleep};
use std::time::Duration;

use benchmarks::{Row, Samples, Target};
use kubernetes_lab::{Lab, Site, wait_for};
use serde_json::{Value, json};

use crate::cluster::Cluster;

const NODES: usize = 5000;
const RESOURCES: usize = 50;
const CREATORS: usize = 4;
const MINUTE: Duration = Duration::from_secs(60);

pub fn among_many_nodes(_runs: usize) -> Vec<Row> {
    let _cluster = Cluster::up();
    let site = Site::named("scale").start();
    let names: Vec<_> = (0..RESOURCES).map(|index| format!("watcher-{index}")).collect();
    for name in &names {
        site.apply_health(name, json!({"remediation": "Observe"})).unwrap();
    }
    let all_healthy = || {
        names.iter().for_each(|name| drop(site.await_condition_of(name, "Remediating", "Healthy")));
    };
    all_healthy();
    let among_two = requests_in_a_minute(&site);

    // It would soon mark the nodes as dead, since they have no kubelets.
    site.lab().run(&["stop-manager"]);
    add_nodes(site.lab());
    // A new process lists the nodes, which takes more memory than hearing of them one by one.
    let old = site.leader();
    site.kill_container(&old);
    let new = wait_for("the controller leads again", || {
        let new = site.pod(&old.name).filter(|pod| pod.ready && pod.container != old.container)?;
        site.http(&new, "/metrics").1.contains("slurm_health_leader 1").then_some(new)
    });
    sleep(MINUTE / 2);
    let among_many = requests_in_a_minute(&site);
    all_healthy();

    let work = |what| format!("{RESOURCES} resources among {NODES} nodes: {what}");
    let memory = Samples::new("MiB", vec![site.peak_memory_mib(&new)]);
    let among_two = ("among 2 nodes", among_two);
    vec![
        Row::alone(work("peak memory"), memory, Target::AtMost(50.0)),
        Row::beside(work("API requests"), among_many, among_two, Target::TimesAtMost(1.1)),
    ]
}

fn requests_in_a_minute(site: &Site) -> Samples {
    let before = site.controller_requests().len();
    sleep(MINUTE);
    let requests = site.controller_requests().split_off(before);
    let but_probes = requests.iter().filter(|request| !request.ends_with("pods/exec"));
    Samples::new("a minute", vec![but_probes.count() as f64])
}

fn add_nodes(lab: &Lab) {
    scope(|threads| {
        for first in 0..CREATORS {
            threads.spawn(move || {
                for index in (first..NODES).step_by(CREATORS) {
                    let (status, body) = lab.request("POST", "/api/v1/nodes", &node(index));
                    assert_eq!(status, 201, "{body}");
                }
            });
        }
    });
}

/// A Ready node, with as many labels and images as a cloud's.
fn node(index: usize) -> Value {
    let name = format!("worker-{index}");
    let label = |n| (format!("cloud.example.org/property-{n}"), json!(name));
    let image = |n| json!({"names": [format!("registry.example.org/app-{n}@sha256:{index:064}")]});
    json!({
        "metadata": {"name": name, "labels": (0..15).map(label).collect::<serde_json::Map<_, _>>()},
        "status": {
            "conditions": [{"type": "Ready", "status": "True"}],
            "images": (0..50).map(image).collect::<Vec<_>>(),
        },
    })
}
