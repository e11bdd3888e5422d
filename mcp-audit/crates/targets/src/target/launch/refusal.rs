//! Why a command cannot be traced to a package.

use crate::target::Target;
use crate::target::config::SkipKind;
use crate::target::error::InputError;

/// Why an entry is not audited.
pub(in crate::target) struct Refusal {
    pub kind: SkipKind,
    pub error: InputError,
}

impl Refusal {
    pub(in crate::target) fn new(kind: SkipKind, cause: impl Into<String>) -> Self {
        Self { kind, error: InputError::new(cause) }
    }

    pub(in crate::target) fn unsupported(cause: impl Into<String>) -> Self {
        Self::new(SkipKind::Unsupported, cause)
    }
}

impl From<InputError> for Refusal {
    fn from(error: InputError) -> Self {
        Self { kind: SkipKind::Malformed, error }
    }
}

/// The package of that name in the usual registry could be a stranger's.
pub(super) fn other_registry(target: &Target) -> Refusal {
    Refusal::unsupported(format!(
        "it names its own registry, where the package may be another; \
         make that registry npm's or uv's default, and audit {target}"
    ))
}
