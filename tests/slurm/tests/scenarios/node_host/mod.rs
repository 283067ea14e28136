//! The node's own machine, as sites manage it.
