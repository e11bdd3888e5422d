//! `mcp-audit completions`.

use super::{ExitStatus, print};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The shell that will read the script
    shell: clap_complete::Shell,
}

pub(super) fn run(Args { shell }: Args, mut interface: clap::Command) -> anyhow::Result<ExitStatus> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut interface, "mcp-audit", &mut script);
    // For bash, clap_complete 4.6 spells a hyphen in the program's name in two ways, and so finds no command's flags.
    print(&String::from_utf8_lossy(&script).replace("mcp__subcmd__audit", "mcp__audit"))?;
    Ok(ExitStatus::Clean)
}
