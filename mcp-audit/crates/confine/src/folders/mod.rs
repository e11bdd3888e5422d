//! What a server sees of the file system: its package, a home of its own, and what it was given.

mod given;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;
use mcp_audit_model::layout::{APP, CERTIFICATES, HOME, STAND_INS, WORK};
use mcp_audit_targets::invoker::which;
use mcp_audit_targets::permits::Permits;
use mcp_audit_targets::target::discover;

pub(crate) use self::given::Settings;
use crate::install::Ready;
use crate::jail::{Mount, Plan};
use crate::log::Log;
use crate::options::Options;
use crate::places::{Places, private, remove};
use crate::secrets::Secrets;

/// What decides, in a folder that the server may change, which code runs outside the jail later.
const PROTECTED: [&str; 9] = [
    ".git/hooks",
    ".git/config",
    ".vscode",
    ".cursor",
    ".claude",
    ".husky",
    ".envrc",
    "mcp-audit.lock",
    "mcp-audit.toml",
];
/// Besides clients' configurations, where a project keeps the real secrets.
const DOTENVS: [&str; 3] = [".env", ".env.local", ".envrc"];
/// How much of such a file is searched for them.
const SEARCH_LIMIT: u64 = 64 << 20;

pub(crate) struct Folders<'a> {
    pub settings: &'a Settings,
    pub places: &'a Places,
    /// The server's own.
    pub state: &'a Path,
    /// Whether no other run of the server has its state.
    pub is_alone: bool,
    pub log: &'a Log,
}

impl Folders<'_> {
    pub(crate) fn plan(
        &self,
        permits: Permits<'_>,
        ready: &Ready,
        options: &Options,
        secrets: &Secrets,
    ) -> Result<Plan> {
        let mut plan = Plan::with(&ready.toolchain)?;
        let mounts = &mut plan.mounts;
        mounts.push(self.package(permits, &ready.tree)?);
        let stores = ready.installed.trust_stores.iter();
        mounts.extend(stores.map(|at| Mount::Again {
            from: CERTIFICATES.into(),
            at: at.into(),
            writable: Some(false),
        }));
        for (name, at) in [("home", HOME), ("work", WORK)] {
            mounts.push(Mount::host(private(self.state.join(name))?, at, true));
        }
        // What the audit had to stand in for, the user may have outside /usr.
        for name in permits.manifest().conditions.stand_ins.iter().filter(|name| !name.contains('/')) {
            mounts.extend(
                which(name).map(|program| Mount::host(program, Path::new(STAND_INS).join(name), false)),
            );
        }

        let mut given = Vec::from_iter(&self.settings.given);
        given.sort_by_key(|it| &it.real);
        mounts.extend(given.iter().map(|it| Mount::host(&it.real, &it.real, it.writable)));
        let shown = |path: &PathBuf| path.canonicalize().ok().filter(|path| self.shows(path));
        let is_granted = |path: &PathBuf| given.iter().any(|it| it.writable && it.real == *path);
        let again = |path: PathBuf, writable| Mount::Again { from: path.clone(), at: path, writable };
        let mut protected = options.protected.clone();
        protected.extend(std::env::current_exe());
        let mut covered = vec![self.places.cache.clone(), self.places.state.clone()];
        for folder in given.iter().filter(|it| it.real.is_dir()) {
            // A mount cannot be moved aside to make room for another.
            mounts.extend(shown(&folder.real.join(".git")).map(|git| again(git, None)));
            let configurations = discover(&self.places.home, &folder.real);
            let holders = DOTENVS.iter().map(|name| folder.real.join(name)).chain(configurations.clone());
            covered.extend(holders.filter(|file| shown(file).is_some() && holds(file, secrets)));
            covered.extend(folder.covered.clone());
            protected.extend(PROTECTED.iter().map(|name| folder.real.join(name)).chain(configurations));
        }
        let protected = protected.iter().filter_map(shown).filter(|path| !is_granted(path));
        mounts.extend(protected.map(|path| again(path, Some(false))));
        let is_needed = |path: &PathBuf| given.iter().any(|it| it.real.starts_with(path));
        mounts.extend(covered.iter().filter_map(shown).filter(|path| !is_needed(path)).map(Mount::Blank));

        for it in given {
            let in_home =
                it.named.strip_prefix(&self.places.home).ok().map(|rest| Path::new(HOME).join(rest));
            let others = [it.named.clone()].into_iter().chain(in_home).filter(|at| *at != it.real);
            mounts.extend(others.map(|at| Mount::Again { from: it.real.clone(), at, writable: None }));
        }
        plan.folders.push(self.working(options));
        Ok(plan)
    }

    /// Where the server starts.
    pub(crate) fn working(&self, options: &Options) -> PathBuf {
        let is_ours = self.settings.has_relative || self.shows(&options.folder);
        if is_ours { options.folder.clone() } else { WORK.into() }
    }

    fn shows(&self, real: &Path) -> bool {
        self.settings.given.iter().any(|it| real.starts_with(&it.real))
    }

    /// A server that keeps files beside its code gets a layer for them. Its approved files are restored at each start.
    fn package(&self, permits: Permits<'_>, tree: &Path) -> Result<Mount> {
        let mut changed =
            permits.phases().flat_map(|(_, facts)| &facts.files).filter(|it| it.access.changes());
        if !changed.any(|fact| fact.path.starts_with("$PACKAGE") || Path::new(&fact.path).starts_with(APP)) {
            return Ok(Mount::host(tree, APP, false));
        }
        // Two overlays on one layer would each miss the other's changes.
        if !self.is_alone {
            self.log.say(
                "another run of it has the files that it keeps beside its code, so this one can keep none",
            );
            return Ok(Mount::host(tree, APP, false));
        }
        let (upper, work) = (private(self.state.join("package"))?, private(self.state.join("layer"))?);
        for entry in walkdir::WalkDir::new(&upper).into_iter().flatten() {
            let approved = tree.join(entry.path().strip_prefix(&upper)?).symlink_metadata();
            if approved.is_ok() && !entry.file_type().is_dir() {
                remove(entry.path())?;
            }
        }
        Ok(Mount::Layered { from: tree.into(), at: APP.into(), upper, work })
    }
}

fn holds(file: &Path, secrets: &Secrets) -> bool {
    let mut bytes = Vec::new();
    let is_read = file.is_file()
        && File::open(file).and_then(|it| it.take(SEARCH_LIMIT).read_to_end(&mut bytes)).is_ok();
    let text = String::from_utf8_lossy(&bytes);
    is_read && secrets.disguise(&text) != text
}
