//! Lets this machine's programs reach a port of the server's, as a browser must at the end of a sign-in.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Semaphore;

use crate::guard::Guard;
use crate::jail::Jail;

/// How often to look whether the server still listens.
const CHECK: Duration = Duration::from_millis(500);

/// Takes the same port on loopback alone, wherever the server listens, for as long as it does.
pub(super) fn forward(inside: SocketAddr, jail: &Arc<Jail>, guard: &Guard, room: &Arc<Semaphore>) {
    let loopback: [IpAddr; 2] = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
    let bind = |address| {
        let listener = std::net::TcpListener::bind((address, inside.port()))?;
        listener.set_nonblocking(true).and_then(|()| TcpListener::from_std(listener))
    };
    let outside = loopback.map(bind);
    if let Err(error) = &outside[0] {
        guard.log.say(&format!("cannot offer the server's port {} on this machine: {error}", inside.port()));
    }
    let host =
        if inside.ip().is_unspecified() { loopback[usize::from(inside.is_ipv6())] } else { inside.ip() };
    for listener in outside.into_iter().flatten() {
        let Ok(turn) = room.clone().try_acquire_owned() else { return };
        let accepting = accept(listener, (host, inside.port()).into(), jail.clone(), room.clone());
        tokio::spawn(async move { (accepting.await, turn) });
    }
}

async fn accept(listener: TcpListener, inside: SocketAddr, jail: Arc<Jail>, room: Arc<Semaphore>) {
    loop {
        let accepted = tokio::time::timeout(CHECK, listener.accept()).await;
        if !jail.is_listening_on(inside.port()) {
            return;
        }
        if let (Ok(Ok((visitor, _))), Ok(turn)) = (accepted, room.clone().try_acquire_owned()) {
            let joined = join(visitor, inside, jail.clone());
            tokio::spawn(async move { (joined.await, turn) });
        }
    }
}

async fn join(mut visitor: TcpStream, inside: SocketAddr, jail: Arc<Jail>) -> io::Result<()> {
    let socket = tokio::task::spawn_blocking(move || jail.socket(inside.is_ipv6())).await??;
    let mut server = TcpSocket::from_std_stream(socket.into()).connect(inside).await?;
    tokio::io::copy_bidirectional(&mut visitor, &mut server).await.map(drop)
}
