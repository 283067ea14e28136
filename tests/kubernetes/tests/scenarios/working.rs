//! slurmctld answers nothing, not even TCP, and is working all the same.

use kubernetes_lab::{Pod, Site, holds_for, wait_until};
use serde_json::json;

fn is_left_alone(site: &Site, pod: &Pod, activity: &str) {
    wait_until("the status says what slurmctld is doing", || {
        assert!(site.is_untouched(pod), "a working slurmctld was restarted");
        site.status()["conditions"].to_string().contains(activity)
    });
    holds_for(10, "the pod stays", || site.is_untouched(pod));
}

fn comes_back_by_itself(site: &Site, pod: &Pod) {
    site.await_healthy();
    assert_eq!((site.restarts(), &site.slurmctld().container), (0, &pod.container));
}

fn reconfigures_at_length(site: &Site) {
    let pod = site.slurmctld();
    site.while_reconfiguring(&pod, "/state/slurm", || {
        is_left_alone(site, &pod, "loading its state")
    });
    comes_back_by_itself(site, &pod);
}

#[test]
#[ignore = "needs the lab"]
fn a_long_reconfigure_is_waited_for() {
    let site = Site::named("reconfigure").start();
    site.watch(json!({}));
    reconfigures_at_length(&site);
}

mod soak {
    use kubernetes_lab::{Operator, StandIn, Storage};

    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn a_stalled_disk_that_fills_the_thread_pool_is_waited_for() {
        let site = Site::named("pool").start();
        site.watch(json!({}));
        let (pod, volume) = (site.slurmctld(), site.state_volume());

        site.lab().run(&["freeze", &volume]);
        let waiters = "sbatch --hold --wrap=true & sleep 1; for _ in {1..80}; do sinfo & done";
        site.client(&format!("exec &>/dev/null; {waiters}")).unwrap();

        wait_until("not even TCP answers", || site.status()["tcpHealthy"] == false);
        is_left_alone(&site, &pod, "waiting for a disk");
        site.lab().run(&["thaw", &volume]);
        comes_back_by_itself(&site, &pod);
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_slurmctld_that_its_guard_has_paused_is_waited_for() {
        let site = Site::named("paused").storage(Storage::Shared).start();
        site.add_guard(10);
        site.watch(json!({}));
        let (pod, volume) = (site.slurmctld(), site.state_volume());

        site.lab().run(&["freeze", &volume]);

        is_left_alone(&site, &pod, "waiting for a disk");
        site.lab().run(&["thaw", &volume]);
        comes_back_by_itself(&site, &pod);
    }

    #[test]
    #[ignore = "needs the lab"]
    fn under_supervisord_a_restart_in_place_needs_no_new_container_until_a_reconfigure() {
        let site = Site::named("supervisord").without_slurm().start();
        site.deploy_stand_in(&StandIn::new(Operator::Slinky));
        site.watch(json!({"restarts": {"inPlace": true}}));
        let (queue, old) = (site.fill_queue(), site.slurmctld());
        site.signal_slurmctld("STOP");
        site.await_event("Recovered");
        assert_eq!((site.restarts(), &site.slurmctld().container), (1, &old.container));

        site.while_reconfiguring(&old, "/state/slurm", || {
            is_left_alone(&site, &old, "loading its state")
        });
        site.await_healthy();
        // Its new process is not supervisord's, so nothing starts it again.
        site.signal_slurmctld("STOP");

        wait_until("slurmctld is in a new container", || {
            site.slurmctld().container != old.container
        });
        assert_eq!(site.queue(), queue);
        site.await_healthy();
        assert_eq!(site.restarts(), 2);
    }
}
