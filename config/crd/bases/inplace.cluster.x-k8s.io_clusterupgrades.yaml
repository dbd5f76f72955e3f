---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  labels:
    clusterctl.cluster.x-k8s.io: ""
  name: clusterupgrades.inplace.cluster.x-k8s.io
spec:
  group: inplace.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: ClusterUpgrade
    listKind: ClusterUpgradeList
    plural: clusterupgrades
    singular: clusterupgrade
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterName
      name: Cluster
      type: string
    - jsonPath: .spec.version
      name: Version
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.progress
      name: Machines
      type: string
    - jsonPath: .status.expectedAt
      name: Expected
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ClusterUpgrade is a request to upgrade a Cluster in place, and afterwards the record of it.
          Deleting an unfinished one cancels it.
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
            description: spec is the request.
            properties:
              abandon:
                description: |-
                  abandon gives the upgrade up where it stands, if it is set to the name of the Cluster. Inside the control plane's
                  hop, Cluster API then REPLACES the control-plane Machines that were not upgraded. Anywhere else it cancels.
                maxLength: 63
                type: string
              allowDowngrade:
                description: allowDowngrade lets version be an earlier patch of the
                  minor that the Cluster runs.
                type: boolean
              approved:
                description: |-
                  approved lets machines start that the policy's approval makes wait. An entry is a Machine, a pool, a hop
                  as <pool>@<version>, or a version for every hop to it. A pool is its name or Kind/name.
                items:
                  maxLength: 446
                  minLength: 1
                  type: string
                maxItems: 5000
                type: array
                x-kubernetes-list-type: set
              clusterName:
                description: clusterName names a Cluster in the same namespace.
                maxLength: 63
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
                x-kubernetes-validations:
                - message: clusterName cannot be changed
                  rule: self == oldSelf
              dryRun:
                description: dryRun plans the upgrade, runs every check, on the nodes
                  too, and ends with the result in the status.
                type: boolean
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
              ignoreWindows:
                description: ignoreWindows lets an urgent upgrade go ahead outside
                  the policy's windows.
                type: boolean
              infrastructureTemplates:
                additionalProperties:
                  description: TemplateName is the name of an infrastructure machine
                    template in the Cluster's namespace, or Kind/name.
                  maxLength: 317
                  pattern: ^([A-Za-z0-9]+/)?[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                  type: string
                description: |-
                  infrastructureTemplates gives pools the template with the new machine image, along with the new version and
                  without a rollout. A key is a pool's name, or Kind/name. The template must be of the kind that the pool has.
                maxProperties: 1000
                type: object
              only:
                description: |-
                  only limits the request to Certificates or to Software. It then changes no Kubernetes version, so its pools
                  must have the version already.
                enum:
                - Certificates
                - Software
                type: string
              policyName:
                description: |-
                  policyName names an UpgradePolicy in this namespace or the manager's. By default, the one that selects
                  the Cluster is used, if there is one.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              pools:
                description: pools limits the upgrade to these pools, each by its
                  name or as Kind/name. The default is all of them.
                items:
                  maxLength: 317
                  type: string
                maxItems: 1000
                type: array
                x-kubernetes-list-type: set
              rule:
                description: rule is the update rule that has made this request. The
                  manager sets it.
                properties:
                  automatic:
                    description: |-
                      automatic has the manager update the ControlPlane, or the ControlPlaneAndWorkers, of each Cluster whose policy
                      sets autoUpdate. Without it, the update is only shown.
                    enum:
                    - ControlPlane
                    - ControlPlaneAndWorkers
                    type: string
                  catalog:
                    description: catalog is the rule's ReleaseCatalog, as namespace/name.
                    maxLength: 317
                    type: string
                  from:
                    description: |-
                      from is a constraint on a pool's version, such as "1.34.*" or ">=1.33.2 <1.34". A vendor's build counts as its
                      release. An alpha, a beta or a release candidate is matched only by its own full version.
                    maxLength: 256
                    type: string
                  to:
                    description: to is one of the catalog's releases. A pool that
                      has it, or a later patch, is left alone.
                    maxLength: 128
                    pattern: ^v[1-9][0-9]*\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)([-+][-+.0-9A-Za-z]+)?$
                    type: string
                required:
                - catalog
                - from
                - to
                type: object
                x-kubernetes-validations:
                - message: rule cannot be changed
                  rule: self == oldSelf
              skip:
                description: skip names worker Machines that keep their version, and
                  need not be healthy.
                items:
                  maxLength: 253
                  type: string
                maxItems: 5000
                type: array
                x-kubernetes-list-type: set
              suspend:
                description: |-
                  suspend lets the machines in flight finish, and starts nothing more until it is unset. Inside a hop of the
                  control plane, the Cluster stays held meanwhile.
                type: boolean
              version:
                description: |-
                  version is the Kubernetes version to upgrade to, such as v1.34.3, at most 10 minors ahead.
                  A minor alone, such as v1.34, means its newest known patch.
                maxLength: 256
                type: string
              via:
                description: |-
                  via are the versions at which the control plane stops on its way, at most one for each minor. Any other minor
                  gets its newest known patch.
                items:
                  maxLength: 256
                  type: string
                maxItems: 10
                type: array
                x-kubernetes-list-type: atomic
            required:
            - clusterName
            - version
            type: object
            x-kubernetes-validations:
            - message: to confirm, abandon must be the name of the Cluster
              rule: '!has(self.abandon) || self.abandon == self.clusterName'
            - message: abandon cannot be taken back
              rule: '!has(oldSelf.abandon) || has(self.abandon)'
            - message: dryRun cannot be changed; create another ClusterUpgrade
              rule: (has(self.dryRun) && self.dryRun) == (has(oldSelf.dryRun) && oldSelf.dryRun)
            - message: only cannot be changed; create another ClusterUpgrade
              rule: 'has(self.only) ? has(oldSelf.only) && self.only == oldSelf.only
                : !has(oldSelf.only)'
            - message: only takes neither via nor infrastructureTemplates
              rule: '!has(self.only) || !(has(self.via) || has(self.infrastructureTemplates))'
            - message: 'certificates are those of the control plane, so only: Certificates
                takes no pools'
              rule: '!has(self.only) || self.only != ''Certificates'' || !has(self.pools)'
          status:
            description: status is what was last observed.
            properties:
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
              estimate:
                description: estimate is how long the upgrade would take if nothing
                  got in its way. Only a dry run has it.
                type: string
              expectedAt:
                description: |-
                  expectedAt estimates when the upgrade will have succeeded, from the timings of its machines so far. It changes
                  only with progress, and is absent while the upgrade waits, is stalled or is being cancelled, and after its end.
                format: date-time
                type: string
              findings:
                description: findings are what blocks the upgrade or deserves attention,
                  the gravest first.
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
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              finishedAt:
                description: finishedAt is when the upgrade succeeded or was cancelled,
                  or the dry run ended.
                format: date-time
                type: string
              hops:
                description: hops is the plan, in order.
                items:
                  description: Hop is one pool going from one version to the next.
                  properties:
                    components:
                      description: components are the programs, packages and certificates
                        that the hop would change.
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
                      type: array
                      x-kubernetes-list-type: atomic
                    drains:
                      description: drains is how many of them would be drained.
                      format: int32
                      type: integer
                    from:
                      description: from is the oldest version that the pool ran or
                        declared.
                      type: string
                    handedBack:
                      description: handedBack is true once Cluster API has accepted
                        the pool at that version.
                      type: boolean
                    machines:
                      description: |-
                        machines are those that the hop would upgrade, in order. Only a dry run has this and the following fields, and
                        over all its hops it names at most 10,000.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    pool:
                      description: pool is the pool as Kind/name.
                      type: string
                    remaining:
                      description: remaining is the number of the pool's Machines
                        that the hop has yet to upgrade.
                      format: int32
                      type: integer
                    role:
                      description: role is ControlPlane or Worker.
                      type: string
                    to:
                      description: to is the version at which the pool is handed back.
                      type: string
                  required:
                  - from
                  - pool
                  - remaining
                  - to
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              message:
                description: message says in one line what is being done or waited
                  for.
                type: string
              nextWindowAt:
                description: nextWindowAt is when the policy's next window opens.
                  It is there while all are closed.
                format: date-time
                type: string
              observedGeneration:
                description: observedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              phase:
                description: phase is Waiting, Staging, Upgrading, HandingBack, Suspended,
                  Stalled, Succeeded or Cancelled. A dry run ends as Planned.
                type: string
              progress:
                description: |-
                  progress is the number of Machines upgraded, out of those that need it, such as "2/5". A Machine counts once
                  for each of its hops.
                type: string
              startedAt:
                description: startedAt is when every check had passed and changes
                  began.
                format: date-time
                type: string
              version:
                description: version is the full version that spec.version stands
                  for.
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: spec.version is fixed once nodes are being changed or the upgrade
            has ended; create another ClusterUpgrade
          rule: '!has(oldSelf.status) || !(has(oldSelf.status.startedAt) || has(oldSelf.status.finishedAt))
            || self.spec.version == oldSelf.spec.version'
        - message: spec.infrastructureTemplates is fixed once nodes are being changed;
            swap templates afterwards, with another ClusterUpgrade to the same version
          rule: '!has(oldSelf.status) || !has(oldSelf.status.startedAt) || (has(self.spec.infrastructureTemplates)
            ? has(oldSelf.spec.infrastructureTemplates) && self.spec.infrastructureTemplates
            == oldSelf.spec.infrastructureTemplates : !has(oldSelf.spec.infrastructureTemplates))'
        - message: spec.via and spec.pools are fixed once nodes are being changed;
            cancel, and create another ClusterUpgrade
          rule: '!has(oldSelf.status) || !has(oldSelf.status.startedAt) || ((has(self.spec.via)
            ? has(oldSelf.spec.via) && self.spec.via == oldSelf.spec.via : !has(oldSelf.spec.via))
            && (has(self.spec.pools) ? has(oldSelf.spec.pools) && self.spec.pools
            == oldSelf.spec.pools : !has(oldSelf.spec.pools)))'
    served: true
    storage: true
    subresources:
      status: {}
