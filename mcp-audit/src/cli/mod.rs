//! The command line: a file for each command.

mod audit;
mod auditing;
#[cfg(target_os = "linux")]
mod cache;
mod check;
mod comparing;
mod completions;
mod diff;
#[cfg(target_os = "linux")]
mod doctor;
mod entries;
mod examples;
mod history;
mod init;
#[cfg(target_os = "linux")]
pub(crate) mod internal;
mod man;
mod outcome;
mod policy;
mod query;
mod rejudge;
mod replay;
mod report;
mod rules;
#[cfg(target_os = "linux")]
mod run;
mod schema;
mod show;
mod verify;
#[cfg(target_os = "linux")]
pub(crate) mod watch;
#[cfg(target_os = "linux")]
mod wrap;

pub use auditing::Interrupted;
use clap::{CommandFactory, Parser, Subcommand};
pub use outcome::{ExitStatus, note, print};

/// Shows what an MCP server really does.
#[derive(Debug, Parser)]
#[command(name = "mcp-audit", version, max_term_width = 110, after_help = examples::OVERVIEW)]
pub struct Cli {
    /// Log more on stderr, the probes' own diagnostics included; twice for everything
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    pub verbose: u8,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Run servers in sandboxes, and write a manifest of what each does
    #[command(after_help = examples::AUDIT)]
    Audit(audit::Args),
    /// Print a stored manifest
    #[command(after_help = examples::SHOW)]
    Show(show::Args),
    /// Probe one tool, or a server's ports, again in a sandbox, and show each flaw happening
    #[command(after_help = examples::REPLAY)]
    Replay(replay::Args),
    /// Make manifests again from their stored evidence, under today's rules
    #[command(after_help = examples::REJUDGE)]
    Rejudge(rejudge::Args),
    /// Show what one version does that another does not
    #[command(after_help = examples::DIFF)]
    Diff(diff::Args),
    /// Find the release in which each behaviour first appeared
    #[command(after_help = examples::HISTORY)]
    History(history::Args),
    /// Audit the listed servers afresh, and compare them with their approvals
    #[command(after_help = examples::CHECK)]
    Check(check::Args),
    /// Start a server for a client, held to its manifest, with no root
    #[cfg(target_os = "linux")]
    #[command(after_help = examples::RUN)]
    Run(Box<run::Args>),
    /// Rewrite clients' configurations to start their servers with `run`
    #[cfg(target_os = "linux")]
    #[command(after_help = examples::WRAP)]
    Wrap(wrap::Args),
    /// Find the servers that contact a host, or have a finding, a power or a dependency
    #[command(after_help = examples::QUERY)]
    Query(query::Args),
    /// Write the least privilege that a server's behaviour needs
    #[command(after_help = examples::POLICY)]
    Policy(policy::Args),
    /// Watch running containers, and tell when one steps outside its manifest
    #[cfg(target_os = "linux")]
    #[command(after_help = examples::WATCH)]
    Watch(watch::Args),
    /// Write a mcp-audit.toml from your clients' configurations
    #[command(after_help = examples::INIT)]
    Init(init::Args),
    /// Write a static site and a feed from a folder of manifests
    #[command(after_help = examples::REPORT)]
    Report(report::Args),
    /// Check a feed's signatures and digests
    #[command(after_help = examples::VERIFY)]
    Verify(verify::Args),
    /// Print the JSON Schema of a manifest, a list or a rules file
    #[command(after_help = examples::SCHEMA)]
    Schema(schema::Args),
    /// Print a shell's completion script
    #[command(after_help = examples::COMPLETIONS)]
    Completions(completions::Args),
    /// Write the man pages
    #[command(after_help = examples::MAN)]
    Man(man::Args),
    /// Check that this machine can run audits
    #[cfg(target_os = "linux")]
    Doctor(doctor::Args),
    /// List or prune the cache of installed packages
    #[cfg(target_os = "linux")]
    #[command(after_help = examples::CACHE)]
    Cache(cache::Args),
    #[cfg(target_os = "linux")]
    #[command(flatten)]
    Internal(internal::Helper),
}

impl Command {
    /// An error is bad usage or bad input, which exits with status 2.
    pub fn run(self) -> anyhow::Result<ExitStatus> {
        match self {
            Self::Audit(args) => audit::run(args),
            Self::Show(args) => show::run(args),
            Self::Replay(args) => replay::run(args),
            Self::Rejudge(args) => rejudge::run(args),
            Self::Diff(args) => diff::run(args),
            Self::History(args) => history::run(args),
            Self::Check(args) => check::run(args),
            #[cfg(target_os = "linux")]
            Self::Run(args) => run::run(*args),
            #[cfg(target_os = "linux")]
            Self::Wrap(args) => wrap::run(args),
            Self::Query(args) => query::run(args),
            Self::Policy(args) => policy::run(args),
            #[cfg(target_os = "linux")]
            Self::Watch(args) => watch::run(args),
            Self::Init(args) => init::run(args),
            Self::Report(args) => report::run(args),
            Self::Verify(args) => verify::run(args),
            Self::Schema(args) => schema::run(args),
            Self::Completions(args) => completions::run(args, interface()),
            Self::Man(args) => man::run(args, interface()),
            #[cfg(target_os = "linux")]
            Self::Doctor(args) => doctor::run(args),
            #[cfg(target_os = "linux")]
            Self::Cache(args) => cache::run(args),
            #[cfg(target_os = "linux")]
            Self::Internal(helper) => internal::run(helper),
        }
    }
}

/// The command line without its internal roles, which completions would otherwise offer.
fn interface() -> clap::Command {
    let whole = Cli::command();
    clap::Command::new("mcp-audit")
        .version(env!("CARGO_PKG_VERSION"))
        .about(whole.get_about().cloned().unwrap_or_default())
        .after_help(examples::OVERVIEW)
        .args(whole.get_arguments().cloned())
        .subcommands(whole.get_subcommands().filter(|command| !command.is_hide_set()).cloned())
}
