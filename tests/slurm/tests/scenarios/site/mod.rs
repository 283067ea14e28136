//! The site flavour of the lab.
