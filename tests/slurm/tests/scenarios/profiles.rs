//! What changes on a node besides Slurm.

use slurm_lab::{Cluster, Lab, Section};

use crate::steps::{lend, runs_a_job, take_back};

const SITE: &str = "mkdir -p /srv/data /srv/scratch /data /scratch; chmod 777 /srv/data
    echo '/srv/data /data none bind,ro' >>/etc/fstab
    echo '/srv/scratch /scratch none bind' >>/etc/fstab
    echo 'Welcome home' >/etc/motd";

const BLOCK_WEB: &str = "table inet loan {
    chain output { type filter hook output priority 0; tcp dport 8080 drop; }
}";

const SERVE_WEB: &str = r#"systemd-run perl -MIO::Socket::INET -e '
    $web = IO::Socket::INET->new(LocalPort => 8080, Listen => 9) or die; 1 while $web->accept'"#;

/// What a job finds on its node.
fn seen_by_a_job(cluster: &Cluster, partition: &str) -> String {
    let look = "touch /data/x 2>/dev/null && echo data=rw || echo data=ro
        mountpoint -q /scratch && echo scratch=mounted || echo scratch=absent
        timeout 2 bash -c '</dev/tcp/login/8080' && echo web=open || echo web=blocked
        cat /etc/motd";
    cluster.submit(&format!("-p {partition}"), look).completes().replace('\n', " ")
}

#[test]
#[ignore = "needs the lab"]
fn mounts_firewall_and_motd_follow_the_loan_and_hold_over_a_reboot() {
    let toml = r#"
        [profile.online]
        motd = "Lent to {feature} until {until}"
        nftables = "/opt/flurm/etc/online.nft"
        mounts = [
            { what = "/srv/data", path = "/data", options = "bind", mode = "rw" },
            { path = "/scratch", mode = "absent" },
        ]"#;
    let lab = Lab::builder()
        .flurm_toml(toml)
        .on_disk("n1", SITE)
        .file("n1", "/opt/flurm/etc/online.nft", BLOCK_WEB)
        .start();
    let (login, n1, online) = (lab.login(), lab.host("n1"), lab.online());
    login.ok(SERVE_WEB);
    n1.wait_ok("bash -c '</dev/tcp/login/8080'");
    let at_home = "data=ro scratch=mounted web=open Welcome home";
    let motd_file = || n1.ok("stat -c '%Y %a' /etc/motd; ls -A /etc | grep motd");
    let (before, until) = (motd_file(), || {
        login.ok(&format!("date -d @{} '+%a %F %R %Z'", online.only_reservation().start))
    });
    assert_eq!(seen_by_a_job(&lab.offline(), "main"), at_home);

    lend(&lab, "n1");
    let lent = format!("data=rw scratch=absent web=blocked Lent to xyz until {}", until());
    assert_eq!(seen_by_a_job(&online, "xyz"), lent);

    n1.reboot();
    assert_eq!(seen_by_a_job(&online, "xyz"), lent);

    let back = online.only_reservation().name;
    online.scontrol(&format!("update reservationname={back} starttime=now+5hours"));
    n1.check();
    assert_eq!(n1.read("/etc/motd"), format!("Lent to xyz until {}", until()));

    take_back(&lab, "n1");
    assert_eq!(seen_by_a_job(&lab.offline(), "main"), at_home);
    assert_eq!(motd_file(), before);
}

/// Mounts /gpfs/data as GPFS would: by the node's own files, as they are when it starts.
const GPFS_STAND_IN: &str = "[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/sh -c 'mount -t tmpfs -o $$(cat /var/mmfs/etc/localMountOptions.data) data /gpfs/data'
[Install]
WantedBy=multi-user.target";

const NOTE_MOVE: &str = "#!/bin/sh
echo $1 $FLURM_NODE $FLURM_MOVE $FLURM_FROM_FEATURE $FLURM_TO_CLUSTER $FLURM_TO_FEATURE >>/shared/hooks";

