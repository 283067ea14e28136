//! A simulated world for crash and property tests of the node-move driver.
