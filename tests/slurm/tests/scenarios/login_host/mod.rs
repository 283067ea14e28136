//! What the login host checks and shows on an untidy site.
