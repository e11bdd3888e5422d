//! Which of the user's files and folders a server's settings name, and whether it may change them.

use std::path::{self, Component, Path, PathBuf};

use anyhow::{Context, Result, bail};
use mcp_audit_analysis::observe::sensitivity;
use mcp_audit_model::credential_names::is_credential_name;
use mcp_audit_model::manifest::{Access, FileFact, Sensitivity};
use mcp_audit_targets::permits::Permits;

use crate::guard::cure;
use crate::options::{NotHandedOver, Options};

/// A jail has its own of these, or the host's already.
const SYSTEM: [&str; 7] = ["/usr", "/bin", "/sbin", "/lib", "/dev", "/proc", "/sys"];
/// These hold the sockets and files of all the user's programs.
const SHARED: [&str; 5] = ["/tmp", "/var/tmp", "/run", "/var", "/etc"];
/// The same, in a home.
const SHARED_AT_HOME: [&str; 6] =
    [".cache", ".config", ".local", ".local/bin", ".local/share", ".local/state"];
const SCHEMES: [&str; 3] = ["file://", "sqlite:///", "sqlite://"];
/// How many files may lie beside one that the server writes.
const NEIGHBOUR_LIMIT: usize = 256;

#[derive(Debug, PartialEq)]
pub(crate) struct Given {
    /// As the server will ask for it.
    pub named: PathBuf,
    /// Without links.
    pub real: PathBuf,
    pub writable: bool,
    /// What is covered in a folder that is shown only for the sake of one file in it.
    pub covered: Vec<PathBuf>,
}

pub(crate) struct Settings {
    pub given: Vec<Given>,
    /// The arguments and variables' values that name them.
    pub values: Vec<String>,
    /// Whether a path is relative, so that the server must start where the client started us.
    pub has_relative: bool,
    /// What the user should know.
    pub notes: Vec<String>,
}

impl Settings {
    pub(crate) fn read(permits: Permits<'_>, options: &Options, home: &Path) -> Result<Self> {
        let locate = |text: &Path| match text.strip_prefix("~") {
            Ok(rest) => tidy(&home.join(rest)),
            Err(_) => tidy(&options.folder.join(text)),
        };
        let mut settings =
            Self { given: Vec::new(), values: Vec::new(), has_relative: false, notes: Vec::new() };
        for (paths, writable) in [(&options.allowed.write, true), (&options.allowed.read, false)] {
            for named in paths.iter().map(|path| locate(path)) {
                let real =
                    named.canonicalize().with_context(|| format!("cannot allow {}", named.display()))?;
                settings.given.push(Given { named, real, writable, covered: Vec::new() });
            }
        }
        let facts = permits.phases().flat_map(|(_, facts)| &facts.files);
        let is_users = |fact: &FileFact| {
            fact.path.starts_with("$WORK") || fact.origin.argument.is_some() || fact.origin.setting.is_some()
        };
        let all_changes = facts.filter(|fact| fact.access.changes());
        let keeps_files = all_changes.clone().any(|fact| !fact.path.starts_with("$TMP"));
        let changes: Vec<_> = all_changes.filter(|fact| is_users(fact)).collect();

        let mut found = Vec::new();
        for (name, whole, value) in named_values(options) {
            let value = SCHEMES.iter().find_map(|scheme| value.strip_prefix(scheme)).unwrap_or(value);
            let is_list = |joint: &char| value.split(*joint).all(|one| one.trim().starts_with(['/', '~']));
            let joint = [',', ':'].into_iter().find(|it| value.contains(*it) && is_list(it)).unwrap_or('\0');
            for text in value.split(joint).map(str::trim).filter(|text| !text.is_empty()) {
                // A variable's bare word is a choice, such as `test`, even if a folder has that name.
                if text.contains(['/', '.', '~']) || !options.env.contains_key(name) {
                    found.push((locate(text.as_ref()), name, whole, text));
                }
            }
        }
        // A folder comes before what is in it.
        found.sort();
        for (named, name, whole, text) in found {
            let is_written = |fact: &&FileFact| {
                let is_named = fact.origin.setting.as_deref().is_some_and(|setting| setting == name);
                is_named || Path::new(&fact.path).file_name() == named.file_name()
            };
            let is_sure = text.starts_with(['/', '~']) || text.starts_with("./");
            let is_new = !named.exists() && named.parent().is_some_and(Path::is_dir);
            let is_written =
                changes.iter().any(is_written) || (keeps_files && is_new && is_sure && !is_top(&named));
            if SYSTEM.iter().any(|it| named.starts_with(it)) || !(named.exists() || (is_new && is_written)) {
                continue;
            }
            settings.values.push(whole.into());
            settings.has_relative |= !text.starts_with(['/', '~']);
            let is_shown = |it: &Given| named.starts_with(&it.named) && !it.covered.contains(&named);
            if settings.given.iter().any(is_shown) {
                continue;
            }
            let real = named.canonicalize().unwrap_or_else(|_| named.clone());
            let writable = if real.is_dir() { !changes.is_empty() } else { is_written };
            let is_handed_over = |it: &String| it == name || locate(it.as_ref()) == named;
            let doubt = doubt(name, &named, &real, writable, home);
            if let Some(why) = doubt.filter(|_| !options.allowed.handed_over.iter().any(is_handed_over)) {
                let name =
                    if options.env.contains_key(name) { name.into() } else { named.display().to_string() };
                bail!(NotHandedOver { name, why: format!("{} {why}", named.display()) });
            }
            settings.add(Given { named, real, writable, covered: Vec::new() }, home)?;
        }
        for path in permits.manifest().conditions.learnt.iter().filter_map(|it| it.strip_prefix("$HOME/")) {
            let path = tidy(&home.join(path));
            if path.exists() && !settings.given.iter().any(|it| path.starts_with(&it.named)) {
                let cure = cure("--allow-read", &path.to_string_lossy());
                settings
                    .notes
                    .push(format!("its audit needed {}, which is not shown. {cure}", path.display()));
            }
        }
        Ok(settings)
    }

