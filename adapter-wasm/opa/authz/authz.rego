# Whoever can write OPA's data decides the verdicts. Without the token, one can only ask for a review.
package system.authz

default allow := false

allow if {
	input.method == "POST"
	input.path == ["v0", "data", "csr", "admission", "review"]
}

allow if {
	input.method == "GET"
	input.path == ["health"]
}

allow if {
	token := opa.runtime().env.OPA_TOKEN
	token != ""
	crypto.hmac.equal(input.identity, token)
}
