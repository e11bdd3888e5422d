//! The MCP client, and the plan by which it exercises a server.

mod stage;

pub use stage::*;
