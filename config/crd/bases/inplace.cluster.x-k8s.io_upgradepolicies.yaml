---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  labels:
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move: ""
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
    - jsonPath: .status.conditions[?(@.type=="Valid")].status
      name: Valid
      type: string
    - jsonPath: .spec.access.ssh.user
      name: SSH user
      type: string
    - jsonPath: .spec.source.url
      name: Source
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Valid")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          UpgradePolicy says how Clusters are upgraded: those of its own namespace or, in the manager's, of any.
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
            description: spec is how to upgrade.
            properties:
              access:
                description: access is how nodes are reached.
                properties:
                  pod:
                    description: pod reaches each node through a privileged pod on
                      it, which needs no credentials.
                    properties:
                      image:
                        description: image holds the agent. The default is the manager's
                          own.
                        maxLength: 512
                        pattern: ^[^\s]+$
                        type: string
                      imagePullSecrets:
                        description: |-
                          imagePullSecrets names Secrets in the Cluster's namespace that hold a .dockerconfigjson and have the
                          label inplace.cluster.x-k8s.io/credentials=true. They are copied to the workload cluster while a pod runs.
                        items:
                          description: SecretName names a Secret in the Cluster's
                            namespace that has the label inplace.cluster.x-k8s.io/credentials=true.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                        maxItems: 10
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  ssh:
                    description: ssh reaches each node at an address in its Machine's
                      status.
                    properties:
                      addressType:
                        description: |-
                          addressType chooses among the addresses in a Machine's status. By default they are tried in the order
                          InternalIP, ExternalIP, InternalDNS, ExternalDNS, Hostname, and the first that the Machine has is used.
                        enum:
                        - InternalIP
                        - ExternalIP
                        - InternalDNS
                        - ExternalDNS
                        - Hostname
                        type: string
                      bastion:
                        description: bastion is a host through which the nodes are
                          reached.
                        properties:
                          address:
                            description: address is a host name or an IP address,
                              without brackets or port.
                            maxLength: 256
                            pattern: ^[-A-Za-z0-9_.:%]+$
                            type: string
                          port:
                            description: port is 22 by default.
                            format: int32
                            maximum: 65535
                            minimum: 1
                            type: integer
                          secretName:
                            description: secretName is the nodes' by default.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          user:
                            description: user is the nodes' by default.
                            maxLength: 256
                            type: string
                        required:
                        - address
                        type: object
                      hostKeys:
                        description: |-
                          hostKeys lists the keys that hosts must show. If it or the Secret's known_hosts lists any node, a node
                          that is not listed is refused. Otherwise each Machine's key is pinned at first contact.
                        items:
                          description: HostKey is a public key of one host's SSH server.
                          properties:
                            address:
                              description: address is the node's address, as its Machine's
                                status gives it, or the bastion's.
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
                      port:
                        description: port is the nodes' SSH port. The default is 22.
                        format: int32
                        maximum: 65535
                        minimum: 1
                        type: integer
                      secretName:
                        description: |-
                          secretName names a Secret with ssh-privatekey, password or both, and optionally passphrase,
                          ssh-certificate, sudo-password and known_hosts.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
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
                x-kubernetes-validations:
                - message: set either ssh or pod
                  rule: '!(has(self.ssh) && has(self.pod))'
              autoUpdate:
                description: autoUpdate lets the automatic rules of the Cluster's
                  catalog upgrade it.
                type: boolean
              certificates:
                description: certificates has the control plane's certificates watched
                  and renewed, even if it is empty.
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
              clusterSelector:
                description: clusterSelector chooses Clusters by their labels. Without
                  it, the policy selects every Cluster.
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
              controlPlane:
                description: controlPlane is how control-plane nodes are upgraded.
                properties:
                  approval:
                    description: approval is Automatic, the default, or Manual. It
                      is asked for before each hop, and not inside one.
                    enum:
                    - Automatic
                    - Manual
                    type: string
                  method:
                    description: |-
                      method is OneRestart, the default, or Stock. A node for which OneRestart cannot be shown safe gets Stock,
                      and a finding says why.
                    enum:
                    - OneRestart
                    - Stock
                    type: string
                type: object
              drain:
                description: drain is when and how pods are moved away from a node.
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
                description: hooks run before and after the whole upgrade, each hop
                  and each machine.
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
              machineTimeout:
                description: |-
                  machineTimeout is how long a node may take from the start of its upgrade until it is healthy at the new
                  version. After that it rolls itself back. The default is 20m.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 30s to 24h, such as 20m
                  rule: self.matches('^([0-9]{1,6}[hms])+$') && duration(self) >=
                    duration('30s') && duration(self) <= duration('24h')
              maxUnreadyPods:
                anyOf:
                - type: integer
                - type: string
                description: |-
                  maxUnreadyPods keeps further machines from starting while more pods than this are not Ready: a number, or a
                  percentage of the cluster's pods, rounded down. Finished pods do not count. Without it, pods are not looked at.
                maxLength: 8
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a number from 0, or a percentage from 0% to 100%
                  rule: 'type(self) == int ? self >= 0 : self.matches(''^(100|[1-9]?[0-9])%$'')'
              source:
                description: source is where nodes download binaries from.
                properties:
                  caBundle:
                    description: caBundle holds PEM certificates that are trusted
                      besides the node's own.
                    maxLength: 32768
                    type: string
                  catalogName:
                    description: |-
                      catalogName names a ReleaseCatalog in the Cluster's namespace or the manager's. By default, the one that
                      selects the Cluster is used, if there is one.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  directory:
                    description: 'directory takes the place of the url: an absolute
                      path on each node, with the same layout.'
                    maxLength: 1024
                    pattern: ^/[^\x00-\x1f]*$
                    type: string
                  proxyURL:
                    description: proxyURL is an HTTP proxy through which the nodes
                      download.
                    maxLength: 2048
                    type: string
                    x-kubernetes-validations:
                    - message: must be an http or https URL without credentials or
                        path
                      rule: self.matches('^https?://[^/@?#[:space:]]+/?$')
                  secretName:
                    description: |-
                      secretName names a Secret with username and password, or a token, for the url; with proxy-username and
                      proxy-password for the proxy; or with both.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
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
                x-kubernetes-validations:
                - message: a directory takes no url, caBundle, proxyURL or secretName
                  rule: '!has(self.directory) || !(has(self.url) || has(self.caBundle)
                    || has(self.proxyURL) || has(self.secretName))'
              windows:
                description: windows are when a worker, or a hop of the control plane,
                  may start. Without any, that is always.
                items:
                  description: Window is a recurring span in which machines may start.
                  properties:
                    duration:
                      description: duration is how long it stays open, in time that
                        really passes.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration from 1m to 744h, such as 4h
                        rule: self.matches('^([0-9]{1,6}[hms])+$') && duration(self)
                          >= duration('1m') && duration(self) <= duration('744h')
                    schedule:
                      description: 'schedule says when the window opens, in cron''s
                        five fields: minute, hour, day of month, month, day of week.'
                      maxLength: 256
                      type: string
                      x-kubernetes-validations:
                      - message: must be cron's five fields, such as "0 2 * * 6"
                        rule: self.matches('^ *([-*?/,0-9]+ +){3}[-*?/,0-9A-Za-z]+
                          +[-*?/,0-9A-Za-z]+ *$')
                    timeZone:
                      description: timeZone is that of the schedule, by its IANA name,
                        such as Europe/Berlin. The default is UTC.
                      maxLength: 64
                      pattern: ^[A-Za-z][-+_/A-Za-z0-9]*$
                      type: string
                  required:
                  - duration
                  - schedule
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              workers:
                description: workers is how worker pools are upgraded.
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
            type: object
          status:
            description: status is what the manager makes of the policy.
            properties:
              conditions:
                description: conditions are Valid.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
