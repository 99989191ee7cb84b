//! Clients that hold on to a server of ours on loopback, for as long as they are kept.

use std::io::Write;
use std::net::TcpStream;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

#[derive(Clone, Copy, Debug)]
pub enum Crowd {
    /// They connect, and send nothing.
    Silent(usize),
    /// They send requests until the server takes no more, and read no answer.
    NeverReading(usize),
    /// They send all but the end of a 19 MiB body.
    Unfinished(usize),
}

impl Crowd {
    /// Calls `ask` again and again while it gathers, and once more when it is there.
    pub fn meanwhile<T>(self, address: &str, ca: &str, ask: impl Fn() -> T) -> Vec<T> {
        std::thread::scope(|scope| {
            let gathering = scope.spawn(|| self.gather(address, ca));
            let mut answers: Vec<_> = std::iter::from_fn(|| (!gathering.is_finished()).then(&ask)).collect();
            let _crowd = gathering.join().unwrap();
            answers.push(ask());
            answers
        })
    }
    pub fn gather(self, address: &str, ca: &str) -> Vec<TcpStream> {
        assert!(address.starts_with("127.0.0.1:"));
        let (count, bytes) = match self {
            Self::Silent(count) => return (0..count).map(|_| TcpStream::connect(address).unwrap()).collect(),
            Self::NeverReading(count) => (count, "GET /metrics HTTP/1.1\r\nhost: a\r\n\r\n".repeat(8000)),
            Self::Unfinished(count) => {
                let head =
                    format!("POST /validate HTTP/1.1\r\nhost: a\r\ncontent-length: {}\r\n\r\n", 19 << 20);
                (count, head + &" ".repeat((19 << 20) - 1))
            }
        };
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(ca.as_bytes()).unwrap()).unwrap();
        #[allow(deprecated, reason = "loopback needs no post-quantum key exchange")]
        let config = ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let config = config.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
        let (config, streams) = (Arc::new(config.with_no_client_auth()), Mutex::new(Vec::new()));
        crate::in_parallel(40, &vec![(); count], |()| {
            let stream = TcpStream::connect(address).unwrap();
            stream.set_write_timeout(Some(Duration::from_millis(500))).unwrap();
            let connection = ClientConnection::new(config.clone(), "127.0.0.1".try_into().unwrap()).unwrap();
            let mut tls = StreamOwned::new(connection, stream);
            // The server is free to hang up.
            let _ = tls.write_all(bytes.as_bytes()).and_then(|()| tls.flush());
            streams.lock().unwrap().push(tls.sock);
        });
        streams.into_inner().unwrap()
    }
}
