apiVersion: v1
baseDomain: example.com
metadata: {name: lab}
platform:
  baremetal:
    apiVIPs: [10.0.0.5]
    ingressVIP: 10.0.0.6
    hosts:
      - name: worker-0
        bmc: {address: "ipmi://10.8.0.1", username: admin, password: not-to-be-echoed}
        networkConfig:
          interfaces: [{name: eth0, ipv4: {address: [{ip: 10.0.0.20, prefix-length: 24}]}}]
pullSecret: '{"auths": {"registry.example": {"auth": "not-to-be-echoed"}}}'
