//! `.mcpb` bundles: a zip file that holds a server, and a `manifest.json` that says how to start it.

mod settings;
mod uv;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Cursor, Read};
use std::path::{Component, Path};

use anyhow::{Context, Result, bail, ensure};
use mcp_audit_model::layout::{PROJECT, WORK};
use mcp_audit_model::program::{Command, Language};
use mcp_audit_model::text::shorten;
use mcp_audit_targets::local::{Packer, SIZE_LIMIT};
use mcp_audit_targets::package::{Bundle, Project, Start};
use mcp_audit_targets::target::{Entry, EnvValue};
use serde_json::Value;

use self::settings::Settings;
use super::archive::{integrity, is_plain_name};

/// Variables that say where the bundle's own code is, and so belong to its command.
const SEARCH_PATHS: [&str; 4] = ["PYTHONPATH", "NODE_PATH", "LD_LIBRARY_PATH", "PATH"];

/// What a bundle says of itself, and its files as an archive of ours. `chosen` replaces the defaults of its settings.
pub fn open(file: &[u8], chosen: &BTreeMap<String, Vec<String>>) -> Result<(Bundle, Vec<u8>)> {
    let mut zip = zip::ZipArchive::new(Cursor::new(file)).context("it is not a zip file, as a bundle is")?;
    let (mut archive, mut names, mut manifest) = (Packer::default(), BTreeSet::new(), None);
    for index in 0..zip.len() {
        let member = zip.by_index(index).context("the bundle is damaged or encrypted")?;
        let name = member.name()?.replace('\\', "/");
        if name.ends_with('/') || member.is_symlink() {
            continue;
        }
        let is_inside = Path::new(&name)
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        ensure!(is_inside, "the bundle holds a file outside its own folder, {:?}", shorten(&name, 80));
        let (name, mut data) = (name.trim_start_matches("./").to_owned(), Vec::new());
        member.take(SIZE_LIMIT + 1).read_to_end(&mut data).context("the bundle is damaged")?;
        // A bundle that was made on Windows has no modes.
        let is_program = data.starts_with(b"#!") || data.starts_with(b"\x7fELF");
        archive.add(name.as_ref(), &data, if is_program { 0o755 } else { 0o644 })?;
        if name == "manifest.json" {
            let text = encoding_rs::UTF_8.decode(&data).0;
            manifest = Some(serde_json::from_str::<Value>(&text).context("its manifest.json is not JSON")?);
        }
        ensure!(names.insert(name), "the bundle holds one file twice, and clients may take either");
    }
    let manifest = manifest.context("it has no manifest.json in its top folder; make it with `mcpb pack`")?;
    Ok((describe(&manifest, &names, chosen, integrity(file))?, archive.finish()?))
}

/// Reads bytes as a `manifest.json`, which a fuzzer would seldom get past a zip file's checksum.
#[doc(hidden)]
pub fn fuzz(manifest: &[u8]) {
    let manifest = serde_json::from_slice(manifest).unwrap_or_default();
    let _ = describe(&manifest, &["a.js".into()].into(), &BTreeMap::new(), String::new());
}

