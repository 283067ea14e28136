//! Keeps Ctrl-C or a lost connection from leaving half a change.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;

pub(super) struct Interrupts {
    may_end: Arc<AtomicBool>,
    came: Arc<AtomicBool>,
}

impl Interrupts {
    /// Until [`Interrupts::hold`], a signal ends the process as usual.
    pub(super) fn watch() -> Self {
        let this = Self { may_end: Arc::new(true.into()), came: Arc::default() };
        for signal in [SIGHUP, SIGINT, SIGTERM] {
            // These fail only for signals that cannot be caught.
            let _ = flag::register_conditional_default(signal, this.may_end.clone());
            let _ = flag::register(signal, this.came.clone());
        }
        this
    }

    pub(super) fn hold(&self) {
        self.may_end.store(false, Ordering::SeqCst);
    }

    /// Returns whether a signal came meanwhile.
    pub(super) fn release(&self) -> bool {
        self.may_end.store(true, Ordering::SeqCst);
        self.came.load(Ordering::SeqCst)
    }
}
