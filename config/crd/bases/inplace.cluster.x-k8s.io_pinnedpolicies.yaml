---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  labels:
    clusterctl.cluster.x-k8s.io: ""
  name: pinnedpolicies.inplace.cluster.x-k8s.io
spec:
  group: inplace.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: PinnedPolicy
    listKind: PinnedPolicyList
    plural: pinnedpolicies
    singular: pinnedpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.policy
      name: Policy
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          PinnedPolicy is what the ClusterUpgrade of the same name keeps of its UpgradePolicy from its start on. Deleting
          it makes that upgrade take up the policy as it is now. Only the manager writes it: it holds scripts that run as root.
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
            description: spec has copies of an UpgradePolicy's fields.
            properties:
              certificates:
                description: certificates is its certificates.
                properties:
                  apiServerSANs:
                    description: |-
                      apiServerSANs are names that the API servers' certificates have, besides those that the KubeadmControlPlane
                      had already. One that is taken out of this list is taken out of the certificates.
                    items:
                      description: SAN is a DNS name, which may begin with "*.", or
                        an IP address.
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: must be an IP address, or a DNS name in lower case
                        rule: self.matches(':|^[0-9.]+$') || self.matches('^([*][.])?([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?[.])*[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')
                      - message: must be an IP address, or a DNS name in lower case
                        rule: '!self.matches(''^[0-9.]+$'') || (self + ''.'').matches(''^((25[0-5]|(2[0-4]|1[0-9]|[1-9])?[0-9])[.]){4}$'')'
                      - message: must be an IP address, or a DNS name in lower case
                        rule: '!self.contains('':'') || (self.matches(''^([0-9a-fA-F]{0,4}:){2,8}([0-9a-fA-F]{0,4}|[0-9]+([.][0-9]+){3})$'')
                          && !self.matches('':::|::.*::''))'
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: set
                  renewBefore:
                    description: renewBefore is how long before its expiry a certificate
                      is renewed. The default is 720h, which is 30 days.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 24h to 7200h, such as 720h
                      rule: self.matches('^([0-9]{1,6}[hms])+$') && duration(self)
                        >= duration('24h') && duration(self) <= duration('7200h')
                type: object
              controlPlaneApproval:
                description: controlPlaneApproval is its controlPlane.approval.
                enum:
                - Automatic
                - Manual
                type: string
              drain:
                description: drain is its drain.
                properties:
                  emptyDirPods:
                    description: |-
                      emptyDirPods is what happens to a pod with an emptyDir volume, whose data an eviction loses: Evict, the
                      default, Keep or Block.
                    enum:
                    - Evict
                    - Keep
                    - Block
                    type: string
                  onTimeout:
                    description: onTimeout is Fail, the default, or Delete, which
                      bypasses PodDisruptionBudgets.
                    enum:
                    - Fail
                    - Delete
                    type: string
                  timeout:
                    description: timeout is how long a drain may take. The default
                      is 10m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1s to 168h, such as 10m
                      rule: self.matches('^([0-9]{1,6}[hms])+$') && duration(self)
                        >= duration('1s') && duration(self) <= duration('168h')
                  unmanagedPods:
                    description: |-
                      unmanagedPods is what happens to a pod without a controller, which nothing recreates after an eviction: Evict,
                      the default, Keep or Block.
                    enum:
                    - Evict
                    - Keep
                    - Block
                    type: string
                  when:
                    description: when is Auto, the default, Always or Never.
                    enum:
                    - Auto
                    - Always
                    - Never
                    type: string
                type: object
              hooks:
                description: hooks are its hooks.
                items:
                  description: Hook is something that runs at one point of every upgrade.
                    It may run more than once, until its success is recorded.
                  properties:
                    failurePolicy:
                      description: failurePolicy is Fail, the default, or Ignore.
                      enum:
                      - Fail
                      - Ignore
                      type: string
                    job:
                      description: job runs in the workload cluster.
                      properties:
                        args:
                          description: args are its arguments. As in any pod, $(NAME)
                            here and in command stands for a variable.
                          items:
                            maxLength: 16384
                            type: string
                          maxItems: 64
                          type: array
                          x-kubernetes-list-type: atomic
                        command:
                          description: command replaces the image's entrypoint.
                          items:
                            maxLength: 16384
                            type: string
                          maxItems: 16
                          type: array
                          x-kubernetes-list-type: atomic
                        env:
                          description: env is added to the INPLACE_ variables.
                          items:
                            description: HookVariable is an environment variable.
                            properties:
                              name:
                                description: name must not start with INPLACE_.
                                maxLength: 128
                                pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                                type: string
                                x-kubernetes-validations:
                                - message: names that start with INPLACE_ are reserved
                                  rule: '!self.startsWith(''INPLACE_'')'
                              value:
                                description: value is its value.
                                maxLength: 4096
                                type: string
                            required:
                            - name
                            type: object
                          maxItems: 32
                          type: array
                          x-kubernetes-list-map-keys:
                          - name
                          x-kubernetes-list-type: map
                        envFromSecret:
                          description: envFromSecret names a Secret in the Job's namespace,
                            each of whose keys becomes a variable.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                        image:
                          description: image is the container's.
                          maxLength: 512
                          pattern: ^[^\s]+$
                          type: string
                        namespace:
                          description: namespace must exist in the workload cluster.
                            The default is kube-system.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        onNode:
                          description: onNode runs a machine's hook on that machine's
                            node, whatever its taints.
                          type: boolean
                        serviceAccountName:
                          description: serviceAccountName gives the pod that account's
                            rights and pull secrets. Without it, the pod has no token.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - image
                      type: object
                    name:
                      description: name tells the hook from the policy's others.
                      maxLength: 40
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    point:
                      description: point is when it runs. Hooks of one point run one
                        after another, as they are listed.
                      enum:
                      - BeforeUpgrade
                      - BeforeHop
                      - BeforeMachine
                      - AfterMachine
                      - AfterHop
                      - AfterUpgrade
                      maxLength: 16
                      type: string
                    poolSelector:
                      description: poolSelector limits the hook to the hops and machines
                        of the pools with these labels.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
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
                    script:
                      description: 'script runs as root: a machine''s hook on that
                        machine, and any other on the first control-plane node.'
                      maxLength: 65536
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: must be at most 64 KiB
                        rule: size(bytes(self)) <= 65536
                    timeout:
                      description: timeout is how long the hook may take before it
                        is killed and has failed. The default is 5m.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration from 1s to 24h, such as 5m
                        rule: self.matches('^([0-9]{1,6}[hms])+$') && duration(self)
                          >= duration('1s') && duration(self) <= duration('24h')
                  required:
                  - name
                  - point
                  type: object
                  x-kubernetes-validations:
                  - message: set either script or job
                    rule: has(self.script) != has(self.job)
                  - message: a hook of the whole upgrade takes no poolSelector
                    rule: '!has(self.poolSelector) || !self.point.endsWith(''Upgrade'')'
                  - message: job.onNode is for BeforeMachine and AfterMachine
                    rule: '!has(self.job) || !has(self.job.onNode) || !self.job.onNode
                      || self.point.endsWith(''Machine'')'
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              policy:
                description: policy is the UpgradePolicy, as namespace/name.
                type: string
              workers:
                description: workers is its workers, of which the pace does not count.
                properties:
                  approval:
                    description: approval is Automatic, the default, or Manual.
                    enum:
                    - Automatic
                    - Manual
                    type: string
                  canaries:
                    description: |-
                      canaries is how many machines of each hop are upgraded before any other starts. The default is none, or 1
                      if there is a soak.
                    format: int32
                    maximum: 5000
                    minimum: 1
                    type: integer
                  declare:
                    description: |-
                      declare is when a pool's template gets the new version: After its nodes, the default, or Before them, at the
                      control plane's hand-back. A Cluster with a ClusterClass always has Before.
                    enum:
                    - After
                    - Before
                    type: string
                  hops:
                    description: |-
                      hops is how often workers are upgraded on a way over several minors: as seldom as the skew policy allows, with
                      Fewest, the default, or at EveryMinor. A Cluster with a ClusterClass always has EveryMinor.
                    enum:
                    - Fewest
                    - EveryMinor
                    type: string
                  maxUnavailable:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      maxUnavailable is how many of a pool's nodes may be out of service at once, for whatever reason: a number,
                      or a percentage of the pool, which is rounded down to no less than 1. The default is 1.
                    maxLength: 8
                    pattern: ^(100|[1-9][0-9]?)%$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number from 1, or a percentage from 1% to
                        100%
                      rule: type(self) in [string] || self >= 1
                  pools:
                    description: pools gives some pools another pace or approval.
                      The first entry that selects a pool counts.
                    items:
                      description: PoolPolicy sets some worker pools apart. What it
                        leaves out is as for the other workers.
                      properties:
                        approval:
                          description: approval is Automatic or Manual.
                          enum:
                          - Automatic
                          - Manual
                          type: string
                        canaries:
                          description: |-
                            canaries is how many machines of each hop are upgraded before any other starts. The default is none, or 1
                            if there is a soak.
                          format: int32
                          maximum: 5000
                          minimum: 1
                          type: integer
                        maxUnavailable:
                          anyOf:
                          - type: integer
                          - type: string
                          description: |-
                            maxUnavailable is how many of a pool's nodes may be out of service at once, for whatever reason: a number,
                            or a percentage of the pool, which is rounded down to no less than 1. The default is 1.
                          maxLength: 8
                          pattern: ^(100|[1-9][0-9]?)%$
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: must be a number from 1, or a percentage from
                              1% to 100%
                            rule: type(self) in [string] || self >= 1
                        selector:
                          description: selector chooses pools by the labels of their
                            MachineDeployment or MachineSet.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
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
                        soak:
                          description: soak is how long the canaries must have been
                            healthy before the rest start.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration of at most 720h, such as 10m
                            rule: self.matches('^([0-9]{1,6}[hms])+$') && duration(self)
                              <= duration('720h')
                      required:
                      - selector
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  soak:
                    description: soak is how long the canaries must have been healthy
                      before the rest start.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of at most 720h, such as 10m
                      rule: self.matches('^([0-9]{1,6}[hms])+$') && duration(self)
                        <= duration('720h')
                type: object
            required:
            - policy
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
