# shellcheck shell=sh
# The last line is the munge sidecar's command, so a change to it restarts every slurmctld.
# --force: the key and the socket's directory belong to root, and munged does not.
mkdir -p /run/munge && exec munged --foreground --force --key-file=/etc/munge/munge.key --seed-file=/run/munge/seed
