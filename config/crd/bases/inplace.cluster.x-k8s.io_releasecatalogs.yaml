---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  labels:
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move: ""
  name: releasecatalogs.inplace.cluster.x-k8s.io
spec:
  group: inplace.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: ReleaseCatalog
    listKind: ReleaseCatalogList
    plural: releasecatalogs
    singular: releasecatalog
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Valid")].status
      name: Valid
      type: string
    - jsonPath: .status.conditions[?(@.type=="Stalled")].status
      name: Stalled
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
          ReleaseCatalog says which versions a Cluster may be upgraded to, and what belongs to each. It is chosen as an
          UpgradePolicy is. Whoever can write one decides which binaries the nodes accept.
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
            description: spec lists releases.
            properties:
              clusterSelector:
                description: clusterSelector chooses Clusters by their labels. Without
                  it, the catalog selects every Cluster.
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
              releases:
                description: releases are the versions that exist. Any other is refused.
                items:
                  description: Release is one version.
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
                      - message: a key is amd64 or arm64, a slash, and kubeadm, kubelet
                          or kubectl
                        rule: self.all(k, k in ['amd64/kubeadm', 'amd64/kubelet',
                          'amd64/kubectl', 'arm64/kubeadm', 'arm64/kubelet', 'arm64/kubectl'])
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
                    coreDNS:
                      description: coreDNS is the image of the DNS add-on. Without
                        it, kubeadm installs its own.
                      properties:
                        imageRepository:
                          description: imageRepository is where the image "coredns"
                            is, such as mirror.example/dns. The default is the cluster's
                            own.
                          maxLength: 240
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?(:[0-9]+)?(/[a-z0-9]([-._a-z0-9]*[a-z0-9])?)*$
                          type: string
                        imageTag:
                          description: imageTag begins with CoreDNS's version, as
                            v1.12.1 and v1.12.1-vendor.2 do.
                          maxLength: 128
                          pattern: ^v?[0-9]+\.[0-9]+\.[0-9]+([-_][-._0-9A-Za-z]+)?$
                          type: string
                      required:
                      - imageTag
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
                          description: packages are installed, or brought to their
                            newest version.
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
                          description: reboot is IfNeeded, the default, Always or
                            Never.
                          enum:
                          - IfNeeded
                          - Always
                          - Never
                          type: string
                      type: object
                    reportedVersion:
                      description: reportedVersion is what the binaries say of themselves,
                        if that differs.
                      maxLength: 128
                      pattern: ^v[1-9][0-9]*\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)([-+][-+.0-9A-Za-z]+)?$
                      type: string
                    runc:
                      description: runc is the program with which containerd runs
                        a container.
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
                    version:
                      description: version is what a request asks for, what kubeadm
                        is given and what Cluster API's objects declare.
                      maxLength: 128
                      pattern: ^v[1-9][0-9]*\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)([-+][-+.0-9A-Za-z]+)?$
                      type: string
                  required:
                  - version
                  type: object
                maxItems: 500
                type: array
                x-kubernetes-list-map-keys:
                - version
                x-kubernetes-list-type: map
              updates:
                description: updates say which versions lead to which, and whether
                  unasked.
                items:
                  description: UpdateRule says where pools of some versions can go.
                  properties:
                    automatic:
                      description: |-
                        automatic has the manager update the ControlPlane, or the ControlPlaneAndWorkers, of each Cluster whose policy
                        sets autoUpdate. Without it, the update is only shown.
                      enum:
                      - ControlPlane
                      - ControlPlaneAndWorkers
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
                  - from
                  - to
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
            required:
            - releases
            type: object
          status:
            description: status is what the manager makes of the catalog.
            properties:
              conditions:
                description: |-
                  conditions are Valid, which names the rules that update no Cluster because of a mistake, and Stalled, which names
                  the ClusterUpgrades that keep a rule from spreading.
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
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
