//! It connects where kubectl does, or says in one line what to do. Everything here is on loopback.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use serde_json::{Value, json};
use testbed::{ControlPlane, Outcome, Process, finish};

use crate::{BIN, PLAIN, run};

/// A SOCKS5 server that leads to the API server, whatever it is asked for.
fn socks(plane: &ControlPlane) -> String {
    let (listener, server) = (TcpListener::bind("127.0.0.1:0").unwrap(), plane.url.replace("https://", ""));
    let url = format!("socks5://{}", listener.local_addr().unwrap());
    let relay = move |mut client: TcpStream| {
        for answer in [&[5, 0][..], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]] {
            let _asked = client.read(&mut [0; 300])?;
            client.write_all(answer)?;
        }
        let (mut server, mut from_client) = (TcpStream::connect(&server)?, client.try_clone()?);
        let mut to_server = server.try_clone()?;
        thread::spawn(move || io::copy(&mut from_client, &mut to_server));
        thread::spawn(move || io::copy(&mut server, &mut client));
        io::Result::Ok(())
    };
    thread::spawn(move || listener.incoming().flatten().try_for_each(relay));
    url
}

#[test]
fn it_connects_as_kubectl_does_or_names_a_workaround() {
    let plane = ControlPlane::start();
    plane.write("spec.yaml", PLAIN);
    let sh = |script: &str| finish(plane.command("sh", "-ec").arg(script), "").success().stdout;
    let admin = json!({"client-certificate": "../admin.crt", "client-key": "../admin.key"});
    let attempt = |changes: Value, user: &Value, env: &[(&str, &str)]| -> Outcome {
        let mut cluster = json!({"server": plane.url, "certificate-authority": "../ca.crt"});
        cluster.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        plane.write_kubeconfig("it", cluster, user.clone());
        finish(
            plane
                .command(BIN, "doctor --spec spec.yaml -o json --kubeconfig it/kubeconfig")
                .envs(env.iter().copied()),
            "",
        )
    };
    let connects = |outcome: Outcome| assert!(outcome.exits(1).stdout.contains("Nodes compared"));
    let fails =
        |outcome: Outcome, words: &str| assert_eq!(outcome.exits(2).logs(words).stderr.lines().count(), 1);

    let wrapped =
        json!({"client-certificate-data": sh("base64 admin.crt"), "client-key-data": sh("base64 admin.key")});
    connects(attempt(json!({"certificate-authority-data": sh("base64 ca.crt")}), &wrapped, &[]));
    // Port 1 of loopback refuses, so only the proxy can have got these through.
    connects(attempt(
        json!({"server": "https://127.0.0.1:1", "proxy-url": socks(&plane)}),
        &admin,
        &[("NO_PROXY", "127.0.0.1")],
    ));
    let refusing = ("HTTPS_PROXY", "http://user:secret@127.0.0.1:1");
    connects(attempt(json!({}), &admin, &[refusing, ("NO_PROXY", "")]));
    fails(
        attempt(json!({}), &admin, &[refusing, ("NO_PROXY", ",127.0.0.1")]),
        "NO_PROXY has an item that is empty",
    );
    fails(attempt(json!({"proxy-url": refusing.1}), &admin, &[]), "through the proxy 127.0.0.1:1");

    fails(
        attempt(json!({"server": plane.url.replace("https://", "")}), &admin, &[]),
        "needs https:// in front",
    );
    fails(attempt(json!({"certificate-authority": "../server.crt"}), &admin, &[]), "must hold the issuer");
    let old = json!({"client-certificate": concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cluster/version-1.crt"), "client-key": "../admin.key"});
    fails(attempt(json!({}), &old, &[]), "X.509 v1");
    let config = json!({"client-id": "a", "refresh-token": "b", "idp-issuer-url": plane.url, "id-token": "e30.eyJleHAiOjEwMDB9.c2ln"});
    fails(
        attempt(json!({}), &json!({"auth-provider": {"name": "oidc", "config": config}}), &[]),
        "any kubectl command renews it",
    );
    let plugin = |command: &str| json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": command, "interactiveMode": "Never"}});
    fails(attempt(json!({}), &plugin("no-such-plugin"), &[]), "the exec plugin no-such-plugin");

    // A plugin whose token is refused is not run again for each refusal.
    let answer = json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "refused"}});
    let script = plane.write("plugin", &format!("#!/bin/sh\necho >>runs\necho '{answer}'"));
    sh("chmod +x plugin");
    fails(attempt(json!({}), &plugin(script.to_str().unwrap()), &[]), "401");
    let at_one_start = plane.read("runs").len();
    let controller = Process::start(&mut plane.command(
        BIN,
        "run --watch --spec spec.yaml --kubeconfig it/kubeconfig --metrics-listen 127.0.0.1:0",
    ));
    testbed::eventually("many refusals", || (controller.metric("api_errors_total")? > 15.0).then_some(()));
    assert_eq!(plane.read("runs").len(), 2 * at_one_start);
}

/// A list may take a minute, so here it is always the handshake whose time is up.
#[test]
fn a_handshake_that_is_never_answered_is_named() {
    let plane = ControlPlane::start();
    plane.write("spec.yaml", PLAIN);
    plane.signal("kube-apiserver", "STOP");
    run(&plane, "run --spec spec.yaml")
        .exits(1)
        .logs("cannot list certificatesigningrequests: the API server did not answer");
}

#[test]
fn it_names_itself_and_its_version() {
    let plane = ControlPlane::start();
    plane.write("spec.yaml", PLAIN);
    let proxy = testbed::Proxy::start(&plane, |_| None);
    run(&plane, "run --spec spec.yaml --kubeconfig proxy/kubeconfig").success();
    let mut agents = proxy.user_agents();
    agents.dedup();
    assert_eq!(agents, [concat!("csr-approver/", env!("CARGO_PKG_VERSION"))]);
}
