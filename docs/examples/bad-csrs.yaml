apiVersion: v1
kind: List
items:
  - apiVersion: certificates.k8s.io/v1
    kind: CertificateSigningRequest
    metadata: {name: csr-x7k2p}
    spec:
      signerName: kubernetes.io/kubelet-serving
      username: system:node:worker-07
      groups: [system:nodes, system:authenticated]
      usages: [digital signature, server auth]
      request: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlJQkhqQ0J4Z0lCQURBM01SVXdFd1lEVlFRS0RBeHplWE4wWlcwNmJtOWtaWE14SGpBY0JnTlZCQU1NRlhONQpjM1JsYlRwdWIyUmxPbmR2Y210bGNpMHdOekJaTUJNR0J5cUdTTTQ5QWdFR0NDcUdTTTQ5QXdFSEEwSUFCS0R6ClhUV0RXbE9kNjJON0I2V2IwOVRVU2hwb0ZoQkxTVGp0Z3pPUWZWTDh2blJvSjFVcDR0RVhtKzdiV0psQkh5dEYKaXMzUnRQRUttUzNiNHVqL0krbWdMVEFyQmdrcWhraUc5dzBCQ1E0eEhqQWNNQm9HQTFVZEVRUVRNQkdDQ1hkdgpjbXRsY2kwd040Y0VDaW9CVFRBS0JnZ3Foa2pPUFFRREFnTkhBREJFQWlCVnFHWHlDeTI1bjRlWmJUSHFOL1VuCmJiZFN2bHdYemdhNWFHMVJBU0h2QVFJZ1piRFhZMXJxczhFYkYyR1VMZ1lQNnZoemY1U1p1bGJjbDhnaEEyRHAKRkhrPQotLS0tLUVORCBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0K
