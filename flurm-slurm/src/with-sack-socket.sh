#!/bin/sh
# Usage: sh -c "$(cat THIS_FILE)" DIRECTORY COMMAND...
# Runs the command with that directory as /run/slurm. It needs a mount namespace of its own.
mkdir -p /run/slurm && mount --bind "$0" /run/slurm && exec "$@"
