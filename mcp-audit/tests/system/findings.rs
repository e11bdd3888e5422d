//! Fixtures that misbehave, and their honest twins.
