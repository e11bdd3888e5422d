//! What `--as-of` means to an installer.

use mcp_audit_targets::target::AsOf;

use super::failure::Failure;

/// Under `--as-of release`: packages released together are published over some minutes.
pub(super) const RELEASE_SLACK: jiff::SignedDuration = jiff::SignedDuration::from_hours(1);

/// The moment after which nothing published counts. `release` is needed only for [`AsOf::Release`].
pub(super) fn cutoff(as_of: AsOf, release: Option<jiff::Timestamp>) -> Result<String, Failure> {
    match (as_of, release) {
        (AsOf::Date(date), _) => Ok(format!("{date}T23:59:59Z")),
        (AsOf::Moment(moment), _) => Ok(format!("{moment:.0}")),
        (AsOf::Release, Some(release)) => {
            Ok(format!("{:.0}", release.checked_add(RELEASE_SLACK).unwrap_or(release)))
        }
        (AsOf::Release, None) => {
            Err(Failure::fetch("its release date is not known; give --as-of a date instead"))
        }
    }
}
