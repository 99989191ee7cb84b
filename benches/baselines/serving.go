// The serving check on Go's standard library, which is what other approvers run.
// Usage: go run serving.go CSR.pem [verify]. It prints the median nanoseconds for one verdict.
package main

import (
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"log"
	"net"
	"os"
	"slices"
	"strings"
	"time"
)

type entry struct {
	names []string
	ips   []net.IP
}

var (
	spec   = map[string]entry{"node-0": {[]string{"node-0", "node-0.os.example.com"}, []net.IP{net.IPv4(10, 0, 0, 0)}}}
	user   = "system:node:node-0"
	groups = []string{"system:nodes", "system:authenticated"}
	usages = []string{"digital signature", "server auth"}
)

func approves(text []byte, verify bool) bool {
	node, isNode := strings.CutPrefix(user, "system:node:")
	allowed, listed := spec[node]
	block, rest := pem.Decode(text)
	if !isNode || !listed || block == nil || len(rest) > 0 || block.Type != "CERTIFICATE REQUEST" {
		return false
	}
	csr, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil || (verify && csr.CheckSignature() != nil) {
		return false
	}
	_, strong := csr.PublicKey.(*ecdsa.PublicKey)
	if key, isRSA := csr.PublicKey.(*rsa.PublicKey); isRSA {
		strong = key.N.BitLen() >= 2048
	}
	ok := strong && csr.Subject.CommonName == user && slices.Equal(csr.Subject.Organization, []string{"system:nodes"}) &&
		slices.Contains(groups, "system:nodes") && slices.Contains(groups, "system:authenticated") &&
		len(usages) == 2 && slices.Contains(usages, "digital signature") && slices.Contains(usages, "server auth") &&
		len(csr.EmailAddresses)+len(csr.URIs) == 0 && len(csr.DNSNames)+len(csr.IPAddresses) > 0
	for _, name := range csr.DNSNames {
		ok = ok && slices.Contains(allowed.names, strings.ToLower(name))
	}
	for _, ip := range csr.IPAddresses {
		ok = ok && slices.ContainsFunc(allowed.ips, ip.Equal)
	}
	return ok
}

func main() {
	text, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	const rounds = 15
	verify, each := len(os.Args) > 2, int64(10000)
	if verify {
		each = 500
	}
	var times []int64
	for range rounds {
		start := time.Now()
		for range each {
			if !approves(text, verify) {
				log.Fatal("not approved")
			}
		}
		times = append(times, time.Since(start).Nanoseconds()/each)
	}
	slices.Sort(times)
	fmt.Println(times[rounds/2])
}
