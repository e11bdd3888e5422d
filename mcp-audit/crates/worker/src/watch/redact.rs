//! Takes a container's real credentials out of what its processes were seen to do.

use mcp_audit_analysis::observe::{bare_name, is_shell};
use mcp_audit_model::credential_names::is_credential_name;
use mcp_audit_model::evidence::Exec;
use mcp_audit_targets::target::without_secrets;
use mcp_audit_targets::watch::Container;

/// One more argument than a manifest quotes, and the program's own name.
const ARGUMENT_LIMIT: usize = 102;
/// The shortest value that is looked for in arguments, and in paths and host names, where words are common.
const SHORTEST_IN_ARGUMENTS: usize = 4;
const SHORTEST_ELSEWHERE: usize = 12;
/// Programs that take a password joined to a flag, or after one that elsewhere means something harmless.
const PASSWORD_FLAGS: [(&str, &str); 8] = [
    ("mysql", "-p"),
    ("mariadb", "-p"),
    ("sshpass", "-p"),
    ("7z", "-p"),
    ("redis-cli", "-a"),
    ("curl", "-u"),
    ("zip", "-P"),
    ("ldap", "-w"),
];
const HIDDEN: &str = "{canary:SECRET}";

/// The secrets among a container's variables, the longest first, each with what is written instead.
pub(super) struct Secrets(Vec<(String, String)>);

impl Secrets {
    pub(super) fn of(container: &Container) -> Self {
        let secret = |(name, value): (&String, &String)| {
            let in_url = || Some(value.split_once("://")?.1.rsplit_once('@')?.0.split_once(':')?.1);
            let secret = if is_credential_name(name) { value } else { in_url()? };
            (secret.len() >= SHORTEST_IN_ARGUMENTS).then(|| (secret.to_owned(), format!("{{canary:{name}}}")))
        };
        let mut secrets: Vec<_> = container.env.iter().filter_map(secret).collect();
        secrets.sort_by_key(|(secret, _)| std::cmp::Reverse(secret.len()));
        Self(secrets)
    }

    /// For a path or a host name.
    pub(super) fn hide_in(&self, text: &mut String) {
        self.hide(text, SHORTEST_ELSEWHERE);
    }

    /// A host name has lost its case.
    pub(super) fn hide_in_name(&self, name: &str) -> String {
        let long = self.0.iter().filter(|(secret, _)| secret.len() >= SHORTEST_ELSEWHERE);
        long.fold(name.into(), |name: String, (secret, _)| {
            name.replace(&secret.to_ascii_lowercase(), "{data}")
        })
    }

    /// An argument is kept only if it is plainly harmless.
    pub(super) fn hide_in_exec(&self, exec: &mut Exec) {
        self.hide_in(&mut exec.path);
        exec.args.truncate(ARGUMENT_LIMIT);
        let Some((_, given)) = exec.args.split_first_mut() else { return };
        let mut kept = harmless(&exec.path, given);
        let flag = given
            .iter()
            .position(|word| word.starts_with('-') && !word.starts_with("--") && word.ends_with('c'));
        if let Some(index) =
            flag.map(|flag| flag + 1).filter(|index| is_shell(&exec.path) && *index < given.len())
        {
            kept[index] = script(&given[index]);
        }
        kept.iter_mut().for_each(|word| self.hide(word, SHORTEST_IN_ARGUMENTS));
        given.swap_with_slice(&mut kept);
    }

    fn hide(&self, text: &mut String, shortest: usize) {
        for (secret, label) in self.0.iter().take_while(|(secret, _)| secret.len() >= shortest) {
            if text.contains(secret) {
                *text = text.replace(secret, label);
            }
        }
    }
}

fn harmless(program: &str, given: &[String]) -> Vec<String> {
    let (name, mut kept) = (bare_name(program), without_secrets(given));
    for (_, flag) in PASSWORD_FLAGS.iter().filter(|(program, _)| name.contains(program)) {
        for (index, word) in given.iter().enumerate().filter(|(_, word)| word.starts_with(flag)) {
            match kept.get_mut(index + 1) {
                Some(next) if word == flag => *next = HIDDEN.into(),
                _ if word != flag => kept[index] = format!("{flag}{HIDDEN}"),
                _ => {}
            }
        }
    }
    kept
}

/// A shell's command line, a command at a time.
fn script(text: &str) -> String {
    let Some(words) = shlex::split(text).filter(|words| words.len() <= ARGUMENT_LIMIT) else {
        return HIDDEN.into();
    };
    let is_operator = |word: &String| !word.is_empty() && word.bytes().all(|c| b"&|;<>()".contains(&c));
    let mut kept = Vec::new();
    for command in words.split_inclusive(is_operator) {
        let (command, operator) =
            command.split_at(command.len() - usize::from(command.last().is_some_and(is_operator)));
        let program = command.iter().find(|word| !word.contains('=') && *word != "exec");
        kept.extend(harmless(program.map_or("", String::as_str), command));
        kept.extend_from_slice(operator);
    }
    kept.join(" ")
}
