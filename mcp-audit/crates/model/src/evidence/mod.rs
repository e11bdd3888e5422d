//! What was recorded during one audit, before any folding or judgement.

mod blob;
mod kernel;
mod session;
mod traffic;

pub use blob::Blob;
pub use kernel::*;
pub use session::*;
pub use traffic::*;

/// The format of the evidence that this release stores, and the newest that it reads. It goes up when the record
/// gains something that a judgement relies on.
pub const VERSION: u32 = 2;

impl Record {
    /// The install's windows, then the session's.
    pub fn windows(&self) -> impl Iterator<Item = &Window> {
        self.install.iter().chain(&self.session.windows)
    }
}

impl Window {
    pub fn call(&self) -> Option<&Call> {
        match &self.purpose {
            Purpose::Call(call) => Some(call),
            _ => None,
        }
    }
}
