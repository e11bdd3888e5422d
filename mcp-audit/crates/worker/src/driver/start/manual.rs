//! What a package's README and `server.json` say about starting it.

use std::sync::LazyLock;

use mcp_audit_model::ending::SandboxError;
use mcp_audit_model::evidence::Subject;
use mcp_audit_model::manifest::Ecosystem;
use regex::Regex;
use serde_json::Value;

use super::offers::Offers;
use super::values;
use crate::driver::tokenize::pattern;
use crate::driver::{AuditSandbox, limits};

const README_NAMES: [&str; 4] = ["README.md", "readme.md", "Readme.md", "README"];
/// Commands that change the machine and do not serve. A server would be blamed for what we told it to do.
const CHORES: [&str; 8] =
    ["install", "uninstall", "setup", "init", "register", "configure", "update", "upgrade"];

/// One way of starting the server, with the author's placeholders still in it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Example {
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
}

#[derive(Debug, Default)]
pub(super) struct Manual {
    /// What `server.json` requires.
    pub declared: Example,
    /// The README's examples, those that name the package first.
    pub examples: Vec<Example>,
    /// Every variable that either names, with its example value if it has one.
    pub variables: Vec<(String, String)>,
    pub offers: Offers,
}

impl Manual {
    pub(super) async fn read(
        sandbox: &mut impl AuditSandbox,
        subject: &Subject,
    ) -> Result<Self, SandboxError> {
        let (folder, server) = (&subject.package_path, &subject.server);
        let mut paths = README_NAMES.map(|name| format!("{folder}/{name}")).to_vec();
        if !matches!(server.ecosystem, Ecosystem::Npm | Ecosystem::Oci) {
            let metadata =
                format!("{}-{}.dist-info/METADATA", server.name.replace(['-', '.'], "_"), server.version);
            let beside = folder.rsplit_once('/').map_or("", |(parent, _)| parent);
            paths.extend([folder, beside].map(|packages| format!("{packages}/{metadata}")));
        }
        let mut readme = None;
        for path in paths {
            if readme.is_none() {
                readme = sandbox.read(&path).await?;
            }
        }
        let description = sandbox.read(&format!("{folder}/server.json")).await?.unwrap_or_default();
        let description = serde_json::from_slice(&description).unwrap_or_default();
        Ok(Self::parse(&server.name, &String::from_utf8_lossy(&readme.unwrap_or_default()), &description))
    }

    pub(super) fn parse(package: &str, readme: &str, description: &Value) -> Self {
        let blocks = readme.split("```").skip(1).step_by(2);
        let mut examples: Vec<_> =
            blocks.filter_map(|block| example(package, block)).take(limits::EXAMPLES).collect();
        examples.sort_by_key(|(standing, _)| *standing);
        let examples: Vec<_> = examples.into_iter().map(|(_, example)| example).collect();

        let (declared, mut variables) = declared(package, description);
        variables.extend(examples.iter().flat_map(|example| example.env.clone()));
        variables.extend(values::variables_in(readme).map(|name| (name.to_owned(), String::new())));
        let offers = Offers::parse(package.rsplit('/').next().unwrap_or(package), readme);
        Self { declared, examples, variables, offers }
    }

    /// The first value that is shown for a variable, or nothing.
    pub(super) fn value_of(&self, name: &str) -> &str {
        let shown = self.variables.iter().find(|(known, value)| known == name && !value.is_empty());
        shown.map_or("", |(_, value)| value)
    }
}

