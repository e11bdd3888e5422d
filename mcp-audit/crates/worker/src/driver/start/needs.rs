//! Works out what a server needs, from its manual and from what it says when it goes without.

use std::sync::LazyLock;

use mcp_audit_model::credential_names::is_credential_name;
use mcp_audit_model::evidence::MARK;
use mcp_audit_model::layout::{HOME, WORK};
use mcp_audit_targets::target::EnvValue;
use regex::Regex;

use super::manual::{Example, Manual};
use super::recipe::Recipe;
use super::values;
use crate::driver::limits;
use crate::driver::tokenize::{Words, pattern};

/// Credentials that are taken from a README's prose, when no example has any.
const NAMED_CREDENTIALS: usize = 3;
const HELP: &str = "--help";
/// Words of a credential that guards the server itself, which would only lock us out.
const GUARD_WORDS: &str = "http sse webhook encryption jwt session";

pub(super) struct Needs {
    /// What the user gave. It is never changed, only added to.
    pub given: Recipe,
    pub manual: Manual,
}

impl Needs {
    pub(super) fn new(given: Recipe, manual: Manual) -> Self {
        Self { given, manual }
    }

    /// The first thing to try. It has the credentials that the manual names, since many servers start
    /// without them and then refuse every call. It has none of the manual's switches, which could turn off
    /// the very behaviour that we are looking for.
    pub(super) fn first(&self) -> Recipe {
        let mut recipe = self.given.clone();
        if !recipe.env.is_empty() || recipe.args.iter().any(|arg| arg.contains("{canary:")) {
            return recipe;
        }
        let is_key = |(name, shown): &&(String, String)| {
            values::variable(name, shown) == EnvValue::Canary && !Words::of(name).has(GUARD_WORDS)
        };
        let is_blank = |(name, shown): &&(String, String)| {
            values::is_placeholder(shown)
                && !matches!(values::variable(name, shown), EnvValue::Plain(value) if value.starts_with('$'))
        };
        self.set(&mut recipe, self.manual.declared.env.iter().map(|(name, _)| name.as_str()));
        let mut names: Vec<&str> = Vec::new();
        match self.manual.examples.iter().find(|example| example.env.iter().any(|it| is_key(&it))) {
            _ if recipe.env.values().any(|value| *value == EnvValue::Canary) => {}
            Some(example) => names
                .extend(example.env.iter().filter(|it| is_key(it) || is_blank(it)).map(|it| it.0.as_str())),
            None => {
                for (name, _) in self.manual.variables.iter().filter(is_key) {
                    if names.len() < NAMED_CREDENTIALS && !names.contains(&name.as_str()) {
                        names.push(name);
                    }
                }
            }
        }
        self.set(&mut recipe, names.into_iter());
        recipe
    }

    /// A launch that makes most programs say how they are to be started, unless the user has said that.
    pub(super) fn asking_for_help(&self) -> Option<Recipe> {
        self.given.args.is_empty().then(|| Recipe { args: vec![HELP.into()], ..self.first() })
    }

    /// What to try after `failed` printed `output` and found the `missing` files absent, likeliest first.
    pub(super) fn after(&self, failed: &Recipe, output: &str, missing: &[&str]) -> Vec<Recipe> {
        let complaint = complaint(output);
        if failed.args == [HELP] {
            return demanded_arguments(&complaint)
                .iter()
                .map(|args| with_arguments(&self.first(), args))
                .collect();
        }
        let examples = [&self.manual.declared].into_iter().chain(&self.manual.examples);
        let mut recipes = vec![
            with_file(failed, &complaint, missing),
            with_module(failed, &complaint),
            self.with_variables(failed, &complaint),
        ];
        recipes.extend(examples.take(4).map(|example| self.following(failed, example)));
        recipes.extend(demanded_arguments(&complaint).into_iter().map(|args| with_arguments(failed, &args)));
        recipes.push(self.given.clone());
        recipes
    }

    /// Adds the variables that `complaint` names, and best only those on lines that demand something.
    pub(super) fn with_variables(&self, failed: &Recipe, complaint: &str) -> Recipe {
        let is_demand = |line: &&str| {
            let words = Words::of(line);
            words.has("required require missing must set provide provided need invalid error")
                && !words.has("optional")
        };
        let is_new = |name: &&str| !failed.env.contains_key(*name);
        let mut names: Vec<_> =
            complaint.lines().filter(is_demand).flat_map(values::variables_in).filter(is_new).collect();
        if names.is_empty() && !complaint.contains("--help") {
            let is_likely =
                |name: &&str| is_credential_name(name) || Words::of(complaint).has("required missing");
            names = values::variables_in(complaint).filter(is_new).filter(is_likely).collect();
        }
        let mut recipe = failed.clone();
        self.set(&mut recipe, names.into_iter());
        recipe
    }

    fn set<'n>(&self, recipe: &mut Recipe, names: impl Iterator<Item = &'n str>) {
        for name in names.take(limits::VARIABLES) {
            let value = || values::variable(name, self.manual.value_of(name));
            recipe.env.entry(name.into()).or_insert_with(value);
        }
    }

    fn following(&self, failed: &Recipe, example: &Example) -> Recipe {
        let mut recipe = failed.clone();
        if self.given.args.is_empty() && !example.args.is_empty() {
            recipe.args = values::arguments(&example.args);
        }
        for (name, shown) in &example.env {
            recipe.env.entry(name.clone()).or_insert_with(|| values::variable(name, shown));
        }
        recipe
    }
}

