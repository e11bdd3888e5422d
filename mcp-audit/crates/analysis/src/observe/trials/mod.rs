//! Changes one thing, and compares. Encryption hides content, but not what a request depends on.
//!
//! The driver asks for [`leads`], and makes each [`Series`] of trials. What they prove is read from the record alone.

mod leads;
mod results;
mod sent;
mod series;

pub use leads::{Lead, leads};
pub(super) use results::flows;
pub use series::Series;
