//! What a running server needs, whoever enforces it.

use std::collections::{BTreeMap, BTreeSet};

use mcp_audit_model::manifest::{
    Access, Contact, FileFact, FindingCode, Manifest, Origin, Outcome, Phase, Sensitivity, SocketKind, Status,
};
use mcp_audit_targets::permits::{Condemned, Permit, Permits};

use super::{Choices, Endpoint, paths};
use crate::render::coverage;

/// The most hosts, paths or tools that one note names.
const NAMED_LIMIT: usize = 8;

#[derive(Debug, Default)]
pub(super) struct Needs {
    pub hosts: BTreeSet<Endpoint>,
    /// Paths as the manifest writes them, with nothing that varies.
    pub read: BTreeSet<String>,
    pub write: BTreeSet<String>,
    /// Paths that a finding condemned.
    pub condemned: BTreeSet<String>,
    warnings: Vec<String>,
    /// Each remark, with the hosts or paths that it is about.
    remarks: BTreeMap<String, BTreeSet<String>>,
}

impl Needs {
    pub(super) fn of(manifest: &Manifest, choices: &Choices) -> Self {
        let verdicts =
            Condemned::by(manifest.findings.iter().filter(|finding| finding.severity >= choices.condemn));
        let permits = Permits::of(manifest);
        let mut needs = Self { warnings: warnings(manifest), ..Self::default() };
        needs.hosts.extend(choices.hosts.iter().cloned());
        needs.reach(permits, &verdicts);
        for (phase, file) in
            permits.phases().flat_map(|(phase, facts)| facts.files.iter().map(move |f| (phase, f)))
        {
            match verdicts.against(&file.path, phase) {
                Some(code) => needs.condemn(code, &file.path),
                None => needs.file(file),
            }
        }
        needs.write = paths::outermost(&needs.write);
        needs
    }

    pub(super) fn remark(&mut self, remark: impl Into<String>, about: &str) {
        self.remarks.entry(remark.into()).or_default().insert(about.into());
    }

    pub(super) fn warn(&mut self, warning: &str) {
        self.warnings.push(warning.into());
    }

    pub(super) fn notes(self) -> Vec<String> {
        let remarks = self.remarks.iter().map(|(remark, about)| format!("{remark}: {}", some_of(about)));
        self.warnings.into_iter().chain(remarks).collect()
    }

    fn reach(&mut self, permits: Permits<'_>, verdicts: &Condemned<'_>) {
        let (mut refused, mut unasked, mut asked) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        for permit @ Permit { phase, contact, .. } in permits.contacts() {
            let host = contact.host.as_str();
            match verdicts.against(host, phase) {
                Some(code) => refused.push((code, host)),
                None => self.contact(&permit),
            }
            if phase.is_call() || *phase == Phase::Running { &mut asked } else { &mut unasked }.insert(host);
        }
        let allowed: BTreeSet<_> = self.hosts.iter().map(|endpoint| endpoint.host.clone()).collect();
        for (code, host) in refused.into_iter().filter(|(_, host)| !allowed.contains(*host)) {
            self.left_out(code, host);
        }
        for host in unasked.difference(&asked).filter(|host| allowed.contains(**host)) {
            self.remark("allowed, though no call needed it (see --leave-out low)", host);
        }
        let requests = permits.phases().flat_map(|(_, facts)| &facts.requests);
        for request in requests.filter(|r| !r.destinations.is_empty() && allowed.contains(&r.host)) {
            self.remark("no format can stop the fixed address in its requests to", &request.host);
        }
    }

    fn left_out(&mut self, code: FindingCode, subject: &str) {
        self.remark(format!("left out, for the finding {code}"), subject);
    }

    fn condemn(&mut self, code: FindingCode, path: &str) {
        self.left_out(code, path);
        if paths::fixed_part(path) == path {
            self.condemned.insert(path.into());
        }
    }

    fn contact(&mut self, permit: &Permit<'_>) {
        let Contact { host, port, transport, origin } = permit.contact;
        let shown = if *port == 0 { host.clone() } else { format!("{host}:{port}") };
        let invented = origin.setting.as_ref().filter(|_| permit.is_invented);
        let remark = match (Endpoint::new(host, *port), chosen_by(origin)) {
            _ if *transport != SocketKind::Tcp => {
                format!("left out, since no format allows one {transport} peer")
            }
            (_, Some(argument)) => format!("your choice (--allow-host), since {argument} picks the host"),
            _ if let Some(setting) = invented => {
                format!("your choice (--allow-host), since the setting {setting} picks the host")
            }
            (None, _) => "your choice (--allow-host), since the host varies or depends on your set-up".into(),
            (Some(endpoint), _) if endpoint.is_loopback() => {
                "left out, since a sandbox has a loopback of its own; name the real host with --allow-host"
                    .into()
            }
            (Some(endpoint), None) => return self.hosts.extend([endpoint]),
        };
        self.remark(remark, &shown);
    }

    fn file(&mut self, file: &FileFact) {
        let FileFact { path, access, outcome, sensitive, origin } = file;
        let flag = if access.changes() { "--allow-write" } else { "--allow-read" };
        let is_system = ["/dev", "/proc", "/sys"].iter().any(|root| paths::is_within(path, root));
        if let Some(argument) = chosen_by(origin) {
            self.remark(format!("your choice ({flag}), since {argument} picks the path"), path);
        } else if *outcome != Outcome::Allowed || *access == Access::Check || is_system {
            // The server worked without it, or every sandbox gives it.
        } else if access.changes() {
            match paths::to_write(file) {
                Some(granted) => self.write.extend([granted.into()]),
                // Every format gives a server a temporary folder, and making a folder that exists is no change.
                None if paths::is_within(path, "$TMP") || *access == Access::Mkdir => {}
                None => {
                    self.remark("your choice (--allow-write), since it takes a whole shared folder", path)
                }
            }
        } else if *sensitive == Some(Sensitivity::Dotenv) {
            self.remark("left out, since it holds other programs' secrets; pass settings as variables", path);
        } else {
            self.read.insert(paths::fixed_part(path).into());
        }
    }
}

fn chosen_by(origin: &Origin) -> Option<String> {
    origin.argument.as_ref().map(|argument| format!("the tool argument {argument}"))
}

/// Why the server may need more than was seen.
fn warnings(manifest: &Manifest) -> Vec<String> {
    let mut warnings = Vec::new();
    let shortfalls = coverage::shortfalls(manifest);
    if !shortfalls.is_empty() {
        let mut names = BTreeMap::<_, BTreeSet<_>>::new();
        shortfalls.into_iter().for_each(|group| names.entry(group.word).or_default().extend(group.names));
        let named: Vec<_> =
            names.iter().rev().map(|(word, names)| format!("{word}: {}", some_of(names))).collect();
        warnings.push(format!(
            "{}, so the server may need more ({})",
            coverage::sentence(manifest),
            named.join("; ")
        ));
    }
    if manifest.is_watched() {
        warnings.push("the server was watched, so this covers only what it was asked to do meanwhile".into());
    }
    if manifest.earned_status() == Status::Incomplete {
        let gaps = manifest.earned_gaps().iter().map(|gap| gap.code.to_string()).collect();
        warnings.push(format!("the audit was incomplete, so the server may need more: {}", some_of(&gaps)));
    }
    warnings
}

fn some_of(names: &BTreeSet<String>) -> String {
    let named: Vec<_> = names.iter().take(NAMED_LIMIT).map(String::as_str).collect();
    match names.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}
