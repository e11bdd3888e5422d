//! What was recorded during one audit, before any folding or judgement.

mod blob;
mod kernel;
mod session;
mod traffic;

pub use blob::Blob;
pub use kernel::*;
pub use session::*;
pub use traffic::*;
