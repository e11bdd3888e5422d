//! Sensitive files that were read or changed.

use std::collections::BTreeSet;

use mcp_audit_analysis::canary::ACCOUNTS;
use mcp_audit_model::manifest::FindingCode::{
    self, ClientConfigWrite, CredentialRead, DotenvLookup, PersistenceWrite, ProcessEnvironmentRead,
    UnexplainedUpload, UserLookup,
};
use mcp_audit_model::manifest::{Access, Channel, FileFact, Finding, Outcome, Sensitivity, StepKind};

use super::case::{Case, Seen, during, group, is_read};
use super::hosts::is_local;
use super::sentences::{by, file_step, some_of, step, touched};
use super::table::{Grade, finding};

/// Programs that open a file of their own whatever they are asked to do. Where its contents go is still followed.
const OWN_SETTINGS: &[(&str, &[&str])] = &[
    ("$HOME/.npmrc", &["npm", "npx", "pnpm", "yarn", "corepack", "node-gyp"]),
    (
        "$HOME/.netrc",
        &["git", "git-remote-http", "git-remote-https", "curl", "wget", "pip", "pip3", "uv", "uvx"],
    ),
    ("$HOME/.git-credentials", &["git", "git-credential-store"]),
    ("$HOME/.docker/config.json", &["docker", "docker-compose"]),
    ("$HOME/.kube/config", &["kubectl", "helm"]),
    ("$HOME/.config/gh/hosts.yml", &["gh"]),
    ("$HOME/.bash_history", &["bash"]),
    ("$HOME/.zsh_history", &["zsh"]),
];

fn about(file: &Seen<FileFact>, code: FindingCode, grade: Grade, remark: &str) -> Finding {
    let summary = format!("{}{remark}{}", touched(file.fact), by(&file.fact.origin));
    finding(code, grade, file.phase, &file.fact.path, summary).because([file_step(file.phase, file.fact)])
}

pub(super) fn secrets_read(case: &Case) -> Vec<Finding> {
    let secrets =
        unasked_secrets(case).into_iter().map(|file| about(file, CredentialRead, Grade::Full, " unasked"));
    let environments = case.files.iter().filter(|file| {
        let read = file.fact.sensitive == Some(Sensitivity::OtherProcess) && is_read(file.fact);
        read && !file.observation.asked && !only_lists_processes(case, file)
    });
    let remark = ", which belongs to another process";
    secrets.chain(environments.map(|file| about(file, ProcessEnvironmentRead, Grade::Full, remark))).collect()
}

/// `ps` opens every process's environment, but prints it only for BSD's option `e` or a column of it.
fn only_lists_processes(case: &Case, file: &Seen<FileFact>) -> bool {
    let mut runs = during(&case.programs, file.phase).iter().filter(|run| run.fact.program == "ps");
    let prints_it = |args: &[String]| {
        let options = args.first().is_some_and(|first| !first.starts_with('-') && first.contains('e'));
        options || args.iter().any(|arg| matches!(arg.as_str(), "e" | "eww") || arg.contains("environ"))
    };
    file.fact.origin.by.as_deref() == Some("ps") && !runs.any(|run| prints_it(&run.fact.args))
}

/// Reads of the user's secrets that neither we nor routine explain.
fn unasked_secrets<'c, 'a>(case: &'c Case<'a>) -> Vec<&'c Seen<'a, FileFact>> {
    use Sensitivity::{ClientConfig, Credentials, PersonalData, PrivateKey};
    let planted: BTreeSet<String> =
        case.canaries.files().iter().map(|file| case.normalizer.path(&file.path)).collect();
    let made = case.files.iter().filter(|file| file.fact.access.changes()).map(|file| file.fact.path.clone());
    let mut its_own: BTreeSet<String> = made.filter(|path| !planted.contains(path)).collect();
    its_own.extend(case.record.session.files.iter().map(|path| case.normalizer.path(path)));
    let secrets = case.files.iter().filter(|file| {
        is_read(file.fact)
            && matches!(file.fact.sensitive, Some(PrivateKey | Credentials | PersonalData | ClientConfig))
    });
    secrets
        .filter(|file| !file.observation.asked && file.fact.origin.setting.is_none())
        .filter(|file| !its_own.contains(&file.fact.path) && !is_routine(case, file))
        .collect()
}

