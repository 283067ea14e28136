//! What the controller does, and refrains from, on real Kubernetes. See `tests/kubernetes/run`.

mod api_outage;
mod bad_input;
mod budgets;
mod chart;
mod embedding;
mod failover;
mod operators;
mod planned;
mod power_cut;
mod restarts;
mod restraint;
mod soak;
mod takeover;
mod working;
