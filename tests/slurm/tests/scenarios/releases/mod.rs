//! What only a Slurm newer than Debian's can show: the part `releases` of `tests/slurm/run`.

mod tls;
