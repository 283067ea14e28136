#!/bin/sh
# A fleet in which n1 is at home, alice has borrowed n2, and the cluster spare is down.
cluster=$(sed -n 's/^ClusterName=//p' "$SLURM_CONF") now=$(date +%s)

node() { echo "NodeName=$1 AvailableFeatures=$2,flurm State=$3+DYNAMIC_NORM Partitions=$2 AllocTRES= $4"; }
reservation() { echo "ReservationName=$1 StartTime=$((now + $2)) EndTime=$((now + $3)) Nodes=n2 Flags=$4 MaxStartDelay=(null) Comment=requested by alice"; }

case "$cluster $*" in
spare*) echo "Unable to contact slurm controller (connect failure)" >&2 && exit 1 ;;
offline*nodes)
    node n1 main IDLE
    node n2 main FUTURE+DRAIN "Reason=flurm: moved to beam in online [root@$((now - 3000))]"
    ;;
online*nodes) node n2 beam IDLE ;;
offline*reservations) reservation flurm_offline_beam_20270304000000_0 -3600 3600 IGNORE_JOBS ;;
online*reservations) reservation flurm_online_main_20270304000000_120971449 3600 31539600 OVERLAP ;;
*partitions) printf 'PartitionName=%s DefaultTime=01:00:00 NodeSets=ALL\n' main beam ;;
*config) echo "ClusterName = $cluster" ;;
*) exit 1 ;;
esac
