//! Evidence as it is stored, and manifests made again from it.

mod lines;
mod redact;
mod rejudge;

pub use self::lines::{Malformed, read, write};
pub use self::rejudge::{Rejudged, Unusable, rejudge};
