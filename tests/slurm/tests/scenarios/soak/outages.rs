//! A controller is down for the whole of each step of a round trip.

use slurm_lab::{Section, wait_until};

use crate::stepping;

#[test]
#[ignore = "needs the lab"]
fn the_home_controller_may_be_down_for_the_whole_of_each_step() {
    down_for_each_step(Section::Offline);
}

#[test]
#[ignore = "needs the lab"]
fn the_borrowers_controller_may_be_down_for_the_whole_of_each_step() {
    down_for_each_step(Section::Online);
}

fn down_for_each_step(section: Section) {
    let lab = stepping::builder().nodes(2).start();
    let bystander = lab.offline().occupy("-w n2 --time=60");
    let (n1, cluster) = (lab.host("n1"), lab.cluster(section));
    let which_check = "systemctl show --value -p MainPID -p ExecMainStartTimestamp flurm-check";
    stepping::round_trip(&lab, |go_on| {
        cluster.stop_controller();
        let check = n1.ok(which_check);
        go_on();
        wait_until(
            "the agent to reach its next step without the controller, or to give up",
            || lab.shared_directory().join("held").exists() || n1.run(which_check).stdout != check,
        );
        cluster.start_controller();
    });
    bystander.release().completes();
}
