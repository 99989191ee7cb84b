apiVersion: v1
kind: List
items:
  - apiVersion: certificates.k8s.io/v1
    kind: CertificateSigningRequest
    metadata: {name: csr-4wq8d}
    spec:
      signerName: kubernetes.io/kubelet-serving
      username: system:node:master-01
      groups: [system:nodes, system:authenticated]
      usages: [digital signature, server auth]
      request: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlJQklEQ0J4Z0lCQURBM01SVXdFd1lEVlFRS0RBeHplWE4wWlcwNmJtOWtaWE14SGpBY0JnTlZCQU1NRlhONQpjM1JsYlRwdWIyUmxPbTFoYzNSbGNpMHdNVEJaTUJNR0J5cUdTTTQ5QWdFR0NDcUdTTTQ5QXdFSEEwSUFCRjd0CjhKMExwZHhnbW1HTmt3TFNOQzBhTklsaldoVTF6aGVUNlM2eERNUkdRekdsZTIwRFFsSmhodzJCQXA3SitOdEcKTi9FMEJSU1FET1pPRzU5aG1hR2dMVEFyQmdrcWhraUc5dzBCQ1E0eEhqQWNNQm9HQTFVZEVRUVRNQkdDQ1cxaApjM1JsY2kwd01ZY0VDaW9BQ2pBS0JnZ3Foa2pPUFFRREFnTkpBREJHQWlFQWw2SzBYaHZ3bXBkRm0wbU1pSGFPCmllc0FBVmNZZVBha3RHeWdaSU16Z1gwQ0lRRG5DcFA4b0ozU2J0eHh5cDR1Zk5mVC9sNjBhd3pQR1VmdCtGWTIKYVpGYkZBPT0KLS0tLS1FTkQgQ0VSVElGSUNBVEUgUkVRVUVTVC0tLS0tCg==
  - apiVersion: certificates.k8s.io/v1
    kind: CertificateSigningRequest
    metadata: {name: csr-9zt5m}
    spec:
      signerName: kubernetes.io/kube-apiserver-client-kubelet
      username: system:serviceaccount:openshift-machine-config-operator:node-bootstrapper
      groups: [system:serviceaccounts, system:authenticated]
      usages: [digital signature, client auth]
      request: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlIeU1JR1pBZ0VBTURjeEZUQVRCZ05WQkFvTURITjVjM1JsYlRwdWIyUmxjekVlTUJ3R0ExVUVBd3dWYzNsegpkR1Z0T201dlpHVTZkMjl5YTJWeUxUQTNNRmt3RXdZSEtvWkl6ajBDQVFZSUtvWkl6ajBEQVFjRFFnQUVDZXh5CjVqcDAwczdKVFJyaXNXUzZBL2NrRnBnWFowTEUrK2l5Y1c4dW9ydm1NWmY1WHZiYVI2ZEE1V1FoSlVCSG5wbXoKMzdrdXZzT05GK1I1WTcrb0Y2QUFNQW9HQ0NxR1NNNDlCQU1DQTBnQU1FVUNJRTZ5MHBicmVIT1h1dDg1OE9SeQpSNmFQZW5YYmxXWm1DamhVd2kvbmxocEFBaUVBb1dlWTlwK0ZsaU1UN1d3VXVGYkE3TE1iT2JFM2k1bWhNbGVJCjB1RXMxcEE9Ci0tLS0tRU5EIENFUlRJRklDQVRFIFJFUVVFU1QtLS0tLQo=