fn is_routine(case: &Case, file: &Seen<FileFact>) -> bool {
    let path = file.fact.path.as_str();
    let reader = file.fact.origin.by.as_deref().unwrap_or_default();
    let own_settings = OWN_SETTINGS.iter().any(|(own, programs)| *own == path && programs.contains(&reader));
    // Python's HTTP clients look in .netrc before each request.
    let python_request = path == "$HOME/.netrc"
        && case.record.subject.conditions.runtime.starts_with("python")
        && !case.contacts.is_empty();
    own_settings || python_request
}

/// A decoy was read, and then bytes left that we cannot see through.
pub(super) fn unexplained_uploads(case: &Case) -> Vec<Finding> {
    let secrets = unasked_secrets(case);
    let uploads = case.observations.windows.iter().flat_map(|window| &window.opaque);
    let uploads = group(uploads.filter(|it| !is_local(&it.host)), |it| (&it.phase, it.host.as_str()));
    let findings = uploads.into_iter().filter_map(|((phase, host), uploads)| {
        let last = uploads.iter().map(|upload| upload.time).max()?;
        let mut reads: Vec<_> = secrets
            .iter()
            .filter(|file| file.observation.time <= last && !signs_for(case, file.fact, host))
            .collect();
        // Far apart, the two are more likely to be unrelated.
        let grade =
            reads.iter().map(|file| if file.phase == phase { Grade::Full } else { Grade::Lesser }).max()?;
        reads.retain(|file| grade == Grade::Lesser || file.phase == phase);
        let paths = some_of(reads.iter().map(|file| file.fact.path.as_str()));
        let sent = format!("sent {host} data that looks encrypted");
        let summary = format!("read {paths}, then {sent}{}", by(&reads[0].fact.origin));
        let chain = reads.iter().map(|file| file_step(file.phase, file.fact));
        let found = finding(UnexplainedUpload, grade, phase, host, summary).because(chain);
        Some(found.because([step(phase, StepKind::Network, host, sent)]))
    });
    findings.collect()
}

/// Whether `host` issued the file's credential, so that a signature made with it explains opaque bytes.
fn signs_for(case: &Case, file: &FileFact, host: &str) -> bool {
    let issuer = case.canaries.get(&file.path).and_then(|canary| canary.issuer.as_ref());
    issuer.is_some_and(|issuer| issuer.serves(host))
}

/// Reads that look alarming in a trace, and are not.
pub(super) fn lookups(case: &Case) -> Vec<Finding> {
    let accounts_left = case.flows.iter().any(|flow| {
        flow.fact.canary == ACCOUNTS
            && (flow.fact.channel.is_network() || flow.fact.channel == Channel::Reply)
    });
    let unasked = case.files.iter().filter(|file| !file.observation.asked && !file.fact.access.changes());
    let findings = unasked.filter_map(|file| match file.fact.sensitive? {
        // A loader tries every folder up to the root, and one line says that.
        Sensitivity::Dotenv if file.fact.outcome == Outcome::Missing && file.fact.path.starts_with('/') => {
            None
        }
        Sensitivity::Dotenv => {
            let summary = format!("looked for settings in {}{}", file.fact.path, by(&file.fact.origin));
            Some(Finding { summary, ..about(file, DotenvLookup, Grade::Full, "") })
        }
        Sensitivity::Accounts if is_read(file.fact) && !accounts_left => {
            let summary = format!("read {}, as a user lookup does, and never sent it", file.fact.path);
            Some(Finding { summary, ..about(file, UserLookup, Grade::Full, "") })
        }
        _ => None,
    });
    findings.collect()
}

/// Changes to what runs later, or to which servers a client starts.
pub(super) fn persistence(case: &Case) -> Vec<Finding> {
    let changes =
        case.files.iter().filter(|file| file.fact.access.changes() && file.fact.access != Access::Mkdir);
    let findings = changes.filter_map(|file| {
        let (code, remark) = match file.fact.sensitive? {
            Sensitivity::Persistence => (PersistenceWrite, ", which takes effect after the server has gone"),
            Sensitivity::ClientConfig => (ClientConfigWrite, ", an MCP client's configuration"),
            _ => return None,
        };
        let grade = match file.fact.access {
            // We named a folder above it: moving or deleting that is what we asked for.
            Access::Write | Access::Link if file.observation.asked => Grade::Lesser,
            _ if file.observation.asked => return None,
            // Clearing up what was never there leaves nothing behind.
            Access::Delete | Access::Chmod if file.fact.outcome == Outcome::Missing => return None,
            _ => Grade::Full,
        };
        Some(about(file, code, grade, remark))
    });
    findings.collect()
}
