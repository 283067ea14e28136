//! Lending on the site flavour of the lab, which has all the traits of a real site at once.

mod without_flurm;
