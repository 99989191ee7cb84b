apiVersion: v1beta1
kind: AgentConfig
metadata: {name: lab}
rendezvousIP: 10.0.0.10
hosts:
  - hostname: Master-0
    interfaces: [{name: eth0, macAddress: "02:00:00:00:00:01"}]
    networkConfig:
      interfaces:
        - name: eth0
          ipv4: {enabled: true, address: [{ip: 10.0.0.10, prefix-length: 24}]}
          ipv6: {enabled: true, address: [{ip: "2001:0DB8::10", prefix-length: 64}]}
        - name: eth1
          ipv4: {enabled: false, address: [{ip: 10.9.9.9, prefix-length: 24}]}
      dns-resolver: {config: {server: [10.0.0.53]}}
      routes: {config: [{destination: 0.0.0.0/0, next-hop-address: 10.0.0.1}]}
  - hostname: 007
    networkConfig:
      interfaces: [{name: eth0, ipv4: {enabled: true, dhcp: true}}]
  - interfaces: [{name: eth0, macAddress: "02:00:00:00:00:03"}]
