apiVersion: csr-approver/v1
nodes:
  master-01: {names: [master-01], ips: [10.42.0.10]}
  new-1: {names: [new-1]}
banned: [master-01, up-1, linux-1, rogue]
client:
  bootstrap:
    users: [system:serviceaccount:openshift-machine-config-operator:node-bootstrapper]
