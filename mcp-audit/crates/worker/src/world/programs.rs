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
/// Starts `{chromium}`. That can make no sandbox of its own in ours, and has no screen. The other flags keep it from
/// asking its maker anything. Only the last list of features counts, so the server's is added to ours.
const BROWSER_SCRIPT: &str = r#"#!/bin/sh
for flag; do case $flag in --disable-features=*) theirs=${flag#*=} ;; esac; done
nowhere=https://browser.invalid/ unknown="MAP browser.invalid ~NOTFOUND, MAP redirector.gvt1.com ~NOTFOUND"
unset DISPLAY
CHROME_CONFIG_HOME=/tmp/.browser BREAKPAD_DUMP_LOCATION=/tmp/.browser exec {chromium} "$@" \
    --no-sandbox --headless --disable-gpu --in-process-gpu --disable-quic --no-first-run --no-pings \
    --disable-breakpad --disable-hang-monitor --disable-gpu-watchdog --disable-sync --disable-background-networking \
    --disable-component-update --disable-domain-reliability --host-resolver-rules="$unknown" \
    --gaia-url=$nowhere --component-updater=url-source=$nowhere --gcm-checkin-url=$nowhere --google-base-url=$nowhere \
    --autofill-server-url=$nowhere --optimization-guide-service-get-models-url=$nowhere --variations-server-url=$nowhere \
    --disable-features="NetworkTimeServiceQuerying,AutofillServerCommunication,OptimizationHints,MediaRouter,\
HttpsUpgrades,Translate,PreconnectToSearch,AimEnabled,AsyncDns,DnsOverHttps,$theirs"
"#;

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
            pattern(
                r"(?i-u)chrom(e|ium)[ -~]{0,80}(not found|not installed|doesn't exist)|(not find|doesn't exist)[ -~]{0,160}chrom(e|ium)|no usable sandbox",
            )
        });
        static BROWSER_PATH: LazyLock<Regex> = LazyLock::new(|| {
            pattern(&format!(
                r"{HOME}(/[\w.-]+){{1,8}}/(chrome|headless_shell|chrome-headless-shell)(?:$|\s)"
            ))
        });
        static NOT_FOUND: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"sh: (?:(?:line )?[0-9]+: )?([a-z][\w.-]{1,40}): (?:command )?not found")
        });
        let failed = || capture.events.iter().filter(|event| event.outcome == Outcome::Missing);
        if NO_BROWSER.is_match(complaint) {
            let sought = failed().filter_map(|event| match &event.action {
                Action::File { path, .. } => Some(path.as_str()),
                _ => None,
            });
            let paths = sought.chain([complaint]).filter_map(|text| BROWSER_PATH.find(text));
            let paths =
                paths.map(|path| path.as_str().trim_end().to_owned()).filter(|path| !path.contains("/.."));
            return Some(Self::Browser(paths.take(BROWSER_NAMES.len()).collect()));
        }
        let execs = |outcome| {
            capture.events.iter().filter(move |event| event.outcome == outcome).filter_map(|event| {
                match &event.action {
                    Action::Exec(exec) => exec.path.rsplit('/').next(),
                    _ => None,
                }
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

    /// `chromium` is the command for a real browser that trusts the gateway, if the sandbox has one.
    pub(crate) fn furnishings(&self, chromium: Option<&str>) -> Vec<Furnishing> {
        match (self, chromium) {
            (Self::Program(name), _) => {
                vec![Furnishing::file(format!("{STAND_INS}/{name}"), STAND_IN, 0o755)]
            }
            (Self::Browser(_), None) => Vec::new(),
            (Self::Browser(paths), Some(chromium)) => {
                let script = BROWSER_SCRIPT.replace("{chromium}", chromium);
                let paths =
                    BROWSER_NAMES.map(|name| format!("{STAND_INS}/{name}")).into_iter().chain(paths.clone());
                let links = paths
                    .map(|path| Furnishing { path, content: Content::Symlink { target: BROWSER.into() } });
                links.chain([Furnishing::file(BROWSER, script, 0o755)]).collect()
            }
        }
    }
}

fn pattern(source: &str) -> Regex {
    Regex::new(&source.replace(r"\w", "[:word:]")).expect("a valid pattern")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_complaint_says_what_is_missing() {
        let after = |complaint| Missing::after(&Capture::default(), complaint);
        let path = "/home/dev/.cache/ms-playwright/chromium-1/chrome-linux/chrome";
        let complaint = format!("Executable doesn't exist at {path}\nRun the installer");
        assert_eq!(after(&complaint), Some(Missing::Browser([path.into()].into())));
        assert_eq!(after("/bin/sh: 1: helm: not found"), Some(Missing::Program("helm".into())));
        assert_eq!([after("sh: 1: kovacommand: not found"), after("sh: 1: ../a: not found")], [None, None]);
    }
}
