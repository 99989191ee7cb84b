//! A controller with nothing to do: the calls that it makes, and how soon it approves a lone CSR.

use std::thread::sleep;
use std::time::{Duration, Instant};

use testbed::{CSRS, ControlPlane, Process, Proxy};

use crate::cluster::{report_latency, time_one};
use crate::fleet;
use crate::install::{install, start};
use crate::measure::{approver, row};

/// A control plane gives one sample a minute, so several take turns.
const PLANES: u32 = 6;
const MINUTES: u32 = 6;
const MINUTE: Duration = Duration::from_secs(60);

pub fn run() {
    let installed = || {
        let plane = ControlPlane::start_with(&[]);
        install(&plane, &(fleet::spec_with_joins(10) + "\nbanned: [stolen]"), "");
        plane
    };
    let planes: Vec<_> = (0..PLANES).map(|_| installed()).collect();
    let controllers: Vec<_> = planes.iter().map(start).collect();
    let mut watches: Vec<_> = planes.iter().map(|plane| plane.api.watch(CSRS)).collect();

    let counted = installed();
    let proxy = Proxy::start(&counted, |_| None);
    let args = "run --watch --spec-configmap csr-approver --kubeconfig proxy/kubeconfig --metrics-listen 127.0.0.1:0";
    let idle = Process::start(&mut counted.command(&approver(), args));
    controllers.iter().chain([&idle]).for_each(Process::wait_until_ready);
    sleep(MINUTE);

    let (start, mut samples, mut calls) = (Instant::now(), Vec::new(), vec![proxy.count("")]);
    for minute in 0..MINUTES {
        for (turn, (plane, events)) in (1..).zip(planes.iter().zip(&mut watches)) {
            // A kubelet's connection is open already.
            plane.api.get("/version");
            samples.push(time_one(plane, events, &fleet::serving(minute as usize)));
            sleep(
                (start + MINUTE * minute + MINUTE / PLANES * turn).saturating_duration_since(Instant::now()),
            );
        }
        calls.push(proxy.count(""));
    }
    report_latency(
        &format!("The same for a lone CSR after a quiet minute, worst of {}", samples.len()),
        &samples,
    );

    let mean = (calls[calls.len() - 1] - calls[0]) as f64 / f64::from(MINUTES);
    let most = calls.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap();
    let result = format!("{most} in the busiest of {MINUTES} minutes");
    row(
        "Calls of an idle controller, with bans and joins",
        &format!("{mean:.1} a minute"),
        "",
        &result,
        "under 20",
        mean < 20.0,
    );
}
