group: csr-approver.internal
scope: Cluster
names: {kind: NodeRecord, listKind: NodeRecordList, plural: noderecords, singular: noderecord}
versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
      - {name: Last expiry, type: string, jsonPath: .spec.lastExpiry}
      - {name: Left out, type: integer, jsonPath: .spec.leftOut.count}
    schema:
      openAPIV3Schema:
        description: The certificates of one node from the last 400 days, and any older one that is valid, whoever approved them. Read these with `csr-approver certificates`.
        type: object
        required: [spec]
        properties:
          spec:
            description: The record.
            type: object
            required: [format, node, lastExpiry, certificates]
            properties:
              format: {type: integer, description: The version of this record's format. A release leaves a later format alone.}
              node: {type: string, description: "The node's name. If no object can have that name, the record is named by its digest."}
              lastExpiry: {type: string, format: date-time, description: When the last of the node's certificates expires.}
              certificates:
                description: "The 48 certificates of each kind that expire last, or 144 for the agents."
                type: array
                items:
                  description: One certificate.
                  type: object
                  required: [notAfter, issuer, serial, notBefore, keySha256, sans, requester, csr, uid]
                  properties:
                    kind: {type: string, description: "The kind of request: serving, renewal, bootstrap or agent. It is absent for any other."}
                    notAfter: {type: string, format: date-time, description: When it expires.}
                    issuer: {type: string, description: "The CA's name, and the id of its key."}
                    serial: {type: string, description: "The serial number in lower-case hex, with no leading zeros."}
                    notBefore: {type: string, format: date-time, description: When it becomes valid.}
                    keySha256: {type: string, description: "SHA-256 of its public key, as a DER SubjectPublicKeyInfo."}
                    sans: {type: string, description: "Its names and addresses with commas between, cut at 2,000 bytes."}
                    requester: {type: string, description: The user who filed the CSR.}
                    csr: {type: string, description: The CSR's name.}
                    uid: {type: string, description: The CSR's uid.}
                    approvedBy: {type: string, description: "The reason of the CSR's Approved condition, cut at 100 bytes."}
                    specSha256: {type: string, description: "If csr-approver approved it, the first 12 digits of the spec's SHA-256."}
                    agent: {type: string, description: "For an agent's certificate: ovn, multus or wicd."}
              leftOut:
                description: The certificates that did not fit. None of them expires after those that were kept.
                type: object
                required: [count, until, digests]
                properties:
                  count: {type: integer, description: "How many there are. From 256 on, this is an estimate."}
                  until: {type: string, format: date-time, description: When the last of them expires.}
                  digests:
                    description: The lowest of their digests, by which none is counted twice.
                    type: array
                    items: {type: integer, format: int64, description: The first four bytes of a SHA-256.}
