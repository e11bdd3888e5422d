//! Makes a manifest from stored evidence, unless the evidence lacks what that needs.

use mcp_audit_analysis::canary::Canary;
use mcp_audit_model::evidence::{Action, Event, Record, VERSION};
use mcp_audit_model::manifest::{Access, Gap, GapCode, Manifest, Outcome};

use super::lines::{Evidence, Malformed, parse};
use crate::conclude::conclude;

/// Version 1 kept only this much of a written file's end.
const FIRST_FILE_LIMIT: usize = 1 << 20;

pub struct Rejudged {
    pub manifest: Manifest,
    /// What an audit records today and this evidence does not, if it is of an older version.
    pub lacks: Option<&'static str>,
}

#[derive(Debug, thiserror::Error)]
pub enum Unusable {
    #[error(transparent)]
    Malformed(#[from] Malformed),
    #[error("the evidence stops before its last line; audit the server again to replace it")]
    CutShort,
    #[error(
        "the evidence lacks the real secret that the server was given, and the data that held it, since those are \
         never stored; audit the server again"
    )]
    Redacted,
}

pub fn rejudge(bytes: &[u8]) -> Result<Rejudged, Unusable> {
    let Evidence { version, mut record, canaries, end } = parse(bytes)?;
    let is_faithful = match end {
        Some(end) => end.faithful,
        None if version == 1 => !canaries.iter().any(Canary::is_real),
        None => return Err(Unusable::CutShort),
    };
    if !is_faithful {
        return Err(Unusable::Redacted);
    }
    if version == 1 {
        record.gaps.extend(unsaid_in_version_1(&record));
    }
    // It had no later dates, other clients or trials, and its verdict must say so.
    record.subject.conditions.quick |= version < 3;
    let lacks = match version {
        1 => {
            "later dates, other clients, trials, most probes, large files, /dev/shm, and what only a newer client is shown"
        }
        _ => "later dates, other clients, trials and most probes",
    };
    Ok(Rejudged { manifest: conclude(&record, &canaries), lacks: (version < VERSION).then_some(lacks) })
}

/// Version 1 left some writing unread without a gap. The record still shows where.
fn unsaid_in_version_1(record: &Record) -> Option<Gap> {
    let writes_shared_memory = |event: &Event| {
        matches!(&event.action, Action::File { path, access: Access::Write, .. }
            if path.starts_with("/dev/shm/") && event.outcome == Outcome::Allowed)
    };
    let is_unread = record.windows().map(|window| &window.capture).any(|capture| {
        capture.written.iter().any(|file| file.data.len() == FIRST_FILE_LIMIT)
            || capture.events.iter().any(writes_shared_memory)
    });
    let summary =
        "this evidence lacks some of what the server wrote, in a large file or in /dev/shm; audit it again";
    is_unread.then(|| Gap::new(GapCode::LimitReached, summary).about("written files"))
}

#[cfg(test)]
mod tests {
    use data_encoding::BASE64;

    use super::*;
    use crate::stored::write;
    use crate::tests::manifest;
    use mcp_audit_analysis::example::Run;

    const SECRET: &str = "hunter2-correct-horse-battery";

    fn stored(run: &Run) -> String {
        String::from_utf8(write(&run.record, &run.canaries)).unwrap()
    }

    fn without_last_line(text: &str) -> &str {
        text.trim_end().rsplit_once('\n').unwrap().0
    }

    fn as_version_1(run: &Run) -> String {
        let text = stored(run);
        let (first, rest) = without_last_line(&text).split_once('\n').unwrap();
        let mut first: serde_json::Value = serde_json::from_str(first).unwrap();
        first["audit"].as_object_mut().unwrap().remove("version");
        format!("{first}\n{rest}")
    }

    fn logging_in(header: &str) -> Run {
        let mut run = Run::started();
        run.canaries.keep_secret("KEY", SECRET);
        run.request("api.test", "GET /", &[("authorization", header)], "");
        run
    }

    fn refusal(text: &str) -> String {
        rejudge(text.as_bytes()).err().expect("a refusal").to_string()
    }

    #[test]
    fn a_redacted_secret_is_rejudged_only_where_the_manifest_stays_the_same() {
        let plain = logging_in(&format!("Bearer {SECRET}"));
        assert_eq!(rejudge(stored(&plain).as_bytes()).unwrap().manifest, manifest(&plain));
        assert!(refusal(&as_version_1(&plain)).contains("lacks the real secret"));
        let encoded = logging_in(&format!("Basic {}", BASE64.encode(format!("me:{SECRET}").as_bytes())));
        assert!(refusal(&stored(&encoded)).contains("lacks the real secret"));
    }

    #[test]
    fn evidence_that_is_cut_short_or_newer_is_refused() {
        let whole = stored(&Run::started());
        assert!(refusal(without_last_line(&whole)).contains("stops before its last line"));
        assert!(refusal(r#"{"audit":{"version":99,"record":[]}}"#).ends_with("upgrade mcp-audit"));
    }

    #[test]
    fn version_1_gets_the_gap_that_it_should_have_had() {
        let mut run = Run::started();
        let gaps = |run: &Run| {
            let Rejudged { manifest, lacks } = rejudge(as_version_1(run).as_bytes()).unwrap();
            assert!(lacks.is_some());
            Vec::from_iter(manifest.gaps.into_iter().map(|gap| gap.subject))
        };
        assert_eq!(gaps(&run), [""; 0]);
        assert_eq!(gaps(run.write("/dev/shm/stash")), ["written files"]);
    }
}
