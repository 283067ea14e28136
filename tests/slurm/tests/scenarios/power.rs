//! Power saving, and jobs that ask for a reboot.
