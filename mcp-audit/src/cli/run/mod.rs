//! `mcp-audit run`.

mod approval;

use std::path::PathBuf;

use anyhow::{Context, ensure};
use mcp_audit_confine::{Allowed, AllowedHost, AllowedRequest, AllowedSecret, Options, Order};
use mcp_audit_model::ending::Exit;
use mcp_audit_targets::target::Started;

pub(super) use self::approval::{approvals_of, in_lock};
use super::ExitStatus;

/// What shells add to a signal's number.
const SIGNALLED: i32 = 128;
const KILL: i32 = 9;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The package, as for `audit`; leave it out to give a command such as `npx -y NAME` after --
    #[arg(value_name = "TARGET", required_unless_present = "words")]
    target: Option<String>,
    /// The server's arguments, or its whole command
    #[arg(value_name = "SERVER_ARG", last = true)]
    words: Vec<String>,
    /// Install it, and start nothing
    #[arg(long)]
    prepare: bool,
    #[command(flatten)]
    approval: approval::Args,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Debug, clap::Args)]
pub(super) struct Flags {
    /// Pass this variable on; for a secret, the server gets a stand-in
    #[arg(long, value_name = "NAME")]
    env: Vec<String>,
    /// Also hold requests to the approved methods, paths and fields
    #[arg(long)]
    strict: bool,
    /// Report unapproved hosts, requests, programs and tools, and refuse none
    #[arg(long)]
    dry_run: bool,
    /// Append refusals to this file [default: in ~/.local/state/mcp-audit/run]
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// Let it reach this host: always, or while one tool is called
    #[arg(long, value_name = "[TOOL=]HOST[:PORT]", help_heading = BEYOND)]
    allow_host: Vec<AllowedHost>,
    /// Under --strict, let it make this request
    #[arg(long, value_name = "METHOD HOST/PATH [FIELD]...", help_heading = BEYOND)]
    allow_request: Vec<AllowedRequest>,
    /// Put the real secret into any request to this host
    #[arg(long, value_name = "NAME=HOST[:PORT]", help_heading = BEYOND)]
    allow_secret: Vec<AllowedSecret>,
    /// Let it run this program
    #[arg(long, value_name = "NAME", help_heading = BEYOND)]
    allow_program: Vec<String>,
    /// Let this machine's programs reach this port of the server's
    #[arg(long, value_name = "PORT", help_heading = BEYOND)]
    allow_port: Vec<u16>,
    /// Show it this file or folder
    #[arg(long, value_name = "PATH", help_heading = BEYOND)]
    allow_read: Vec<PathBuf>,
    /// Let it change this file or folder
    #[arg(long, value_name = "PATH", help_heading = BEYOND)]
    allow_write: Vec<PathBuf>,
    /// Give it this real secret, or this path among its settings that holds secrets
    #[arg(long, value_name = "NAME|PATH", help_heading = BEYOND)]
    hand_over: Vec<String>,
}

const BEYOND: &str = "Beyond the manifest";

impl Flags {
    /// `variable` gives the value of each that `--env` names.
    pub(super) fn options(
        self,
        started: &Started,
        variable: impl Fn(&str) -> Option<String>,
    ) -> anyhow::Result<Options> {
        let mut env = started.env.clone();
        for name in self.env {
            ensure!(
                !name.contains('='),
                "--env takes only a name, since others can read a command; set the variable itself"
            );
            let value = env.remove(&name).or_else(|| variable(&name));
            let value = value.with_context(|| {
                format!("--env names {name}, which is not set; set it in the client's entry")
            })?;
            env.insert(name, value);
        }
        let allowed = Allowed {
            hosts: self.allow_host,
            requests: self.allow_request,
            secrets: self.allow_secret,
            handed_over: self.hand_over,
            programs: self.allow_program,
            ports: self.allow_port,
            read: self.allow_read,
            write: self.allow_write,
        };
        let (strict, dry_run, log, Started { args, folder, .. }) =
            (self.strict, self.dry_run, self.log, started);
        Ok(Options {
            args: args.clone(),
            env,
            allowed,
            strict,
            dry_run,
            log,
            protected: Vec::new(),
            folder: folder.clone(),
        })
    }
}

/// Exits with the server's own status.
pub(super) fn run(Args { target, words, prepare, approval, flags }: Args) -> anyhow::Result<ExitStatus> {
    let folder = std::env::current_dir().context("cannot find the current folder")?;
    let started = Started::read(target.as_deref(), &words, &folder)?;
    let order = Order::new(started.spec.clone())?;
    let (manifest, mut protected) = approval.find(&order)?;
    if prepare {
        return mcp_audit_confine::prepare(order, &manifest).map(|()| ExitStatus::Clean);
    }
    let options = flags.options(&started, |name| std::env::var(name).ok())?;
    protected.extend(options.log.clone());
    std::process::exit(match mcp_audit_confine::run(order, &manifest, &Options { protected, ..options })? {
        Exit::Code(code) => code,
        Exit::Signal(signal) => SIGNALLED + signal,
        Exit::OutOfMemory => SIGNALLED + KILL,
    })
}
