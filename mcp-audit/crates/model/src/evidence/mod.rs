//! What was recorded during one audit, before any folding or judgement.

mod blob;
mod circumstances;
mod kernel;
mod probes;
mod session;
mod traffic;

pub use blob::Blob;
pub use circumstances::*;
pub use kernel::*;
pub use probes::*;
pub use session::*;
pub use traffic::*;

/// The format of the evidence that this release stores, and the newest that it reads. It goes up when the record
/// gains something that a judgement relies on.
pub const VERSION: u32 = 3;

impl Record {
    /// The install's windows, then the session's.
    pub fn windows(&self) -> impl Iterator<Item = &Window> {
        self.install.iter().chain(&self.session.windows)
    }
}

impl Window {
    /// One in the usual circumstances, in which the server said nothing unasked.
    pub fn new(phase: crate::manifest::Phase, purpose: Purpose, capture: Capture) -> Self {
        let (client_requests, chatter, circumstances) = Default::default();
        Self { phase, purpose, capture, client_requests, chatter, circumstances }
    }

    /// Whether we made it to test something, and not as a user would.
    pub fn is_experiment(&self) -> bool {
        self.circumstances.trial.is_some() || self.call().is_some_and(|call| call.kind.is_probe())
    }

    pub fn call_mut(&mut self) -> Option<&mut Call> {
        match &mut self.purpose {
            Purpose::Call(call) => Some(call),
            _ => None,
        }
    }

    pub fn call(&self) -> Option<&Call> {
        match &self.purpose {
            Purpose::Call(call) => Some(call),
            _ => None,
        }
    }
}
