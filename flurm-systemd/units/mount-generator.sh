#!/bin/sh
# @HEADER@
# Puts the mount units of the default target ahead of fstab's and the site's own, for this boot.
# A diskless node has its own link to that target.
target=$(readlink /run/flurm/default.target || readlink /etc/systemd/system/default.target) || exit 0
units=/etc/systemd/flurm-mounts/${target##*/}
[ ! -d "$units" ] || cp -R "$units/." "$2"
