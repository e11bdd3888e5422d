use std::process::ExitCode;

use clap::Parser;
use log::LevelFilter;
use mcp_audit::cli::{Cli, ExitStatus, Interrupted, note};

fn main() -> ExitCode {
    let cli = Cli::parse();
    start_logging(cli.verbose);
    let status = cli.command.run().unwrap_or_else(|error| {
        // An error may quote a manifest, and so a server.
        format!("error: {error:#}").lines().for_each(note);
        if error.is::<Interrupted>() { ExitStatus::Interrupted } else { ExitStatus::Usage }
    });
    status.code().into()
}

fn start_logging(verbosity: u8) {
    let (ours, others) = match verbosity {
        0 => (LevelFilter::Warn, LevelFilter::Off),
        1 => (LevelFilter::Debug, LevelFilter::Warn),
        _ => (LevelFilter::Trace, LevelFilter::Debug),
    };
    env_logger::Builder::new().filter_level(others).filter_module("mcp_audit", ours).init();
}
