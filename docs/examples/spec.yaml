apiVersion: csr-approver/v1
nodes:
  master-01:
    names: [master-01, master-01.os.example.com]
    ips: [10.42.0.10]
  worker-07:
    names: [worker-07]
    ips: [10.42.1.7]
client:
  bootstrap:
    users: [system:serviceaccount:openshift-machine-config-operator:node-bootstrapper]
