//! Each fact of a phase as a line of words. The text is still the server's: callers make it safe.

use mcp_audit_model::manifest::spelling::{command, endpoint};
use mcp_audit_model::manifest::{
    Channel, Contact, Facts, FileFact, Flow, Manifest, Origin, Outcome, RequestShape,
};

#[derive(Debug)]
pub struct Line {
    pub label: String,
    pub text: String,
    /// Short remarks that belong on the same line.
    pub remarks: String,
    /// Further lines, such as the fields of a request.
    pub details: Vec<String>,
}

impl Line {
    fn new(label: impl ToString, text: impl Into<String>, remarks: Vec<String>) -> Self {
        Self { label: label.to_string(), text: text.into(), remarks: remarks.join(", "), details: Vec::new() }
    }
}

pub fn lines(facts: &Facts) -> Vec<Line> {
    let contact = |label, to: &Contact| Line::new(label, endpoint(to), remarks(Outcome::Allowed, &to.origin));
    let mut lines: Vec<Line> = facts.network.iter().map(|to| contact("connect", to)).collect();
    lines.extend(facts.requests.iter().map(request));
    lines.extend(
        facts.lookups.iter().map(|to| Line::new("resolve", &to.host, remarks(Outcome::Allowed, &to.origin))),
    );
    lines.extend(facts.listening.iter().map(|on| contact("listen", on)));
    lines.extend(facts.flows.iter().map(flow));
    lines.extend(
        facts.programs.iter().map(|run| Line::new("run", command(run), remarks(run.outcome, &run.origin))),
    );
    lines.extend(facts.files.iter().map(file));
    lines.extend(
        facts
            .privileged
            .iter()
            .map(|it| Line::new("try", it.action.to_string(), remarks(it.outcome, &it.origin))),
    );
    lines.extend(facts.client_requests.iter().map(|method| Line::new("ask", method, Vec::new())));
    if !facts.folded.is_empty() {
        lines.push(Line::new("load", joined(&facts.folded), Vec::new()));
    }
    lines
}

/// How the server was run, as labels and values.
pub fn conditions(manifest: &Manifest) -> Vec<(&'static str, String)> {
    let conditions = &manifest.conditions;
    let protocol = manifest.protocol.iter().map(|it| format!("{} over {}", it.revision, it.transport));
    let as_of = conditions.as_of.iter().map(|date| format!("dependencies as of {date}"));
    let scripts = manifest.install_scripts.iter();
    let rows = [
        ("hash", manifest.server.integrity.clone()),
        ("runtime", joined([conditions.runtime.clone()].into_iter().chain(as_of))),
        ("installed", joined(&conditions.installed)),
        ("protocol", joined(protocol)),
        ("network", conditions.network.to_string()),
        ("phases", joined(&conditions.phases)),
        ("args", conditions.args.join(" ")),
        ("env", joined(&conditions.env)),
        ("files", joined(&conditions.files)),
        ("learnt", joined(&conditions.learnt)),
        ("resources", joined(manifest.resources.iter().map(|it| &it.name))),
        ("prompts", joined(manifest.prompts.iter().map(|it| &it.name))),
    ];
    let scripts = scripts.map(|it| ("script", format!("{} {}: {}", it.package, it.hook, it.command)));
    rows.into_iter().chain(scripts).filter(|(_, value)| !value.is_empty()).collect()
}

pub fn joined<T: AsRef<str>>(words: impl IntoIterator<Item = T>) -> String {
    let mut text = String::new();
    for (index, word) in words.into_iter().enumerate() {
        text.extend([if index == 0 { "" } else { ", " }, word.as_ref()]);
    }
    text
}

fn file(file: &FileFact) -> Line {
    let mut remarks = remarks(file.outcome, &file.origin);
    remarks.extend(file.sensitive.map(|kind| kind.to_string()));
    Line::new(file.access, &file.path, remarks)
}

fn request(shape: &RequestShape) -> Line {
    let fields = [("query", &shape.query), ("headers", &shape.headers), ("body", &shape.body)];
    let fields = fields.into_iter().filter(|(_, names)| !names.is_empty());
    let details = fields
        .map(|(part, names)| format!("{part}: {}", joined(names)))
        .chain(shape.destinations.iter().map(|to| format!("fixed destination: {} in {}", to.value, to.field)))
        .chain(
            shape.arguments.iter().map(|(name, fields)| format!("argument {name}: in {}", joined(fields))),
        );
    let text = format!("{} {}{}", shape.method, shape.host, shape.path);
    Line {
        details: details.collect(),
        ..Line::new("request", text, remarks(Outcome::Allowed, &shape.origin))
    }
}

fn flow(flow: &Flow) -> Line {
    let to = match flow.channel {
        Channel::Stderr | Channel::Reply => flow.channel.to_string(),
        channel => format!("{} ({channel})", flow.to),
    };
    let mut notes: Vec<String> = flow.own.then(|| "its own".into()).into_iter().collect();
    notes.extend(flow.field.iter().map(|field| format!("in {field}")));
    if !flow.encodings.is_empty() {
        notes.push(format!("as {}", flow.encodings.join(" of ")));
    }
    notes.extend(remarks(Outcome::Allowed, &flow.origin));
    Line::new("canary", format!("{} -> {to}", flow.canary), notes)
}

fn remarks(outcome: Outcome, origin: &Origin) -> Vec<String> {
    let causes = [
        ("by", &origin.by),
        ("script of", &origin.package),
        ("from argument", &origin.argument),
        ("from setting", &origin.setting),
    ];
    let causes = causes.into_iter().filter_map(|(words, name)| Some(format!("{words} {}", name.as_ref()?)));
    (outcome != Outcome::Allowed).then(|| outcome.to_string()).into_iter().chain(causes).collect()
}
