//! Serves the counters in Prometheus's text format.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use mcp_audit_model::text::printable;
use mcp_audit_model::watch::Counts;
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, mpsc, oneshot};

use super::roster::Roster;
use super::run::Run;

const CONNECTIONS: usize = 16;
const CONNECTION_LIMIT: Duration = Duration::from_secs(10);
const HEAD_BYTES: usize = 16 << 10;

/// Each asks the agent for a page.
type Asks = mpsc::Sender<oneshot::Sender<String>>;

/// Returns the address that it listens on.
pub(super) async fn serve(address: SocketAddr, asks: Asks) -> Result<SocketAddr> {
    let cure = || {
        format!("cannot serve metrics on {address}; give --metrics a free port on an address of this machine")
    };
    let listener = TcpListener::bind(address).await.with_context(cure)?;
    let (address, room) = (listener.local_addr()?, Arc::new(Semaphore::new(CONNECTIONS)));
    tokio::spawn(async move {
        while let Ok(place) = room.clone().acquire_owned().await {
            let Ok((stream, _)) = listener.accept().await else {
                // Most likely there is no descriptor to spare.
                tokio::time::sleep(Duration::from_secs(1)).await;
                continue;
            };
            let asks = asks.clone();
            tokio::spawn(async move {
                let service = service_fn(|request| answer(request, asks.clone()));
                let served = http1::Builder::new()
                    .keep_alive(false)
                    .max_buf_size(HEAD_BYTES)
                    .serve_connection(TokioIo::new(stream), service);
                // A scraper that fails or stalls notices that by itself.
                let _ = tokio::time::timeout(CONNECTION_LIMIT, served).await;
                drop(place);
            });
        }
    });
    Ok(address)
}

async fn answer(request: Request<Incoming>, asks: Asks) -> Result<Response<Full<Bytes>>, Infallible> {
    let (reply, page) = oneshot::channel();
    let is_asked = request.uri().path() == "/metrics" && asks.send(reply).await.is_ok();
    let page = if is_asked { page.await.ok() } else { None };
    let status = if page.is_some() { StatusCode::OK } else { StatusCode::NOT_FOUND };
    let mut response = Response::new(page.unwrap_or_else(|| "the counters are at /metrics\n".into()).into());
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8"));
    Ok(response)
}

/// A counter that each container has: its name, what it counts, and how it is read.
type Counter = (&'static str, &'static str, fn(&Counts) -> u64);

const COUNTERS: [Counter; 7] = [
    ("events_total", "Events delivered by the kernel", |it| it.events),
    ("drift_total", "Distinct hosts, files, programs and privileged tries outside the baseline", |it| {
        it.drift
    }),
    ("refused_total", "Connections and packets refused, or that a dry run would refuse", |it| it.refused),
    ("lost_events_total", "Events lost", |it| it.losses.lost),
    ("cut_events_total", "Events whose path or arguments were cut", |it| it.losses.cut),
    ("unreadable_events_total", "Arguments that could not be read", |it| it.losses.unreadable),
    ("undecoded_calls_total", "32-bit calls and io_uring operations that went undecoded", |it| {
        it.losses.undecoded
    }),
];

pub(super) fn page(roster: &Roster) -> String {
    let mut page = String::new();
    let mut family = |name: &str, about: &str, samples: &mut dyn Iterator<Item = (String, u64)>| {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        page += &format!("# HELP mcp_audit_{name} {about}.\n# TYPE mcp_audit_{name} {kind}\n");
        page.extend(samples.map(|(labels, value)| format!("mcp_audit_{name}{labels} {value}\n")));
    };
    let count = |is_it: fn(&Run) -> bool| roster.watched.values().filter(|it| is_it(it)).count() as u64;
    let totals = roster.totals();
    let whole = [
        ("containers", "Containers being watched", roster.watched.len() as u64),
        ("containers_attached_late", "Those whose start was not seen", count(|it| it.place.late)),
        ("containers_without_baseline", "Those that no manifest fits", count(|it| it.baseline.is_none())),
        (
            "containers_unobservable",
            "Selected containers that cannot be watched",
            roster.unobservable.len() as u64,
        ),
        ("cgroups_held", "New cgroups that wait to be identified", roster.held as u64),
        ("engine_down", "1 while the engine does not answer", (roster.engine_is_up == Some(false)).into()),
        ("self_tests_total", "Tests that the probes still see", roster.self_tests),
        ("tracer_blind", "1 if the last of them failed", roster.blindness.is_some().into()),
        (
            "reload_failed",
            "1 while the baselines cannot be read again",
            roster.reload_failure.is_some().into(),
        ),
        ("runs_total", "Runs of containers that have been watched", roster.begun),
        ("skipped_probe_runs_total", "Runs of a probe that the kernel skipped", roster.skipped_runs),
        (
            "dropped_lines_total",
            "Lines of output that the reader was too slow for",
            roster.notices.reporter.dropped(),
        ),
    ];
    for (name, about, value) in
        whole.into_iter().chain(COUNTERS.map(|(name, about, read)| (name, about, read(&totals))))
    {
        family(name, about, &mut [(String::new(), value)].into_iter());
    }
    let label = |text: &str| printable(text).replace('\\', r"\\").replace('"', "\\\"");
    for (name, about, read) in COUNTERS {
        let mut samples = roster.watched.values().map(|it| {
            let id = if it.container.is_cgroup() {
                &it.container.id
            } else {
                it.container.id.get(..12).unwrap_or_default()
            };
            (format!(r#"{{container="{}",id="{}"}}"#, label(&it.container.name), label(id)), read(&it.counts))
        });
        family(&format!("container_{name}"), &format!("{about}, in this run of a container"), &mut samples);
    }
    page
}
