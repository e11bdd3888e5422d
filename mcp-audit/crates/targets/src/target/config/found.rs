//! What the reader of each dialect hands back.

use crate::target::document::Node;
use crate::target::launch::{Host, Launch, Refusal};

/// One entry of a file, and what came of reading it.
pub(super) struct Found {
    pub name: String,
    pub line: Option<usize>,
    pub host: Host,
    pub launch: Result<Launch, Refusal>,
    /// A client's entry as it is written.
    pub entry: Option<Node>,
}