#[test]
#[ignore = "needs the lab"]
fn gpfs_files_units_and_hooks_work_with_a_target_of_the_sites() {
    let toml = r#"
        [agent]
        metrics_file = "/var/lib/node-exporter/flurm.prom"
        [profile.main]
        before_leave = [["/usr/local/bin/note-move", "$left;"]]
        [profile.xyz]
        target = "beamline-x.target"
        mounts = [{ gpfs = "data", path = "/gpfs/data", mode = "rw" }]
        files = [{ path = "/etc/detector.conf", source = "/opt/flurm/etc/detector.conf" }]
        units = ["detector.service"]
        after_arrive = [["/usr/local/bin/note-move", "arrived"]]"#;
    let site =
        "mkdir -p /gpfs/data /var/mmfs/etc; echo ro,nosuid >/var/mmfs/etc/localMountOptions.data
        systemctl -q enable gpfs.service";
    let units = "/etc/systemd/system";
    let lab = Lab::builder()
        .flurm_toml(toml)
        .file("n1", &format!("{units}/gpfs.service"), GPFS_STAND_IN)
        .file("n1", &format!("{units}/beamline-x.target"), "[Unit]\nRequires=multi-user.target\n")
        .file("n1", &format!("{units}/detector.service"), "[Service]\nExecStart=sleep infinity\n")
        .file("n1", "/opt/flurm/etc/detector.conf", "gain=7")
        .file("n1", "/usr/local/bin/note-move", NOTE_MOVE)
        .on_disk("n1", site)
        .start();
    let n1 = lab.host("n1");
    let gpfs_options = || n1.ok("findmnt -no VFS-OPTIONS /gpfs/data");

    lend(&lab, "n1");
    assert_eq!(n1.ok("systemctl get-default"), "beamline-x.target");
    assert!(gpfs_options().starts_with("rw,nosuid"), "{}", gpfs_options());
    assert_eq!(n1.read("/etc/detector.conf"), "gain=7");
    n1.wait_ok("systemctl is-active detector.service");
    let hooks = "$left; n1 loan main online xyz\narrived n1 loan main online xyz";
    assert_eq!(n1.read("/shared/hooks"), hooks);
    n1.check();
    let metrics = n1.read("/var/lib/node-exporter/flurm.prom");
    let info = r#"flurm_node_info{cluster="online",feature="xyz",home="main",phase="resting"} 1"#;
    for line in [info, "flurm_node_lent 1", "flurm_node_failed 0"] {
        assert!(metrics.lines().any(|present| present == line), "{metrics}");
    }

    take_back(&lab, "n1");
    assert!(gpfs_options().starts_with("ro,nosuid"), "{}", gpfs_options());
    assert_eq!(n1.ok("ls -A /var/mmfs/etc"), "localMountOptions.data");
    n1.fails("test -e /etc/detector.conf");
    n1.fails("systemctl is-active detector.service");
}

#[test]
#[ignore = "needs the lab"]
fn no_job_starts_before_verification_passes_even_with_a_full_queue() {
    let toml = r#"
        [profile.main]
        verify = [["/usr/local/bin/health"]]
        [profile.xyz]
        verify = [["/usr/local/bin/health"]]"#;
    let health = "#!/bin/sh
        [ $FLURM_NODE = n1 ] || exit 0
        touch /shared/checking-$FLURM_TO_FEATURE
        until [ -e /shared/healthy-$FLURM_TO_FEATURE ]; do sleep 0.2; done";
    let lab =
        Lab::builder().nodes(2).flurm_toml(toml).file_on_nodes("/usr/local/bin/health", health);
    let (lab, script) = (lab.start(), "test -e /shared/healthy-$SLURM_JOB_PARTITION && hostname");
    let login = lab.login();
    // Slurm takes jobs only for a partition that has a node.
    lend(&lab, "n2");
    lab.online().scontrol("update nodename=n2 state=drain reason=full");

    // The first arrival makes a new record, and the second wakes a parked one.
    let moves = [
        (lab.online(), "xyz", "flurm-reserve -p xyz -w n1 -d 2h"),
        (lab.offline(), "main", "flurm-reserve return -w n1"),
    ];
    for (cluster, feature, command) in moves {
        let queue: Vec<_> =
            (0..4).map(|_| cluster.submit(&format!("-p {feature}"), script)).collect();
        login.ok(command);
        login.wait_ok(&format!("test -e /shared/checking-{feature}"));
        assert!(cluster.node("n1").is("DRAIN"));
        assert!(queue.iter().all(|job| job.state() == "PENDING"));

        login.ok(&format!("touch /shared/healthy-{feature}"));
        assert!(queue.iter().all(|job| job.completes() == "n1"));
    }
}