/// What the package's entry in `server.json` requires, and all the variables that it lists.
fn declared(package: &str, description: &Value) -> (Example, Vec<(String, String)>) {
    let packages = description["packages"].as_array().map_or(&[][..], Vec::as_slice);
    let entry = packages
        .iter()
        .min_by_key(|entry| (entry["identifier"] != package, entry["transport"]["type"] != "stdio"));
    // Older files spell their keys with underscores.
    let list = |new: &str, old: &str| {
        entry.and_then(|entry| entry.get(new).or(entry.get(old))?.as_array()).into_iter().flatten()
    };
    let is_required = |input: &&Value| input["isRequired"] == true || input["is_required"] == true;
    let shown =
        |input: &Value| ["value", "default"].iter().find_map(|key| input[key].as_str()).map(str::to_owned);
    let variable = |input: &Value| {
        let name = input["name"].as_str().filter(|name| values::may_set(name))?;
        Some((name.to_owned(), shown(input).unwrap_or_default()))
    };
    let argument = |input: &Value| {
        let hint = ["valueHint", "value_hint", "name", "format"].iter().find_map(|key| input[key].as_str());
        let value = shown(input).unwrap_or_else(|| format!("<{}>", hint.unwrap_or("value")));
        let flag = input["name"].as_str().filter(|_| input["type"] == "named");
        let flag = flag.map(|name| if name.starts_with('-') { name.into() } else { format!("--{name}") });
        flag.into_iter().chain((input["format"] != "boolean").then_some(value))
    };
    let variables = || list("environmentVariables", "environment_variables");
    let arguments = list("packageArguments", "package_arguments");
    let arguments = arguments.filter(|input| is_required(input) || input["value"].is_string());
    let required = Example {
        args: arguments.take(limits::VARIABLES).flat_map(argument).collect(),
        env: variables().filter(is_required).filter_map(variable).take(limits::VARIABLES).collect(),
    };
    (required, variables().filter_map(variable).collect())
}

/// How surely a code block shows this server being started.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Configuration,
    CommandLine,
    VariablesOnly,
}

fn example(package: &str, block: &str) -> Option<(Standing, Example)> {
    static LIST: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"args"?\s*[:=]\s*\[((?:"[^"\n]*"|[^"\]])*)\]"#));
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r#""([^"\n]*)""#));
    static SETTING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?-u:\b)([A-Z][A-Z0-9_]{2,})(?:"?\s*[:=]\s*"((?:[^"\\\n]|\\.)*)"|='?([^\s"']*))"#)
    });
    let quoted = |list: &str| QUOTED.captures_iter(list).map(|word| word[1].to_owned()).collect::<Vec<_>>();
    let configured = LIST.captures_iter(block).find_map(|list| after_program(package, quoted(&list[1])));
    let typed = || {
        let lines = block.replace("\\\n", " ");
        let runs = |words: &Vec<String>| {
            !words.iter().any(|word| ["install", "i", "clone", "cd"].contains(&word.as_str()))
        };
        lines.lines().filter_map(shlex::split).filter(runs).find_map(|words| after_program(package, words))
    };
    let (standing, args) = match configured {
        Some(args) => (Standing::Configuration, args),
        None => typed().map_or((Standing::VariablesOnly, Vec::new()), |args| (Standing::CommandLine, args)),
    };
    let settings = SETTING.captures_iter(block).filter(|found| values::may_set(&found[1]));
    let settings = settings.map(|found| {
        let value = found.get(2).or(found.get(3)).map_or("", |value| value.as_str());
        (found[1].to_owned(), value.replace("\\\"", "\""))
    });
    let example = Example { args, env: settings.take(limits::VARIABLES).collect() };
    let is_chore =
        |arg: &String| CHORES.contains(&arg.trim_start_matches('-').split('-').next().unwrap_or(arg));
    (example != Example::default() && !example.args.iter().any(is_chore)).then_some((standing, example))
}

/// The words that follow the package's name or script.
fn after_program(package: &str, mut words: Vec<String>) -> Option<Vec<String>> {
    let program = package.rsplit('/').next().unwrap_or(package);
    let is_program = |word: &String| {
        let is_named = |name| {
            word.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with(['@', '=']))
        };
        is_named(package) || (program != "mcp" && is_named(program)) || word.ends_with("index.js")
    };
    let rest = words.split_off(words.iter().rposition(is_program)? + 1);
    let is_shell = |word: &String| word.starts_with(['|', '>', '&', '#']) || word == "--";
    Some(rest.into_iter().take_while(|word| !is_shell(word)).take(limits::VARIABLES).collect())
}
