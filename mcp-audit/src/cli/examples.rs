//! The examples at the end of each command's `--help`.

pub(super) const OVERVIEW: &str = "\
Examples:
  sudo mcp-audit doctor
  sudo mcp-audit audit npm:tavily-mcp --env TAVILY_API_KEY
  sudo mcp-audit diff npm:tavily-mcp@0.2.21 npm:tavily-mcp@0.2.22
  mcp-audit help audit

Exit status: 0 nothing found, 1 findings or changes, 2 bad usage or input, 3 failed or incomplete.";

pub(super) const AUDIT: &str = "\
Examples:
  sudo mcp-audit audit npm:tavily-mcp@0.2.22 --env TAVILY_API_KEY
  sudo mcp-audit audit npm:@modelcontextprotocol/server-filesystem --as-of release -- '$WORK'
  sudo mcp-audit audit pypi:mcp-server-fetch oci:mcp/time ./my-server
  sudo mcp-audit audit --config ~/.cursor/mcp.json
  sudo mcp-audit audit --list servers.txt --jobs 8 --resume --shard 1/3

Exit status: 0 nothing found, 1 findings at or above --fail-on, 2 bad usage or input, 3 failed or incomplete.";

pub(super) const SHOW: &str = "\
Examples:
  mcp-audit show manifests/npm/tavily-mcp/0.2.22.json --evidence
  mcp-audit show npm:tavily-mcp@0.2.22 --feed https://audits.example/ --key publisher.pub";

#[cfg(target_os = "linux")]
pub(super) const RUN: &str = "\
Examples:
  mcp-audit run --lock mcp-audit.lock --env TAVILY_API_KEY npm:tavily-mcp
  mcp-audit run --strict -- npx -y @modelcontextprotocol/server-filesystem ~/notes

Exit status: the server's own, or 2 if it was not started.";

#[cfg(target_os = "linux")]
pub(super) const WRAP: &str = "\
Examples:
  mcp-audit wrap --discover
  mcp-audit wrap --config ~/.cursor/mcp.json --undo

Exit status: 0 done, 1 with --check an entry is not wrapped, 2 bad usage or input, 3 an entry had to be left.";

pub(super) const REPLAY: &str = "\
Examples:
  sudo mcp-audit replay pypi:mcp-server-git==2025.11.25 --tool git_diff --as-of release
  sudo mcp-audit replay ./my-server

Exit status: 0 no probe took effect, 1 a flaw was shown, 2 bad usage or input, 3 the server or the tool did not work.";

pub(super) const REJUDGE: &str = "\
Examples:
  mcp-audit rejudge manifests
  mcp-audit rejudge manifests --out rejudged

Exit status: 0 all were rejudged, whatever their verdicts; 2 bad usage or input; 3 some could not be.";

pub(super) const DIFF: &str = "\
Examples:
  mcp-audit diff old.json new.json --markdown
  sudo mcp-audit diff npm:tavily-mcp@0.2.21 npm:tavily-mcp@0.2.22 --as-of release";

pub(super) const HISTORY: &str = "\
Examples:
  sudo mcp-audit history npm:tavily-mcp --last 5
  sudo mcp-audit history pypi:mcp-server-time --since 2025.1.1 --json";

pub(super) const CHECK: &str = "\
Examples:
  sudo mcp-audit check --update
  sudo mcp-audit check --update tavily-mcp --reason 'The new host is their EU endpoint.'
  sudo mcp-audit check --rules rules.toml --sarif mcp-audit.sarif";

pub(super) const QUERY: &str = "\
Examples:
  mcp-audit query mcp-audit.lock --host '*.posthog.com'
  mcp-audit query manifests --can read-files --can send-anywhere
  mcp-audit query https://audits.example/ --key publisher.pub --dependency axios@1.14.1 --json

Exit status: 0 answered, with or without a match; 2 bad usage or input; 3 the feed fails verification.";

pub(super) const POLICY: &str = "\
Examples:
  mcp-audit policy manifests/npm/tavily-mcp/0.2.22.json --format toolhive
  mcp-audit policy server.json --format srt --work ~/project --allow-host db.example:5432";

#[cfg(target_os = "linux")]
pub(super) const WATCH: &str = "\
Examples:
  sudo mcp-audit watch --label mcp --out learnt
  sudo mcp-audit watch --image 'mcp/*' --baseline approved --enforce --metrics 127.0.0.1:9464";

pub(super) const INIT: &str = "\
Examples:
  mcp-audit init
  mcp-audit init --config ~/.cursor/mcp.json --out -";

pub(super) const REPORT: &str = "\
Examples:
  mcp-audit report manifests --out site --sign-key publisher.pem
  mcp-audit report manifests --results RESULTS.md";

pub(super) const VERIFY: &str = "\
Examples:
  mcp-audit verify site --key publisher.pub
  mcp-audit verify https://audits.example/ --key publisher.pub";

pub(super) const SCHEMA: &str = "\
Examples:
  mcp-audit schema
  mcp-audit schema rules > rules.schema.json";

pub(super) const COMPLETIONS: &str = "\
Examples:
  mcp-audit completions bash > ~/.local/share/bash-completion/completions/mcp-audit
  mcp-audit completions fish > ~/.config/fish/completions/mcp-audit.fish";

pub(super) const MAN: &str = "\
Examples:
  mcp-audit man ~/.local/share/man/man1";

#[cfg(target_os = "linux")]
pub(super) const CACHE: &str = "\
Examples:
  sudo mcp-audit cache list
  sudo mcp-audit cache prune --keep-days 30";

#[cfg(test)]
mod tests {
    use clap::Parser;

    use crate::cli::{Cli, interface};

    #[test]
    fn every_command_with_arguments_has_examples_that_parse() {
        let interface = interface();
        for command in interface.get_subcommands().filter(|command| command.get_arguments().count() > 0) {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let examples: Vec<_> = help.lines().filter_map(|line| line.split_once("mcp-audit ")).collect();
            assert!(!examples.is_empty(), "{command} has no example");
            for (_, example) in examples {
                let words = shlex::split(example).unwrap().into_iter().take_while(|word| word != ">");
                let parsed = Cli::try_parse_from(["mcp-audit".into()].into_iter().chain(words));
                assert!(parsed.is_ok(), "{example}: {parsed:?}");
            }
        }
    }
}
