apiVersion: csr-approver/v1
nodes:
  "n-*": {join: true}
client:
  bootstrap: {users: [joiner], rejoinAfter: 5m}
