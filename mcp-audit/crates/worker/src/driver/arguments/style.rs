//! The settings by which arguments are chosen.

use std::collections::BTreeMap;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Style {
    /// The furnished folder that paths point into.
    pub folder: String,
    /// Fill in optional properties too.
    pub optional: bool,
    /// Prefer the examples in descriptions to recognisable values.
    pub quoting: bool,
    /// Write paths from the folder.
    pub relative: bool,
    /// The kind of file that a path names, unless its own name says.
    pub extension: Option<&'static str>,
    /// Name a file that is there, though the tool seems to make one.
    pub existing: bool,
    /// Say yes where a property asks for confirmation.
    pub agrees: bool,
    /// What the server asked its user, if the schema is that of the answer.
    pub question: Option<String>,
    /// Ids that the server handed out, by the argument that takes each. They are its text, and not ours.
    pub handles: BTreeMap<String, String>,
}
