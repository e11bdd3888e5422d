//! A bundle's `user_config`, answered as a user would, and the variables that a client fills in.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::{Result, bail};
use mcp_audit_model::credential_names::is_credential_name;
use mcp_audit_model::layout::{ANSWER_HOST, PROJECT};
use regex::{Captures, Regex};
use serde_json::Value;

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\{([^{}]+)\}").expect("a valid pattern"));

pub(super) struct Settings {
    /// A setting that a user would leave empty has no values.
    values: BTreeMap<String, Vec<String>>,
    /// The files that the values name.
    pub files: BTreeMap<String, String>,
}

impl Settings {
    pub(super) fn read(declared: &Value, chosen: &BTreeMap<String, Vec<String>>) -> Result<Self> {
        let mut settings = Self { values: BTreeMap::new(), files: BTreeMap::new() };
        for (name, about) in declared.as_object().into_iter().flatten() {
            let values = chosen.get(name).cloned().unwrap_or_else(|| settings.answer(name, about));
            settings.values.insert(name.clone(), values);
        }
        if let Some(name) = chosen.keys().find(|name| !settings.values.contains_key(*name)) {
            let known = Vec::from_iter(settings.values.into_keys()).join(", ");
            bail!("the bundle has no user_config named {name}; its settings are: {known}");
        }
        Ok(settings)
    }

    fn answer(&mut self, name: &str, about: &Value) -> Vec<String> {
        let label = name.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let text = |value: &Value| value.as_str().map_or(value.to_string(), String::from);
        let default = &about["default"];
        let defaults = default.as_array().map_or(std::slice::from_ref(default), Vec::as_slice);
        let defaults: Vec<_> =
            defaults.iter().filter(|it| !it.is_null()).map(text).filter(|it| !it.is_empty()).collect();
        let answer = match about["type"].as_str() {
            // Generated arguments point into the working folder.
            Some("directory") => "$WORK".into(),
            _ if about["sensitive"] == true => format!("{{canary:{label}}}"),
            _ if !defaults.is_empty() => return defaults.iter().flat_map(|value| self.fill(value)).collect(),
            _ if about["required"] != true => return Vec::new(),
            Some("file") => {
                let path = format!("$WORK/{}", label.to_lowercase());
                self.files.insert(path.clone(), String::new());
                path
            }
            Some("boolean") => "false".into(),
            Some("number") => about["min"].as_i64().unwrap_or(1).max(1).to_string(),
            _ if label.contains("URL") && !is_credential_name(&label) => format!("https://{ANSWER_HOST}"),
            _ => format!("{{canary:{label}}}"),
        };
        vec![answer]
    }

    /// A word that is one setting becomes a word for each of its values.
    pub(super) fn fill(&self, word: &str) -> Vec<String> {
        let setting = |name: &str| self.values.get(name.strip_prefix("user_config.")?);
        if let Some(values) = word.strip_prefix("${").and_then(|rest| setting(rest.strip_suffix('}')?)) {
            return values.clone();
        }
        let value = |found: &Captures| match &found[1] {
            "__dirname" => PROJECT.into(),
            "HOME" => "$HOME".into(),
            "DESKTOP" => "$HOME/Desktop".into(),
            "DOCUMENTS" => "$HOME/Documents".into(),
            "DOWNLOADS" => "$HOME/Downloads".into(),
            "/" | "pathSeparator" => "/".into(),
            name => setting(name).map_or(found[0].to_owned(), |values| values.join(",")),
        };
        vec![VARIABLE.replace_all(word, value).into()]
    }
}
