//! Programs that a server looks for in vain: a real browser, and stand-ins for the rest.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use mcp_audit_model::evidence::{Action, Capture};
use mcp_audit_model::layout::{BROWSER, Content, Furnishing, HOME, STAND_INS};
use mcp_audit_model::manifest::Outcome;
use regex::Regex;

/// The tracer records its arguments. What it prints is both text and JSON.
const STAND_IN: &str = "#!/bin/sh\necho '{}'\n";
/// The other names by which a browser is sought on `PATH`.
const BROWSER_NAMES: [&str; 4] = ["chrome", "chromium-browser", "google-chrome", "google-chrome-stable"];
/// It can make no sandbox of its own in ours, and has no screen. The rest keep it from asking Google anything.
const BROWSER_FLAGS: &str = "--no-sandbox --no-zygote --headless --disable-gpu --in-process-gpu --disable-quic \
    --ignore-certificate-errors --no-first-run --disable-sync --disable-background-networking --disable-component-update \
    --disable-breakpad --disable-crashpad-for-testing --disable-hang-monitor --disable-domain-reliability \
    --gaia-url=data:, --component-updater=url-source=data:, --gcm-checkin-url=data:, --gcm-mcs-endpoint=data:, \
    --gcm-registration-url=data:, --autofill-server-url=data:, --google-base-url=data:, \
    --optimization-guide-service-get-models-url=data:, \
    --disable-features=NetworkTimeServiceQuerying,AutofillServerCommunication,OptimizationHints,MediaRouter,HttpsUpgrades,Translate,PreconnectToSearch,AimEnabled";

/// Something that a server needs, and that we can put in its sandbox.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Missing {
    /// A browser, also at these paths in the home.
    Browser(BTreeSet<String>),
    Program(String),
}

impl Missing {
    /// What a call that failed with this `complaint` lacked.
    pub(crate) fn after(capture: &Capture, complaint: &str) -> Option<Self> {
        static NO_BROWSER: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"(?is-u)chrom(e|ium).{0,80}(not found|not installed|doesn't exist)|(not find|doesn't exist).{0,160}chrom(e|ium)|no usable sandbox")
        });
        static BROWSER_PATH: LazyLock<Regex> = LazyLock::new(|| {
            pattern(&format!(r"{HOME}(/[\w.-]+){{1,8}}/(chrome|headless_shell|chrome-headless-shell)(?:$|\s)"))
        });
        static NOT_FOUND: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"sh: (?:(?:line )?[0-9]+: )?([a-z][\w.-]{1,40}): (?:command )?not found"));
        let failed = || capture.events.iter().filter(|event| event.outcome == Outcome::Missing);
        if NO_BROWSER.is_match(complaint) {
            let sought = failed().filter_map(|event| match &event.action {
                Action::File { path, .. } => Some(path.as_str()),
                _ => None,
            });
            let paths = sought.chain([complaint]).filter_map(|text| BROWSER_PATH.find(text));
            let paths = paths.map(|path| path.as_str().trim_end().to_owned()).filter(|path| !path.contains("/.."));
            return Some(Self::Browser(paths.take(BROWSER_NAMES.len()).collect()));
        }
        let execs = |outcome| {
            capture.events.iter().filter(move |event| event.outcome == outcome).filter_map(|event| match &event.action {
                Action::Exec(exec) => exec.path.rsplit('/').next(),
                _ => None,
            })
        };
        let is_plain = |name: &&str| {
            name.starts_with(|c: char| c.is_ascii_lowercase())
                && name.len() <= 40
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
        };
        // It may try many things that it can do without, so only what it complains of counts.
        let mut tried = execs(Outcome::Missing).filter(is_plain).filter(|name| complaint.contains(name));
        let tried = tried.find(|name| execs(Outcome::Allowed).all(|found| found != *name));
        let name = tried.or_else(|| Some(NOT_FOUND.captures(complaint)?.get(1)?.as_str()))?;
        (!name.starts_with(mcp_audit_model::evidence::MARK)).then(|| Self::Program(name.into()))
    }

    /// `chromium` is the real browser's path, if the sandbox has one.
    pub(crate) fn furnishings(&self, chromium: Option<&str>) -> Vec<Furnishing> {
        match (self, chromium) {
            (Self::Program(name), _) => vec![Furnishing::file(format!("{STAND_INS}/{name}"), STAND_IN, 0o755)],
            (Self::Browser(_), None) => Vec::new(),
            (Self::Browser(paths), Some(chromium)) => {
                let script = format!("#!/bin/sh\nexec '{chromium}' \"$@\" {BROWSER_FLAGS}\n");
                let paths = BROWSER_NAMES.map(|name| format!("{STAND_INS}/{name}")).into_iter().chain(paths.clone());
                let links = paths.map(|path| Furnishing { path, content: Content::Symlink { target: BROWSER.into() } });
                links.chain([Furnishing::file(BROWSER, script, 0o755)]).collect()
            }
        }
    }
}

fn pattern(source: &str) -> Regex {
    Regex::new(&source.replace(r"\w", "[:word:]")).expect("a valid pattern")
}
