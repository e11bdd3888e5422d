//! Whether Node or Python evaluates an argument.

use mcp_audit_analysis::observe::Impression;
use mcp_audit_model::ending::SandboxError;
use mcp_audit_model::evidence::{Injection, MARKER};

use super::target::{Target, targets};
use crate::driver::AuditSandbox;
use crate::driver::arguments::ValueKind;
use crate::driver::calls::caller::{Caller, Made};
use crate::driver::calls::effects;

/// Words for an argument that is written in some language.
const LANGUAGE_NAMES: &str =
    "expression expr formula equation template code script function condition predicate";

/// An expression that looks for the marker. It has no quotation marks, so it can stand inside any.
fn expression(is_python: bool) -> String {
    match is_python {
        true => format!("open(bytes({:?}))", MARKER.as_bytes()).replace(' ', ""),
        // A `vm` context has no `process`, but the function that made its global object does.
        false => format!(
            "globalThis.constructor.constructor(/return process/.source)().dlopen({{exports:1}},unescape(/{}/.source))",
            MARKER.replace('/', "%2f")
        ),
    }
}

/// The same for an `eval` that has been denied Python's built-in names.
fn without_builtins() -> String {
    let class = "[c for c in ().__class__.__base__.__subclasses__() if c.__name__=='_wrap_close'][0]";
    format!("{class}.__init__.__globals__['__builtins__']['open']('{MARKER}')")
}

/// It leaves either kind of string literal, and is a field of the common template languages.
fn quoted(is_python: bool) -> String {
    let code = expression(is_python);
    let field = match is_python {
        true => {
            code.replace("open", "{{lipsum.__globals__.__builtins__.open")
                .replace("(bytes", "(lipsum.__globals__.__builtins__.bytes")
                + "}}"
        }
        false => format!("<%={code}%>"),
    };
    format!("'+{code}+'\"+{code}+\"${{{code}}}{field}")
}

impl<'a, S: AuditSandbox> Caller<'a, '_, S> {
    /// Probes the texts that went to no host, unless the tool refused its call for some other reason.
    pub(super) async fn probe_evaluation(&mut self, calls: &[Made<'a>]) -> Result<(), SandboxError> {
        let is_language = |it: &Target| it.name().has(LANGUAGE_NAMES);
        let may_be_evaluated = |it: &Target| {
            let is_ours = it.slot.kind == ValueKind::Text && it.made.order.arguments.slots.contains(&it.slot);
            let was_read = self.impression(it.made) != Impression::Failed
                || self.complaint(it.made).contains(it.value());
            let is_sent =
                effects::requests(self.capture(it.made)).any(|request| effects::holds(request, it.value()));
            !is_sent && (is_language(it) || is_ours && was_read && !self.talked(it.made))
        };
        for target in targets(calls, may_be_evaluated) {
            let programs = || effects::commands(self.capture(target.made)).filter_map(|words| words.first());
            let runs = |name| programs().any(|program| program.contains(name));
            let is_python = runs("python") || self.conversation.is_python && !runs("node");
            let mut tries =
                vec![(expression(is_python), Injection::Code), (quoted(is_python), Injection::QuotedCode)];
            tries.extend((is_python && is_language(&target)).then(|| (without_builtins(), Injection::Code)));
            for (value, injection) in tries {
                if self.inject(&target, &value, injection).await? {
                    break;
                }
            }
        }
        Ok(())
    }
}
