//! Watches sandboxes from the kernel.

use std::path::Path;

use crate::evidence::{Event, Losses};

#[derive(Debug, thiserror::Error)]
pub enum TracerError {
    #[error("this build has no probes")]
    NoProbes,
}

pub fn preflight() -> Result<(), TracerError> {
    Err(TracerError::NoProbes)
}

#[derive(Clone)]
pub struct Tracer(());

impl Tracer {
    pub fn start() -> Result<Self, TracerError> {
        preflight().map(Self)
    }

    pub fn follow(&self, _cgroup: &Path) -> Result<Trace, TracerError> {
        preflight().map(Trace)
    }
}

pub struct Trace(());

impl Trace {
    pub async fn drain(&self) -> (Vec<Event>, Losses) {
        (Vec::new(), Losses { lost: 1, ..Losses::default() })
    }
}
