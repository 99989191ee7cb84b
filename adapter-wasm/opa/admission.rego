# Makes OPA an admission webhook. The API server posts to /v0/data/csr/admission/review.
package csr.admission

now := time.format([time.now_ns(), "UTC"])

messages := [violation.msg | some violation in violations] if {
	violations := data.csr.violation with input as {"review": input.request, "now": now}
}

review := {
	"apiVersion": "admission.k8s.io/v1",
	"kind": "AdmissionReview",
	"response": object.union({"uid": input.request.uid}, answer),
}

answer := {"allowed": true} if {
	messages == []
} else := {"allowed": false, "status": {"code": 403, "message": concat(" | ", messages)}}
