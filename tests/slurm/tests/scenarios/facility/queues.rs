//! What a queue does to loans, on each release of Slurm.

use slurm_lab::{Lab, Section};

use super::{NAME_NODES, balance_until, bookings};
use crate::steps::SLOW_TIMER;

#[test]
#[ignore = "needs the lab"]
fn jobs_queue_before_their_nodes_and_draw_those_that_fit() {
    let toml = format!(
        "{SLOW_TIMER}[policy.xyz]\non_demand = {{ after = '1s', idle = '5s' }}\nmax_nodes = 2"
    );
    let lab = Lab::builder()
        .nodes(3)
        .gres("widget", 2)
        .slurmd_conf("RealMemory=1000")
        .slurm_conf(Section::Online, "EnforcePartLimits=ALL\nSelectTypeParameters=CR_CPU")
        .flurm_toml(&toml)
        .start();
    let (login, online) = (lab.login(), lab.online());
    let sbatch = |options: &str| {
        online
            .controller()
            .user("alice")
            .run(&format!("sbatch -t 5 -o /dev/null {options} --wrap=true"))
    };
    login.ok("flurm-reserve -p beamline1 -w n3 -d 2h --start now+1h --name later");
    assert_ne!(sbatch("-p beamline1").code, Some(0));

    login.ok("flurm-reserve balance & flurm-reserve balance && wait $!");
    let early = online.submit("-p beamline1 --gres=widget:2 --mem=900", "hostname");
    online.scontrol("reconfigure");
    online.stop_controller();
    online.start_controller();
    assert_eq!(early.state(), "PENDING");

    // One is held, and the other would never start on a lent node.
    for options in ["--hold", "-t 0"] {
        sbatch(&format!("-p xyz {options}"));
    }
    let small = online.submit("-p xyz -c 1 --array=1-2", "true");
    balance_until(&lab, "a node to be drawn", || bookings(&lab).len() == 2);
    assert_eq!(bookings(&lab), ["on-demand-xyz n1", "later n3"]);
    online.controller().wait_ok(&format!("test -z \"$(squeue -h -j {})\"", small.id()));
    let wide = online.submit("-p xyz -N 2 --exclusive -t 5:00:00", NAME_NODES);
    balance_until(&lab, "the wide job to end", || wide.state() == "COMPLETED");
    assert_eq!(wide.completes(), "n[1-2]");
    balance_until(&lab, "the nodes to go", || bookings(&lab).len() == 1);

    login.ok("flurm-reserve change -b later --start now --wait");
    assert_eq!(early.completes(), "n3");
    balance_until(&lab, "the stand-in to go", || {
        online.find_node("flurm-coming-beamline1-1").is_none()
    });
    login.wait_ok(r#"flurm-reserve usage --by booking --csv | grep '"later","",1,'"#);
    login.ok(r#"flurm-reserve usage --by booking --csv | grep '"on-demand-xyz","",2,'"#);
}
