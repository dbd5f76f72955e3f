---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: upgradepolicies.inplace.cluster.x-k8s.io
spec:
  group: inplace.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: UpgradePolicy
    listKind: UpgradePolicyList
    plural: upgradepolicies
    singular: upgradepolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.access.ssh.user
      name: SSH user
      type: string
    - jsonPath: .spec.source.url
      name: Source
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          UpgradePolicy says how the Clusters of its namespace are upgraded.
          Whoever can write one has root on those Clusters' nodes, since it chooses the binaries that they run.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: UpgradePolicySpec is how to upgrade.
            properties:
              access:
                description: access is how nodes are reached.
                properties:
                  ssh:
                    description: ssh reaches each node at the address in its Machine's
                      status, on port 22.
                    properties:
                      hostKeys:
                        description: |-
                          hostKeys lists the keys that nodes must show. With it, a node that is not listed is not contacted.
                          Without it, each Machine's key is pinned at first contact.
                        items:
                          description: HostKey is a public key of one node's SSH server.
                          properties:
                            address:
                              description: address is the node's address, as its Machine's
                                status gives it.
                              maxLength: 256
                              minLength: 1
                              type: string
                            publicKey:
                              description: publicKey is the content of a file such
                                as /etc/ssh/ssh_host_ed25519_key.pub.
                              maxLength: 4096
                              minLength: 1
                              type: string
                          required:
                          - address
                          - publicKey
                          type: object
                        maxItems: 10000
                        type: array
                        x-kubernetes-list-type: atomic
                      secretName:
                        description: |-
                          secretName names a Secret in the Cluster's namespace that holds a private key as ssh-privatekey and has
                          the label inplace.cluster.x-k8s.io/credentials=true.
                        maxLength: 253
                        minLength: 1
                        type: string
                      user:
                        description: user is the user to log in as.
                        maxLength: 256
                        minLength: 1
                        type: string
                    required:
                    - secretName
                    - user
                    type: object
                type: object
              clusterSelector:
                description: clusterSelector chooses Clusters by their labels. Without
                  it, the policy selects every Cluster of its namespace.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              source:
                description: source is where nodes download binaries from.
                properties:
                  url:
                    description: |-
                      url is the base of <version>/bin/linux/<arch>/<name> and of <name>.sha256 beside it.
                      The default is https://dl.k8s.io/release.
                    maxLength: 2048
                    type: string
                    x-kubernetes-validations:
                    - message: must be an http or https URL without credentials, query
                        or fragment
                      rule: self.matches('^https?://[^/@?#[:space:]]+(/[^?#[:space:]]*)?$')
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources: {}
