# The Kubernetes API linter, for `make lint-api`. What is left out here could not be mended without breaking Go
# clients or stored objects, and is for the next API version.
version: "2"

linters:
  default: none
  enable: [kubeapilinter]
  settings:
    custom:
      kubeapilinter:
        type: module
        settings:
          # Besides its defaults. It has nobools too, but the switches are booleans already.
          linters:
            enable: [maxlength, statusoptional, statussubresource]
            disable:
              - nodurations # People write 10m and 720h, and CEL checks them.
              - nophase # A phase is for people, as in Cluster API. Programs have the conditions.
          lintersConfig:
            conditions: {usePatchStrategy: Forbid, useProtobuf: Forbid} # As for any CRD.
            optionalfields:
              pointers: {preference: WhenRequired}
  exclusions:
    rules:
      # To make or unmake a pointer changes a Go type, and a minimum in its place could refuse a stored object.
      - linters: [kubeapilinter]
        text: "(optional|required)fields: .*(be a pointer|pointer should be removed)"
      # A required field is written even if it is zero, and JSON that is hashed must stay as it is.
      - linters: [kubeapilinter]
        text: "requiredfields: .*omitempty tag|(optional|required)fields: .*omitzero tag"
      # Only the manager writes these. A bound could refuse what it has stored, or the write that ends an upgrade.
      - linters: [kubeapilinter]
        text: >-
          maxlength: field (\w+Status|(HookRun|MachineUpgrade|PinnedPolicy)Spec|CertificateWork|Chore|Component|Finding|Hop|HopForecast|KubeadmOptions|Stop|Timing)\.

issues:
  max-same-issues: 0
  max-issues-per-linter: 0
  uniq-by-line: false
