//! The order in which tools are called, so that each finds what it needs.

use mcp_audit_model::manifest::Definition;

use crate::driver::tokenize::Words;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Turn {
    /// It opens what the others use.
    Opening,
    Making,
    /// It gives out the ids that the others take.
    Listing,
    Ordinary,
    Destroying,
    /// It ends what the others use.
    Closing,
}

/// The first row with a word of the tool's name decides.
const TURNS: [(&str, Turn); 6] = [
    ("disconnect logout signout close quit exit shutdown deauthenticate", Turn::Closing),
    (
        "delete remove drop destroy clear clean cleanup reset kill purge terminate revoke stop cancel back",
        Turn::Destroying,
    ),
    ("list snapshot", Turn::Listing),
    ("get read search", Turn::Ordinary),
    ("connect join login signin authenticate init initialize launch working navigate", Turn::Opening),
    ("create add new open start", Turn::Making),
];

impl Turn {
    pub(super) fn of(tool: &Definition) -> Self {
        let name = Words::of(&tool.name);
        TURNS.into_iter().find(|(words, _)| name.has(words)).map_or(Self::Ordinary, |(_, turn)| turn)
    }
}
