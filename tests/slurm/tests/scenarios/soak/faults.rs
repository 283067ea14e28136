//! Faults that harm no job by themselves, so that any harm is Flurm's doing.

use slurm_lab::{Cluster, Host};

/// A power loss kills any job, so it strikes only where the agent, frozen, has none and can get none.
pub fn cut_power_in_transit(node: &Host) -> bool {
    let frozen = node.run(
        r#"systemctl kill -s STOP flurm-check || exit
        state=$(ls /var/lib/flurm/state.json /run/flurm/state.json 2>/dev/null)
        grep -q '"committed_in": null\|"greeted": false' "$state" &&
            ! grep -q '"kind": "restart"' "$state" &&
            ! ps -C slurmstepd && exit
        systemctl kill -s CONT flurm-check; false"#,
    );
    if frozen.succeeded() {
        node.power_off();
        node.switch_on();
    }
    frozen.succeeded()
}

pub fn delete_a_return_trigger(online: &Cluster) -> bool {
    let back =
        online.reservations().into_iter().find(|it| it.name.starts_with("flurm_online_main_"));
    let delete = |name| online.controller().run(&format!("scontrol delete reservationname={name}"));
    back.is_some_and(|back| delete(back.name).succeeded())
}

/// Slurm itself kills the jobs that it started and had not saved, and lets those whose end it had
/// not saved run into their time limit. So none may have just started or ended.
///
/// It saves within five seconds of a change, and a partition with no node takes no job to force that.
pub fn crash(cluster: &Cluster) {
    while_no_job_starts(cluster, || {
        cluster.controller().ok("touch /shared/linger
            running() { squeue -h -t running,completing -o '%A %T' | sort; }
            while before=$(running); sleep 0.5; touch /run/closed; do
                for _ in $(seq 14); do
                    sbatch --hold -o /dev/null --wrap=true 2>/dev/null && scancel --state=pending --name=wrap
                    sleep 0.5
                    [ ! /var/lib/slurm/slurmctld/job_state -nt /run/closed ] || break
                done
                [ \"$(running)\" != \"$before\" ] || break
            done");
        cluster.kill_controller();
        cluster.start_controller();
        cluster.controller().ok("rm /shared/linger");
    });
}

/// Not while a node is being woken: systemd would end `ResumeProgram` together with slurmctld,
/// which does not run it again, and fails the job that waits for the node.
pub fn stop_for_a_while(cluster: &Cluster, login: &Host, node: &Host) -> bool {
    while_no_job_starts(cluster, || {
        if !cluster.controller().ok("squeue -h -t configuring").is_empty() {
            return false;
        }
        cluster.stop_controller();
        // This takes as long as a client needs to give up on the controller.
        login.run(&format!("flurm-reserve -p xyz -d 1h -w {}", node.name()));
        cluster.start_controller();
        true
    })
}

pub fn while_no_job_starts<T>(cluster: &Cluster, work: impl FnOnce() -> T) -> T {
    let set = |state| {
        let update = format!("scontrol update partitionname=$p state={state}");
        cluster.controller().ok(&format!("for p in $(sinfo -h -o %R); do {update}; done"));
    };
    set("down");
    let outcome = work();
    set("up");
    outcome
}
