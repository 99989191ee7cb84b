// What the two example buttons fill in.

/** A request with a name and an address that the spec does not allow. */
export const serving = {
  spec: `master-01:
  names: [master-01.os.example.com]
  ips: [10.42.0.11]

worker-07:
  names: [worker-07]
  ips: [10.42.1.7]
`,
  csr: `-----BEGIN CERTIFICATE REQUEST-----
MIIBHzCBxgIBADA3MRUwEwYDVQQKDAxzeXN0ZW06bm9kZXMxHjAcBgNVBAMMFXN5
c3RlbTpub2RlOm1hc3Rlci0wMTBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABEyn
9uNAqwOp2axFRsq+kM0T1UGQSWpCUq1FuKuWgfQHCD2LL52pY2Y9gdt02B54ZDoU
sNECsiwOW0sU48wpqFmgLTArBgkqhkiG9w0BCQ4xHjAcMBoGA1UdEQQTMBGCCW1h
c3Rlci0wMYcECioACjAKBggqhkjOPQQDAgNIADBFAiEAoTYLO591QIsxzoheI73T
W+7gYrqGz/xuDmYjsfTl9RYCIDVyO5Y0Ay7AQw+xNkQ/QS3zUTabuN9T9KxV7rHZ
ECw5
-----END CERTIFICATE REQUEST-----
`,
  nodes: "",
};

/** The full form, and a machine that joins with a token of its own. */
export const joining = {
  spec: `apiVersion: csr-approver/v1
nodes:
  worker-1:
    names: [worker-1]
    ips: [10.42.1.1]
client:
  bootstrap:
    groups: ["system:bootstrappers:node:{host}"]
`,
  csr: `kind: CertificateSigningRequest
metadata: {name: csr-q8k44}
spec:
  signerName: kubernetes.io/kube-apiserver-client-kubelet
  username: system:bootstrap:abcdef
  # Try another machine's token here.
  groups: [system:bootstrappers:node:worker-1]
  usages: [digital signature, client auth]
  request: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlId01JR1lBZ0VBTURZeEZUQVRCZ05WQkFvVERITjVjM1JsYlRwdWIyUmxjekVkTUJzR0ExVUVBeE1VYzNsegpkR1Z0T201dlpHVTZkMjl5YTJWeUxURXdXVEFUQmdjcWhrak9QUUlCQmdncWhrak9QUU1CQndOQ0FBUkd1T1dSCjE1NnZXaDl3bzNlMlB3cERtMmJwZ1dLSXk5WWk2Ukl0YjZuMVdBd1JSdjgzb1NjdEN1M3lLbnUrNTBlaXlJVUsKZWt5NVpDaUZLMmNIK2FzYm9BQXdDZ1lJS29aSXpqMEVBd0lEUndBd1JBSWdHd3d2YnVWUW9EY08zeEN2TlpBZgpxckgxQzAxL0wyWkJhUEsvaGlhTCtDWUNJRnlQN1h3YlR2L2VJYmtKWEpDdk9qZU9BTzZwWGtDTUdTQ2VjYVB4Cmc5eHUKLS0tLS1FTkQgQ0VSVElGSUNBVEUgUkVRVUVTVC0tLS0tCg==
`,
  nodes: `kind: List
items:
  # Try worker-1 here, which is the name that is asked for.
  - kind: Node
    metadata: {name: master-01}
    status: {conditions: [{type: Ready, status: "True"}]}
`,
};
