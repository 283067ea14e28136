//! The Kubernetes lab and the scenarios that run in it.
