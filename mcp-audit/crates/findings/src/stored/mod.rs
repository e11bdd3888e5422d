//! Evidence as it is stored, and manifests made again from it.

mod lines;
mod redact;
mod rejudge;

pub use self::lines::{Malformed, finish, read, write};
pub use self::rejudge::{Rejudged, Unusable, rejudge};
