# shellcheck shell=bash
# What is on the lab's disks at first boot: a site that runs Slurm and has not enrolled in Flurm.

declare -A SECTION=([ctla]=offline [ctlb]=online [ctlc]=spare)
declare -A FEATURES=([ctla]=main [ctlb]='beamline1 beamline2 xyz' [ctlc]=overflow)

address() {
    case $1 in
    ctla) echo 10.77.0.1 ;;
    ctlb) echo 10.77.0.2 ;;
    ctlc) echo 10.77.0.3 ;;
    login) echo 10.77.0.5 ;;
    db) echo 10.77.0.6 ;;
    n[1-9] | n[1-9][0-9]) echo "10.77.0.$((100 + ${1#n}))" ;;
    *) die "unknown host '$1': there are ctla, ctlb, ctlc, login, db and n1 to n99" ;;
    esac
}

# write_common_layer ROOT HOST...: the files that every host has.
write_common_layer() {
    local root=$1 host binary
    shift
    mkdir -p "$root"/{usr/local/bin,opt/flurm/etc,etc/systemd/system.conf.d}
    for binary in "${FLURM_LAB_BIN_DIR:-$FLURM_ROOT/target/debug}"/flurm-{agent,reserve,reserve_nodes,status}; do
        [ ! -e "$binary" ] || install "$binary" "$root/usr/local/bin/"
    done
    {
        echo "127.0.0.1 localhost"
        for host in ctla ctlb ctlc login db n{1..99}; do
            address "$host"
            echo "$host"
        done | paste -d ' ' - -
    } >"$root/etc/hosts"
    # A job's slurmstepd ignores SIGTERM, and would hold a reboot for 90 s.
    # Nobody reads the console, so status lines would fill it and block PID 1.
    printf '[Manager]\nDefaultTimeoutStopSec=15s\nShowStatus=no\n' >"$root/etc/systemd/system.conf.d/lab.conf"
    for host; do
        [[ $host = ctl? ]] || continue
        printf '[%s]\ncluster=cluster-%s\nserver=%s\nfeatures=%s\n\n' \
            "${SECTION[$host]}" "${host#ctl}" "$host" "${FEATURES[$host]// /,}"
    done >"$root/opt/flurm/etc/clusters.ini"
}

# provision HOST ROOT
provision() {
    local host=$1 root=$2 uuid
    echo "$host" >"$root/etc/hostname"
    read -r uuid </proc/sys/kernel/random/uuid
    echo "${uuid//-/}" >"$root/etc/machine-id"
    case $host in
    ctl?) provision_controller "$host" "$root" ;;
    n*) provision_node "$root" ;;
    esac
    [ -z "${FLURM_LAB_OWN_MUNGE_KEYS:-}" ] || provision_munge_keys "$host" "$root"
}

# enable_unit ROOT UNIT_FILE [NAME]
enable_unit() { ln -s "$2" "$1/etc/systemd/system/multi-user.target.wants/${3:-}"; }

provision_controller() {
    local host=$1 root=$2 feature default=YES cgroup_plugin=disabled
    cat >"$root/etc/slurm/slurm.conf" <<END
ClusterName=cluster-${host#ctl}
SlurmctldHost=$host
SlurmUser=slurm
SlurmctldParameters=enable_configless
MaxNodeCount=200
TreeWidth=65533
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
MinJobAge=3600
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
SlurmctldLogFile=/var/log/slurm/slurmctld.log
SlurmdLogFile=/var/log/slurm/slurmd.log
END
    for feature in ${FEATURES[$host]}; do
        echo "NodeSet=ns_$feature Feature=$feature"
        echo "PartitionName=$feature Nodes=ns_$feature Default=$default MaxTime=INFINITE State=UP"
        default=NO
    done >>"$root/etc/slurm/slurm.conf"
    # No cgroup controllers are delegated to the hosts, and 22.05 has no "disabled".
    [ "$SUITE" != bookworm ] || cgroup_plugin=cgroup/v1
    echo "CgroupPlugin=$cgroup_plugin" >"$root/etc/slurm/cgroup.conf"
    enable_unit "$root" /lib/systemd/system/slurmctld.service
}

provision_node() {
    local root=$1 drop_ins=$1/etc/systemd/system/slurmd.service.d
    echo 'SLURMD_OPTIONS="-Z --conf Feature=main --conf-server ctla"' >"$root/etc/default/slurmd"
    # Debian 12's unit wants a local slurm.conf, which a configless node lacks.
    mkdir -p "$drop_ins"
    printf '[Unit]\nConditionPathExists=\n' >"$drop_ins/configless.conf"
    enable_unit "$root" /lib/systemd/system/slurmd.service
}

# Every host has each cluster's key as /etc/munge/<section>.key, and lab-munge@<section> serves it
# on /run/munge-<section>/socket. The stock munged has the host's own cluster's key, or offline's.
provision_munge_keys() {
    local host=$1 root=$2 section keys=$2/etc/munge unit=/etc/systemd/system/lab-munge@.service
    for section in "${SECTION[@]}"; do
        cp -p "$keys/munge.key" "$keys/$section.key"
        echo "the lab's munge key for the cluster called $section" >"$keys/$section.key"
    done
    cp "$keys/${SECTION[$host]:-offline}.key" "$keys/munge.key"
    cat >"$root$unit" <<'END'
[Service]
Type=forking
User=munge
RuntimeDirectory=munge-%i
ExecStart=/usr/sbin/munged --key-file=/etc/munge/%i.key --socket=/run/munge-%i/socket \
    --pid-file=/run/munge-%i/pid --seed-file=/run/munge-%i/seed --syslog

[Install]
WantedBy=multi-user.target
END
    [ "$host" = login ] || return 0
    for section in online spare; do enable_unit "$root" "$unit" "lab-munge@$section.service"; done
}
