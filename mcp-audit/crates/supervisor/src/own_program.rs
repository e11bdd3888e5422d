//! Runs mcp-audit again, as one of its own helpers.

use std::os::unix::process::CommandExt;
use std::process::Command;

/// This program again, in one of its internal roles, with no environment and out of Ctrl-C's reach.
pub fn own_program(role: &str) -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.arg0("mcp-audit").arg(role).env_clear().current_dir("/").process_group(0);
    command
}
