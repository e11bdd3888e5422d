//! Root's view of a traced sandbox: the kernel's events without the runtime's own, and proof that they arrive.

use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, mem, thread};

use anyhow::{Context, Result};
use mcp_audit_model::ending::Exit;
use mcp_audit_model::evidence::{Action, Capture, Event, FileId};
use mcp_audit_model::layout::Furnishing;
use mcp_audit_model::manifest::{Gap, GapCode, Outcome};
use mcp_audit_model::program::Command;
use mcp_audit_model::protocol::Closing;
use tokio::runtime::Handle;

use super::sentinel;
use super::written::WrittenFiles;
use crate::sandbox::Sandbox;
use crate::tracer::{Trace, Tracer};

/// How long a runtime may take to get from our order to the program's exec.
const EXEC_LIMIT: Duration = Duration::from_secs(60);
const EXEC_POLL: Duration = Duration::from_millis(2);
/// For a whole audit. Later events count as lost.
const EVENT_LIMIT: usize = 500_000;

pub(super) struct Recorder {
    trace: Trace,
    tokio: Handle,
    /// Drained from the tracer, and not yet asked for.
    pending: Capture,
    delivered: usize,
    written: WrittenFiles,
    furnished: Vec<(FileId, String)>,
    /// What the tracer should have seen and did not.
    missed: Option<String>,
}

impl Recorder {
    /// `installed` is the tree that the sandbox has a copy of.
    pub(super) fn follow(
        tracer: &Tracer,
        sandbox: &Sandbox,
        installed: Option<&Path>,
        tokio: &Handle,
    ) -> Result<Self> {
        let cgroup = sentinel::cgroup_to_follow(&sandbox.cgroup.folder);
        let (pending, delivered, furnished, missed) = Default::default();
        Ok(Self {
            trace: tracer.follow(&cgroup)?,
            tokio: tokio.clone(),
            pending,
            delivered,
            written: WrittenFiles::watch(sandbox.init(), installed.map(fs::File::open).transpose()?),
            furnished,
            missed,
        })
    }

    /// The losses are kept, whatever becomes of the events.
    fn drain(&mut self) -> Vec<Event> {
        let (events, losses) = self.tokio.block_on(self.trace.drain());
        self.pending.losses += losses;
        events
    }

    fn keep_events(&mut self) {
        let events = self.drain();
        self.pending.events.extend(events);
    }

    /// Has a process of ours open a file and a connection in the container's cgroup, while nothing else runs.
    pub(super) fn self_test(&mut self, sandbox: &Sandbox) -> Result<()> {
        sentinel::run(sandbox).context("cannot run the tracer's sentinel")?;
        if let Some(act) = sentinel::missed(&self.drain()) {
            self.missed.get_or_insert(format!("a sentinel's {act}"));
        }
        Ok(())
    }

    /// Starts a program, and waits for its exec. What comes before that is the runtime's own set-up.
    pub(super) fn launch(&mut self, sandbox: &mut Sandbox, command: &Command) -> Result<[OwnedFd; 3]> {
        anyhow::ensure!(self.missed.is_none(), "nothing is run where the tracer cannot see");
        sandbox.kill()?;
        self.keep_events();
        let pipes = sandbox.launch(command)?;
        let name = command.args.first().and_then(|program| Path::new(program).file_name());
        let is_entry = |event: &Event| match &event.action {
            Action::Exec(exec) => {
                event.outcome == Outcome::Allowed && Path::new(&exec.path).file_name() == name
            }
            _ => false,
        };
        let deadline = Instant::now() + EXEC_LIMIT;
        let mut ended = None;
        loop {
            let mut events = self.drain();
            if let Some(at) = events.iter().position(is_entry) {
                self.pending.events.extend(events.drain(at..));
                return Ok(pipes);
            }
            match ended {
                // The runtime could not run the program, and has said why on its stderr.
                Some(Exit::Code(126 | 127)) => return Ok(pipes),
                None if Instant::now() < deadline => thread::sleep(EXEC_POLL),
                _ => {
                    self.missed = Some("the entry point's exec".into());
                    return Ok(pipes);
                }
            }
            ended = sandbox.exit()?;
        }
    }

    /// To be called often, so that the kernel's queue of written files stays short.
    pub(super) fn keep_up(&mut self) {
        self.written.keep_up();
    }

    pub(super) fn capture(&mut self) -> Capture {
        self.keep_events();
        let mut capture = mem::take(&mut self.pending);
        let kept = capture.events.len().min(EVENT_LIMIT - self.delivered);
        capture.losses.lost += capture.events.drain(kept..).len() as u64;
        self.delivered += kept;
        capture.written = self.written.take();
        capture
    }

    pub(super) fn furnished(&mut self, furnishing: &Furnishing, id: Option<FileId>) {
        self.furnished.extend(id.map(|id| (id, furnishing.path.clone())));
        self.written.furnished(furnishing);
    }

    /// Nothing may be running any more.
    pub(super) fn close(mut self, sandbox: &Sandbox) -> Result<Closing> {
        let mut rest = self.capture();
        fs::metadata(&sandbox.cgroup.folder).context("the container was removed during the audit")?;
        self.self_test(sandbox)?;
        rest.written.extend(self.written.take_last());
        let mut gaps = sandbox.limits_reached();
        gaps.extend(self.written.gaps());
        gaps.extend(self.missed.map(|act| {
            let summary = format!(
                "the tracer did not see {act}, so it may have seen nothing; run `sudo mcp-audit doctor`"
            );
            Gap::new(GapCode::TracerBlind, summary)
        }));
        Ok(Closing { rest, furnished: self.furnished, gaps })
    }
}
