//! The indexes that the user's uv or pip is set to use. Where both are set, uv's settings win.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::invoker;
use crate::sources::Sources;
use crate::target::invoking_user_home;

#[derive(Debug, Default, PartialEq)]
struct Indexes {
    main: Option<String>,
    others: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct UvSettings {
    index_url: Option<String>,
    extra_index_url: Vec<String>,
    index: Vec<UvIndex>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct UvIndex {
    url: String,
    default: bool,
    explicit: bool,
}

pub(super) fn configure(sources: &mut Sources) -> Result<()> {
    // Without pip there is no configuration of it.
    let pip = invoker::which("python3")
        .and_then(|python| invoker::ask(python, &["-I", "-m", "pip", "config", "list"]).ok());
    let pip = pip_settings(&pip.unwrap_or_default());
    let words =
        |text: &str| text.replace("\\n", " ").split_whitespace().map(String::from).collect::<Vec<_>>();
    let variable = |names: [&str; 2]| {
        names.into_iter().find_map(|name| env::var(name).ok().filter(|text| !text.is_empty()))
    };

    let mut layers = vec![Indexes {
        main: variable(["UV_DEFAULT_INDEX", "UV_INDEX_URL"]),
        others: words(&variable(["UV_INDEX", "UV_EXTRA_INDEX_URL"]).unwrap_or_default()),
    }];
    for path in uv_files().into_iter().filter(|path| path.is_file()) {
        // The parser's message would quote the line, which may hold a password.
        let indexes = uv_settings(&fs::read_to_string(&path)?);
        layers.push(indexes.with_context(|| format!("{} is not valid; uv will say why", path.display()))?);
    }
    layers.push(Indexes {
        main: pip.get("index-url").cloned(),
        others: pip.get("extra-index-url").map(|text| words(text)).unwrap_or_default(),
    });

    // uv lets an index be written as `name=URL`.
    let bare = |text: &str| {
        text.split_once('=').filter(|(name, _)| !name.contains('/')).map_or(text, |(_, url)| url).to_owned()
    };
    let main = layers.iter().find_map(|layer| layer.main.as_deref());
    sources.main = main.map(|text| sources.address(&bare(text))).transpose()?;
    for (rank, text) in layers.iter().flat_map(|layer| &layer.others).enumerate() {
        let url = sources.address(&bare(text))?;
        sources.others.insert(format!("{rank:03}"), url);
    }
    sources.proxy = pip.get("proxy").cloned().or(sources.proxy.take());
    pip.get("cert").into_iter().for_each(|path| sources.trust_file(path));
    Ok(())
}

fn uv_files() -> Vec<PathBuf> {
    let user = env::var_os("XDG_CONFIG_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(invoking_user_home()?.join(".config")));
    let usual = [
        Some("uv.toml".into()),
        user.map(|folder| folder.join("uv/uv.toml")),
        Some("/etc/uv/uv.toml".into()),
    ];
    env::var_os("UV_CONFIG_FILE").map_or(usual.into_iter().flatten().collect(), |file| vec![file.into()])
}

fn uv_settings(text: &str) -> Option<Indexes> {
    let UvSettings { index_url, extra_index_url, index } = toml::from_str(text).ok()?;
    let (main, others): (Vec<_>, Vec<_>) =
        index.into_iter().filter(|index| !index.explicit).partition(|index| index.default);
    Some(Indexes {
        main: main.into_iter().next().map(|index| index.url).or(index_url),
        others: others.into_iter().map(|index| index.url).chain(extra_index_url).collect(),
    })
}

/// What `pip config list` prints, as `pip install` would take it.
fn pip_settings(listing: &str) -> BTreeMap<String, String> {
    let in_section = |section: &'static str| {
        let lines = listing.lines().filter_map(move |line| line.strip_prefix(section)?.split_once('='));
        lines.map(|(name, value)| (name.to_owned(), value.trim_matches('\'').to_owned()))
    };
    ["global.", "install.", ":env:."].into_iter().flat_map(in_section).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pips_environment_wins_over_its_files() {
        let listing =
            ":env:.index-url='https://a.test/'\nglobal.index-url='https://b.test/'\nglobal.cert='/c.pem'\n";
        let settings = pip_settings(listing);
        assert_eq!(
            (settings["index-url"].as_str(), settings["cert"].as_str()),
            ("https://a.test/", "/c.pem")
        );
    }

    #[test]
    fn uvs_default_index_is_the_main_one_and_an_explicit_one_is_not_searched() {
        let file = "[[index]]\nurl = 'a'\n[[index]]\nurl = 'b'\ndefault = true\n[[index]]\nurl = 'c'\nexplicit = true\n";
        assert_eq!(uv_settings(file).unwrap(), Indexes { main: Some("b".into()), others: vec!["a".into()] });
    }
}
