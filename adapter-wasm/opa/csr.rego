# The module's rules, for OPA itself.
package csr

# Within a query, OPA remembers what the module gave for each path, whatever the input was. So the
# module answers under a key that only this rule and this input have.
answer(rule) := json.unmarshal(result) if {
	text := json.marshal(input)
	key := concat(":", [rule, crypto.sha256(text)])
	result := data.csr.module[key] with input as {"rule": rule, "key": key, "input": text}
}

default allow := false

allow := answer("allow")

default violation := [{"msg": "csr-approver cannot judge this: there is no input, or no answer"}]

violation := answer("violation")

default verdict := {
	"name": "", "kind": null, "node": null, "decision": "reject",
	"reasons": [{"code": "malformed-request", "message": "there is no input, or no answer"}],
}

verdict := answer("verdict")

# An empty array would pass for approval of all.
default verdicts := [{
	"name": "", "kind": null, "node": null, "decision": "reject",
	"reasons": [{"code": "malformed-request", "message": "there is no input, or no answer"}],
}]

verdicts := answer("verdicts")
