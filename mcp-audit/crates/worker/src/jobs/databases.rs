//! Starts each real database when a server first logs in to one of its kind.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::sync::Arc;

use mcp_audit_model::ending::Exit;
use mcp_audit_model::protocol::Request;
use mcp_audit_model::service::{Service, Services};
use tokio::net::TcpStream;
use tokio::sync::OnceCell;
use tokio::time::Instant;

use super::link::{Link, pause};
use crate::world::databases::command;

pub(super) struct Databases {
    link: Link,
    /// Each one's program, and whether it could be started.
    all: BTreeMap<Service, (String, OnceCell<bool>)>,
}

impl Databases {
    pub(super) fn new(link: Link, services: &Services) -> Arc<Self> {
        let all = services
            .iter()
            .map(|(service, program)| (*service, (program.clone(), OnceCell::new())))
            .collect();
        Arc::new(Self { link, all })
    }

    pub(super) async fn connect(self: Arc<Self>, service: Service) -> Option<TcpStream> {
        let (program, started) = self.all.get(&service)?;
        let start = async || self.start(service, program).await.is_some();
        if !*started.get_or_init(start).await {
            return None;
        }
        self.dial(service).await
    }

    /// Those that a server has used.
    pub(super) fn started(&self) -> impl Iterator<Item = Service> {
        self.all.iter().filter(|(_, (_, started))| started.get() == Some(&true)).map(|(service, _)| *service)
    }

    async fn start(&self, service: Service, program: &str) -> Option<()> {
        self.link.ask::<()>(Request::StartService(service, command(service, program)?)).await.ok()?;
        let start = Instant::now();
        while self.dial(service).await.is_none() {
            if let Some(exit) = self.link.ask::<Option<Exit>>(Request::ServiceExit(service)).await.ok()? {
                log::warn!("{program} {exit} at its start, so an empty database is pretended");
                return None;
            }
            pause(start).await;
        }
        Some(())
    }

    async fn dial(&self, service: Service) -> Option<TcpStream> {
        let socket = self.link.socket(Request::ServiceSocket(service)).await.ok()?;
        let stream = socket.connect((Ipv4Addr::LOCALHOST, service.port()?).into()).await.ok()?;
        stream.set_nodelay(true).ok().map(|()| stream)
    }
}