#[test]
#[ignore = "needs the lab"]
fn clusters_with_different_munge_keys_exchange_a_node() {
    let toml = r#"
        [cluster.offline]
        munge_key = "/etc/munge/offline.key"
        [cluster.online]
        munge_key = "/etc/munge/online.key""#;
    let lab = Lab::builder().own_munge_keys().flurm_toml(toml).start();
    let n1 = lab.host("n1");
    lab.login().ok("flurm-agent install --login");

    lend(&lab, "n1");
    n1.ok("cmp /etc/munge/munge.key /etc/munge/online.key");
    runs_a_job(&lab.online(), "xyz", "n1");

    take_back(&lab, "n1");
    runs_a_job(&lab.offline(), "main", "n1");
}

const FIREWALLD_STAND_IN: &str = r#"#!/bin/sh
case $1 in
--get-zones) echo public beamline ;;
--get-default-zone) cat /etc/zone ;;
--get-active-zones) ;;
--set-default-zone=*) echo "${1#*=}" >/etc/zone ;;
*) exit 2 ;;
esac"#;

#[test]
#[ignore = "needs the lab"]
fn a_live_switch_needs_no_reboot_and_gives_the_site_its_firewall_back() {
    let toml = r#"
        [agent]
        live_switch = true
        [cluster.offline]
        munge_key = "/etc/munge/offline.key"
        [cluster.online]
        munge_key = "/etc/munge/online.key"
        [profile.xyz]
        motd = "Lent"
        nftables = "/opt/flurm/etc/online.nft"
        [profile.beamline1]
        firewalld_zone = "beamline""#;
    let lab = Lab::builder()
        .own_munge_keys()
        .flurm_toml(toml)
        .slurm_conf(Section::Online, "SlurmdPort=6828")
        .file("n1", "/opt/flurm/etc/online.nft", BLOCK_WEB)
        .file("n1", "/usr/local/bin/firewall-cmd", FIREWALLD_STAND_IN)
        .file("n1", "/etc/zone", "public\n")
        .start();
    let (login, n1) = (lab.login(), lab.host("n1"));
    login.ok("flurm-agent install --login");
    n1.ok("nft add table inet site");
    let firewall = || n1.ok("nft list tables; cat /etc/zone").replace('\n', ", ");
    let boot = n1.boot_id();

    lend(&lab, "n1");
    runs_a_job(&lab.online(), "xyz", "n1");
    assert_eq!(firewall(), "table inet site, table inet loan, public");
    assert_eq!(n1.read("/etc/motd"), "Lent");

    n1.ok(
        "mv /opt/flurm/etc/flurm.toml /run; flurm-agent check; mv /run/flurm.toml /opt/flurm/etc",
    );
    assert_eq!(firewall(), "table inet site, table inet loan, public");
    n1.ok("nft add table inet later");

    login.ok("flurm-reserve -p beamline1 -w n1 -d 1h --cut-short --wait");
    runs_a_job(&lab.online(), "beamline1", "n1");
    assert_eq!(firewall(), "table inet site, table inet later, beamline");

    take_back(&lab, "n1");
    runs_a_job(&lab.offline(), "main", "n1");
    assert_eq!(firewall(), "table inet site, table inet later, public");
    assert_eq!(n1.boot_id(), boot);
    n1.ok("systemctl is-active flurm-check.timer flurm-wake.socket flurm-main.target");
}
