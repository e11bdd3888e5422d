//! Loads the probes and collects their events.