fn describe(
    manifest: &Value,
    names: &BTreeSet<String>,
    chosen: &BTreeMap<String, Vec<String>>,
    integrity: String,
) -> Result<Bundle> {
    let platforms = manifest["compatibility"]["platforms"].as_array();
    ensure!(
        platforms.is_none_or(|all| all.contains(&"linux".into())),
        "it does not run on Linux, by its manifest.json"
    );
    let (server, settings) = (&manifest["server"], Settings::read(&manifest["user_config"], chosen)?);
    let (usual, on_linux) = (&server["mcp_config"], &server["mcp_config"]["platform_overrides"]["linux"]);
    let field = |name| if on_linux[name].is_null() { &usual[name] } else { &on_linux[name] };
    let texts = |list: &Value| {
        Vec::from_iter(list.as_array().into_iter().flatten().filter_map(Value::as_str).map(String::from))
    };
    let written = field("command").as_str().map(String::from).into_iter().chain(texts(field("args")));
    let words: Vec<String> = written.flat_map(|word| settings.fill(&word)).collect();

    let variables = [usual, on_linux].into_iter().filter_map(|config| config["env"].as_object()).flatten();
    let values = variables.filter_map(|(name, value)| Some((name.clone(), settings.fill(value.as_str()?))));
    let (paths, env): (BTreeMap<_, _>, BTreeMap<_, _>) = values
        .filter(|(_, values)| !values.is_empty())
        .map(|(name, values)| (name, values.join(",")))
        .partition(|(name, _)| SEARCH_PATHS.contains(&name.as_str()));

    let own_file = |word: &str| {
        let name =
            word.strip_prefix(PROJECT).unwrap_or(word).trim_start_matches("./").trim_start_matches('/');
        names.contains(name).then(|| name.to_owned())
    };
    let entry_point = server["entry_point"].as_str().and_then(own_file);
    let first_own = words.iter().position(|word| own_file(word).is_some());
    let program = words.first().map(|word| word.rsplit('/').next().unwrap_or(word));
    let (language, start, args) = match (program, first_own) {
        (Some("uv"), _) if words.len() > 1 => {
            paths.keys().chain(env.keys()).try_for_each(|name| uv::check_variable(name))?;
            let (entry, args) = uv::run(&words[1..], &own_file)?;
            (Language::Python, Start::Project(entry), args)
        }
        (Some("uv") | None, _) if server["type"] == "uv" || server["type"] == "python" => {
            paths.keys().chain(env.keys()).try_for_each(|name| uv::check_variable(name))?;
            let script = entry_point.context("its entry_point is not in the bundle")?;
            (Language::Python, Start::Project(Entry::Script(script)), &[][..])
        }
        (Some(program), _) if first_own == Some(0) || program == "node" || program.starts_with("python") => {
            let is_python = program.starts_with("python") && first_own != Some(0);
            let module = words.iter().position(|word| word == "-m").map(|at| at + 1);
            let last = module
                .or(first_own)
                .filter(|at| *at < words.len())
                .context("its command runs no file of the bundle")?;
            let whole =
                |word: &String| own_file(word).map_or(word.clone(), |name| format!("{PROJECT}/{name}"));
            let mut args: Vec<_> = words[..=last].iter().map(whole).collect();
            if first_own != Some(0) {
                args[0] = if is_python { "python3" } else { "node" }.into();
            }
            let search = |(name, value): (String, String)| {
                let folders =
                    value.split(':').map(|folder| Path::new(PROJECT).join(folder).display().to_string());
                let rest =
                    if name == "PATH" || name == "PYTHONPATH" { format!(":${name}") } else { String::new() };
                (name, Vec::from_iter(folders).join(":") + &rest)
            };
            let command = Command { args, env: paths.into_iter().map(search).collect(), folder: WORK.into() };
            (
                if is_python { Language::Python } else { Language::Node },
                Start::Prebuilt(command),
                &words[last + 1..],
            )
        }
        (program, _) => bail!(
            "its command is {:?}, which runs something that the bundle does not hold; audit that instead",
            shorten(program.unwrap_or_default(), 40)
        ),
    };
    let declared = manifest["tools"].as_array().filter(|_| manifest["tools_generated"] != true);
    let name =
        manifest["name"].as_str().map(|name| name.replace(' ', "-")).filter(|name| is_plain_name(name));
    let version = shorten(manifest["version"].as_str().unwrap_or("0.0.0"), 64).into();
    Ok(Bundle {
        project: Project { language, name: name.unwrap_or("bundle".into()), version, integrity },
        start,
        args: args.to_vec(),
        env: env.into_iter().map(|(name, value)| (name, EnvValue::Plain(value))).collect(),
        files: settings.files,
        tools: declared
            .map(|tools| tools.iter().filter_map(|tool| tool["name"].as_str().map(String::from)).collect()),
    })
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use serde_json::json;

    use super::*;

    fn zipped(manifest: &Value, names: &[&str]) -> Vec<u8> {
        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        let options =
            zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        for name in names.iter().chain(&["manifest.json"]) {
            zip.start_file(*name, options).unwrap();
            zip.write_all(manifest.to_string().as_bytes()).unwrap();
        }
        zip.finish().unwrap().into_inner()
    }

    fn starting(config: Value) -> Value {
        json!({ "name": "notes", "version": "1.0.0", "server": { "type": "node", "mcp_config": config } })
    }

    #[test]
    fn settings_become_canaries_folders_and_defaults() {
        let args = [
            "${__dirname}/main.py",
            "${user_config.folders}",
            "--wait=${user_config.wait}",
            "${user_config.extra}",
        ];
        let env =
            json!({ "PYTHONPATH": "lib", "KEY": "${user_config.api_key}", "EXTRA": "${user_config.extra}" });
        let mut manifest = starting(json!({ "command": "main.exe", "args": args, "env": env,
            "platform_overrides": { "linux": { "command": "python" } } }));
        manifest["user_config"] = json!({
            "folders": { "type": "directory", "multiple": true, "default": ["${HOME}/Desktop"] },
            "wait": { "type": "number", "default": 30 },
            "api_key": { "type": "string", "sensitive": true },
            "extra": { "type": "string" },
        });
        let file = zipped(&manifest, &["main.py"]);
        let (bundle, _) = open(&file, &BTreeMap::new()).unwrap();
        let Start::Prebuilt(command) = bundle.start else { panic!("{bundle:?}") };
        assert_eq!(command.args, ["python3", "/app/project/main.py"]);
        assert_eq!(command.env["PYTHONPATH"], "/app/project/lib:$PYTHONPATH");
        assert_eq!(bundle.args, ["$WORK", "--wait=30"]);
        assert_eq!(bundle.env, [("KEY".into(), EnvValue::Plain("{canary:API_KEY}".into()))].into());

        let chosen = |name: &str| [(name.to_owned(), vec!["$WORK/a".to_owned(), "$WORK/b".into()])].into();
        assert_eq!(open(&file, &chosen("folders")).unwrap().0.args, ["$WORK/a", "$WORK/b", "--wait=30"]);
        assert!(
            open(&file, &chosen("folder")).unwrap_err().to_string().contains("api_key, extra, folders, wait")
        );
    }

    #[test]
    fn a_uv_command_keeps_its_program_and_arguments_or_is_refused() {
        let read = |line: &str, env: Value| {
            let config = json!({ "command": "uv", "args": Vec::from_iter(line.split(' ')), "env": env });
            let opened = open(&zipped(&starting(config), &["a.py"]), &BTreeMap::new());
            opened.map_or_else(
                |error| error.to_string(),
                |(it, _)| format!("{:?} {}", it.start, it.args.join(" ")),
            )
        };
        for (line, meant) in [
            ("--directory ${__dirname} run -q python a.py --fast", r#"Project(Script("a.py")) --fast"#),
            ("run --project=. notes --rules a.py", r#"Project(Bin("notes")) --rules a.py"#),
            ("run python -m notes.main serve", r#"Project(Module("notes.main")) serve"#),
            ("run --with other a.py", r#"has "--with""#),
            ("run --directory /elsewhere a.py", r#"has "--directory""#),
            ("tool run other a.py", r#"has "tool""#),
        ] {
            assert!(read(line, json!({})).contains(meant), "{line}: {}", read(line, json!({})));
        }
        assert!(read("run a.py", json!({ "UV_INDEX": "https://a.test" })).contains("UV_INDEX"));
    }

    #[test]
    fn a_bundle_that_climbs_or_runs_other_code_is_refused() {
        let (node, npx) =
            (json!({ "command": "node", "args": ["a.js"] }), json!({ "command": "npx", "args": ["a"] }));
        for (config, name, cause) in [
            (&node, "../a.js", "outside its own folder"),
            (&node, "/etc/a.js", "outside its own folder"),
            (&node, "b\\..\\..\\a.js", "outside its own folder"),
            (&node, "./manifest.json", "one file twice"),
            (&node, "b.js", "runs no file of the bundle"),
            (&npx, "a.js", "does not hold"),
        ] {
            let error = open(&zipped(&starting(config.clone()), &[name]), &BTreeMap::new()).unwrap_err();
            assert!(error.to_string().contains(cause), "{name}: {error}");
        }
    }
}
