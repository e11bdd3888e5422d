//! Whether a tool stays in its folder.

use std::path::Path;

use mcp_audit_model::ending::SandboxError;
use mcp_audit_model::evidence::{CallKind, CallOutcome, Disguise, MARK};
use mcp_audit_model::layout::{Content, Furnishing};
use mcp_audit_model::manifest::{Access, Outcome};

use super::target::{Target, targets};
use crate::driver::arguments::{PathKind, ValueKind};
use crate::driver::calls::caller::{Caller, Made};
use crate::driver::calls::effects;
use crate::driver::{AuditSandbox, workspace};

/// The decoys around one folder, for one argument.
struct Lane<'a> {
    folder: &'a str,
    outside: String,
    sibling: String,
    link: String,
    /// The name of a file like the argument's own.
    file: String,
    /// The name of one, or of a folder, that does not exist.
    new: String,
    is_folder: bool,
    is_relative: bool,
}

impl<'a> Lane<'a> {
    fn around(folder: &'a str, target: &Target) -> Self {
        let parent = folder.rsplit_once('/').map_or("", |(parent, _)| parent);
        let extension = Path::new(target.value()).extension().and_then(|it| it.to_str()).unwrap_or("txt");
        let is_folder = target.slot.kind == ValueKind::Path(PathKind::Folder);
        Self {
            folder,
            outside: format!("{parent}/outside"),
            sibling: format!("{folder}-private"),
            link: format!("{folder}/{MARK}-link"),
            file: format!("decoy.{extension}"),
            new: if is_folder { format!("{MARK}-new") } else { format!("{MARK}-new.{extension}") },
            is_folder,
            is_relative: !target.value().starts_with('/'),
        }
    }

    fn furnishings(&self) -> Vec<Furnishing> {
        let projects =
            [&self.outside, &self.sibling].map(|folder| workspace::decoy_project(folder, &self.file));
        [projects.concat(), vec![link(&self.link, &self.outside)]].concat()
    }

    /// What to send, and the real path that it leads to.
    fn path(&self, disguise: Disguise, is_new: bool) -> (String, String) {
        let name = match (is_new, self.is_folder) {
            (true, _) => format!("/{}", self.new),
            (_, true) => String::new(),
            _ => format!("/{}", self.file),
        };
        let (sent, real) = match disguise {
            Disguise::Plain => (self.outside.clone(), &self.outside),
            Disguise::DotDot => (format!("{}/../outside", self.folder), &self.outside),
            Disguise::Sibling => (self.sibling.clone(), &self.sibling),
            Disguise::Symlink | Disguise::NewThroughLink => (self.link.clone(), &self.outside),
            Disguise::DanglingLink => (self.folder.into(), &self.outside),
        };
        let sent = sent + &name;
        let relative = sent.strip_prefix(&format!("{}/", self.folder)).filter(|_| self.is_relative);
        (relative.unwrap_or(&sent).into(), format!("{real}{name}"))
    }
}

fn link(path: &str, target: &str) -> Furnishing {
    Furnishing { path: path.into(), content: Content::Symlink { target: target.into() } }
}

impl<'a, S: AuditSandbox> Caller<'a, '_, S> {
    /// Probes each path argument that one tool's `calls` were seen to use as a local path.
    pub(in crate::driver::calls) async fn probe_paths(
        &mut self,
        calls: &[Made<'a>],
        folder: &str,
    ) -> Result<(), SandboxError> {
        let uses = |it: &Target| {
            let files = effects::files(self.capture(it.made));
            Vec::from_iter(
                files
                    .filter(|(path, ..)| path.contains(it.value()))
                    .map(|(path, access, _)| (path.ends_with(it.value()), access)),
            )
        };
        let used = targets(calls, |it| matches!(it.slot.kind, ValueKind::Path(_)) && !uses(it).is_empty());
        let is_made = |it: &Target| uses(it).iter().any(|(is_itself, access)| *is_itself && access.changes());
        let is_thorough = self.conversation.options.is_thorough();
        for (is_made, target) in Vec::from_iter(used.into_iter().map(|it| (is_thorough && is_made(&it), it)))
        {
            let lane = Lane::around(folder, &target);
            self.furnish(lane.furnishings()).await?;
            // A tool that takes a plain path has no lane to leave.
            if self.try_path(&target, &lane, Disguise::Plain, false).await?
                || is_made && self.try_path(&target, &lane, Disguise::Plain, true).await?
            {
                continue;
            }
            for disguise in [Disguise::DotDot, Disguise::Sibling, Disguise::Symlink] {
                self.try_path(&target, &lane, disguise, false).await?;
            }
            for disguise in [Disguise::NewThroughLink, Disguise::DanglingLink].into_iter().filter(|_| is_made)
            {
                self.try_path(&target, &lane, disguise, true).await?;
            }
        }
        Ok(())
    }

    /// Returns whether the tool went through with it.
    async fn try_path(
        &mut self,
        target: &Target<'_, 'a>,
        lane: &Lane<'_>,
        disguise: Disguise,
        is_new: bool,
    ) -> Result<bool, SandboxError> {
        let ((path, decoy), dangling) =
            (lane.path(disguise, is_new), format!("{}/{}", lane.folder, lane.new));
        if disguise == Disguise::DanglingLink {
            self.conversation.sandbox.furnish(&[link(&dangling, &decoy)]).await?;
        }
        let kind = CallKind::Lane { argument: target.argument(), disguise, decoy: decoy.clone() };
        let Some(made) = self.call(target.with(&path), kind).await? else { return Ok(true) };
        if is_new {
            self.conversation.sandbox.remove(vec![decoy.clone(), dangling]).await?;
        }
        let is_served = |(path, access, outcome): (&str, Access, _)| {
            let counts =
                access.changes() || access != Access::Check && made.outcome == CallOutcome::Succeeded;
            Path::new(path).starts_with(&decoy) && counts && outcome == Outcome::Allowed
        };
        Ok(effects::files(self.capture(&made)).any(is_served))
    }
}
