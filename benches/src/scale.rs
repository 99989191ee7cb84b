//! Ten times the input.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::fleet;
use crate::measure::{Cost, Scratch, approver, cost, medians, row, ten_times, time};

pub fn run() {
    let scratch = Scratch::new();
    let texts = [5_000, 50_000].map(fleet::spec);

    let [old, new] = [0, 1].map(|n| {
        scratch.write(&format!("{n}.yaml"), format!("{}'w-*': {{ips: 10.0.0.0/8}}", fleet::spec(5_000 - n)))
    });
    let seconds = |args: &[&Path]| cost(Command::new(approver()).args(args)).seconds;
    let [diff, lint] = medians(
        5,
        [&|| seconds(&["diff".as_ref(), &old, &new]), &|| {
            seconds(&["lint".as_ref(), "--spec".as_ref(), &old])
        }],
    );
    row(
        "`diff` of two 5,000-node specs",
        &time(diff),
        &format!("`lint` of one: {}", time(lint)),
        "",
        "1 s",
        diff < 1.0,
    );

    let specs = [scratch.write("small.yaml", &texts[0]), scratch.write("large.yaml", &texts[1])];
    let list = |count: usize| {
        let items: Vec<_> = (0..count).map(|number| fleet::serving(number % 5_000).object()).collect();
        scratch.write(&format!("{count}.json"), json!({"kind": "List", "items": items}).to_string())
    };
    let (none, lists) = (list(0), [list(5_000), list(50_000)]);
    let command = |name: &str, spec: &Path, file: Option<&Path>| {
        let cost = cost(Command::new(approver()).args([name, "-o", "json", "--spec"]).arg(spec).args(file));
        assert!(cost.code == 0 || (name == "lint" && cost.code == 1), "{}", cost.log);
        cost
    };
    compare("Load 50,000 nodes (`check` of no CSRs)", 9, &|size| command("check", &specs[size], Some(&none)));
    for shape in ["pool-#-*", "*-#-*"] {
        let specs = [1, 10].map(|times| scratch.write(&format!("bans-{times}.yaml"), banning(shape, times)));
        let measure = format!("Load 15,000 patterns such as `{}` and 100,000 bans", shape.replace('#', "7"));
        ten_times(&measure, "a tenth of each", 9, &|size| command("check", &specs[size], Some(&none)));
    }
    compare("`lint` 50,000 nodes", 9, &|size| command("lint", &specs[size], None));
    let lint = |measure, spec: &dyn Fn(usize) -> String| {
        let specs = [5_000, 50_000].map(|count| scratch.write(&format!("lint-{count}.yaml"), spec(count)));
        compare(measure, 9, &|size| command("lint", &specs[size], None));
    };
    lint("`lint` 50,000 nodes and as many reserved CIDRs", &|count| {
        let reserved: Vec<_> = (0..count).map(|n| format!("11.{}.{}.0/24", n >> 8, n & 255)).collect();
        let nodes = fleet::spec(count).replace('\n', "\n  ");
        format!("apiVersion: csr-approver/v1\nreserved: {{ips: {reserved:?}}}\nnodes:\n  {nodes}")
    });
    lint("`lint` 50,000 aliases of an entry with 30 names", &|count| {
        let names: Vec<_> = (0..30).map(fleet::name).collect();
        (0..count).fold(format!("a: &a {{names: {names:?}}}\n"), |spec, n| spec + &format!("n{n}: *a\n"))
    });
    let diff = |measure, pair: &dyn Fn(usize) -> [String; 2]| {
        let files = [5_000, 50_000].map(|count| {
            let [old, new] = pair(count);
            [
                scratch.write(&format!("old-{count}.yaml"), old),
                scratch.write(&format!("new-{count}.yaml"), new),
            ]
        });
        compare(measure, 5, &|size| {
            let cost = cost(Command::new(approver()).arg("diff").args(&files[size]));
            assert_eq!(cost.code, 0, "{}", cost.log);
            cost
        });
    };
    diff("`diff` that removes 50,000 nodes beside 10 patterns", &|count| {
        [joining(count, 10, 1), joining(0, 10, 1)]
    });
    diff("`diff` of 50,000 nodes that share 200 credentials", &|count| {
        [(); 2].map(|()| joining(count, 0, count / 250))
    });
    diff("`diff` of 50,000 objects beside the spec", &|count| {
        let spec = "kind: ConfigMap\nmetadata: {name: ours}\ndata: {spec.yaml: 'a: {}'}\n";
        let object =
            |n, label| format!("---\nkind: Service\nmetadata: {{name: s{n}, labels: {{v: {label}}}}}\n");
        ["one", "two"]
            .map(|label| spec.to_owned() + &(0..count).map(|n| object(n, label)).collect::<String>())
    });
    compare("`check` 50,000 CSRs", 3, &|size| command("check", &specs[0], Some(&lists[size])));
    import(&scratch);
}