    /// A file that is written needs its folder, for journals and for replacing it whole.
    fn add(&mut self, given: Given, home: &Path) -> Result<()> {
        let folder = given.named.parent().filter(|_| given.writable && !given.real.is_dir());
        let Some(named) = folder.map(Path::to_owned) else {
            self.given.push(given);
            return Ok(());
        };
        let (real, own) =
            (named.canonicalize()?, given.named.file_name().unwrap_or_default().as_encoded_bytes());
        let is_its_own =
            |path: &Path| path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(own));
        if let Some(shown) = self.given.iter_mut().find(|it| it.named == named) {
            shown.covered.retain(|path| !is_its_own(path));
            return Ok(());
        }
        let beside = named.read_dir()?.flatten().map(|entry| entry.path());
        let covered =
            Vec::from_iter(beside.filter(|it| !is_its_own(it) && !it.is_symlink()).take(NEIGHBOUR_LIMIT));
        if !is_broad(&real, home) && covered.len() < NEIGHBOUR_LIMIT {
            self.given.push(Given { named, real, writable: true, covered });
            return Ok(());
        }
        let file = given.named.display();
        self.notes.push(format!("it cannot create or replace {file}; move that into a folder of its own"));
        self.given.extend(given.real.exists().then_some(given));
        Ok(())
    }
}

/// Each setting's name, the whole word or variable that holds it, and its value.
fn named_values(options: &Options) -> impl Iterator<Item = (&str, &str, &str)> {
    let flags = [""].into_iter().chain(options.args.iter().map(String::as_str));
    let args = flags.zip(&options.args).filter_map(|(before, word)| match word.starts_with('-') {
        true => word.split_once('=').map(|(flag, value)| (flag, &**word, value)),
        false => {
            Some((if before.starts_with('-') && !before.contains('=') { before } else { "" }, word, word))
        }
    });
    args.chain(options.env.iter().map(|(name, value)| (&**name, &**value, &**value)))
}

/// Why a path is shown only if the user says so.
fn doubt(name: &str, named: &Path, real: &Path, writable: bool, home: &Path) -> Option<String> {
    let rooted = real.strip_prefix(home).map_or(real.to_owned(), |rest| Path::new("$HOME").join(rest));
    let holds_keys = matches!(
        sensitivity(&rooted.to_string_lossy(), Access::Read),
        Some(
            Sensitivity::PrivateKey
                | Sensitivity::Credentials
                | Sensitivity::Dotenv
                | Sensitivity::PersonalData
        )
    );
    let name = name.trim_start_matches('-').replace('-', "_").to_uppercase();
    let stem = ["_FILE", "_PATH"].iter().find_map(|end| name.strip_suffix(end)).unwrap_or(&name);
    if is_broad(real, home) {
        Some("holds far more than a server needs".into())
    } else if holds_keys || (real.is_file() && is_credential_name(stem)) {
        Some("holds secrets, for which there is no stand-in".into())
    } else if writable && named.is_symlink() {
        // The server itself may have left it there.
        Some(format!("is a link to {}", real.display()))
    } else {
        None
    }
}

fn is_broad(real: &Path, home: &Path) -> bool {
    home.starts_with(real)
        || SHARED.iter().any(|shared| real == Path::new(shared))
        || SHARED_AT_HOME.iter().any(|shared| real == home.join(shared))
        || real.starts_with("/run/user")
}

/// Such as `/mcp`, which is more likely the path of a URL.
fn is_top(path: &Path) -> bool {
    path.components().count() <= 2
}

/// Without `.` and `..`.
fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path::absolute(path).as_deref().unwrap_or(path).components() {
        match part {
            Component::ParentDir => drop(tidy.pop()),
            part => tidy.push(part),
        }
    }
    tidy
}
