//! Records written by hand, and what they must fold to.

mod accounting;
mod attribution;
mod coverage;
mod kernel;
mod traffic;
mod trials;

use mcp_audit_model::evidence::*;
use mcp_audit_model::manifest::{Access, Outcome, Phase, SocketKind};
use serde_json::{Value, json};

use super::Observations;
use crate::example::{Run, SERVER};
