//! The sandbox's whole network.
