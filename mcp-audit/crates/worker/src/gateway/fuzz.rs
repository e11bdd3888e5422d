//! The gateway's own protocol readers, for the fuzzer.

use super::http2_frames::{Frame, Splitter};
use super::message::Received;
use super::tls_records::Records;
use super::websocket::Unmasker;
use super::{answers, dialects};

pub fn gateway(data: &[u8]) {
    let greeters = [3306, 25, 21, 110, 143].map(|port| Some(dialects::greeter(port, false)?.1));
    for mut dialect in greeters.into_iter().chain([dialects::recognise(1, data)]).flatten() {
        assert!(dialects::answer(&mut *dialect, data, false).0 <= data.len());
    }

    let payloads = |step: usize| {
        let mut unmasker = Unmasker::default();
        data.chunks(step)
            .flat_map(|part| unmasker.unmask(part))
            .flat_map(|(_, bytes)| bytes)
            .collect::<Vec<_>>()
    };
    assert_eq!(payloads(usize::MAX), payloads(3));

    let frames = |step: usize| {
        let mut splitter = Splitter::default();
        data.chunks(step).flat_map(|part| splitter.split(part)).collect::<Vec<_>>()
    };
    assert_eq!(frames(usize::MAX), frames(3));
    assert!(
        frames(usize::MAX)
            .iter()
            .map(Frame::parts)
            .all(|(content, padding)| content.len() + padding.len() <= data.len())
    );

    let text = |step: usize| {
        let mut records = Records::default();
        data.chunks(step).flat_map(|part| records.text_in(part)).flatten().collect::<Vec<_>>()
    };
    assert_eq!(text(usize::MAX), text(3));

    let (head, ()) = hyper::Request::post("/").body(()).expect("a valid request").into_parts();
    answers::working(
        &Received { head, body: data.to_vec().into(), rest: None, upgrade: None },
        &Default::default(),
    );
    crate::world::answers::graphql::data(&String::from_utf8_lossy(data));
    answers::message(data);
}
