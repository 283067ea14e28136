//! What a container cannot show, on a node with its own kernel.

use slurm_lab::{Cluster, Host, Lab};

use crate::stepping;
use crate::steps::{lend, take_back};

const NFS_EXPORTS: &str = "NFS_CORE_PARAM { Protocols = 4; Allow_Set_Io_Flusher_Fail = true;
    Enable_NLM = false; Enable_RQUOTA = false; }
NFSV4 { Graceless = true; }
MEM { Inode_Size = 4096; }
EXPORT { Export_Id = 1; Path = /raw; Pseudo = /raw; Access_Type = RW; Squash = None; FSAL { Name = MEM; } }
EXPORT { Export_Id = 2; Path = /work; Pseudo = /work; Access_Type = RW; Squash = None; FSAL { Name = MEM; } }
";

const NODE: &str = r#"mkdir /raw /work
    echo 'login:/raw /raw nfs vers=4.2,ro' >>/etc/fstab
    echo 'login:/work /work nfs vers=4.2' >>/etc/fstab
    slurmd='<port port="6818" protocol="tcp"/><port port="1024-65535" protocol="udp"/>'
    echo "<zone>$slurmd</zone>" >/etc/firewalld/zones/public.xml
    echo "<zone>$slurmd"'<port port="8080" protocol="tcp"/></zone>' >/etc/firewalld/zones/beamline.xml
    systemctl --quiet enable firewalld"#;

const DETECTOR_PORT: &str = "[Socket]\nListenStream=8080\nAccept=yes\n";
const DETECTOR: &str = "[Service]\nExecStart=true\n";

#[test]
#[ignore = "needs the lab"]
fn nfs_mounts_firewalld_and_cgroups_follow_a_round_trip() {
    let toml = r#"
        [profile.online]
        firewalld_zone = "beamline"
        mounts = [
            { what = "login:/raw", type = "nfs", path = "/raw", options = "vers=4.2", mode = "rw" },
            { path = "/work", mode = "absent" },
        ]"#;
    let lab = Lab::builder()
        .virtual_machine()
        .flurm_toml(toml)
        .file("login", "/etc/ganesha/ganesha.conf", NFS_EXPORTS)
        .on_disk("login", "systemctl --quiet enable nfs-ganesha")
        .on_disk("n1", NODE)
        .file("n1", "/etc/systemd/system/detector.socket", DETECTOR_PORT)
        .file("n1", "/etc/systemd/system/detector@.service", DETECTOR)
        .on_disk("n1", "systemctl --quiet add-wants sockets.target detector.socket")
        .start();
    let (n1, offline, online) = (lab.host("n1"), lab.offline(), lab.online());
    let admits_detector = || lab.login().run("bash -c '</dev/tcp/n1/8080'").succeeded();
    assert_eq!(seen_by_a_job(&offline, "main"), "/raw nfs4 ro, /work nfs4 rw");
    assert!(!admits_detector());

    lend(&lab, "n1");
    assert_eq!(seen_by_a_job(&online, "xyz"), "/raw nfs4 rw");
    assert!(admits_detector());
    n1.ok("echo frames >/raw/run1");

    // Only cgroup tracking finds a process that has left its job's session and parent.
    online.submit("-p xyz", "(setsid sleep 3000 &)").completes();
    online.wait_node("n1", "idle", |record| record.is("IDLE") && !record.is("COMPLETING"));
    n1.fails("pgrep --exact --full 'sleep 3000'");

    take_back(&lab, "n1");
    assert_eq!(seen_by_a_job(&offline, "main"), "/raw nfs4 ro, /work nfs4 rw");
    assert!(!admits_detector());
    assert_eq!(n1.read("/raw/run1"), "frames");

    quick_reboots_give_the_same_mounts(&lab, toml);
    an_autofs_key_is_not_absent(&n1);
}

fn quick_reboots_give_the_same_mounts(lab: &Lab, toml: &str) {
    let n1 = lab.host("n1");
    let quick = "reboot = 'soft-reboot'\n[profile.offline]\nreboot = 'kexec'";
    n1.write("/opt/flurm/etc/flurm.toml", &format!("{toml}\n{quick}"));
    let (kernel_boot, power_cycles) = (n1.boot_id(), lab.power_cycles("n1"));

    lend(lab, "n1");
    assert_eq!(seen_by_a_job(&lab.online(), "xyz"), "/raw nfs4 rw");
    assert_eq!(n1.boot_id(), kernel_boot);

    take_back(lab, "n1");
    assert_eq!(seen_by_a_job(&lab.offline(), "main"), "/raw nfs4 ro, /work nfs4 rw");
    assert_ne!(n1.boot_id(), kernel_boot);
    assert_eq!(lab.power_cycles("n1"), power_cycles);
}

/// Nothing is mounted at the key until somebody looks at it.
fn an_autofs_key_is_not_absent(node: &Host) {
    node.write("/etc/auto.master.d/lab.autofs", "/auto /etc/auto.lab\n");
    node.write("/etc/auto.lab", "work -fstype=nfs4 login:/work\n");
    node.ok("systemctl restart autofs");
    let absent =
        "[profile.main]\nmounts = [{ gpfs = 'work', path = '/auto/work', mode = 'absent' }]";
    node.write("/opt/flurm/etc/flurm.toml", absent);
    node.ok("systemctl stop slurmd && rm -f /run/flurm/slurmd.env");
    node.check();
    node.ok("flurm-status | grep '^Waiting: /auto/work .* must be absent'");
}

/// The NFS mounts that a job has. It must be in a cgroup of Slurm's.
#[track_caller]
fn seen_by_a_job(cluster: &Cluster, partition: &str) -> String {
    let look = "grep -q '^0::.*slurmstepd.scope/' /proc/self/cgroup &&
        findmnt -rnt nfs4 -o TARGET,FSTYPE,VFS-OPTIONS | cut -d, -f1 | sort";
    cluster.submit(&format!("-p {partition}"), look).completes().replace('\n', ", ")
}

#[test]
#[ignore = "needs the lab"]
fn a_power_cut_at_each_step_may_lose_every_unsynced_write() {
    let profile = r#"printf '[profile.online]\nmotd = "Lent"\n' >>/opt/flurm/etc/flurm.toml
        echo Home >/etc/motd"#;
    let lab = stepping::builder().virtual_machine().on_disk("n1", profile).start();
    let n1 = lab.host("n1");
    a_cut_loses_what_is_not_synced(&n1);

    stepping::round_trip(&lab, |go_on| {
        n1.power_off();
        go_on();
        n1.switch_on();
        eprintln!("cut the power at {}", slurm_lab::now());
    });
    assert_eq!(n1.read("/etc/motd"), "Home");
}

fn a_cut_loses_what_is_not_synced(node: &Host) {
    node.ok("sync && echo written >/var/unsynced");
    node.power_off();
    node.power_on();
    node.fails("grep written /var/unsynced");
}