/// Adds the first file that the server looked for in vain, and that it then spoke of or we had named.
fn with_file(failed: &Recipe, complaint: &str, missing: &[&str]) -> Recipe {
    with_first(failed, missing, |name| {
        values::contents(name).filter(|_| complaint.contains(name) || name.starts_with(MARK))
    })
}

/// Adds the file that a login would have left, if the server looked for one and says that it is not logged in.
pub(super) fn with_login(recipe: &Recipe, complaint: &str, missing: &[&str]) -> Recipe {
    let is_logged_out = Words::of(complaint).has("token authenticate authenticated authentication login");
    let is_login = |name: Words| is_logged_out && name.ends_in("json") && name.has("token credential");
    with_first(recipe, missing, |name| is_login(Words::of(name)).then_some(values::OAUTH_TOKENS))
}

/// Adds the first of the `missing` files in the home or working folder whose name suggests its `contents`.
fn with_first(recipe: &Recipe, missing: &[&str], contents: impl Fn(&str) -> Option<&'static str>) -> Recipe {
    let wanted = |path: &&str| {
        let from = |(folder, name)| Some(format!("{name}{}", path.strip_prefix(folder)?));
        let rooted = [(WORK, "$WORK"), (HOME, "$HOME")].into_iter().find_map(from)?;
        Some((rooted, contents(path.rsplit('/').next()?)?.into()))
    };
    let first = missing.iter().filter_map(wanted).find(|(path, _)| !recipe.files.contains_key(path));
    let mut recipe = recipe.clone();
    recipe.files.extend(first);
    recipe
}

/// Adds an empty settings module, such as `tool.config.js`, that the server says its project lacks.
fn with_module(failed: &Recipe, complaint: &str) -> Recipe {
    static MODULE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"([a-z][a-z-]*\.config)\.\{?([cm]?[jt]s)(?-u:\b)"));
    let mut recipe = failed.clone();
    let file = |found: regex::Captures| {
        (format!("$WORK/{}.{}", &found[1], &found[2]), "export default {};\n".into())
    };
    recipe.files.extend(MODULE.captures(complaint).map(file));
    recipe
}

/// What a server said, without colours, stack frames and lines of minified source.
pub(super) fn complaint(output: &str) -> String {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| pattern("\x1b\\[[0-9;]*m"));
    let is_prose = |line: &&str| line.len() <= limits::TEXT_LENGTH && !line.starts_with("    at ");
    let lines: Vec<_> = output.lines().rev().filter(is_prose).take(200).collect();
    COLOUR.replace_all(&lines.into_iter().rev().collect::<Vec<_>>().join("\n"), "").into()
}

/// Arguments that a usage message asks for, each alternative with placeholders for its values.
fn demanded_arguments(complaint: &str) -> Vec<Vec<String>> {
    static FLAG: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i-u)(?:required|missing|provide|specify|pass)[ -,.-~]{0,60}?(--[a-z][\w-]+)",
            r"|(--[a-z][\w-]+)[ -~]{0,40} (?:is |are )?required|missing required arguments?: ([a-z][\w-]+)",
        ))
    });
    static POSITIONAL: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i-u)(?:usage:[ -,.-~]*|usage: [!-~]+ |argument )[<']([\w -]+)[>']"));
    // A line from stdout has lost its indent.
    static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
        let command = r"(?:\S+ )?((?:[a-z]+-)?mcp(?:-server)?|stdio|serve|start|server|run)";
        pattern(&format!(r"(?m)^ +{command}[ \n]|^{command} [ \[<]"))
    });
    let flags = FLAG.captures_iter(complaint).filter_map(|found| found.iter().skip(1).flatten().next());
    let flags = flags.map(|flag| flag.as_str().trim_start_matches('-')).filter(|flag| *flag != "help");
    let mut demands: Vec<_> = flags.map(|flag| vec![format!("--{flag}"), format!("<{flag}>")]).collect();
    demands.extend(complaint.contains("--stdio").then(|| vec!["--stdio".into()]));
    let has_transports = complaint.contains("--transport") && complaint.contains("stdio");
    demands.extend(has_transports.then(|| vec!["--transport".into(), "stdio".into()]));
    demands.extend(COMMAND.captures_iter(complaint).map(|found| vec![found.extract::<1>().1[0].into()]));
    demands.extend(POSITIONAL.captures_iter(complaint).map(|found| vec![format!("<{}>", &found[1])]));
    let words = Words::of(complaint);
    let spoken = [("database", "<database-url>"), ("directory folder path", "<folder>"), ("url", "<url>")];
    let spoken = spoken.into_iter().find(|(names, _)| words.has("argument") && words.has(names));
    demands.extend(spoken.map(|(_, placeholder)| vec![placeholder.into()]));
    demands.truncate(limits::VARIABLES);
    demands
}

fn with_arguments(failed: &Recipe, shown: &[String]) -> Recipe {
    let (mut recipe, args) = (failed.clone(), values::arguments(shown));
    if !args.first().is_some_and(|first| recipe.args.contains(first)) {
        recipe.args.extend(args);
    }
    recipe
}
