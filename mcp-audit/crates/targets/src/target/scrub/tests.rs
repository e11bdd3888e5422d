use proptest::prelude::*;

use super::*;
use crate::target::launch::Command;
use crate::target::tests::{line, seeded};

fn scrubbed(args: &[&str], env: &[(&str, &str)]) -> ServerSpec {
    let env = env.iter().map(|(name, value)| ((*name).into(), expand(value))).collect();
    let args = args.iter().map(|arg| expand(arg)).collect();
    let launch = Command { env, ..Command::default() }.runs("npm:x".parse().unwrap(), None, args);
    scrub(launch.ok().unwrap(), &Host { home: None, project: "/absent".into() }).0
}

/// What becomes of `NAME=VALUE`.
fn variable(given: &str) -> String {
    line(&scrubbed(&[], &[given.split_once('=').unwrap()]))
        .trim_start_matches("npm:x")
        .trim_start_matches(" | ")
        .into()
}

fn arguments(given: &str) -> String {
    scrubbed(&shlex::split(given).unwrap().iter().map(String::as_str).collect::<Vec<_>>(), &[]).args.join(" ")
}

#[test]
fn harmless_settings_stay() {
    for setting in [
        "LOG_LEVEL=debug",
        "AWS_REGION=eu-west-1",
        "MAX_TOKENS=4096",
        "AUTH_MODE=oauth",
        "USE_AUTH=false",
        "OPENAI_MODEL=gpt-4o-mini-2024-07-18",
        "ENABLED_TOOLS=search_code,get_file_contents",
        "TIMEOUT_MS=600000",
        "DEBUG=app:*",
        "ANYTHING=read-only",
        "REDIS_HOST=10.0.0.7",
        "PAGE=https://pages.example/team/page",
        "EXTRA=--no-auth serve --store :memory:",
        "API_BASE_URL=https://api.example.com:8443/v1/",
        r#"LAUNCH_OPTIONS={"args":["--no-sandbox"],"headless":true}"#,
    ] {
        assert_eq!(variable(setting), setting);
    }
    for args in [
        "start-mcp-server --transport stdio -p 8080 --read-only --caps=vision,pdf --endpoint /mcp",
        "--viewport-size 1280x720 --browser-url http://127.0.0.1:9222 --auth-type basic /tmp",
    ] {
        assert_eq!(arguments(args), args);
    }
}

#[test]
fn a_secret_is_known_by_its_name_or_its_looks() {
    for secret in [
        "DB_PASSWORD=1234",
        "PGPASSWORD=swordfish",
        "apiKey=short",
        "AWS_SECRET_ACCESS_KEY=/abc/def+ghi",
        "MYSTERY=hunter2!",
        "MYSTERY=correct-horse-battery-staple",
        "USERNAME=ghp_abcdefghijkl",
        "PROJECT=0a1b2c3d4e5f6a7b",
        "DATABASE=root:swordfish@tcp(db:3306)/shop",
        "CONNECTION=host=db password='sword fish'",
        "BROKEN_JSON={\"token\": \"swordfish\"",
        "TOKEN=${input:token}",
    ] {
        assert_eq!(variable(secret), secret.split('=').next().unwrap());
    }
}

#[test]
fn a_value_with_parts_keeps_its_shape() {
    for (given, kept) in [
        (
            "DB=postgresql://app:p@ss/w0rd@db.example:5432/shop?sslmode=require",
            "postgresql://app:{canary:POSTGRESQL_PASSWORD}@db.example:5432/shop?sslmode=require",
        ),
        ("DB=redis://:swordfish@cache.example", "redis://:{canary:REDIS_PASSWORD}@cache.example"),
        ("DB=mysql://app:${DB_PASSWORD}@db/shop", "mysql://app:{canary:DB_PASSWORD}@db/shop"),
        (
            "DB=Server=db,1433;User Id=sa;Password=swordfish;",
            "Server=db,1433;User Id=sa;Password={canary:PASSWORD}",
        ),
        ("DB=host=db user=app password=swordfish", "host=db user=app password={canary:PASSWORD}"),
        ("DB=sqlite:////home/ann/shop.db", "sqlite:///$WORK/shop.db"),
        (
            "URL=https://api.example/v1?format=json&api_key=swordfish",
            "https://api.example/v1?format=json&api_key={canary:API_KEY}",
        ),
        (
            "WEBHOOK_URL=https://hooks.example/services/swordfishes",
            "https://hooks.example/services/{canary:WEBHOOK_URL_TOKEN}",
        ),
        (
            r#"HEADERS={"Authorization": "Bearer swordfish", "Api-Version": "2022-06-28"}"#,
            r#"{"Api-Version":"2022-06-28","Authorization":"Bearer {canary:AUTHORIZATION}"}"#,
        ),
        (
            r#"CREDENTIALS={"user": "ann", "value": "swordfish"}"#,
            r#"{"user":"ann","value":"{canary:CREDENTIALS}"}"#,
        ),
        ("REDIS_URL=${input:cache}", "redis://app:{canary:REDIS_PASSWORD}@db.example"),
        ("MODE=${MODE:-fast}", "fast"),
    ] {
        assert_eq!(variable(given).split_once('=').map(|(_, value)| value), Some(kept), "{given}");
    }
}

