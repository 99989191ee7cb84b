//! The only way to the guest's network: a CONNECT proxy, whose destinations are dialled from inside the guest.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread;

pub struct Relay {
    /// For `HTTPS_PROXY`.
    pub url: String,
    route: Route,
}

#[derive(Clone)]
struct Route {
    /// The port of the guest's `dial`.
    guest: u16,
    impostor: Arc<Mutex<Option<u16>>>,
}

impl Relay {
    /// It listens on this socket for the API server, and on loopback for others.
    pub(crate) fn start(socket: &Path, guest: u16) -> Self {
        let (unix, tcp) = (UnixListener::bind(socket).unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
        let route = Route { guest, impostor: Arc::default() };
        let relay = Self { url: format!("http://{}", tcp.local_addr().unwrap()), route: route.clone() };
        let same = route.clone();
        thread::spawn(move || route.serve(unix.incoming(), |caller| caller.shutdown(Shutdown::Both)));
        thread::spawn(move || same.serve(tcp.incoming(), |caller| caller.shutdown(Shutdown::Both)));
        relay
    }

    /// Meanwhile, new connections reach this port on loopback, as if its owner had taken the node's address.
    pub fn with_an_impostor<T>(&self, port: u16, work: impl FnOnce() -> T) -> T {
        *self.route.impostor.lock().unwrap() = Some(port);
        let result = work();
        *self.route.impostor.lock().unwrap() = None;
        result
    }
}

impl Route {
    fn serve<S>(&self, callers: impl Iterator<Item = io::Result<S>>, close: fn(&S) -> io::Result<()>)
    where
        S: Send + Sync + 'static,
        for<'a> &'a S: Read + Write,
    {
        for caller in callers.flatten() {
            let route = self.clone();
            thread::spawn(move || route.join(&caller, close));
        }
    }

    fn join<S: Sync>(&self, mut caller: &S, close: fn(&S) -> io::Result<()>) -> io::Result<()>
    where
        for<'a> &'a S: Read + Write,
    {
        let mut from_caller = BufReader::new(caller);
        let head: Vec<_> =
            from_caller.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let destination =
            head.first().and_then(|line| line.split(' ').nth(1)).ok_or(io::ErrorKind::InvalidData)?;
        let impostor = *self.impostor.lock().unwrap();
        let other = TcpStream::connect(("127.0.0.1", impostor.unwrap_or(self.guest)))?;
        if impostor.is_none() {
            writeln!(&other, "{destination}")?;
        }
        caller.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        thread::scope(|scope| {
            scope.spawn(|| (io::copy(&mut from_caller, &mut &other), other.shutdown(Shutdown::Both)));
            let _ = io::copy(&mut &other, &mut caller);
            close(caller)
        })
    }
}
