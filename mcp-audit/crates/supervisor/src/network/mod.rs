//! A sandbox's network namespace, in which every address is local and leads to the gateway's sockets.

mod namespace;
mod sockets;
mod wiring;

pub use self::namespace::{make_everything_local, new_namespace, tcp_socket_in};
pub use self::wiring::{Loopback, Wiring, WiringError};

pub(crate) use namespace::bring_up;
