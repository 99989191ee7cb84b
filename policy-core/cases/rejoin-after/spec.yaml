apiVersion: csr-approver/v1
nodes:
  down-1: {join: false}
  new-1: {bootstrap: {rejoinAfter: 7d}}
  flapping-1: {}
  up-1: {}
client:
  bootstrap:
    users: [system:serviceaccount:openshift-machine-config-operator:node-bootstrapper]
    rejoinAfter: 48h
