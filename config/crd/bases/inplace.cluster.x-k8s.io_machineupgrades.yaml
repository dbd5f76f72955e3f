---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  labels:
    clusterctl.cluster.x-k8s.io: ""
  name: machineupgrades.inplace.cluster.x-k8s.io
spec:
  group: inplace.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: MachineUpgrade
    listKind: MachineUpgradeList
    plural: machineupgrades
    singular: machineupgrade
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterName
      name: Cluster
      type: string
    - jsonPath: .spec.nodeName
      name: Node
      type: string
    - jsonPath: .spec.version
      name: Version
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.step
      name: Step
      type: string
    - jsonPath: .status.method
      name: Method
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Succeeded")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          MachineUpgrade is one Machine's hop in a ClusterUpgrade, or its update through Cluster API's hooks. Only the
          manager writes it. Deleting one that has failed makes the manager try that Machine again.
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
            description: spec is what to do to one Machine.
            properties:
              artifacts:
                description: artifacts is what a ReleaseCatalog says of that version.
                properties:
                  artifactVersion:
                    description: artifactVersion is the version in the source's paths,
                      if that differs.
                    maxLength: 128
                    pattern: ^v[1-9][0-9]*\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)([-+][-+.0-9A-Za-z]+)?$
                    type: string
                  checksums:
                    additionalProperties:
                      description: SHA256 is a checksum in hexadecimal.
                      maxLength: 64
                      pattern: ^[0-9a-fA-F]{64}$
                      type: string
                    description: |-
                      checksums pins SHA-256 sums by architecture and binary, as in amd64/kubelet. With any, the source's own
                      are not read, and a binary without one is refused.
                    maxProperties: 6
                    type: object
                    x-kubernetes-validations:
                    - message: a key is amd64 or arm64, a slash, and kubeadm, kubelet
                        or kubectl
                      rule: self.all(k, k in ['amd64/kubeadm', 'amd64/kubelet', 'amd64/kubectl',
                        'arm64/kubeadm', 'arm64/kubelet', 'arm64/kubectl'])
                  reportedVersion:
                    description: reportedVersion is what the binaries say of themselves,
                      if that differs.
                    maxLength: 128
                    pattern: ^v[1-9][0-9]*\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)([-+][-+.0-9A-Za-z]+)?$
                    type: string
                type: object
              clusterName:
                description: clusterName names the Machine's Cluster.
                type: string
              controlPlane:
                description: controlPlane is true for a control-plane Machine.
                type: boolean
              drain:
                description: drain moves pods to other nodes before the upgrade.
                type: boolean
              drainOptions:
                description: drainOptions is how.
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
                type: object
              dryRun:
                description: dryRun has staging run its checks, keep nothing, and
                  not try again. It comes to Staged or to Failed.
                type: boolean
              from:
                description: from is the oldest version that the node ran before its
                  turn.
                type: string
              goal:
                description: goal is how far to go for now.
                enum:
                - Stage
                - Drain
                - Upgrade
                - Stop
                - Abandon
                type: string
              ignoreChecks:
                description: ignoreChecks turns the findings of these checks into
                  warnings.
                items:
                  description: IgnorableCheck is a check that may be overridden.
                  enum:
                  - LocalChanges
                  - KubeletSettings
                  - KubeadmSettings
                  - RemovedSettings
                  - RemovedAPIs
                  - DiskSpace
                  type: string
                maxItems: 50
                type: array
                x-kubernetes-list-type: set
              keepsVersion:
                description: keepsVersion is true if the node has that version already,
                  so that only its maintenance is left.
                type: boolean
              kubeadm:
                description: kubeadm is how kubeadm is called.
                properties:
                  apply:
                    description: apply selects "kubeadm upgrade apply" instead of
                      "kubeadm upgrade node".
                    type: boolean
                  images:
                    description: images are pulled while staging, besides those that
                      kubeadm lists for a control-plane node.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  overwriteLocalChanges:
                    description: overwriteLocalChanges lets staging pass a node on
                      which kubeadm would undo settings that were made by hand.
                    type: boolean
                  patchesDirectory:
                    description: patchesDirectory holds the kubeadm patches with which
                      the node was initialised or joined.
                    type: string
                  skipCoreDNS:
                    description: skipCoreDNS leaves CoreDNS as it is.
                    type: boolean
                  skipKubeProxy:
                    description: skipKubeProxy leaves kube-proxy as it is.
                    type: boolean
                type: object
              later:
                description: later are the versions of the Machine's later hops, in
                  order. Staging checks the node against them too.
                items:
                  description: Stop is a version on a Machine's way.
                  properties:
                    artifacts:
                      description: artifacts is what a ReleaseCatalog says of that
                        version.
                      properties:
                        artifactVersion:
                          description: artifactVersion is the version in the source's
                            paths, if that differs.
                          maxLength: 128
                          pattern: ^v[1-9][0-9]*\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)([-+][-+.0-9A-Za-z]+)?$
                          type: string
                        checksums:
                          additionalProperties:
                            description: SHA256 is a checksum in hexadecimal.
                            maxLength: 64
                            pattern: ^[0-9a-fA-F]{64}$
                            type: string
                          description: |-
                            checksums pins SHA-256 sums by architecture and binary, as in amd64/kubelet. With any, the source's own
                            are not read, and a binary without one is refused.
                          maxProperties: 6
                          type: object
                          x-kubernetes-validations:
                          - message: a key is amd64 or arm64, a slash, and kubeadm,
                              kubelet or kubectl
                            rule: self.all(k, k in ['amd64/kubeadm', 'amd64/kubelet',
                              'amd64/kubectl', 'arm64/kubeadm', 'arm64/kubelet', 'arm64/kubectl'])
                        reportedVersion:
                          description: reportedVersion is what the binaries say of
                            themselves, if that differs.
                          maxLength: 128
                          pattern: ^v[1-9][0-9]*\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)([-+][-+.0-9A-Za-z]+)?$
                          type: string
                      type: object
                    containerdVersion:
                      description: containerdVersion is the one that the catalog lists
                        with it, if any.
                      type: string
                    version:
                      description: version is a Kubernetes version.
                      type: string
                  required:
                  - version
                  type: object
                maxItems: 10
                type: array
                x-kubernetes-list-type: atomic
              machineName:
                description: machineName names the Machine.
                type: string
              maintenance:
                description: maintenance is what the node is to have besides.
                properties:
                  certificates:
                    description: certificates is for a control-plane node.
                    properties:
                      addSANs:
                        description: addSANs are names that the API server's certificate
                          must have.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      removeSANs:
                        description: removeSANs are names that it must not have.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      renewBefore:
                        description: renewBefore is how long each must still be valid.
                        type: string
                    required:
                    - renewBefore
                    type: object
                  cniPlugins:
                    description: cniPlugins are the reference network plugins.
                    properties:
                      checksums:
                        description: checksums are those of its downloads. A node
                          whose architecture has none is refused.
                        minProperties: 1
                        properties:
                          amd64:
                            description: amd64 is for x86-64 nodes.
                            maxLength: 64
                            pattern: ^[0-9a-fA-F]{64}$
                            type: string
                          arm64:
                            description: arm64 is for AArch64 nodes.
                            maxLength: 64
                            pattern: ^[0-9a-fA-F]{64}$
                            type: string
                        type: object
                      version:
                        description: version is the program's own, such as 2.1.4.
                        maxLength: 64
                        pattern: ^v?[0-9]+\.[0-9]+\.[0-9]+([-+][-+.0-9A-Za-z]+)?$
                        type: string
                    required:
                    - checksums
                    - version
                    type: object
                  containerd:
                    description: containerd is the container runtime, with its shims
                      and ctr.
                    properties:
                      checksums:
                        description: checksums are those of its downloads. A node
                          whose architecture has none is refused.
                        minProperties: 1
                        properties:
                          amd64:
                            description: amd64 is for x86-64 nodes.
                            maxLength: 64
                            pattern: ^[0-9a-fA-F]{64}$
                            type: string
                          arm64:
                            description: arm64 is for AArch64 nodes.
                            maxLength: 64
                            pattern: ^[0-9a-fA-F]{64}$
                            type: string
                        type: object
                      version:
                        description: version is the program's own, such as 2.1.4.
                        maxLength: 64
                        pattern: ^v?[0-9]+\.[0-9]+\.[0-9]+([-+][-+.0-9A-Za-z]+)?$
                        type: string
                    required:
                    - checksums
                    - version
                    type: object
                  crictl:
                    description: crictl is the runtime's command line.
                    properties:
                      checksums:
                        description: checksums are those of its downloads. A node
                          whose architecture has none is refused.
                        minProperties: 1
                        properties:
                          amd64:
                            description: amd64 is for x86-64 nodes.
                            maxLength: 64
                            pattern: ^[0-9a-fA-F]{64}$
                            type: string
                          arm64:
                            description: arm64 is for AArch64 nodes.
                            maxLength: 64
                            pattern: ^[0-9a-fA-F]{64}$
                            type: string
                        type: object
                      version:
                        description: version is the program's own, such as 2.1.4.
                        maxLength: 64
                        pattern: ^v?[0-9]+\.[0-9]+\.[0-9]+([-+][-+.0-9A-Za-z]+)?$
                        type: string
                    required:
                    - checksums
                    - version
                    type: object
                  os:
                    description: os is the kernel and other packages.
                    properties:
                      packages:
                        description: packages are installed, or brought to their newest
                          version.
                        items:
                          description: |-
                            Package is a package's name, or name=version. It is no option, pattern or file, and does not end in the "-" with
                            which apt removes a package.
                          maxLength: 256
                          pattern: ^[A-Za-z0-9][-+._A-Za-z0-9]*[+A-Za-z0-9](=[0-9]([-+.:~^_A-Za-z0-9]*[A-Za-z0-9])?)?$
                          type: string
                          x-kubernetes-validations:
                          - message: must name a package and not a file
                            rule: '!self.endsWith(''.rpm'') && !self.endsWith(''.deb'')'
                        maxItems: 200
                        type: array
                        x-kubernetes-list-type: atomic
                      reboot:
                        description: reboot is IfNeeded, the default, Always or Never.
                        enum:
                        - IfNeeded
                        - Always
                        - Never
                        type: string
                    type: object
                  runc:
                    description: runc is the program with which containerd runs a
                      container.
                    properties:
                      checksums:
                        description: checksums are those of its downloads. A node
                          whose architecture has none is refused.
                        minProperties: 1
                        properties:
                          amd64:
                            description: amd64 is for x86-64 nodes.
                            maxLength: 64
                            pattern: ^[0-9a-fA-F]{64}$
                            type: string
                          arm64:
                            description: arm64 is for AArch64 nodes.
                            maxLength: 64
                            pattern: ^[0-9a-fA-F]{64}$
                            type: string
                        type: object
                      version:
                        description: version is the program's own, such as 2.1.4.
                        maxLength: 64
                        pattern: ^v?[0-9]+\.[0-9]+\.[0-9]+([-+][-+.0-9A-Za-z]+)?$
                        type: string
                    required:
                    - checksums
                    - version
                    type: object
                type: object
              nodeName:
                description: nodeName names the Machine's Node.
                type: string
              policy:
                description: policy is the UpgradePolicy to follow, as namespace/name.
                  Without one the defaults apply.
                type: string
              pool:
                description: pool is the Machine's, as Kind/name.
                type: string
              recovery:
                description: |-
                  recovery is true while the control plane has expired certificates. The workload cluster is then neither
                  written nor asked, and the agent's word counts.
                type: boolean
              version:
                description: version is the Kubernetes version to upgrade to.
                type: string
            required:
            - clusterName
            - goal
            - machineName
            - nodeName
            - version
            type: object
          status:
            description: status is what was last observed.
            properties:
              chores:
                description: chores are the changes that staging has found the maintenance
                  to call for.
                items:
                  description: Chore is one change that maintenance makes on a node.
                  properties:
                    disruptive:
                      description: disruptive is true if the node's pods may suffer,
                        so that it is drained first.
                      type: boolean
                    from:
                      description: 'from is how it is: a version or an expiry date.
                        It is empty for what is missing.'
                      type: string
                    name:
                      description: name is that of a program, a package or a certificate,
                        or it is "reboot".
                      type: string
                    to:
                      description: to is how it will be.
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 50
                type: array
                x-kubernetes-list-type: atomic
              componentLog:
                description: componentLog is the end of the log of the component that
                  made the upgrade fail.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              conditions:
                description: conditions are Succeeded and Stalled.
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
              findings:
                description: findings are all that the agent's latest checks found
                  to block the upgrade.
                items:
                  description: Finding is something that a check found.
                  properties:
                    check:
                      description: check names the check. It is also the reason of
                        the conditions while this is the first finding that blocks.
                      type: string
                    message:
                      description: message gives the cause and what to do.
                      type: string
                    object:
                      description: object is what the finding is about, as Kind/name.
                      type: string
                    severity:
                      description: severity is Error (a person must act), Wait (it
                        may pass by itself) or Warning (it blocks nothing).
                      type: string
                  required:
                  - check
                  - message
                  - object
                  - severity
                  type: object
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              forecast:
                description: forecast is what kubeadm would install on a control-plane
                  node at this hop and the later ones.
                items:
                  description: HopForecast is what one hop would change besides the
                    programs that carry the Kubernetes version.
                  properties:
                    components:
                      description: components are etcd and coredns, where the hop
                        changes them.
                      items:
                        description: Component is a program whose version a hop changes.
                        properties:
                          from:
                            description: from is its version before the hop.
                            type: string
                          name:
                            description: name is that of its binary or image, such
                              as kubelet or etcd.
                            type: string
                          pointOfNoReturn:
                            description: pointOfNoReturn is true if its data cannot
                              be used by the old version afterwards, as when etcd
                              changes minor.
                            type: boolean
                          to:
                            description: to is its version after the hop.
                            type: string
                        required:
                        - from
                        - name
                        - to
                        type: object
                      maxItems: 10
                      type: array
                      x-kubernetes-list-type: atomic
                    version:
                      description: version is the hop's.
                      type: string
                  required:
                  - version
                  type: object
                maxItems: 11
                type: array
                x-kubernetes-list-type: atomic
              holdsVirtualIP:
                description: holdsVirtualIP is true if the node had the address of
                  the control plane's endpoint when it was last inspected.
                type: boolean
              leadsEtcd:
                description: leadsEtcd is true if the node's member led etcd when
                  the node was last inspected.
                type: boolean
              log:
                description: log is the end of the agent's log of its latest job.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              method:
                description: method is the one by which a control-plane node is upgraded,
                  once its agent has chosen.
                enum:
                - OneRestart
                - Stock
                type: string
              nodeChanged:
                description: nodeChanged is true once the agent has touched anything
                  that runs.
                type: boolean
              nothingDue:
                description: nothingDue is true if the node keeps its version and
                  has no chore, so that it needs no turn.
                type: boolean
              phase:
                description: |-
                  phase is Inspecting, Staging, Staged, Checking, Draining, Drained, Upgrading, Verifying,
                  CleaningUp, Succeeded, Failed or Cancelled.
                type: string
              phaseSince:
                description: phaseSince is when that phase began.
                format: date-time
                type: string
              rebootingSince:
                description: rebootingSince is when the node said that it would reboot.
                  It is set until the node has returned.
                format: date-time
                type: string
              retries:
                description: retries counts the jobs that failed and were started
                  anew.
                format: int32
                type: integer
              rolledBack:
                description: rolledBack is true once the agent has put back what it
                  had changed, and has seen the node work again.
                type: boolean
              step:
                description: step is the step that the agent is in, or failed in.
                type: string
              timings:
                description: timings say how long each phase took, and each of the
                  agent's steps in it, in the order of their start.
                items:
                  description: Timing is how long a phase took, or one step of it.
                  properties:
                    duration:
                      description: duration is set once it has ended.
                      type: string
                    phase:
                      description: phase is the MachineUpgrade's phase.
                      type: string
                    startedAt:
                      description: startedAt is by the manager's clock for a phase,
                        and by the node's for a step.
                      format: date-time
                      type: string
                    step:
                      description: step is the agent's step. Without one, the timing
                        is that of the whole phase.
                      type: string
                  required:
                  - phase
                  - startedAt
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              warnings:
                description: warnings are what the agent found on the node that deserves
                  attention.
                items:
                  description: Finding is something that a check found.
                  properties:
                    check:
                      description: check names the check. It is also the reason of
                        the conditions while this is the first finding that blocks.
                      type: string
                    message:
                      description: message gives the cause and what to do.
                      type: string
                    object:
                      description: object is what the finding is about, as Kind/name.
                      type: string
                    severity:
                      description: severity is Error (a person must act), Wait (it
                        may pass by itself) or Warning (it blocks nothing).
                      type: string
                  required:
                  - check
                  - message
                  - object
                  - severity
                  type: object
                maxItems: 10
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
