//! The user's login to an image registry, from where Docker and Podman keep it.

use std::path::PathBuf;
use std::{env, fs};

use data_encoding::BASE64;
use serde_json::Value;

use crate::invoker;
use crate::target::invoking_user_home;

/// Where an image with no host in its name is.
const DEFAULT_HOST: &str = "docker.io";

/// The user's name and password for the registry of `image`, and for no other.
pub fn for_image(image: &str) -> Option<(String, String)> {
    let first = image.split_once('/').map(|(first, _)| first);
    let host =
        first.filter(|first| first.contains(['.', ':']) || *first == "localhost").unwrap_or(DEFAULT_HOST);
    files().into_iter().find_map(|file| login(&serde_json::from_slice(&fs::read(file).ok()?).ok()?, host))
}

fn files() -> Vec<PathBuf> {
    let under = |variable, name| Some(PathBuf::from(env::var_os(variable)?).join(name));
    let at_home = |name| Some(invoking_user_home()?.join(name));
    let all = [
        env::var_os("REGISTRY_AUTH_FILE").map(PathBuf::from),
        under("DOCKER_CONFIG", "config.json").or_else(|| at_home(".docker/config.json")),
        under("XDG_RUNTIME_DIR", "containers/auth.json"),
        at_home(".config/containers/auth.json"),
    ];
    all.into_iter().flatten().collect()
}

fn login(settings: &Value, host: &str) -> Option<(String, String)> {
    // A key may be a whole URL.
    let is_host = |key: &&String| {
        let named = key.split_once("://").map_or(key.as_str(), |(_, rest)| rest).split('/').next();
        named == Some(host)
            || host == DEFAULT_HOST && named.and_then(|it| it.strip_prefix("index.")) == Some(host)
    };
    let entry = |section| settings[section].as_object()?.iter().find(|(key, _)| is_host(key));
    let stored = entry("auths");
    let helper = entry("credHelpers").or(stored.map(|(key, _)| (key, &settings["credsStore"])));
    let from_helper = || {
        let (key, name) = helper?;
        let question = r#"printf %s "$2" | "docker-credential-$1" get"#;
        let answer: Value =
            serde_json::from_str(&invoker::ask("sh", &["-c", question, "sh", name.as_str()?, key]).ok()?)
                .ok()?;
        Some((answer["Username"].as_str()?.into(), answer["Secret"].as_str()?.into()))
    };
    from_helper().or_else(|| {
        let pair = String::from_utf8(BASE64.decode(stored?.1["auth"].as_str()?.as_bytes()).ok()?).ok()?;
        pair.split_once(':').map(|(user, password)| (user.into(), password.into()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_is_only_for_its_own_host() {
        let settings =
            serde_json::json!({ "auths": { "https://images.test:5000/v1/": { "auth": "dTpwOnE=" } } });
        assert_eq!(login(&settings, "images.test:5000"), Some(("u".into(), "p:q".into())));
        assert_eq!(
            ["images.test", "images.test:50", DEFAULT_HOST].map(|host| login(&settings, host)),
            [None, None, None]
        );
    }
}
