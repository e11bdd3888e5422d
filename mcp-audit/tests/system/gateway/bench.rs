//! A gateway on a namespace of its own, programs to run there, and an upstream on this machine's loopback.

use std::convert::Infallible;
use std::fs;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo};
use mcp_audit_model::evidence::{Exchange, RESOLVER, Request, Upstream};
use mcp_audit_model::sockets::Sockets;
use mcp_audit_supervisor::network::{self, Loopback, Wiring};
use mcp_audit_worker::gateway::{Gateway, Policy};
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, setns, unshare};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

use crate::support::{Output, fixtures, run};

const NONE: Option<&str> = None;

pub(crate) struct Bench {
    pub gateway: Gateway,
    pub netns: OwnedFd,
    pub runtime: Runtime,
    pub folder: TempDir,
    _wiring: Wiring,
}

impl Bench {
    pub(crate) fn answering() -> Self {
        Self::new(Loopback::Own)
    }

    pub(crate) fn new(loopback: Loopback) -> Self {
        Self::on(network::new_namespace().unwrap(), loopback)
    }

    pub(crate) fn on(netns: OwnedFd, loopback: Loopback) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let (_wiring, sockets) = Wiring::install(netns.as_fd(), loopback).unwrap();
        let sockets = Sockets::from_fds(sockets.into_fds()).unwrap();
        let gateway =
            runtime.block_on(async { Gateway::start(sockets, Policy::Answer(Upstream::Working)) }).unwrap();
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("authority.pem"), gateway.authority_pem()).unwrap();
        fs::write(folder.path().join("resolv.conf"), format!("nameserver {}\n", RESOLVER)).unwrap();
        Self { gateway, netns, runtime, folder, _wiring }
    }

    /// Runs `test` on a thread whose whole internet is this gateway, as is that of all that it starts.
    pub(crate) fn as_internet(&self, test: impl FnOnce() + Send) {
        let switch = self.folder.path().join("nsswitch.conf");
        fs::write(&switch, "passwd: files\ngroup: files\nhosts: files dns\n").unwrap();
        let inside = || {
            enter(&self.netns, &self.folder.path().join("resolv.conf")).unwrap();
            bind_over(&switch, "/etc/nsswitch.conf").unwrap();
            test();
        };
        std::thread::scope(|scope| drop(scope.spawn(inside)));
    }

    /// Runs a shell script in the namespace, in which `$FIXTURES` is this topic's folder.
    pub(crate) fn shell(&self, script: &str) -> Output {
        let mut command = Command::new("timeout");
        command.args(["60", "sh", "-ec", script]).current_dir(self.folder.path()).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("FIXTURES", fixtures("gateway"));
        for variable in ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"] {
            command.env(variable, self.folder.path().join("authority.pem"));
        }
        let netns = self.netns.try_clone().unwrap();
        let enter = move || Ok(enter(&netns, Path::new("resolv.conf"))?);
        // SAFETY: between fork and exec the closure makes only system calls, with paths copied to the stack.
        run(unsafe { command.pre_exec(enter) })
    }

    /// What a script that must succeed prints, and the traffic that it caused.
    pub(crate) fn watch(&self, script: &str) -> (String, Seen) {
        let output = self.shell(script);
        assert_eq!(output.code, 0, "{output:#?}\n{:#?}", self.seen().0);
        (output.stdout, self.seen())
    }

    /// The traffic since the last call, once the gateway is quiet.
    pub(crate) fn seen(&self) -> Seen {
        let deadline = Instant::now() + Duration::from_secs(60);
        loop {
            let before = self.gateway.activity();
            let was_busy = self.gateway.is_busy();
            self.runtime
                .block_on(self.runtime.spawn(async { tokio::time::sleep(Duration::from_millis(20)).await }))
                .unwrap();
            if !was_busy && !self.gateway.is_busy() && self.gateway.activity() == before {
                return Seen(self.gateway.drain().into_iter().map(|traffic| traffic.exchange).collect());
            }
            assert!(Instant::now() < deadline, "the gateway stays busy");
        }
    }

    /// Serves HTTP on a free port of this machine's loopback.
    pub(crate) fn upstream(&self, respond: impl Fn(&Asked) -> Answer + Send + Sync + 'static) -> Served {
        let listener = self.runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let served = Served { port: listener.local_addr().unwrap().port(), asked: Arc::default() };
        let (log, respond) = (served.asked.clone(), Arc::new(respond));
        let service = hyper::service::service_fn(move |request: hyper::Request<Incoming>| {
            let (log, respond) = (log.clone(), respond.clone());
            async move {
                let (head, body) = request.into_parts();
                let request = Asked::from_parts(head, body.collect().await.unwrap().to_bytes());
                let response = respond(&request).map(|body| Full::new(Bytes::from(body)));
                log.lock().unwrap().push(request);
                Ok::<_, Infallible>(response)
            }
        });
        self.runtime.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let server = hyper_util::server::conn::auto::Builder::new(TokioExecutor::new());
                tokio::spawn(server.serve_connection(TokioIo::new(socket), service.clone()).into_owned());
            }
        });
        served
    }
}

