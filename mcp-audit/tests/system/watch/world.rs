//! What a watched container can reach: a name server and an upstream of our own, in the engine's network.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{IpAddr, TcpListener, UdpSocket};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;

use hickory_proto::op::{Message, OpCode};
use hickory_proto::rr::rdata::CNAME;
use hickory_proto::rr::{Name, RData, Record, RecordType};
use serde_json::{Value, json};

use super::engine::{Engine, IMAGE, output};
use crate::support::fixtures;

/// The name server's address. Like every address of the two documentation ranges, it is local here.
pub(super) const RESOLVER: &str = "198.51.100.53";
const PORTS: [u16; 3] = [443, 5432, 6543];

#[derive(Clone, Default)]
pub(super) struct World {
    zone: Arc<Mutex<BTreeMap<String, IpAddr>>>,
    /// The address and port of each connection that the upstream has taken.
    reached: Arc<Mutex<Vec<String>>>,
}

impl World {
    pub(super) fn new(engine: &Engine, zone: &[(&str, &str)]) -> Self {
        output(engine.docker().args(["network", "create", "--subnet=192.0.2.0/24", "inside"]));
        Self::without_docker(zone)
    }

    pub(super) fn without_docker(zone: &[(&str, &str)]) -> Self {
        output(Command::new("ip").args(["route", "add", "local", "198.51.100.0/24", "dev", "lo"]));
        // The C library asks for no IPv4 address on a machine that has none.
        output(Command::new("ip").args(["address", "add", RESOLVER, "dev", "lo"]));
        output(Command::new("ip").args(["address", "add", "2001:db8::1", "dev", "lo", "nodad"]));
        output(Command::new("ip").args(["route", "add", "local", "2001:db8::/64", "dev", "lo"]));
        let world = Self::default();
        zone.iter().for_each(|(name, address)| world.point(name, address));
        let (socket, own) = (UdpSocket::bind((RESOLVER, 53)).unwrap(), world.clone());
        thread::spawn(move || {
            let mut question = [0; 512];
            while let Ok((length, asker)) = socket.recv_from(&mut question) {
                socket.send_to(&own.answer(&question[..length]), asker).unwrap();
            }
        });
        let (listener, own) = (TcpListener::bind((RESOLVER, 53)).unwrap(), world.clone());
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let mut length = [0; 2];
                while stream.read_exact(&mut length).is_ok() {
                    let mut question = vec![0; u16::from_be_bytes(length).into()];
                    let answer = stream.read_exact(&mut question).map(|()| own.answer(&question)).unwrap();
                    stream.write_all(&[&(answer.len() as u16).to_be_bytes()[..], &answer].concat()).unwrap();
                }
            }
        });
        for port in PORTS {
            let (listener, own) = (TcpListener::bind(("::", port)).unwrap(), world.clone());
            thread::spawn(move || {
                for mut stream in listener.incoming().flatten() {
                    let address = stream.local_addr().unwrap().ip().to_canonical();
                    own.reached.lock().unwrap().push(format!("{address} {port}"));
                    // A client that has gone is no failure of the upstream's.
                    let _ = stream.read(&mut [0; 4096]);
                }
            });
        }
        world
    }

    pub(super) fn point(&self, name: &str, address: &str) {
        self.zone.lock().unwrap().insert(format!("{name}."), address.parse().unwrap());
    }

    /// What has been reached since the last time.
    pub(super) fn reached(&self) -> Vec<String> {
        std::mem::take(&mut self.reached.lock().unwrap())
    }

    /// Every name is an alias, as those behind a content delivery network are.
    fn answer(&self, question: &[u8]) -> Vec<u8> {
        let question = Message::from_vec(question).unwrap();
        let (query, mut answer) =
            (&question.queries[0], Message::response(question.metadata.id, OpCode::Query));
        answer.metadata.recursion_available = true;
        answer.add_query(query.clone());
        let address = self.zone.lock().unwrap().get(&query.name().to_ascii().to_lowercase()).copied();
        let data = address.map(|address| match address {
            IpAddr::V4(address) => (RecordType::A, RData::A(address.into())),
            IpAddr::V6(address) => (RecordType::AAAA, RData::AAAA(address.into())),
        });
        if let Some((_, data)) = data.filter(|(kind, _)| *kind == query.query_type()) {
            let edge = Name::from_ascii("edge.cdn.test.").unwrap();
            answer.add_answer(Record::from_rdata(query.name().clone(), 0, RData::CNAME(CNAME(edge.clone()))));
            answer.add_answer(Record::from_rdata(edge, 0, data));
        }
        answer.to_vec().unwrap()
    }
}

/// A fixture server in a container, and its client.
pub(super) struct Server {
    client: Child,
    replies: BufReader<ChildStdout>,
}

impl Server {
    /// On the network `inside` it asks Docker's own resolver, and on `host` it asks ours directly.
    pub(super) fn start(engine: &Engine, name: &str, network: &str, options: &[&str], script: &str) -> Self {
        let mut run = engine.run(name);
        run.args([
            "--interactive",
            "--network",
            network,
            "--dns",
            RESOLVER,
            "--dns-search=corp.test",
            "--workdir=/srv",
        ]);
        for (from, to) in [(format!("watch/{script}"), "index.js"), ("mcp.js".into(), "mcp.js")] {
            run.arg(format!("--volume={}:/srv/{to}:ro", fixtures(&from).display()));
        }
        run.args(options).args([IMAGE, "node", "index.js"]);
        let mut client = run.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut server = Self { replies: BufReader::new(client.stdout.take().unwrap()), client };
        server.request("ping", json!({}));
        server
    }

    pub(super) fn call(&mut self, tool: &str, arguments: Value) -> String {
        let result = self.request("tools/call", json!({ "name": tool, "arguments": arguments }));
        result["content"][0]["text"].as_str().unwrap().into()
    }

    /// Makes a call that is never answered.
    pub(super) fn leave_waiting(&mut self, tool: &str) {
        let request =
            json!({ "jsonrpc": "2.0", "id": "waiting", "method": "tools/call", "params": { "name": tool } });
        writeln!(self.client.stdin.as_mut().unwrap(), "{request}").unwrap();
    }

    pub(super) fn connect(&mut self, host: &str, port: u16) -> String {
        self.call("connect", json!({ "host": host, "port": port }))
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        let (request, mut line) =
            (json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }), String::new());
        writeln!(self.client.stdin.as_mut().unwrap(), "{request}").unwrap();
        self.replies.read_line(&mut line).unwrap();
        serde_json::from_str::<Value>(&line).unwrap()["result"].take()
    }
}

impl Drop for Server {
    /// Waiting closes its input, at which it ends.
    fn drop(&mut self) {
        let _ = self.client.wait();
    }
}
