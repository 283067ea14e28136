//! Lending on the site flavour of the lab, which has all the traits of a real site at once.

mod round_trip;
mod without_flurm;

/// What a site with switches has to allow: only a reconfigure puts a new node under one.
pub const TOML: &str =
    "[cluster.offline]\nreconfigure = true\n[cluster.online]\nreconfigure = true\n";
