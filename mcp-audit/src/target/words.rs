//! A target as it is typed or pasted.

use std::path::Path;

use super::ServerSpec;
use super::error::Result;
use super::parse::target_in;

/// Reads a `TARGET` argument.
pub fn from_words(text: &str) -> Result<ServerSpec> {
    from_words_in(text, Path::new(""))
}

pub(super) fn from_words_in(text: &str, folder: &Path) -> Result<ServerSpec> {
    target_in(text, folder).map(ServerSpec::from)
}