fn enter(netns: &OwnedFd, resolv_conf: &Path) -> nix::Result<()> {
    setns(netns, CloneFlags::CLONE_NEWNET)?;
    unshare(CloneFlags::CLONE_NEWNS)?;
    mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE)?;
    bind_over(resolv_conf, "/etc/resolv.conf")
}

/// Only for a thread or process with a mount namespace of its own.
pub(crate) fn bind_over(file: &Path, target: &str) -> nix::Result<()> {
    mount(Some(file), target, NONE, MsFlags::MS_BIND, NONE)
}

pub(crate) type Asked = hyper::Request<Bytes>;
pub(crate) type Answer = hyper::Response<Vec<u8>>;

pub(crate) fn answer(status: u16, headers: &[(&str, &str)], body: impl Into<Vec<u8>>) -> Answer {
    let head = hyper::Response::builder().status(status);
    headers.iter().fold(head, |head, (name, value)| head.header(*name, *value)).body(body.into()).unwrap()
}

pub(crate) struct Served {
    pub port: u16,
    pub asked: Arc<Mutex<Vec<Asked>>>,
}

impl Served {
    /// Each request's path, and its `authorization` if it had one.
    pub(crate) fn log(&self) -> Vec<String> {
        let line = |request: &Asked| match request.headers().get("authorization") {
            Some(token) => format!("{} {}", request.uri().path(), token.to_str().unwrap()),
            None => request.uri().path().to_owned(),
        };
        self.asked.lock().unwrap().iter().map(line).collect()
    }
}

#[derive(Debug)]
pub(crate) struct Seen(pub Vec<Exchange>);

impl Seen {
    pub(crate) fn requests(&self) -> Vec<&Request> {
        self.0
            .iter()
            .filter_map(|seen| if let Exchange::Request(request) = seen { Some(request) } else { None })
            .collect()
    }

    /// Each request as `METHOD scheme://host:port/target body`.
    pub(crate) fn lines(&self) -> Vec<String> {
        let line = |request: &Request| {
            let Request { peer, tls, method, target, body, .. } = request;
            let (scheme, port) = (if *tls { "https" } else { "http" }, peer.address.port());
            format!("{method} {scheme}://{}:{port}{target} {}", peer.host(), body.text())
                .trim_end()
                .to_owned()
        };
        self.requests().into_iter().map(line).collect()
    }

    /// The raw data sent to a host, joined.
    pub(crate) fn data(&self, host: &str) -> String {
        let piece = |seen: &Exchange| match seen {
            Exchange::Data { peer, data } if peer.host() == host => data.text().into_owned(),
            _ => String::new(),
        };
        self.0.iter().map(piece).collect()
    }

    /// Whatever would make a manifest incomplete.
    pub(crate) fn gaps(&self) -> Vec<String> {
        let gap = |seen: &Exchange| match seen {
            Exchange::CertificateRejected(peer) => Some(format!("rejected {}", peer.host())),
            Exchange::Unreadable { peer, cause } => Some(format!("unreadable {}: {cause}", peer.host())),
            Exchange::Limit { limit } => Some(limit.clone()),
            _ => None,
        };
        self.0.iter().filter_map(gap).collect()
    }

    /// Whether all that was sent was read as requests.
    pub(crate) fn is_plain(&self) -> bool {
        self.0.iter().all(|seen| {
            matches!(seen, Exchange::Lookup { .. } | Exchange::Connection(_) | Exchange::Request(_))
        })
    }
}
