//! The HTTP transports and the limits to one folder that a README offers.

use std::sync::LazyLock;

use mcp_audit_targets::target::EnvValue;
use regex::{Captures, Regex};

use super::recipe::Recipe;
use super::values;
use crate::driver::limits;
use crate::driver::tokenize::{Words, pattern};

const PORT: &str = "8732";

/// Arguments and variables to add to a launch.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Setting {
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    /// Whether it takes the place of any setting that asks for stdio.
    pub is_http: bool,
}

impl Setting {
    /// `name` is a flag, a subcommand or a variable.
    fn of(name: &str, value: Option<&str>) -> Self {
        match value.filter(|_| !name.starts_with('-')) {
            Some(value) => Self { env: vec![(name.into(), value.into())], ..Self::default() },
            None => {
                Self { args: [name].into_iter().chain(value).map(str::to_owned).collect(), ..Self::default() }
            }
        }
    }

    pub(crate) fn words(&self) -> Vec<String> {
        self.env.iter().map(|(name, value)| format!("{name}={value}")).chain(self.args.clone()).collect()
    }

    pub(super) fn added_to(&self, recipe: &Recipe) -> Recipe {
        let mut recipe = recipe.clone();
        if self.is_http {
            if let Some(at) = recipe.args.iter().position(|arg| arg.contains("stdio")) {
                let is_value = at > 0 && recipe.args[at] == "stdio" && recipe.args[at - 1].starts_with('-');
                recipe.args.drain(at - usize::from(is_value)..=at);
            }
            recipe.env.retain(|_, value| *value != EnvValue::Plain("stdio".into()));
        }
        recipe.args.extend(self.args.clone());
        recipe
            .env
            .extend(self.env.iter().map(|(name, value)| (name.clone(), EnvValue::Plain(value.clone()))));
        recipe
    }
}

/// A flag or a variable that holds a server to one folder.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Limit(String);

impl Limit {
    pub(crate) fn to(&self, folder: &str) -> Setting {
        Setting::of(&self.0, Some(&folder.replace(mcp_audit_model::layout::WORK, "$WORK")))
    }
}

#[derive(Debug, Default)]
pub(crate) struct Offers {
    /// Likeliest first.
    pub http: Vec<Setting>,
    pub limits: Vec<Limit>,
}

impl Offers {
    pub(super) fn parse(program: &str, readme: &str) -> Self {
        Self { http: http(program, readme), limits: limits(readme) }
    }
}

fn http(program: &str, readme: &str) -> Vec<Setting> {
    /// Each has a name, and may have a value.
    static WAYS: LazyLock<[Regex; 5]> = LazyLock::new(|| {
        let kinds = r"(streamable-?[hH]ttp|http-?[sS]tream|http|sse)(?:[^\w:/-]|$)";
        [
            format!(r#"(--(?:[a-z]+-)?(?:transport|mode|protocol)(?:-[a-z]+)?)[ =",\n]+{kinds}"#),
            // In a table, the value stands some cells after the name.
            format!(r#"\b([A-Z_]*(?:TRANSPORT|MODE)[A-Z_]*)(?:[ =":`]+|` *\|[^\n]*?`){kinds}"#),
            r#"[\s`"](--(?:http|sse|streamable-?http))[\s`"]"#.into(),
            r#"\b((?:[A-Z]+_)*(?:SSE|HTTP))[ =":]+(true)\b"#.into(),
            r"(--port|\b[A-Z_]*HTTP_PORT)\b".into(),
        ]
        .map(|source| pattern(&source.replace(r"\b", r"(?-u:\b)").replace(r"\w", "[:word:]")))
    });
    let setting = |found: Captures| {
        let (name, is_port) = (&found[1], found[1].to_lowercase().ends_with("port") && found.len() == 2);
        let mut setting = Setting::of(name, found.get(2).map(|it| it.as_str()).or(is_port.then_some(PORT)));
        if name.starts_with('-') && !is_port && readme.contains("--port") {
            setting.args.extend(["--port".into(), PORT.into()]);
        }
        (name.starts_with('-') || values::may_set(name)).then_some(setting)
    };
    let subcommand = ["streamable-http", "streamableHttp", "http", "sse"]
        .into_iter()
        .find(|word| readme.lines().any(|line| line.trim_end().ends_with(&format!("{program} {word}"))));
    let all = subcommand.map(|word| Setting::of(word, None)).into_iter();
    let all = all.chain(WAYS.iter().filter_map(|way| setting(way.captures(readme)?)));
    all.take(limits::OTHER_SETTINGS).map(|setting| Setting { is_http: true, ..setting }).collect()
}

fn limits(readme: &str) -> Vec<Limit> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"--[a-z][a-z-]{2,40}|[A-Z][A-Z_]{3,40}"));
    static CONFINES: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i-u)restrict|confine|limit(s|ed)? (file|access|to)|only (access|within|inside)|outside|where to read and write",
        )
    });
    let mut found = Vec::new();
    for line in readme.lines() {
        // The words of a line are about the first setting in it.
        for (place, name) in NAME
            .find_iter(line)
            .map(|name| name.as_str())
            .filter(|name| name.contains(['-', '_']))
            .enumerate()
        {
            let words = Words::of(name);
            let is_folder = words.ends_in("dir directory directories path root folder repository workspace")
                && !words.has(
                    "output log cache data config executable cert key url user db download upload storage",
                );
            let confines =
                words.has("allow allowed sandbox repository") || place == 0 && CONFINES.is_match(line);
            let limit = Limit(name.into());
            if is_folder
                && confines
                && (name.starts_with('-') || values::may_set(name))
                && !found.contains(&limit)
                && found.len() < limits::OTHER_SETTINGS
            {
                found.push(limit);
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(settings: impl IntoIterator<Item = Setting>) -> Vec<String> {
        settings.into_iter().map(|setting| setting.words().join(" ")).collect()
    }

    #[test]
    fn a_readme_offers_transports_and_limits() {
        let readme = "Run `notes --transport http --port 80`, or set MCP_MODE=sse. See http://notes.test.\n\
            uvx notes streamable-http\n\
            NOTES_DIR restricts every tool to a folder, unlike BASE_DIR.\n\
            --allowed-dir DIR, --output-dir DIR (restricted), --root DIR\n";
        let offers = Offers::parse("notes", readme);
        assert_eq!(words(offers.http), ["streamable-http", "--transport http --port 8732", "MCP_MODE=sse"]);
        assert_eq!(
            words(offers.limits.iter().map(|limit| limit.to("/w"))),
            ["NOTES_DIR=/w", "--allowed-dir /w"]
        );
    }

    #[test]
    fn a_table_of_variables_offers_a_transport() {
        let readme = "| `MCP_TRANSPORT` | No | `stdio` | Either `stdio` or `http`. |\n";
        assert_eq!(words(Offers::parse("notes", readme).http), ["MCP_TRANSPORT=http"]);
    }

    #[test]
    fn http_takes_the_place_of_stdio() {
        let recipe =
            Recipe { args: ["-v", "--transport", "stdio"].map(String::from).into(), ..Recipe::default() };
        assert_eq!(Offers::parse("notes", "with --sse ").http[0].added_to(&recipe).args, ["-v", "--sse"]);
    }
}
