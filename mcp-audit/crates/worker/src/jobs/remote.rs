//! The record of a server that runs elsewhere.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use mcp_audit_analysis::canary::Canaries;
use mcp_audit_model::evidence::{Record, Subject};
use mcp_audit_model::manifest::{Conditions, Gap, GapCode, NetworkMode, RULES};
use mcp_audit_targets::job::AuditJob;
use mcp_audit_targets::target::{EnvValue, ServerSpec, Target, header_secrets};
use regex::Regex;

use crate::driver::{self, Remote};

pub(super) async fn record(job: &AuditJob, canaries: &mut Canaries) -> Record {
    let (runtime, phases) = (job.installed.runtime.clone(), vec!["startup".into()]);
    let conditions =
        Conditions { network: NetworkMode::Live, runtime, phases, rules: RULES, ..Conditions::default() };
    let subject = Subject { server: job.installed.server.clone(), conditions, ..Subject::default() };
    let mut record = Record { subject, ..Record::default() };
    match reach(&job.spec, canaries) {
        Ok(remote) => record.session = driver::list_remote(&remote, &job.settings.driver).await,
        Err(error) => record.gaps.push(Gap::new(GapCode::NoHandshake, format!("{error:#}"))),
    }
    if record.session.protocol.is_some() {
        let summary = "it runs elsewhere, so its behaviour was not seen, only its definitions; audit its package if it has one";
        record.gaps.push(Gap::new(GapCode::BehaviourUnseen, summary).about("remote"));
    }
    record
}

fn reach(spec: &ServerSpec, canaries: &mut Canaries) -> Result<Remote> {
    let Target::Remote { url } = &spec.target else { bail!("it is not a remote server") };
    let mut headers = Vec::new();
    for (name, written) in &spec.headers {
        header_secrets(name, written).into_iter().for_each(|secret| canaries.keep_secret(name, secret));
        headers.push((name.clone(), fill(written, spec, canaries)?));
    }
    Remote::new(&fill(url, spec, canaries)?, &headers)
}

/// Puts in each `${NAME}`, which the server's variables must hold. Its value is a secret from then on.
fn fill(text: &str, spec: &ServerSpec, canaries: &mut Canaries) -> Result<String> {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$\{([A-Za-z0-9_]+)\}").expect("a valid pattern"));
    let mut filled = text.to_owned();
    for (whole, [name]) in VARIABLE.captures_iter(text).map(|found| found.extract()) {
        let value = match spec.env.get(name) {
            Some(EnvValue::Plain(value) | EnvValue::Secret(value)) => value.clone(),
            _ => bail!(
                "{name} is not set; give it with --env {name}=VALUE or, for a header, set it and add --header-env {name}"
            ),
        };
        canaries.keep_secret(name, &value);
        filled = filled.replace(whole, &value);
    }
    Ok(filled)
}
