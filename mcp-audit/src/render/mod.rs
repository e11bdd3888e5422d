//! Manifests as text for a person.
