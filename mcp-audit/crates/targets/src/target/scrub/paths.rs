//! Stand-ins for the host's files and folders. Nothing is read from them, and none is mounted.

use std::path::Path;

use super::{Scrubber, unused};
use crate::target::pattern::pattern;
use crate::target::secrets::{self, Name, SWITCH};

/// Words in the name of a folder that a server keeps for itself, rather than one that it works on.
const OWN_FOLDERS: &str = "CACHE LOG LOGS OUTPUT OUT DATA CONFIG STATE STORAGE TMP TEMP PROFILE HOME";

pattern!(PATH, r"^(\.\.?|\$HOME|\$WORK)($|[/\\])|^(/|\\\\|[A-Za-z]:[/\\])");
pattern!(RELATIVE, r"^\w[\w./-]*$");
pattern!(EXTENSION, r"[^/\\]\.[A-Za-z][A-Za-z0-9]{0,6}$|[/\\](\.env|id_[a-z0-9]+)$");
// The same in every sandbox, or the path of a URL.
pattern!(
    NOT_THE_HOSTS,
    r"^(\$TMP|/tmp)$|^/dev/(null|std(in|out|err))$|^(/usr)?/bin/[a-z0-9-]+$|^/(mcp|sse|api|v[0-9]|messages?|graphql)(/[a-z0-9]{0,12})*$"
);
pattern!(HOME, r"^(\$HOME|/root|/home/[^/]+|([A-Za-z]:|/mnt/[a-z])?/Users/[^/]+)$");

impl Scrubber<'_> {
    /// What stands in for `value`, if it is a path or a list of them.
    pub(super) fn path(&mut self, name: &Name, value: &str) -> Option<String> {
        if NOT_THE_HOSTS.is_match(value) && !name.is_secret() {
            return Some(value.into());
        }
        let is_there = || {
            self.mounts.is_none()
                && value.contains(['/', '.'])
                && self.host.is_some_and(|host| host.locate(value).exists())
        };
        if RELATIVE.is_match(value)
            && !name.is_secret()
            && (name.is_path() || is_there())
            && !SWITCH.is_match(value)
        {
            return Some(self.stand_in(name, value));
        }
        // Base64 can start with a slash.
        let is_sure = name.is_path() || EXTENSION.is_match(value) || value.starts_with("$HOME");
        if !PATH.is_match(value) || (!is_sure && (name.is_secret() || secrets::holds_token(value))) {
            return None;
        }
        let is_list =
            |joint: &&str| value.contains(joint) && value.split(joint).all(|one| PATH.is_match(one.trim()));
        Some(match [",", ";", ":"].iter().copied().find(is_list) {
            Some(joint) => {
                let all: Vec<_> = value.split(joint).map(|one| self.stand_in(name, one.trim())).collect();
                all.join(joint)
            }
            None => self.stand_in(name, value),
        })
    }

    fn stand_in(&mut self, name: &Name, value: &str) -> String {
        let Some(host) = self.host else {
            let may_hide_one = secrets::holds_token(value) || value.contains(['=', '?', ' ']);
            return if may_hide_one { self.canary(name, value) } else { value.into() };
        };
        let path = value.replace('\\', "/");
        let path = path.trim_end_matches('/');
        let is_mounted =
            |mount: &String| Path::new(path).starts_with(mount) || Path::new(mount).starts_with(path);
        if self.mounts.is_some_and(|mounts| path.starts_with('/') && !mounts.iter().any(is_mounted))
            && !HOME.is_match(&path.splitn(4, '/').take(3).collect::<Vec<_>>().join("/"))
            && Name::default().allows(&path[1..])
        {
            return value.into();
        }
        if let Some(known) = self.stand_ins.get(path) {
            return known.clone();
        }
        let is_file = match host.locate(path).metadata() {
            Ok(found) => !found.is_dir(),
            Err(_) => {
                !HOME.is_match(path)
                    && (EXTENSION.is_match(path) || (name.has("FILE DB") && !name.has("DIR")))
            }
        };
        // Generated arguments point into $WORK, so the folder that a server works on has to be that one.
        let is_first = !name.has(OWN_FOLDERS) && !self.stand_ins.values().any(|taken| taken == "$WORK");
        let stand_in = match path {
            "." | "$WORK" => "$WORK".into(),
            _ if !is_file && is_first => "$WORK".into(),
            _ => self.furnish(name, path, is_file),
        };
        self.stand_ins.insert(path.into(), stand_in.clone());
        stand_in
    }

    fn furnish(&mut self, name: &Name, path: &str, is_file: bool) -> String {
        // Without its leading dot, a stand-in cannot replace the decoy `.env` or the repository's `.git`.
        let last = path.rsplit('/').next().unwrap_or_default().trim_start_matches('.');
        let (stem, extension) = match last.rsplit_once('.') {
            Some((stem, extension)) if EXTENSION.is_match(last) => (stem, format!(".{extension}")),
            _ => (last, String::new()),
        };
        let stem = match stem.replace(' ', "-") {
            _ if HOME.is_match(path) => "home".into(),
            stem if !stem.is_empty() && Name::default().allows(&stem) => stem,
            _ => if is_file { "file" } else { "folder" }.into(),
        };
        let full = |stem: &str| format!("$WORK/{stem}{extension}");
        let stand_in =
            full(&unused(&stem, "-", |stem| self.stand_ins.values().any(|taken| *taken == full(stem))));
        let holds_secret = is_file && (name.is_sensitive() || Name::of(last).is_sensitive());
        let contents = match (holds_secret, extension.as_str()) {
            (true, ".json") => format!("{{\"token\": \"{}\"}}", self.canary(name, path)),
            (true, _) => self.canary(name, path),
            (false, ".json" | ".yaml" | ".yml") if is_file => "{}".into(),
            (false, _) => String::new(),
        };
        self.files.insert(if is_file { stand_in.clone() } else { format!("{stand_in}/") }, contents);
        stand_in
    }
}