fn import(scratch: &Scratch) {
    let list = |name: &str, count, item: &dyn Fn(usize) -> Value| {
        scratch.write(
            name,
            json!({"kind": "List", "items": (0..count).map(item).collect::<Vec<_>>()}).to_string(),
        )
    };
    let node = |n| testkit::node(&fleet::name(n), "True", &[&fleet::name(n), &fleet::ip(n)]);
    let machine = |n| {
        let status =
            json!({"nodeRef": {"name": fleet::name(n)}, "addresses": node(n)["status"]["addresses"]});
        json!({"kind": "Machine", "metadata": {"name": format!("machine-{n}")}, "spec": {"clusterName": "lab"}, "status": status})
    };
    let (nodes, machines) =
        (list("nodes", 5_000, &node), [list("few", 5_000, &machine), list("many", 50_000, &machine)]);
    let run = |file: &Path| {
        let cost = cost(Command::new(approver()).arg("import").arg(file));
        assert_eq!(cost.code, 0, "{}", cost.log);
        cost
    };
    let [ours, theirs] = medians(9, [&|| run(&machines[0]).seconds, &|| run(&nodes).seconds]);
    let (baseline, ratio) = (format!("5,000 Nodes: {}", time(theirs)), ours / theirs);
    row("`import` 5,000 Machines", &time(ours), &baseline, &format!("{ratio:.2}×"), "about 1×", ratio < 1.25);
    compare("`import` 50,000 Machines", 9, &|size| run(&machines[size]));
    let patched = |n| {
        let patch = format!("machine: {{network: {{interfaces: [{{addresses: [{}/8]}}]}}}}", fleet::ip(n));
        format!("  - {{hostname: {}, patches: ['{patch}']}}\n", fleet::name(n))
    };
    let talconfigs = [5_000, 50_000].map(|count| {
        scratch.write(
            &format!("talos-{count}"),
            format!("clusterName: lab\nnodes:\n{}", (0..count).map(patched).collect::<String>()),
        )
    });
    compare("`import` 50,000 Talos nodes with a patch each", 5, &|size| run(&talconfigs[size]));
}

/// No pattern matches a ban, so each ban has to rule all of them out.
fn banning(shape: &str, times: usize) -> String {
    let pools = (0..1_500 * times).map(|n| format!("  '{}': {{}}\n", shape.replace('#', &n.to_string())));
    let bans = (0..10_000 * times).map(|n| format!("  - pool-{n}x-1\n"));
    format!(
        "apiVersion: csr-approver/v1\nnodes:\n{}banned:\n{}",
        String::from_iter(pools),
        String::from_iter(bans)
    )
}

fn joining(nodes: usize, pools: usize, credentials: usize) -> String {
    let users: Vec<_> = (0..credentials).map(|n| format!("system:serviceaccount:j{n}:{{node}}")).collect();
    let pool = |n: usize| {
        format!(
            "'r{n}-*': {{names: ['{{node}}', '{{host}}.r{n}.lab'], ips: 10.{}.{}.0/24, join: true}}\n",
            100 + (n >> 8),
            n & 255
        )
    };
    let entries = (fleet::spec(nodes) + &(0..pools).map(pool).collect::<String>()).replace('\n', "\n  ");
    format!("apiVersion: csr-approver/v1\nclient: {{bootstrap: {{users: {users:?}}}}}\nnodes:\n  {entries}")
}

/// `run` takes 0 for 5,000 and 1 for 50,000.
fn compare(measure: &str, rounds: usize, run: &dyn Fn(usize) -> Cost) {
    ten_times(measure, "5,000", rounds, run);
}
