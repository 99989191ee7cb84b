# The serving check in Rego. The input is a CSR object, and data.spec a plain spec.
package baseline

default allow := false

allow if {
	input.spec.signerName == "kubernetes.io/kubelet-serving"
	not input.status.conditions
	startswith(input.spec.username, "system:node:")
	entry := data.spec[trim_prefix(input.spec.username, "system:node:")]
	"system:nodes" in input.spec.groups
	"system:authenticated" in input.spec.groups
	{usage | some usage in input.spec.usages} - {"key encipherment"} == {"digital signature", "server auth"}

	csr := crypto.x509.parse_certificate_request(input.spec.request)
	csr.Subject.CommonName == input.spec.username
	csr.Subject.Organization == ["system:nodes"]
	csr.EmailAddresses == null
	csr.URIs == null
	names := {lower(name) | some name in csr.DNSNames}
	ips := {ip | some ip in csr.IPAddresses}
	count(names | ips) > 0
	every name in names { name in entry.names }
	every ip in ips { ip in entry.ips }
}
