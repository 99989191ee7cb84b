apiVersion: csr-approver/v1
nodes:
  worker-4: {}
  db: {bootstrap: {users: ["system:bootstrap:a1b2c3"]}}
  "n-*": {join: true, bootstrap: {groups: ["system:bootstrappers:kubeadm:default-node-token"]}}
client:
  bootstrap: {groups: ["system:bootstrappers:node:{host}"]}