#[test]
fn secrets_in_arguments_become_canaries() {
    for (given, kept) in [
        (
            "--api-key one --api-key=two --token one",
            "--api-key {canary:API_KEY} --api-key={canary:API_KEY_2} --token {canary:API_KEY}",
        ),
        ("--password -swordfish --stdio", "--password {canary:PASSWORD} --stdio"),
        ("-p swordfish swordfish", "-p {canary:PASSWORD} {canary:PASSWORD}"),
        ("-pHunter2", "{canary:SECRET}"),
        ("--header 'X-Api-Key: swordfish'", "--header X-Api-Key: {canary:X_API_KEY}"),
        ("--header 'Authorization:${AUTH_HEADER}'", "--header Authorization:{canary:AUTHORIZATION}"),
        ("--user ann:swordfish", "--user {canary:USER}"),
        ("--proxy ann:swordfish", "--proxy {canary:PROXY}"),
        ("--extra '--key swordfish -v'", "--extra --key {canary:KEY} -v"),
        (
            "${input:pg_url} --url ${URL}",
            "postgresql://app:{canary:POSTGRESQL_PASSWORD}@db.example --url https://service.example",
        ),
        ("--db-path ${input:db_path}", "--db-path $WORK/db_path"),
        ("--set TOKEN=swordfish", "--set TOKEN={canary:TOKEN}"),
        ("--key $SWORDFISH1 --team ${env:TEAM_ID}", "--key {canary:KEY} --team {canary:TEAM_ID}"),
    ] {
        assert_eq!(arguments(given), kept, "{given}");
    }
}

#[test]
fn host_paths_become_stand_ins_and_the_first_folder_is_the_working_one() {
    let args = [
        "--cache-dir",
        "~/.cache",
        "/Users/ann/Desktop",
        r"C:\Users\ann\My Notes",
        "/srv/cache",
        "/home/ann",
    ];
    let env =
        [("GOOGLE_APPLICATION_CREDENTIALS", "/home/ann/key.json"), ("ENV_FILE", "${workspaceFolder}/.env")];
    let spec = scrubbed(&args, &env);
    assert_eq!(
        line(&spec),
        "npm:x --cache-dir $WORK/cache $WORK $WORK/My-Notes $WORK/cache-2 $WORK/home \
         | ENV_FILE=$WORK/env | GOOGLE_APPLICATION_CREDENTIALS=$WORK/key.json"
    );
    let files: Vec<_> = spec.files.keys().map(|path| &path["$WORK/".len()..]).collect();
    assert_eq!(files, ["My-Notes/", "cache-2/", "cache/", "env", "home/", "key.json"]);
    assert_eq!(spec.files["$WORK/key.json"], r#"{"token": "{canary:GOOGLE_APPLICATION_CREDENTIALS}"}"#);
}

#[test]
fn what_describes_the_host_or_is_unknown_is_left_out() {
    for given in ["PATH=/home/ann/bin", "HTTPS_PROXY=http://ann:x@proxy.example", "LOG_LEVEL=${LOG_LEVEL}"] {
        assert_eq!(variable(given), "");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_part_of_a_password_survives_in_any_place(signs in r#"[-!@#$%^&*()_+=:;/?,.' ]{1,3}"#) {
        let secret = format!("Zq{signs}Xv");
        let places = ["--password=@", "postgres://app:@@db/shop", "Server=db;Password=@", r#"{"auth": {"value": "@"}}"#];
        for place in places.map(|place| place.replacen('@', &secret, 1)) {
            let kept = format!("{:?}", scrubbed(&[&place], &[("DATABASE_URL", place.trim_start_matches('-')), ("PASSWORD", &secret)]));
            prop_assert!(!kept.to_lowercase().contains("zq") && !kept.to_lowercase().contains("xv"), "{place}: {kept}");
        }
    }

    #[test]
    fn a_random_token_survives_under_no_name(token in "[A-Za-z0-9]{24,40}") {
        for place in ["@", "--name=@", "https://api.example/@/sse", "https://@@api.example", "/home/ann/@.json", r#"{"@": 1}"#] {
            let place = place.replacen('@', &token, 1);
            let kept = format!("{:?}", scrubbed(&[&place], &[("PROJECT", &place)]));
            prop_assert!(!kept.contains(&token), "{kept}");
        }
    }
}
