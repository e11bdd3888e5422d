//! DSSE envelopes around in-toto statements.

use data_encoding::{BASE64, BASE64URL};
use serde::{Deserialize, Serialize};

use super::keys::{PublicKey, SigningKey};

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
/// The most signatures of one envelope that are tried.
const SIGNATURE_LIMIT: usize = 16;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    payload_type: String,
    payload: String,
    signatures: Vec<Signature>,
}

#[derive(Serialize, Deserialize)]
struct Signature {
    /// A hint that nothing signs, so it is never relied on.
    #[serde(default)]
    keyid: String,
    sig: String,
}

/// DSSE's pre-authentication encoding: the bytes that are really signed.
fn signed_bytes(payload_type: &str, payload: &[u8]) -> Vec<u8> {
    [format!("DSSEv1 {} {payload_type} {} ", payload_type.len(), payload.len()).as_bytes(), payload].concat()
}

pub(super) fn seal(payload: &[u8], keys: &[SigningKey]) -> String {
    let message = signed_bytes(PAYLOAD_TYPE, payload);
    let sign =
        |key: &SigningKey| Signature { keyid: key.public().id(), sig: BASE64.encode(&key.sign(&message)) };
    let envelope = Envelope {
        payload_type: PAYLOAD_TYPE.into(),
        payload: BASE64.encode(payload),
        signatures: keys.iter().map(sign).collect(),
    };
    serde_json::to_string(&envelope).expect("an envelope holds only strings") + "\n"
}

/// The payload, if one of `keys` signed it; otherwise the end of a sentence about the envelope.
pub(super) fn open(bytes: &[u8], keys: &[PublicKey]) -> Result<Vec<u8>, &'static str> {
    const MALFORMED: &str = "is not a DSSE envelope";
    let decode =
        |text: &str| BASE64.decode(text.as_bytes()).or_else(|_| BASE64URL.decode(text.as_bytes())).ok();
    let envelope: Envelope = serde_json::from_slice(bytes).map_err(|_| MALFORMED)?;
    let payload = decode(&envelope.payload).ok_or(MALFORMED)?;
    let message = signed_bytes(&envelope.payload_type, &payload);
    let mut signatures = envelope.signatures.iter().take(SIGNATURE_LIMIT).filter_map(|it| decode(&it.sig));
    if !signatures.any(|signature| keys.iter().any(|key| key.verifies(&message, &signature))) {
        return Err("was not signed with this key, or has changed since");
    }
    (envelope.payload_type == PAYLOAD_TYPE).then_some(payload).ok_or("holds no in-toto statement")
}
