//! Why a command cannot be traced to a package.

use crate::target::config::SkipKind;
use crate::target::error::InputError;
use crate::target::{Target, addresses, secrets};

/// Why an entry is not audited.
pub(in crate::target) struct Refusal {
    pub kind: SkipKind,
    pub error: InputError,
    /// What a user who asks for remote servers gets instead.
    pub remote: Option<Box<Target>>,
}

impl Refusal {
    pub(in crate::target) fn new(kind: SkipKind, cause: impl Into<String>) -> Self {
        Self { kind, error: InputError::new(cause), remote: None }
    }

    pub(in crate::target) fn unsupported(cause: impl Into<String>) -> Self {
        Self::new(SkipKind::Unsupported, cause)
    }

    /// Says where a server is, with nothing of its URL but the host.
    pub(in crate::target) fn remote(address: &str) -> Self {
        let url = url::Url::parse(address).ok().filter(|url| !url.path().contains('@'));
        let host = url.as_ref().and_then(url::Url::host_str).filter(|host| !secrets::holds_token(host));
        let cause = match host {
            Some("localhost" | "127.0.0.1" | "[::1]" | "0.0.0.0") => {
                "it is reached by URL on this machine, and nothing says what starts it; name its package as a target".into()
            }
            Some(host) => format!("it runs at {host}, which is not contacted"),
            None => "it runs on another machine, which is not contacted".into(),
        };
        match addresses::remote_without_secrets(address) {
            Ok(target) => Self { remote: Some(target.into()), ..Self::new(SkipKind::Remote, cause) },
            Err(error) => Self::new(SkipKind::Remote, format!("{cause}; {}", error.cause)),
        }
    }
}

impl From<InputError> for Refusal {
    fn from(error: InputError) -> Self {
        Self { kind: SkipKind::Malformed, error, remote: None }
    }
}
