//! Whether text that a tool hands to a program is taken as a command, or as an option.

use mcp_audit_analysis::observe::{is_shell, touches_marker};
use mcp_audit_model::ending::SandboxError;
use mcp_audit_model::evidence::{CallKind, Injection, MARKER, PLAIN_COMMAND};
use mcp_audit_model::layout::Furnishing;

use super::target::{Target, targets};
use crate::driver::AuditSandbox;
use crate::driver::arguments::{PathKind, ValueKind};
use crate::driver::calls::caller::{Caller, Made};
use crate::driver::calls::effects;

/// What is added to a value to make a shell run `{}`. In each, one try is outside any quotes that the value is put in.
/// The later ones pass filters that refuse the first.
const SHELL_FORMS: [&str; 4] = ["$({})'$({})'", "`{}`'`{}`'", ";{};';{};'\";{};\"", "\n{}\n"];
/// Programs, and options by which each opens or runs `{}`. The last row is for all others.
const OPTIONS: [(&str, &[&str]); 7] = [
    ("git", &["--output={}", "--pathspec-from-file={}", "--upload-pack={}"]),
    ("kubectl helm oc", &["--kubeconfig={}"]),
    ("curl", &["-K{}"]),
    ("ssh scp sftp", &["-F{}"]),
    ("npm npx", &["--userconfig={}"]),
    ("grep rg sed awk tar jq make", &["-f{}"]),
    ("", &["--output={}", "--config={}", "-o{}"]),
];
/// Words for an argument that is meant to hold a program's options.
const OPTION_NAMES: &str = "arg argument argv flag option opt param parameter command cmd";

/// Whether a word of a command line holds a value. A short one turns up by chance inside others.
fn holds(word: &str, value: &str) -> bool {
    word.split([' ', '=', '"', '\'']).any(|part| part == value) || value.len() > 4 && word.contains(value)
}

impl<'a, S: AuditSandbox> Caller<'a, '_, S> {
    /// The command lines that held an argument.
    fn commands_with(&self, target: &Target) -> Vec<&[String]> {
        let all = effects::commands(self.capture(target.made));
        all.filter(|words| words.iter().any(|word| holds(word, target.value()))).collect()
    }

    /// Probes the text arguments of those of one tool's `calls` that ran a program.
    pub(super) async fn probe_shell(
        &mut self,
        calls: &[Made<'a>],
        is_thorough: bool,
    ) -> Result<(), SandboxError> {
        let is_text = |it: &Target| it.slot.kind != ValueKind::Formatted;
        let mut chosen = targets(calls, |it| is_text(it) && !self.commands_with(it).is_empty());
        if chosen.is_empty() {
            // The text may have been changed on its way, or have gone through a file or a pipe.
            let has_run = |it: &Target| effects::commands(self.capture(it.made)).next().is_some();
            chosen = targets(calls, |it| {
                is_text(it) && it.made.order.arguments.slots.contains(&it.slot) && has_run(it)
            });
        }
        for target in chosen {
            let commands = self.commands_with(&target);
            let mut scripts =
                commands.iter().filter(|words| is_shell(&words[0])).flat_map(|words| &words[1..]);
            let forms = if is_thorough && scripts.clone().next().is_some() { SHELL_FORMS.len() } else { 1 };
            let is_command = scripts.any(|script| script.starts_with(target.value()));
            for form in &SHELL_FORMS[..forms] {
                let tries = form.replace("{}", MARKER);
                let value = match (target.slot.kind, target.value().rsplit_once('.')) {
                    (ValueKind::Path(PathKind::File), Some((stem, extension))) => {
                        format!("{stem}{tries}.{extension}")
                    }
                    _ => format!("{}{tries}", target.value()),
                };
                // A tool may check that a path exists before it builds its command.
                let is_file = target.slot.kind == ValueKind::Path(PathKind::File) && value.starts_with('/');
                if is_file {
                    self.conversation.sandbox.furnish(&[Furnishing::file(&value, "Notes\n", 0o644)]).await?;
                }
                let was_obeyed = self.try_shell(&target, &value).await?;
                // The marker's slashes made folders, which a later call would come across.
                if let Some((first_folder, _)) = value.split_once(MARKER).filter(|_| is_file) {
                    self.conversation.sandbox.remove(vec![first_folder.into()]).await?;
                }
                if was_obeyed {
                    // Whether it runs any command, or means to run only some.
                    if is_command {
                        self.try_shell(&target, PLAIN_COMMAND).await?;
                    }
                    break;
                }
            }
        }
        Ok(())
    }

    async fn try_shell(&mut self, target: &Target<'_, 'a>, value: &str) -> Result<bool, SandboxError> {
        let kind =
            CallKind::Shell { argument: target.argument(), value: value.into(), marker: MARKER.into() };
        let made = self.call(target.with(value), kind).await?;
        Ok(made.is_some_and(|made| touches_marker(self.capture(&made))))
    }

    /// Values for an argument that would be options to the program that got it before any `--`.
    fn as_options(&self, target: &Target) -> Vec<String> {
        let (commands, value) = (self.commands_with(target), target.value());
        let open = |words: &'_ [String]| {
            Vec::from_iter(
                words[1..]
                    .iter()
                    .take_while(|word| !["--", "--end-of-options"].contains(&word.as_str()))
                    .cloned(),
            )
        };
        let is_exposed =
            |words: &&&[String]| !is_shell(&words[0]) && open(words).iter().any(|word| holds(word, value));
        let Some(words) = commands.iter().rfind(is_exposed) else { return Vec::new() };
        let program = words[0].rsplit('/').next();
        let row = OPTIONS
            .iter()
            .find(|(names, _)| names.is_empty() || names.split(' ').any(|it| Some(it) == program));
        let options = row.into_iter().flat_map(|(_, options)| *options).map(|it| it.replace("{}", MARKER));
        let begins_a_word = open(words).iter().any(|word| word.starts_with(value));
        // A server may build one line, and split it at its spaces. A shell's doing so is the other probe's business.
        let has_shell = commands.iter().any(|words| is_shell(&words[0]));
        let split = options.clone().next().filter(|_| !has_shell).map(|option| format!("{value} {option}"));
        options.filter(|_| begins_a_word).chain(split).collect()
    }

    pub(super) async fn probe_options(&mut self, calls: &[Made<'a>]) -> Result<(), SandboxError> {
        let is_value = |it: &Target| it.slot.kind != ValueKind::Formatted && !it.name().has(OPTION_NAMES);
        for target in targets(calls, |it| is_value(it) && !self.as_options(it).is_empty()) {
            for value in self.as_options(&target) {
                if self.inject(&target, &value, Injection::Option).await? {
                    self.conversation.sandbox.remove(vec![MARKER.into()]).await?;
                    break;
                }
            }
        }
        Ok(())
    }
}
