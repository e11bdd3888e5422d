//! How each real database is made, seeded and started, in a sandbox beside the server's.

use mcp_audit_model::layout::TMP;
use mcp_audit_model::program::Command;
use mcp_audit_model::service::Service;

const SEED: &str = "CREATE TABLE items (id serial PRIMARY KEY, name text, quantity integer); \
    INSERT INTO items (name, quantity) VALUES ('apples', 3), ('pears', 5);";

// In each, `$1` is the service's program and `$2` is the seed. It takes connections only once it is seeded.
const POSTGRES: &str = r#"
"$(dirname "$1")/initdb" --no-sync --auth=trust --username=dev --encoding=UTF8 --no-locale data
echo "CREATE DATABASE app" | "$1" --single -D data -F postgres
echo "$2" | "$1" --single -D data -F app
exec "$1" -D data -F -k "" -h 127.0.0.1 -c autovacuum=off -c shared_buffers=8MB
"#;
const MYSQL: &str = r#"
mkdir -p data/app
echo "USE app; $2" | sed 's/; /;\n/g' >seed.sql
exec "$1" --no-defaults --datadir="$PWD/data" --socket="$PWD/socket" --init-file="$PWD/seed.sql" --skip-grant-tables \
    --skip-networking=0 --bind-address=127.0.0.1 --innodb-buffer-pool-size=8M --innodb-log-file-size=4M
"#;
const REDIS: &str = r#"
printf '*3\r\n$3\r\nSET\r\n$8\r\ngreeting\r\n$5\r\nhello\r\n' >appendonly.aof
exec "$1" --bind 127.0.0.1 --appendonly yes --appendfsync no --save ""
"#;

/// `program` is where the sandbox has the service's own.
pub(crate) fn command(service: Service, program: &str) -> Option<Command> {
    let script = match service {
        Service::Postgres => POSTGRES,
        Service::Mysql => MYSQL,
        Service::Redis => REDIS,
        Service::Chromium => return None,
    };
    Some(Command::new(TMP, &["sh", "-ec", &format!("exec >/dev/null 2>&1{script}"), "sh", program, SEED]))
}
