//! How a piece of work reports to the user, and learns that it was interrupted.

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, ensure};

/// Where an audit says what it is doing.
pub trait Progress {
    /// Something that the user should know.
    fn note(&self, text: &str);
    /// A step that may take a while.
    fn step(&self, text: &str);
    /// A part of the current step. It may hold a server's text.
    fn detail(&self, text: &str);
}

/// One piece of work, as the user sees it.
pub struct Task<'a> {
    pub progress: &'a dyn Progress,
    pub interrupted: &'a AtomicBool,
}

impl Task<'_> {
    pub fn go_on(&self) -> Result<()> {
        ensure!(!self.interrupted.load(Ordering::Relaxed), "interrupted");
        Ok(())
    }
}
