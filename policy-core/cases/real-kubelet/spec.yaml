apiVersion: csr-approver/v1
nodes:
  worker-1: {names: [worker-1], ips: [10.96.1.15]}
client:
  renew: true
  bootstrap: {groups: ["system:bootstrappers:node:worker-1"]}
