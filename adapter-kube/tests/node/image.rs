//! The archive goes to a registry, by either of the manual's ways.

use std::net::{TcpListener, TcpStream};
use std::process::Command;

use serde_json::{Value, json};
use testbed::{Guest, Process, eventually, finish};

#[test]
fn skopeo_and_crane_push_it() {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let _registry = Process::start(Command::new("crane").args(["registry", "serve", "--address", &address]));
    eventually("the registry", || TcpStream::connect(&address).ok());
    let dir = tempfile::tempdir().unwrap();
    let script = format!(
        "skopeo --insecure-policy copy --quiet --dest-tls-verify=false oci-archive:$0 docker://{address}/by-skopeo:1
        tar xf $0 && crane push . {address}/by-crane:1 >&2
        crane config {address}/by-skopeo:1; echo; crane config {address}/by-crane:1"
    );
    let pushed = finish(
        Command::new("sh").args(["-ec", &script]).arg(Guest::built("image.tar")).current_dir(&dir),
        "",
    )
    .success();
    let configs: Vec<Value> =
        serde_json::Deserializer::from_str(&pushed.stdout).into_iter().map(Result::unwrap).collect();
    assert_eq!(configs[0], configs[1]);
    assert_eq!(json!([configs[0]["os"], configs[0]["config"]["User"]]), json!(["linux", "65532:65532"]));
}
