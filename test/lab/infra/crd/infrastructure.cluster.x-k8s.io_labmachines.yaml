---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  labels:
    cluster.x-k8s.io/v1beta2: v1alpha1
  name: labmachines.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: LabMachine
    listKind: LabMachineList
    plural: labmachines
    singular: labmachine
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.nodeName
      name: Node
      type: string
    - jsonPath: .status.addresses[0].address
      name: Address
      type: string
    - jsonPath: .status.initialization.provisioned
      name: Provisioned
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: LabMachine is one node, real or simulated.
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
            description: LabMachineSpec is the node to boot.
            properties:
              image:
                description: Image is the version of the binaries that the node boots
                  with. The default is its Machine's.
                type: string
              providerID:
                description: ProviderID is filled in by the provider.
                type: string
              size:
                description: Size means nothing to the provider. It is a setting of
                  a template that is not its image.
                type: string
            type: object
          status:
            description: LabMachineStatus is what Cluster API's contract asks of an
              infrastructure machine, and how its boot went.
            properties:
              addresses:
                items:
                  description: MachineAddress contains information for the node's
                    address.
                  properties:
                    address:
                      description: address is the machine address.
                      maxLength: 256
                      minLength: 1
                      type: string
                    type:
                      description: type is the machine address type, one of Hostname,
                        ExternalIP, InternalIP, ExternalDNS or InternalDNS.
                      enum:
                      - Hostname
                      - ExternalIP
                      - InternalIP
                      - ExternalDNS
                      - InternalDNS
                      type: string
                  required:
                  - address
                  - type
                  type: object
                type: array
              bootFailure:
                description: 'BootFailure says why the node did not come up. It is
                  final: a node boots once.'
                type: string
              initialization:
                description: Initialization tells Cluster API that provisioning has
                  finished.
                properties:
                  provisioned:
                    type: boolean
                type: object
              nodeName:
                description: NodeName is the name of the host and of its Node. It
                  is set before the node boots.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
