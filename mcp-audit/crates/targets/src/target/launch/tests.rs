use std::path::Path;

use crate::target::command_line::from_words_in;
use crate::target::tests::{folder, line};

fn read(command: &str, folder: &Path) -> String {
    let read =
        from_words_in(command, folder).map_or_else(|error| format!("error: {error}"), |spec| line(&spec));
    read.replace(folder.to_str().unwrap(), "ROOT")
}

#[test]
fn each_launcher_comes_down_to_its_package() {
    for (command, meant) in [
        ("npx -y name@1.0.0 -y --registry-mode", "npm:name@1.0.0 -y --registry-mode"),
        ("npx --yes -p @scope/name@2 other serve", "npm:@scope/name@2 [Bin(other)] serve"),
        ("npx --package=name -- other", "npm:name [Bin(other)]"),
        ("npx -p name -c 'other serve'", "npm:name [Bin(other)] serve"),
        ("npm exec -y name -- --stdio", "npm:name --stdio"),
        ("bunx --bun name@latest", "npm:name"),
        ("pnpm dlx name", "npm:name"),
        ("yarn dlx -q name", "npm:name"),
        ("deno run -A npm:name@1", "npm:name@1"),
        ("/opt/node/bin/npx -y name", "npm:name"),
        (r#""C:\Program Files\nodejs\npx.cmd" -y name"#, "npm:name"),
        ("cmd /c npx -y name", "npm:name"),
        (r#"cmd.exe /d /c "set DEBUG=1 && npx name""#, "npm:name | DEBUG=1"),
        ("wsl -d Debian bash -lc 'exec npx -y name 2>/dev/null'", "npm:name"),
        ("/usr/bin/env LOG_LEVEL=debug npx name", "npm:name | LOG_LEVEL=debug"),
        ("API_KEY=swordfish npx name", "npm:name | API_KEY"),
        ("uvx name@latest", "pypi:name"),
        (
            "uvx --python 3.12 team.name@1.0 --local-timezone=Europe/Paris",
            "pypi:team-name==1.0 <3.12> --local-timezone=Europe/Paris",
        ),
        ("uvx --from 'name[cli]==1.0' other serve", "pypi:name[cli]==1.0 [Bin(other)] serve"),
        ("uvx --from name python -m name.main", "pypi:name [Module(name.main)]"),
        ("uv -q tool run name", "pypi:name"),
        ("uv run --with name --python 3.12 name", "pypi:name <3.12>"),
        ("pipx run --spec name==2 other", "pypi:name==2 [Bin(other)]"),
        ("python3.12 -m pipx run name", "pypi:name"),
        ("docker run -i --rm -e API_KEY team/name:1 stdio", "oci:team/name:1 stdio | API_KEY"),
        (
            "podman run -it --network host -eMODE=fast --env=TOKEN=x --entrypoint /bin/serve name",
            "oci:name [Bin(/bin/serve)] | MODE=fast | TOKEN",
        ),
        (
            "docker run --mount type=bind,src=/srv/a,dst=/projects/a name /projects/a /etc/name.conf",
            "oci:name $WORK /etc/name.conf",
        ),
        ("docker run --mount type=bind,src=/srv/a,dst=/projects/a name /projects", "oci:name $WORK"),
        ("npx -y supergateway --stdio 'uvx name' --port 8000", "pypi:name"),
    ] {
        assert_eq!(read(command, Path::new("/absent")), meant, "{command}");
    }
}

#[test]
fn what_changes_the_installed_code_is_honoured() {
    for (command, meant) in [
        ("npx -y --@team:registry=https://a.example @team/name", "npm:@team/name <@team=https://a.example>"),
        (
            "npm_config_registry=https://a.example npx --registry https://b.example name",
            "npm:name <https://b.example>",
        ),
        (
            "npx --before 2025-01-01 --legacy-peer-deps name",
            "npm:name <--legacy-peer-deps> <2025-01-01T00:00:00Z>",
        ),
        ("npx -p name -p other@2 serve", "npm:name [Bin(serve)] <other@2>"),
        (
            "uvx --exclude-newer 2025-01-01 --prerelease allow name",
            "pypi:name <--prerelease=allow> <2025-01-01>",
        ),
        ("uvx -w 'mcp>=1,<2,other[a,b]' -p3.12 name", "pypi:name <mcp>=1,<2> <other[a,b]> <3.12>"),
        (
            "UV_INDEX=own=https://a.example uvx -i https://b.example name",
            "pypi:name <https://b.example> <https://a.example>",
        ),
        ("pipx run --pip-args '--index-url https://a.example' name", "pypi:name <https://a.example>"),
        ("uvx --python '>=3.10' name", "pypi:name <>=3.10>"),
        ("uvx --python /opt/bin/python3.12 name", "pypi:name <3.12>"),
        ("uvx --python python3 name", "pypi:name"),
        ("UV_INDEX=https://a.example MODE=fast env -u UV_INDEX uvx name", "pypi:name | MODE=fast"),
        ("npm_config_registry=https://a.example env -i MODE=fast npx name", "npm:name | MODE=fast"),
        ("npx team/name#v1", "git+https://github.com/team/name#v1"),
        ("npx https://files.example/name.tgz", "archive:https://files.example/name.tgz"),
        (
            "uvx --from 'name[cli] @ git+https://git.example/name@v1' serve",
            "git+https://git.example/name#v1 [Bin(serve)] <cli>",
        ),
        ("npx mcp-remote https://mcp.example/sse?key=swordfish", "remote:https://mcp.example/sse"),
    ] {
        assert_eq!(read(command, Path::new("/absent")), meant, "{command}");
    }
}

#[test]
fn npx_means_the_projects_own_copy_where_it_has_one() {
    let (_folder, root) = folder(&[
        ("package.json", r#"{"name": "top", "bin": {"own": "own.js"}}"#),
        ("node_modules/.bin/other", ""),
        ("node_modules/@team/notes/package.json", r#"{"name": "@team/notes", "version": "1.2.0"}"#),
        ("node_modules/@team/notes/cli.js", ""),
    ]);
    std::os::unix::fs::symlink("../@team/notes/cli.js", root.join("node_modules/.bin/notes")).unwrap();
    for (command, meant) in [
        ("npx own", "ROOT [Bin(own)]"),
        ("npx --no-install notes", "ROOT/node_modules/@team/notes [Script(cli.js)]"),
        ("npx -y @team/notes@^1", "ROOT/node_modules/@team/notes"),
        ("npx @team/notes@1.1.0", "npm:@team/notes@1.1.0"),
        ("npx @team/notes@latest", "npm:@team/notes"),
    ] {
        assert_eq!(read(command, &root), meant, "{command}");
    }
}

#[test]
fn a_script_is_audited_with_its_project() {
    let (_folder, root) = folder(&[
        ("js/package.json", r#"{"name": "js"}"#),
        ("js/dist/package.json", r#"{"type": "module"}"#),
        ("js/dist/index.js", ""),
        ("js/main.ts", ""),
        ("py/pyproject.toml", ""),
        ("py/server.py", ""),
        ("py/src/weather/__init__.py", ""),
        ("py/.venv/bin/clock", ""),
        (
            "py/.venv/lib/python3.12/site-packages/a_clock-1.2.dist-info/RECORD",
            "../../../bin/clock,,\ntick/a.py,,",
        ),
        ("py/.venv/lib/python3.12/site-packages/fork-1.dist-info/RECORD", "fork.py,,"),
        (
            "py/.venv/lib/python3.12/site-packages/fork-1.dist-info/direct_url.json",
            r#"{"url": "https://git.example"}"#,
        ),
        ("alone.js", ""),
        ("vars.env", "# keys\nexport API_KEY=\"swordfish\"\nLOG_LEVEL=info\n"),
    ]);
    for (command, meant) in [
        ("node --no-warnings ./js/dist/index.js --stdio", "ROOT/js [Script(dist/index.js)] --stdio"),
        ("node ${workspaceFolder}/js/dist/index", "ROOT/js [Script(dist/index.js)]"),
        ("node js", "ROOT/js"),
        ("npx -y ./js", "ROOT/js"),
        ("npx tsx js/main.ts", "ROOT/js [Script(main.ts)]"),
        ("sh -c 'cd js && ./dist/index.js'", "ROOT/js [Script(dist/index.js)]"),
        ("node --env-file=vars.env alone.js", "ROOT/alone.js | API_KEY | LOG_LEVEL=info"),
        ("python -u py/server.py", "ROOT/py [Script(server.py)]"),
        ("uv --directory py run server.py", "ROOT/py [Script(server.py)]"),
        ("uv run --directory py weather --fast", "ROOT/py [Bin(weather)] --fast"),
        ("uv run --directory py python -m weather -v", "ROOT/py [Module(weather)] -v"),
        ("uv run --with 'mcp[cli]' mcp run py/server.py:app", "ROOT/py [Script(server.py)] <mcp[cli]>"),
        ("uv run --directory py --with clock clock", "ROOT/py [Bin(clock)] <clock>"),
        ("uv run --directory py --no-project --with clock clock", "pypi:clock"),
        ("uv run --directory py --frozen --resolution lowest weather", "ROOT/py [Bin(weather)]"),
        ("npx -p typescript -p ts-node ts-node js/main.ts", "ROOT/js [Script(main.ts)]"),
        ("py/.venv/bin/python -m weather", "ROOT/py [Module(weather)]"),
        ("env py/.venv/bin/clock", "pypi:a-clock==1.2 [Bin(clock)]"),
        ("py/.venv/bin/python -m tick.a", "pypi:a-clock==1.2 [Module(tick.a)]"),
        (
            "py/.venv/bin/python -m fork",
            "error: no package on this machine holds the module fork; if it is the one of that name, audit pypi:fork",
        ),
        ("node vars.env", "error: what it runs is not a script, and has no package.json"),
        ("npx name --rules js/main.ts --root js js", "npm:name --rules $WORK/main.ts --root $WORK js"),
    ] {
        assert_eq!(read(command, &root), meant, "{command}");
    }
    for (command, reason) in [
        ("uv run --directory py --no-sync weather", "the packages that --no-sync leaves"),
        ("npx --registry https://a.example tsx js/main.ts", "the tsx that its own registry has"),
        ("npx tsx --tsconfig other.json js/main.ts", "option `--tsconfig`"),
        ("deno run --config other.json js/main.ts", "option `--config`"),
    ] {
        assert!(read(command, &root).contains(reason), "{command}");
    }
}

#[test]
fn what_could_be_another_package_is_refused_with_its_reason() {
    for (command, reason) in [
        ("npx --registry https://ann:swordfish@packages.example name", "holds credentials"),
        ("npx --odd-option swordfish name", "option `--odd-option` may change what runs"),
        ("npx --userconfig=/swordfish name", "option `--userconfig`"),
        ("npm_config_tag=swordfish npx name", "variable `npm_config_tag`"),
        ("npx --no-install name", "the project has none"),
        ("npx --node-options=--require=/a.js name", "NODE_OPTIONS"),
        ("uvx -f https://swordfish.example name", "option `-f`"),
        ("uvx --no-config name", "option `--no-config`"),
        ("uvx --python pypy@3.10 name", "not a version of CPython"),
        ("uvx --python /swordfish/bin/python name", "not a version of CPython"),
        ("uvx -c swordfish.txt name", "option `-c`"),
        ("UV_OVERRIDE=swordfish.txt uvx name", "variable `UV_OVERRIDE`"),
        ("pipx run --pip-args '--no-index' name", "option `--no-index`"),
        ("uvx --from git+https://swordfish@git.example/name name", "credential helper"),
        ("uvx --with-editable other name", "the extra package `other` cannot be audited"),
        ("docker run --rootfs /swordfish", "option `--rootfs`"),
        ("docker run --platform linux/arm64 name", "another build"),
        ("docker run -v /srv/a:/app name", "the code that its volumes put in the image"),
        ("node --conditions=swordfish a.js", "option `--conditions`"),
        ("npx @smithery/cli@latest run @team/name", "stands for other servers"),
        ("docker mcp gateway run", "stands for other servers"),
        ("npx wrapper -- uvx name", "the server that its arguments start"),
        ("python -m some_server", "audit pypi:some-server"),
        ("node -e 'swordfish()'", "written into the command"),
        ("node gone.js", "ROOT/gone.js` is not on this machine"),
        ("bash -c 'npx name | tee log'", "does more than start a server"),
        ("env env env env env env env env npx name", "too many launchers"),
    ] {
        let error = read(command, Path::new("/absent"));
        assert!(error.contains(reason) && !error.contains("swordfish"), "{command}: {error}");
    }
}
