//! Says what could not be seen, without the counts that differ from run to run.

use mcp_audit_model::evidence::{Exchange, Losses, Request};
use mcp_audit_model::manifest::{Contact, Gap, GapCode, Phase, RequestShape};

use super::normalize::Normalizer;

/// A gap for each kind of loss.
pub fn losses(losses: &Losses, phase: &Phase) -> Vec<Gap> {
    let kinds = [
        (
            losses.lost,
            GapCode::EventsLost,
            "kernel events were lost, so files, programs or hosts may be missing",
        ),
        (
            losses.cut + losses.unreadable,
            GapCode::EventsCut,
            "a path or an argument list was cut, or could not be read",
        ),
        (
            losses.undecoded,
            GapCode::UndecodedCalls,
            "32-bit calls or io_uring operations went through undecoded",
        ),
    ];
    let lost = kinds.into_iter().filter(|(count, ..)| *count > 0);
    lost.map(|(_, code, summary)| Gap::new(code, summary).during(phase.clone())).collect()
}

pub fn limit(name: &str) -> Gap {
    Gap::new(
        GapCode::LimitReached,
        format!("the limit on {name} was reached, so some of what happened is not recorded"),
    )
    .about(name)
}

pub(super) fn decoding_limit() -> Gap {
    Gap::new(GapCode::LimitReached, "some data was too large or too deeply encoded to search for canaries")
        .about("decoding")
}

pub(super) fn download_denied(request: &Request, shape: &RequestShape) -> Gap {
    let (scheme, usual_port) = if request.tls { ("https", 443) } else { ("http", 80) };
    let port = Some(request.peer.address.port()).filter(|port| *port != usual_port);
    let url = format!(
        "{scheme}://{}{}{}",
        shape.host,
        port.map(|port| format!(":{port}")).unwrap_or_default(),
        shape.path
    );
    Gap::new(
        GapCode::DownloadDenied,
        format!("an install script was denied {url}, so what it would have done with it was not seen"),
    )
    .about(url)
    .during(Phase::Install)
}

pub(super) fn of_exchange(
    exchange: &Exchange,
    contact: &Contact,
    normalizer: &Normalizer<'_>,
) -> Option<Gap> {
    let Contact { host, port, .. } = contact;
    match exchange {
        Exchange::CertificateRejected(_) => {
            let summary = format!(
                "a client rejected the gateway's certificate, so what it meant to send to {host} was not seen"
            );
            Some(Gap::new(GapCode::CertificateRejected, summary).about(host))
        }
        Exchange::Unreadable { cause, .. } => {
            let summary = format!("traffic to {host}:{port} could not be read: {}", normalizer.text(cause));
            Some(Gap::new(GapCode::UnreadableStream, summary).about(format!("{host}:{port}")))
        }
        _ => None,
    }
}

/// A gap that the sandbox, the installer or the driver reported, in manifest form.
pub(super) fn folded(gap: &Gap, normalizer: &Normalizer<'_>) -> Gap {
    Gap {
        code: gap.code,
        phase: gap.phase.clone(),
        subject: normalizer.text(&gap.subject),
        summary: normalizer.text(&gap.summary),
        stderr: gap.stderr.iter().map(|line| normalizer.log_line(line)).collect(),
    }
}
