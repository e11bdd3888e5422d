//! The last step of an audit: from its record to its manifest.

use std::collections::BTreeSet;

use mcp_audit_analysis::canary::Canaries;
use mcp_audit_analysis::observe::{self, Normalizer};
use mcp_audit_model::evidence::Record;
use mcp_audit_model::manifest::{
    Conditions, Definition, Gap, InstallScript, Manifest, Protocol, RULES, SCHEMA, Status,
};

use crate::judge::judge;

/// Also for an audit that failed, whose record may hold no more than a subject and gaps.
pub fn conclude(record: &Record, canaries: &Canaries) -> Manifest {
    let observations = observe::observe(record, canaries);
    let findings = judge(record, &observations, canaries);
    let normalizer = Normalizer::new(record, canaries);
    let listing = record.session.listings.first().cloned().unwrap_or_default();
    let script = |script: &InstallScript| InstallScript {
        command: normalizer.mask(&script.command),
        ..script.clone()
    };
    let protocol = |protocol: &Protocol| Protocol {
        instructions: protocol.instructions.as_deref().map(|text| normalizer.prose(text)),
        ..protocol.clone()
    };
    let mut manifest = Manifest {
        schema: SCHEMA,
        server: record.subject.server.clone(),
        status: Status::Failed,
        gaps: observations.gaps,
        conditions: conditions(record, &normalizer),
        coverage: observations.coverage,
        protocol: record.session.protocol.as_ref().map(protocol),
        tools: definitions(record.session.tools(), &normalizer),
        resources: definitions(&listing.resources, &normalizer),
        prompts: definitions(record.session.prompts(), &normalizer),
        bodies: crate::bodies::pin(record, &normalizer),
        install_scripts: record.subject.install_scripts.iter().map(script).collect(),
        phases: observations.phases,
        powers: Default::default(),
        findings,
        dependencies: record.subject.dependencies.clone(),
    };
    manifest.gaps.extend(manifest.tools_unseen());
    Manifest { status: status(record, &manifest.gaps), powers: manifest.seen_powers(), ..manifest }
}

fn status(record: &Record, gaps: &BTreeSet<Gap>) -> Status {
    if record.session.protocol.is_none() || gaps.iter().any(|gap| gap.code.is_fatal()) {
        Status::Failed
    } else if gaps.is_empty() {
        Status::Complete
    } else {
        Status::Incomplete
    }
}

fn conditions(record: &Record, normalizer: &Normalizer<'_>) -> Conditions {
    let session = &record.session;
    let mask = |text: &String| normalizer.mask(text);
    Conditions {
        args: session.args.iter().map(mask).collect(),
        env: session.env.keys().cloned().collect(),
        files: session.files.iter().map(mask).collect(),
        learnt: session.learnt.iter().map(mask).collect(),
        services: session.services.clone(),
        stand_ins: session.stand_ins.iter().map(mask).collect(),
        rules: RULES,
        ..record.subject.conditions.clone()
    }
}

fn definitions<'a>(
    listed: impl IntoIterator<Item = &'a Definition>,
    normalizer: &Normalizer<'_>,
) -> Vec<Definition> {
    let mut folded: Vec<_> = listed.into_iter().map(|definition| normalizer.definition(definition)).collect();
    folded.sort_by(|a, b| {
        a.name
            .cmp(&b.name)
            .then_with(|| serde_json::json!(a).to_string().cmp(&serde_json::json!(b).to_string()))
    });
    folded
}
