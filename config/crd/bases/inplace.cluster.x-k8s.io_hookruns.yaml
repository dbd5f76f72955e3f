---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  labels:
    clusterctl.cluster.x-k8s.io: ""
  name: hookruns.inplace.cluster.x-k8s.io
spec:
  group: inplace.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: HookRun
    listKind: HookRunList
    plural: hookruns
    singular: hookrun
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterName
      name: Cluster
      type: string
    - jsonPath: .spec.hook
      name: Hook
      type: string
    - jsonPath: .spec.point
      name: Point
      type: string
    - jsonPath: .spec.machineName
      name: Machine
      type: string
    - jsonPath: .status.phase
      name: Phase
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
          HookRun is one hook at one point of a ClusterUpgrade, and afterwards the record of it. Only the manager writes
          it. Deleting one that has failed makes the manager run that hook again.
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
            description: spec is which hook to run, and for what.
            properties:
              clusterName:
                description: clusterName names the Cluster.
                type: string
              from:
                description: from is the version before the upgrade, the hop or the
                  machine's turn.
                type: string
              hook:
                description: hook names one of that PinnedPolicy's hooks.
                type: string
              machineName:
                description: machineName names the Machine of a machine's hook.
                type: string
              point:
                description: point is the hook's.
                enum:
                - BeforeUpgrade
                - BeforeHop
                - BeforeMachine
                - AfterMachine
                - AfterHop
                - AfterUpgrade
                maxLength: 16
                type: string
              pool:
                description: pool is that of the hop or machine, as Kind/name.
                type: string
              role:
                description: 'role is that pool''s: ControlPlane or Worker.'
                type: string
              runsOn:
                description: runsOn names the Machine on whose node a script runs.
                type: string
              to:
                description: to is the version after it.
                type: string
              upgradeName:
                description: upgradeName names the ClusterUpgrade, and its PinnedPolicy.
                type: string
            required:
            - clusterName
            - hook
            - point
            - to
            - upgradeName
            type: object
            x-kubernetes-validations:
            - message: the spec cannot be changed
              rule: self == oldSelf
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
              finishedAt:
                description: finishedAt is when it succeeded or failed.
                format: date-time
                type: string
              output:
                description: output is the end of what the hook has printed.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              phase:
                description: phase is Running, Succeeded or Failed.
                type: string
              startedAt:
                description: startedAt is when a Job's timeout began. That of a script
                  is counted on its node.
                format: date-time
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
