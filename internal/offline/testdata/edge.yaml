apiVersion: v1
items:
- apiVersion: cluster.x-k8s.io/v1beta2
  kind: Cluster
  metadata:
    annotations:
      example.com/location: Zürich, hall 2
    creationTimestamp: "2026-03-09T08:14:07Z"
    finalizers:
    - cluster.cluster.x-k8s.io
    generation: 2
    labels:
      site: edge
    managedFields:
    - apiVersion: cluster.x-k8s.io/v1beta2
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:site: {}
        f:spec:
          f:clusterNetwork:
            f:pods:
              f:cidrBlocks: {}
            f:services:
              f:cidrBlocks: {}
          f:controlPlaneEndpoint:
            f:host: {}
            f:port: {}
          f:controlPlaneRef:
            f:apiGroup: {}
            f:kind: {}
            f:name: {}
          f:infrastructureRef:
            f:apiGroup: {}
            f:kind: {}
            f:name: {}
      manager: kubectl-client-side-apply
      operation: Update
      time: "2026-03-09T08:14:07Z"
    - apiVersion: cluster.x-k8s.io/v1beta2
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:conditions:
            .: {}
            k:{"type":"Available"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Deleting"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Paused"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:initialization:
            f:controlPlaneInitialized: {}
            f:infrastructureProvisioned: {}
          f:observedGeneration: {}
          f:phase: {}
      manager: manager
      operation: Update
      subresource: status
      time: "2026-03-09T08:14:07Z"
    name: edge
    namespace: edge-sites
    resourceVersion: '48247'
    uid: e6c3c138-f91d-4545-bb49-f1f04b1e316d
  spec:
    clusterNetwork:
      pods:
        cidrBlocks:
        - 192.168.0.0/18
      services:
        cidrBlocks:
        - 10.96.0.0/12
    controlPlaneEndpoint:
      host: 192.0.2.10
      port: 6443
    controlPlaneRef:
      apiGroup: controlplane.cluster.x-k8s.io
      kind: KubeadmControlPlane
      name: edge-cp
    infrastructureRef:
      apiGroup: infrastructure.cluster.x-k8s.io
      kind: Metal3Cluster
      name: edge
  status:
    conditions:
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Available
      status: "True"
      type: Available
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: NotPaused
      status: "False"
      type: Paused
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: NotDeleting
      status: "False"
      type: Deleting
    initialization:
      controlPlaneInitialized: true
      infrastructureProvisioned: true
    observedGeneration: 2
    phase: Provisioned
- apiVersion: controlplane.cluster.x-k8s.io/v1beta2
  kind: KubeadmControlPlane
  metadata:
    creationTimestamp: "2026-03-09T08:14:07Z"
    generation: 2
    labels:
      cluster.x-k8s.io/cluster-name: edge
    managedFields:
    - apiVersion: controlplane.cluster.x-k8s.io/v1beta2
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:cluster.x-k8s.io/cluster-name: {}
        f:spec:
          f:kubeadmConfigSpec:
            f:clusterConfiguration:
              f:apiServer:
                f:extraArgs: {}
            f:format: {}
            f:initConfiguration:
              f:nodeRegistration:
                f:kubeletExtraArgs: {}
                f:name: {}
            f:joinConfiguration:
              f:nodeRegistration:
                f:kubeletExtraArgs: {}
                f:name: {}
          f:machineTemplate:
            f:spec:
              f:infrastructureRef:
                f:apiGroup: {}
                f:kind: {}
                f:name: {}
          f:replicas: {}
          f:rollout:
            f:strategy:
              f:rollingUpdate:
                f:maxSurge: {}
              f:type: {}
          f:version: {}
      manager: kubectl-client-side-apply
      operation: Update
      time: "2026-03-09T08:14:07Z"
    - apiVersion: controlplane.cluster.x-k8s.io/v1beta2
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:conditions:
            .: {}
            k:{"type":"Available"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"EtcdClusterHealthy"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"MachinesUpToDate"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Paused"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"RollingOut"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:observedGeneration: {}
          f:readyReplicas: {}
          f:replicas: {}
          f:version: {}
      manager: manager
      operation: Update
      subresource: status
      time: "2026-03-09T08:14:07Z"
    name: edge-cp
    namespace: edge-sites
    ownerReferences:
    - apiVersion: cluster.x-k8s.io/v1beta2
      blockOwnerDeletion: true
      controller: true
      kind: Cluster
      name: edge
      uid: e6c3c138-f91d-4545-bb49-f1f04b1e316d
    resourceVersion: '48284'
    uid: 394df7e7-7f46-460a-b846-f12450179d3b
  spec:
    kubeadmConfigSpec:
      clusterConfiguration:
        apiServer:
          extraArgs:
          - name: audit-log-maxage
            value: '30'
      format: cloud-config
      initConfiguration:
        nodeRegistration:
          kubeletExtraArgs:
          - name: node-labels
            value: metal3.io/uuid={{ ds.meta_data.uuid }}
          name: '{{ ds.meta_data.name }}'
      joinConfiguration:
        nodeRegistration:
          kubeletExtraArgs:
          - name: node-labels
            value: metal3.io/uuid={{ ds.meta_data.uuid }}
          name: '{{ ds.meta_data.name }}'
    machineTemplate:
      spec:
        infrastructureRef:
          apiGroup: infrastructure.cluster.x-k8s.io
          kind: Metal3MachineTemplate
          name: edge-cp
    replicas: 3
    rollout:
      strategy:
        rollingUpdate:
          maxSurge: 1
        type: RollingUpdate
    version: v1.30.3
  status:
    conditions:
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Available
      status: "True"
      type: Available
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: EtcdClusterHealthy
      status: "True"
      type: EtcdClusterHealthy
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: MachinesUpToDate
      status: "True"
      type: MachinesUpToDate
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: NotRollingOut
      status: "False"
      type: RollingOut
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: NotPaused
      status: "False"
      type: Paused
    observedGeneration: 2
    readyReplicas: 3
    replicas: 3
    version: v1.30.3
- apiVersion: cluster.x-k8s.io/v1beta2
  kind: MachineDeployment
  metadata:
    creationTimestamp: "2026-03-09T08:14:07Z"
    generation: 2
    labels:
      cluster.x-k8s.io/cluster-name: edge
    managedFields:
    - apiVersion: cluster.x-k8s.io/v1beta2
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:cluster.x-k8s.io/cluster-name: {}
        f:spec:
          f:clusterName: {}
          f:replicas: {}
          f:selector:
            f:matchLabels:
              f:cluster.x-k8s.io/cluster-name: {}
              f:cluster.x-k8s.io/deployment-name: {}
          f:template:
            f:metadata:
              f:labels:
                f:cluster.x-k8s.io/cluster-name: {}
                f:cluster.x-k8s.io/deployment-name: {}
            f:spec:
              f:bootstrap:
                f:configRef:
                  f:apiGroup: {}
                  f:kind: {}
                  f:name: {}
              f:clusterName: {}
              f:infrastructureRef:
                f:apiGroup: {}
                f:kind: {}
                f:name: {}
              f:version: {}
      manager: kubectl-client-side-apply
      operation: Update
      time: "2026-03-09T08:14:07Z"
    - apiVersion: cluster.x-k8s.io/v1beta2
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:conditions:
            .: {}
            k:{"type":"MachinesUpToDate"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Paused"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:observedGeneration: {}
          f:readyReplicas: {}
          f:replicas: {}
      manager: manager
      operation: Update
      subresource: status
      time: "2026-03-09T08:14:07Z"
    name: edge-md-0
    namespace: edge-sites
    ownerReferences:
    - apiVersion: cluster.x-k8s.io/v1beta2
      kind: Cluster
      name: edge
      uid: e6c3c138-f91d-4545-bb49-f1f04b1e316d
    resourceVersion: '48432'
    uid: b8ff0c15-d5f0-40e8-9866-bb5ab351dc77
  spec:
    clusterName: edge
    replicas: 2
    selector:
      matchLabels:
        cluster.x-k8s.io/cluster-name: edge
        cluster.x-k8s.io/deployment-name: edge-md-0
    template:
      metadata:
        labels:
          cluster.x-k8s.io/cluster-name: edge
          cluster.x-k8s.io/deployment-name: edge-md-0
      spec:
        bootstrap:
          configRef:
            apiGroup: bootstrap.cluster.x-k8s.io
            kind: KubeadmConfigTemplate
            name: edge-md-0
        clusterName: edge
        infrastructureRef:
          apiGroup: infrastructure.cluster.x-k8s.io
          kind: Metal3MachineTemplate
          name: edge-md-0
        version: v1.30.3
  status:
    conditions:
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: MachinesUpToDate
      status: "True"
      type: MachinesUpToDate
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: NotPaused
      status: "False"
      type: Paused
    observedGeneration: 2
    readyReplicas: 2
    replicas: 2
- apiVersion: cluster.x-k8s.io/v1beta2
  kind: MachineDeployment
  metadata:
    creationTimestamp: "2026-03-09T08:14:07Z"
    generation: 2
    labels:
      cluster.x-k8s.io/cluster-name: edge
    managedFields:
    - apiVersion: cluster.x-k8s.io/v1beta2
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:cluster.x-k8s.io/cluster-name: {}
        f:spec:
          f:clusterName: {}
          f:replicas: {}
          f:selector:
            f:matchLabels:
              f:cluster.x-k8s.io/cluster-name: {}
              f:cluster.x-k8s.io/deployment-name: {}
          f:template:
            f:metadata:
              f:labels:
                f:cluster.x-k8s.io/cluster-name: {}
                f:cluster.x-k8s.io/deployment-name: {}
            f:spec:
              f:bootstrap:
                f:configRef:
                  f:apiGroup: {}
                  f:kind: {}
                  f:name: {}
              f:clusterName: {}
              f:infrastructureRef:
                f:apiGroup: {}
                f:kind: {}
                f:name: {}
              f:version: {}
      manager: kubectl-client-side-apply
      operation: Update
      time: "2026-03-09T08:14:07Z"
    - apiVersion: cluster.x-k8s.io/v1beta2
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:conditions:
            .: {}
            k:{"type":"MachinesUpToDate"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Paused"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:observedGeneration: {}
          f:readyReplicas: {}
          f:replicas: {}
      manager: manager
      operation: Update
      subresource: status
      time: "2026-03-09T08:14:07Z"
    name: edge-gpu
    namespace: edge-sites
    ownerReferences:
    - apiVersion: cluster.x-k8s.io/v1beta2
      kind: Cluster
      name: edge
      uid: e6c3c138-f91d-4545-bb49-f1f04b1e316d
    resourceVersion: '48617'
    uid: 15768db4-ce9e-4a33-845a-273ec7da0bf5
  spec:
    clusterName: edge
    replicas: 1
    selector:
      matchLabels:
        cluster.x-k8s.io/cluster-name: edge
        cluster.x-k8s.io/deployment-name: edge-gpu
    template:
      metadata:
        labels:
          cluster.x-k8s.io/cluster-name: edge
          cluster.x-k8s.io/deployment-name: edge-gpu
      spec:
        bootstrap:
          configRef:
            apiGroup: bootstrap.cluster.x-k8s.io
            kind: KubeadmConfigTemplate
            name: edge-gpu
        clusterName: edge
        infrastructureRef:
          apiGroup: infrastructure.cluster.x-k8s.io
          kind: Metal3MachineTemplate
          name: edge-gpu
        version: v1.28.9
  status:
    conditions:
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: MachinesUpToDate
      status: "True"
      type: MachinesUpToDate
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: NotPaused
      status: "False"
      type: Paused
    observedGeneration: 2
    readyReplicas: 1
    replicas: 1
- apiVersion: cluster.x-k8s.io/v1beta2
  kind: MachineSet
  metadata:
    creationTimestamp: "2026-03-09T08:14:07Z"
    generation: 2
    labels:
      cluster.x-k8s.io/cluster-name: edge
      cluster.x-k8s.io/deployment-name: edge-md-0
      machine-template-hash: 2871934650-k5r2p
    managedFields:
    - apiVersion: cluster.x-k8s.io/v1beta2
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:cluster.x-k8s.io/cluster-name: {}
            f:cluster.x-k8s.io/deployment-name: {}
            f:machine-template-hash: {}
        f:spec:
          f:clusterName: {}
          f:replicas: {}
          f:selector:
            f:matchLabels:
              f:cluster.x-k8s.io/cluster-name: {}
              f:cluster.x-k8s.io/deployment-name: {}
              f:machine-template-hash: {}
          f:template:
            f:metadata:
              f:labels:
                f:cluster.x-k8s.io/cluster-name: {}
                f:cluster.x-k8s.io/deployment-name: {}
                f:machine-template-hash: {}
            f:spec:
              f:bootstrap:
                f:configRef:
                  f:apiGroup: {}
                  f:kind: {}
                  f:name: {}
              f:clusterName: {}
              f:infrastructureRef:
                f:apiGroup: {}
                f:kind: {}
                f:name: {}
              f:version: {}
      manager: capi-machinedeployment
      operation: Apply
      time: "2026-03-09T08:14:07Z"
    - apiVersion: cluster.x-k8s.io/v1beta2
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:conditions:
            .: {}
            k:{"type":"MachinesUpToDate"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Paused"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:observedGeneration: {}
          f:readyReplicas: {}
          f:replicas: {}
      manager: manager
      operation: Update
      subresource: status
      time: "2026-03-09T08:14:07Z"
    name: edge-md-0-k5r2p
    namespace: edge-sites
    ownerReferences:
    - apiVersion: cluster.x-k8s.io/v1beta2
      blockOwnerDeletion: true
      controller: true
      kind: MachineDeployment
      name: edge-md-0
      uid: b8ff0c15-d5f0-40e8-9866-bb5ab351dc77
    resourceVersion: '48469'
    uid: 96e3f45b-3df2-402f-b98d-2decfc7d6154
  spec:
    clusterName: edge
    replicas: 2
    selector:
      matchLabels:
        cluster.x-k8s.io/cluster-name: edge
        cluster.x-k8s.io/deployment-name: edge-md-0
        machine-template-hash: 2871934650-k5r2p
    template:
      metadata:
        labels:
          cluster.x-k8s.io/cluster-name: edge
          cluster.x-k8s.io/deployment-name: edge-md-0
          machine-template-hash: 2871934650-k5r2p
      spec:
        bootstrap:
          configRef:
            apiGroup: bootstrap.cluster.x-k8s.io
            kind: KubeadmConfigTemplate
            name: edge-md-0
        clusterName: edge
        infrastructureRef:
          apiGroup: infrastructure.cluster.x-k8s.io
          kind: Metal3MachineTemplate
          name: edge-md-0
        version: v1.30.3
  status:
    conditions:
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: MachinesUpToDate
      status: "True"
      type: MachinesUpToDate
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: NotPaused
      status: "False"
      type: Paused
    observedGeneration: 2
    readyReplicas: 2
    replicas: 2
- apiVersion: cluster.x-k8s.io/v1beta2
  kind: MachineSet
  metadata:
    creationTimestamp: "2026-03-09T08:14:07Z"
    generation: 2
    labels:
      cluster.x-k8s.io/cluster-name: edge
      cluster.x-k8s.io/deployment-name: edge-gpu
      machine-template-hash: 2871934650-w8f6l
    managedFields:
    - apiVersion: cluster.x-k8s.io/v1beta2
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:cluster.x-k8s.io/cluster-name: {}
            f:cluster.x-k8s.io/deployment-name: {}
            f:machine-template-hash: {}
        f:spec:
          f:clusterName: {}
          f:replicas: {}
          f:selector:
            f:matchLabels:
              f:cluster.x-k8s.io/cluster-name: {}
              f:cluster.x-k8s.io/deployment-name: {}
              f:machine-template-hash: {}
          f:template:
            f:metadata:
              f:labels:
                f:cluster.x-k8s.io/cluster-name: {}
                f:cluster.x-k8s.io/deployment-name: {}
                f:machine-template-hash: {}
            f:spec:
              f:bootstrap:
                f:configRef:
                  f:apiGroup: {}
                  f:kind: {}
                  f:name: {}
              f:clusterName: {}
              f:infrastructureRef:
                f:apiGroup: {}
                f:kind: {}
                f:name: {}
              f:version: {}
      manager: capi-machinedeployment
      operation: Apply
      time: "2026-03-09T08:14:07Z"
    - apiVersion: cluster.x-k8s.io/v1beta2
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:conditions:
            .: {}
            k:{"type":"MachinesUpToDate"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Paused"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:observedGeneration: {}
          f:readyReplicas: {}
          f:replicas: {}
      manager: manager
      operation: Update
      subresource: status
      time: "2026-03-09T08:14:07Z"
    name: edge-gpu-w8f6l
    namespace: edge-sites
    ownerReferences:
    - apiVersion: cluster.x-k8s.io/v1beta2
      blockOwnerDeletion: true
      controller: true
      kind: MachineDeployment
      name: edge-gpu
      uid: 15768db4-ce9e-4a33-845a-273ec7da0bf5
    resourceVersion: '48654'
    uid: f886aee8-7482-45a5-aaad-cb3650eaccf5
  spec:
    clusterName: edge
    replicas: 1
    selector:
      matchLabels:
        cluster.x-k8s.io/cluster-name: edge
        cluster.x-k8s.io/deployment-name: edge-gpu
        machine-template-hash: 2871934650-w8f6l
    template:
      metadata:
        labels:
          cluster.x-k8s.io/cluster-name: edge
          cluster.x-k8s.io/deployment-name: edge-gpu
          machine-template-hash: 2871934650-w8f6l
      spec:
        bootstrap:
          configRef:
            apiGroup: bootstrap.cluster.x-k8s.io
            kind: KubeadmConfigTemplate
            name: edge-gpu
        clusterName: edge
        infrastructureRef:
          apiGroup: infrastructure.cluster.x-k8s.io
          kind: Metal3MachineTemplate
          name: edge-gpu
        version: v1.28.9
  status:
    conditions:
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: MachinesUpToDate
      status: "True"
      type: MachinesUpToDate
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: NotPaused
      status: "False"
      type: Paused
    observedGeneration: 2
    readyReplicas: 1
    replicas: 1
- apiVersion: cluster.x-k8s.io/v1beta2
  kind: Machine
  metadata:
    creationTimestamp: "2026-03-09T08:14:07Z"
    finalizers:
    - machine.cluster.x-k8s.io
    generation: 2
    labels:
      cluster.x-k8s.io/cluster-name: edge
      cluster.x-k8s.io/control-plane: ""
      cluster.x-k8s.io/control-plane-name: edge-cp
    managedFields:
    - apiVersion: cluster.x-k8s.io/v1beta2
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:cluster.x-k8s.io/cluster-name: {}
            f:cluster.x-k8s.io/control-plane: {}
            f:cluster.x-k8s.io/control-plane-name: {}
        f:spec:
          f:bootstrap:
            f:configRef:
              f:apiGroup: {}
              f:kind: {}
              f:name: {}
            f:dataSecretName: {}
          f:clusterName: {}
          f:deletion:
            f:nodeDeletionTimeoutSeconds: {}
          f:infrastructureRef:
            f:apiGroup: {}
            f:kind: {}
            f:name: {}
          f:providerID: {}
          f:version: {}
      manager: capi-kubeadmcontrolplane
      operation: Apply
      time: "2026-03-09T08:14:07Z"
    - apiVersion: cluster.x-k8s.io/v1beta2
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:addresses: {}
          f:conditions:
            .: {}
            k:{"type":"APIServerPodHealthy"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Available"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"BootstrapConfigReady"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"ControllerManagerPodHealthy"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Deleting"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"EtcdMemberHealthy"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"InfrastructureReady"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"NodeHealthy"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"NodeReady"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Paused"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Ready"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"SchedulerPodHealthy"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"UpToDate"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:deprecated:
            f:v1beta1:
              f:conditions:
                .: {}
                k:{"type":"BootstrapReady"}:
                  .: {}
                  f:lastTransitionTime: {}
                  f:status: {}
                  f:type: {}
                k:{"type":"InfrastructureReady"}:
                  .: {}
                  f:lastTransitionTime: {}
                  f:status: {}
                  f:type: {}
                k:{"type":"NodeHealthy"}:
                  .: {}
                  f:lastTransitionTime: {}
                  f:status: {}
                  f:type: {}
                k:{"type":"Ready"}:
                  .: {}
                  f:lastTransitionTime: {}
                  f:status: {}
                  f:type: {}
          f:initialization:
            f:bootstrapDataSecretCreated: {}
            f:infrastructureProvisioned: {}
          f:lastUpdated: {}
          f:nodeInfo:
            f:architecture: {}
            f:bootID: {}
            f:containerRuntimeVersion: {}
            f:kernelVersion: {}
            f:kubeProxyVersion: {}
            f:kubeletVersion: {}
            f:machineID: {}
            f:operatingSystem: {}
            f:osImage: {}
            f:systemUUID: {}
          f:nodeRef:
            f:name: {}
          f:observedGeneration: {}
          f:phase: {}
      manager: manager
      operation: Update
      subresource: status
      time: "2026-03-09T08:14:07Z"
    name: edge-cp-4xq7d
    namespace: edge-sites
    ownerReferences:
    - apiVersion: controlplane.cluster.x-k8s.io/v1beta2
      blockOwnerDeletion: true
      controller: true
      kind: KubeadmControlPlane
      name: edge-cp
      uid: 394df7e7-7f46-460a-b846-f12450179d3b
    resourceVersion: '48321'
    uid: 55b2f09e-b068-4e11-a247-caec4fe9ebdc
  spec:
    bootstrap:
      configRef:
        apiGroup: bootstrap.cluster.x-k8s.io
        kind: KubeadmConfig
        name: edge-cp-4xq7d
      dataSecretName: edge-cp-4xq7d
    clusterName: edge
    deletion:
      nodeDeletionTimeoutSeconds: 10
    infrastructureRef:
      apiGroup: infrastructure.cluster.x-k8s.io
      kind: Metal3Machine
      name: edge-cp-4xq7d
    providerID: metal3://edge-sites/host-0/edge-cp-4xq7d
    version: v1.30.3
  status:
    addresses:
    - address: 192.0.2.20
      type: InternalIP
    - address: edge-cp-4xq7d
      type: Hostname
    conditions:
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Available
      status: "True"
      type: Available
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Ready
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: UpToDate
      status: "True"
      type: UpToDate
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Ready
      status: "True"
      type: BootstrapConfigReady
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Ready
      status: "True"
      type: InfrastructureReady
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: NodeHealthy
      status: "True"
      type: NodeHealthy
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: NodeReady
      status: "True"
      type: NodeReady
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Running
      status: "True"
      type: APIServerPodHealthy
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Running
      status: "True"
      type: ControllerManagerPodHealthy
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Running
      status: "True"
      type: SchedulerPodHealthy
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Healthy
      status: "True"
      type: EtcdMemberHealthy
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: NotPaused
      status: "False"
      type: Paused
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: NotDeleting
      status: "False"
      type: Deleting
    deprecated:
      v1beta1:
        conditions:
        - lastTransitionTime: "2026-03-09T08:14:07Z"
          status: "True"
          type: Ready
        - lastTransitionTime: "2026-03-09T08:14:07Z"
          status: "True"
          type: BootstrapReady
        - lastTransitionTime: "2026-03-09T08:14:07Z"
          status: "True"
          type: InfrastructureReady
        - lastTransitionTime: "2026-03-09T08:14:07Z"
          status: "True"
          type: NodeHealthy
    initialization:
      bootstrapDataSecretCreated: true
      infrastructureProvisioned: true
    lastUpdated: "2026-03-09T08:14:07Z"
    nodeInfo:
      architecture: amd64
      bootID: 53da56d1-c7f1-4e8d-8c38-2dc157037ac1
      containerRuntimeVersion: containerd://1.7.27
      kernelVersion: 6.8.0-55-generic
      kubeProxyVersion: v1.30.3
      kubeletVersion: v1.30.3
      machineID: 08006ba456794532996497dbc2eab0db
      operatingSystem: linux
      osImage: Ubuntu 24.04.2 LTS
      systemUUID: f2c83c79-a4ee-431f-b5e5-b8b256fa5ef6
    nodeRef:
      name: edge-cp-4xq7d
    observedGeneration: 2
    phase: Running
- apiVersion: cluster.x-k8s.io/v1beta2
  kind: Machine
  metadata:
    creationTimestamp: "2026-03-09T08:14:07Z"
    finalizers:
    - machine.cluster.x-k8s.io
    generation: 2
    labels:
      cluster.x-k8s.io/cluster-name: edge
      cluster.x-k8s.io/control-plane: ""
      cluster.x-k8s.io/control-plane-name: edge-cp
    managedFields:
    - apiVersion: cluster.x-k8s.io/v1beta2
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:cluster.x-k8s.io/cluster-name: {}
            f:cluster.x-k8s.io/control-plane: {}
            f:cluster.x-k8s.io/control-plane-name: {}
        f:spec:
          f:bootstrap:
            f:configRef:
              f:apiGroup: {}
              f:kind: {}
              f:name: {}
            f:dataSecretName: {}
          f:clusterName: {}
          f:deletion:
            f:nodeDeletionTimeoutSeconds: {}
          f:infrastructureRef:
            f:apiGroup: {}
            f:kind: {}
            f:name: {}
          f:providerID: {}
          f:version: {}
      manager: capi-kubeadmcontrolplane
      operation: Apply
      time: "2026-03-09T08:14:07Z"
    - apiVersion: cluster.x-k8s.io/v1beta2
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:addresses: {}
          f:conditions:
            .: {}
            k:{"type":"APIServerPodHealthy"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Available"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"BootstrapConfigReady"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"ControllerManagerPodHealthy"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Deleting"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"EtcdMemberHealthy"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"InfrastructureReady"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"NodeHealthy"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"NodeReady"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Paused"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Ready"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"SchedulerPodHealthy"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"UpToDate"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:deprecated:
            f:v1beta1:
              f:conditions:
                .: {}
                k:{"type":"BootstrapReady"}:
                  .: {}
                  f:lastTransitionTime: {}
                  f:status: {}
                  f:type: {}
                k:{"type":"InfrastructureReady"}:
                  .: {}
                  f:lastTransitionTime: {}
                  f:status: {}
                  f:type: {}
                k:{"type":"NodeHealthy"}:
                  .: {}
                  f:lastTransitionTime: {}
                  f:status: {}
                  f:type: {}
                k:{"type":"Ready"}:
                  .: {}
                  f:lastTransitionTime: {}
                  f:status: {}
                  f:type: {}
          f:initialization:
            f:bootstrapDataSecretCreated: {}
            f:infrastructureProvisioned: {}
          f:lastUpdated: {}
          f:nodeInfo:
            f:architecture: {}
            f:bootID: {}
            f:containerRuntimeVersion: {}
            f:kernelVersion: {}
            f:kubeProxyVersion: {}
            f:kubeletVersion: {}
            f:machineID: {}
            f:operatingSystem: {}
            f:osImage: {}
            f:systemUUID: {}
          f:nodeRef:
            f:name: {}
          f:observedGeneration: {}
          f:phase: {}
      manager: manager
      operation: Update
      subresource: status
      time: "2026-03-09T08:14:07Z"
    name: edge-cp-9bw2k
    namespace: edge-sites
    ownerReferences:
    - apiVersion: controlplane.cluster.x-k8s.io/v1beta2
      blockOwnerDeletion: true
      controller: true
      kind: KubeadmControlPlane
      name: edge-cp
      uid: 394df7e7-7f46-460a-b846-f12450179d3b
    resourceVersion: '48358'
    uid: 683b840b-917e-4111-9565-f71d031f97f0
  spec:
    bootstrap:
      configRef:
        apiGroup: bootstrap.cluster.x-k8s.io
        kind: KubeadmConfig
        name: edge-cp-9bw2k
      dataSecretName: edge-cp-9bw2k
    clusterName: edge
    deletion:
      nodeDeletionTimeoutSeconds: 10
    infrastructureRef:
      apiGroup: infrastructure.cluster.x-k8s.io
      kind: Metal3Machine
      name: edge-cp-9bw2k
    providerID: metal3://edge-sites/host-1/edge-cp-9bw2k
    version: v1.30.3
  status:
    addresses:
    - address: 192.0.2.21
      type: InternalIP
    - address: edge-cp-9bw2k
      type: Hostname
    conditions:
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Available
      status: "True"
      type: Available
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Ready
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: UpToDate
      status: "True"
      type: UpToDate
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Ready
      status: "True"
      type: BootstrapConfigReady
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Ready
      status: "True"
      type: InfrastructureReady
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: NodeHealthy
      status: "True"
      type: NodeHealthy
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: NodeReady
      status: "True"
      type: NodeReady
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Running
      status: "True"
      type: APIServerPodHealthy
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Running
      status: "True"
      type: ControllerManagerPodHealthy
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Running
      status: "True"
      type: SchedulerPodHealthy
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Healthy
      status: "True"
      type: EtcdMemberHealthy
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: NotPaused
      status: "False"
      type: Paused
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: NotDeleting
      status: "False"
      type: Deleting
    deprecated:
      v1beta1:
        conditions:
        - lastTransitionTime: "2026-03-09T08:14:07Z"
          status: "True"
          type: Ready
        - lastTransitionTime: "2026-03-09T08:14:07Z"
          status: "True"
          type: BootstrapReady
        - lastTransitionTime: "2026-03-09T08:14:07Z"
          status: "True"
          type: InfrastructureReady
        - lastTransitionTime: "2026-03-09T08:14:07Z"
          status: "True"
          type: NodeHealthy
    initialization:
      bootstrapDataSecretCreated: true
      infrastructureProvisioned: true
    lastUpdated: "2026-03-09T08:14:07Z"
    nodeInfo:
      architecture: amd64
      bootID: 3e9a1da3-1707-4f16-991e-93b0cc45dece
      containerRuntimeVersion: containerd://1.7.27
      kernelVersion: 6.8.0-55-generic
      kubeProxyVersion: v1.30.3
      kubeletVersion: v1.30.3
      machineID: b46a3c73c6ab493083950687128ffe89
      operatingSystem: linux
      osImage: Ubuntu 24.04.2 LTS
      systemUUID: 557b50b5-97c9-47d1-9237-b780cf24f89b
    nodeRef:
      name: edge-cp-9bw2k
    observedGeneration: 2
    phase: Running
- apiVersion: cluster.x-k8s.io/v1beta2
  kind: Machine
  metadata:
    creationTimestamp: "2026-03-09T08:14:07Z"
    finalizers:
    - machine.cluster.x-k8s.io
    generation: 2
    labels:
      cluster.x-k8s.io/cluster-name: edge
      cluster.x-k8s.io/control-plane: ""
      cluster.x-k8s.io/control-plane-name: edge-cp
    managedFields:
    - apiVersion: cluster.x-k8s.io/v1beta2
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:cluster.x-k8s.io/cluster-name: {}
            f:cluster.x-k8s.io/control-plane: {}
            f:cluster.x-k8s.io/control-plane-name: {}
        f:spec:
          f:bootstrap:
            f:configRef:
              f:apiGroup: {}
              f:kind: {}
              f:name: {}
            f:dataSecretName: {}
          f:clusterName: {}
          f:deletion:
            f:nodeDeletionTimeoutSeconds: {}
          f:infrastructureRef:
            f:apiGroup: {}
            f:kind: {}
            f:name: {}
          f:providerID: {}
          f:version: {}
      manager: capi-kubeadmcontrolplane
      operation: Apply
      time: "2026-03-09T08:14:07Z"
    - apiVersion: cluster.x-k8s.io/v1beta2
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:addresses: {}
          f:conditions:
            .: {}
            k:{"type":"APIServerPodHealthy"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Available"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"BootstrapConfigReady"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"ControllerManagerPodHealthy"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Deleting"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"EtcdMemberHealthy"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"InfrastructureReady"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"NodeHealthy"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"NodeReady"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Paused"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Ready"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"SchedulerPodHealthy"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"UpToDate"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:deprecated:
            f:v1beta1:
              f:conditions:
                .: {}
                k:{"type":"BootstrapReady"}:
                  .: {}
                  f:lastTransitionTime: {}
                  f:status: {}
                  f:type: {}
                k:{"type":"InfrastructureReady"}:
                  .: {}
                  f:lastTransitionTime: {}
                  f:status: {}
                  f:type: {}
                k:{"type":"NodeHealthy"}:
                  .: {}
                  f:lastTransitionTime: {}
                  f:status: {}
                  f:type: {}
                k:{"type":"Ready"}:
                  .: {}
                  f:lastTransitionTime: {}
                  f:status: {}
                  f:type: {}
          f:initialization:
            f:bootstrapDataSecretCreated: {}
            f:infrastructureProvisioned: {}
          f:lastUpdated: {}
          f:nodeInfo:
            f:architecture: {}
            f:bootID: {}
            f:containerRuntimeVersion: {}
            f:kernelVersion: {}
            f:kubeProxyVersion: {}
            f:kubeletVersion: {}
            f:machineID: {}
            f:operatingSystem: {}
            f:osImage: {}
            f:systemUUID: {}
          f:nodeRef:
            f:name: {}
          f:observedGeneration: {}
          f:phase: {}
      manager: manager
      operation: Update
      subresource: status
      time: "2026-03-09T08:14:07Z"
    name: edge-cp-t6m8z
    namespace: edge-sites
    ownerReferences:
    - apiVersion: controlplane.cluster.x-k8s.io/v1beta2
      blockOwnerDeletion: true
      controller: true
      kind: KubeadmControlPlane
      name: edge-cp
      uid: 394df7e7-7f46-460a-b846-f12450179d3b
    resourceVersion: '48395'
    uid: 0543057b-212d-48ee-b324-5fb8ffd63cf8
  spec:
    bootstrap:
      configRef:
        apiGroup: bootstrap.cluster.x-k8s.io
        kind: KubeadmConfig
        name: edge-cp-t6m8z
      dataSecretName: edge-cp-t6m8z
    clusterName: edge
    deletion:
      nodeDeletionTimeoutSeconds: 10
    infrastructureRef:
      apiGroup: infrastructure.cluster.x-k8s.io
      kind: Metal3Machine
      name: edge-cp-t6m8z
    providerID: metal3://edge-sites/host-2/edge-cp-t6m8z
    version: v1.30.3
  status:
    addresses:
    - address: 192.0.2.22
      type: InternalIP
    - address: edge-cp-t6m8z
      type: Hostname
    conditions:
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Available
      status: "True"
      type: Available
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Ready
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: UpToDate
      status: "True"
      type: UpToDate
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Ready
      status: "True"
      type: BootstrapConfigReady
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Ready
      status: "True"
      type: InfrastructureReady
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: NodeHealthy
      status: "True"
      type: NodeHealthy
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: NodeReady
      status: "True"
      type: NodeReady
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Running
      status: "True"
      type: APIServerPodHealthy
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Running
      status: "True"
      type: ControllerManagerPodHealthy
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Running
      status: "True"
      type: SchedulerPodHealthy
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Healthy
      status: "True"
      type: EtcdMemberHealthy
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: NotPaused
      status: "False"
      type: Paused
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: NotDeleting
      status: "False"
      type: Deleting
    deprecated:
      v1beta1:
        conditions:
        - lastTransitionTime: "2026-03-09T08:14:07Z"
          status: "True"
          type: Ready
        - lastTransitionTime: "2026-03-09T08:14:07Z"
          status: "True"
          type: BootstrapReady
        - lastTransitionTime: "2026-03-09T08:14:07Z"
          status: "True"
          type: InfrastructureReady
        - lastTransitionTime: "2026-03-09T08:14:07Z"
          status: "True"
          type: NodeHealthy
    initialization:
      bootstrapDataSecretCreated: true
      infrastructureProvisioned: true
    lastUpdated: "2026-03-09T08:14:07Z"
    nodeInfo:
      architecture: amd64
      bootID: 2bb46079-0b40-4043-8ee0-e720009d68bc
      containerRuntimeVersion: containerd://1.7.27
      kernelVersion: 6.8.0-55-generic
      kubeProxyVersion: v1.30.3
      kubeletVersion: v1.30.3
      machineID: b615b7d2361547ce99d56dad777cefb3
      operatingSystem: linux
      osImage: Ubuntu 24.04.2 LTS
      systemUUID: c2e0f891-1230-440f-b9d8-5ed975917988
    nodeRef:
      name: edge-cp-t6m8z
    observedGeneration: 2
    phase: Running
- apiVersion: cluster.x-k8s.io/v1beta2
  kind: Machine
  metadata:
    creationTimestamp: "2026-03-09T08:14:07Z"
    finalizers:
    - machine.cluster.x-k8s.io
    generation: 2
    labels:
      cluster.x-k8s.io/cluster-name: edge
      cluster.x-k8s.io/deployment-name: edge-md-0
      cluster.x-k8s.io/set-name: edge-md-0-k5r2p
      machine-template-hash: 2871934650-k5r2p
    managedFields:
    - apiVersion: cluster.x-k8s.io/v1beta2
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:cluster.x-k8s.io/cluster-name: {}
            f:cluster.x-k8s.io/deployment-name: {}
            f:cluster.x-k8s.io/set-name: {}
            f:machine-template-hash: {}
        f:spec:
          f:bootstrap:
            f:configRef:
              f:apiGroup: {}
              f:kind: {}
              f:name: {}
            f:dataSecretName: {}
          f:clusterName: {}
          f:deletion:
            f:nodeDeletionTimeoutSeconds: {}
          f:infrastructureRef:
            f:apiGroup: {}
            f:kind: {}
            f:name: {}
          f:providerID: {}
          f:version: {}
      manager: capi-machineset
      operation: Apply
      time: "2026-03-09T08:14:07Z"
    - apiVersion: cluster.x-k8s.io/v1beta2
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:addresses: {}
          f:conditions:
            .: {}
            k:{"type":"Available"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"BootstrapConfigReady"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Deleting"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"HealthCheckSucceeded"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"InfrastructureReady"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"NodeHealthy"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"NodeReady"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Paused"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Ready"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"UpToDate"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:deprecated:
            f:v1beta1:
              f:conditions:
                .: {}
                k:{"type":"BootstrapReady"}:
                  .: {}
                  f:lastTransitionTime: {}
                  f:status: {}
                  f:type: {}
                k:{"type":"InfrastructureReady"}:
                  .: {}
                  f:lastTransitionTime: {}
                  f:status: {}
                  f:type: {}
                k:{"type":"NodeHealthy"}:
                  .: {}
                  f:lastTransitionTime: {}
                  f:status: {}
                  f:type: {}
                k:{"type":"Ready"}:
                  .: {}
                  f:lastTransitionTime: {}
                  f:status: {}
                  f:type: {}
          f:initialization:
            f:bootstrapDataSecretCreated: {}
            f:infrastructureProvisioned: {}
          f:lastUpdated: {}
          f:nodeInfo:
            f:architecture: {}
            f:bootID: {}
            f:containerRuntimeVersion: {}
            f:kernelVersion: {}
            f:kubeProxyVersion: {}
            f:kubeletVersion: {}
            f:machineID: {}
            f:operatingSystem: {}
            f:osImage: {}
            f:systemUUID: {}
          f:nodeRef:
            f:name: {}
          f:observedGeneration: {}
          f:phase: {}
      manager: manager
      operation: Update
      subresource: status
      time: "2026-03-09T08:14:07Z"
    name: edge-md-0-k5r2p-h7c4n
    namespace: edge-sites
    ownerReferences:
    - apiVersion: cluster.x-k8s.io/v1beta2
      blockOwnerDeletion: true
      controller: true
      kind: MachineSet
      name: edge-md-0-k5r2p
      uid: 96e3f45b-3df2-402f-b98d-2decfc7d6154
    resourceVersion: '48506'
    uid: 1670be26-ca08-4c80-b2ca-fe06675d1011
  spec:
    bootstrap:
      configRef:
        apiGroup: bootstrap.cluster.x-k8s.io
        kind: KubeadmConfig
        name: edge-md-0-k5r2p-h7c4n
      dataSecretName: edge-md-0-k5r2p-h7c4n
    clusterName: edge
    deletion:
      nodeDeletionTimeoutSeconds: 10
    infrastructureRef:
      apiGroup: infrastructure.cluster.x-k8s.io
      kind: Metal3Machine
      name: edge-md-0-k5r2p-h7c4n
    providerID: metal3://edge-sites/host-3/edge-md-0-k5r2p-h7c4n
    version: v1.30.3
  status:
    addresses:
    - address: 192.0.2.23
      type: InternalIP
    - address: edge-md-0-k5r2p-h7c4n
      type: Hostname
    conditions:
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Available
      status: "True"
      type: Available
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Ready
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: UpToDate
      status: "True"
      type: UpToDate
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Ready
      status: "True"
      type: BootstrapConfigReady
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Ready
      status: "True"
      type: InfrastructureReady
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: NodeHealthy
      status: "True"
      type: NodeHealthy
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: NodeReady
      status: "True"
      type: NodeReady
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: HealthCheckSucceeded
      status: "True"
      type: HealthCheckSucceeded
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: NotPaused
      status: "False"
      type: Paused
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: NotDeleting
      status: "False"
      type: Deleting
    deprecated:
      v1beta1:
        conditions:
        - lastTransitionTime: "2026-03-09T08:14:07Z"
          status: "True"
          type: Ready
        - lastTransitionTime: "2026-03-09T08:14:07Z"
          status: "True"
          type: BootstrapReady
        - lastTransitionTime: "2026-03-09T08:14:07Z"
          status: "True"
          type: InfrastructureReady
        - lastTransitionTime: "2026-03-09T08:14:07Z"
          status: "True"
          type: NodeHealthy
    initialization:
      bootstrapDataSecretCreated: true
      infrastructureProvisioned: true
    lastUpdated: "2026-03-09T08:14:07Z"
    nodeInfo:
      architecture: amd64
      bootID: 3bad0fda-c8c0-45b7-bbac-f6b4a3cbb552
      containerRuntimeVersion: containerd://1.7.27
      kernelVersion: 6.8.0-55-generic
      kubeProxyVersion: v1.30.3
      kubeletVersion: v1.30.3
      machineID: 4a5c608441e64dae9b96cff4fd71134a
      operatingSystem: linux
      osImage: Ubuntu 24.04.2 LTS
      systemUUID: 2cba9ce1-13fa-48d7-a8e1-827c02419c87
    nodeRef:
      name: edge-md-0-k5r2p-h7c4n
    observedGeneration: 2
    phase: Running
- apiVersion: cluster.x-k8s.io/v1beta2
  kind: Machine
  metadata:
    creationTimestamp: "2026-03-09T08:14:07Z"
    finalizers:
    - machine.cluster.x-k8s.io
    generation: 2
    labels:
      cluster.x-k8s.io/cluster-name: edge
      cluster.x-k8s.io/deployment-name: edge-md-0
      cluster.x-k8s.io/set-name: edge-md-0-k5r2p
      machine-template-hash: 2871934650-k5r2p
    managedFields:
    - apiVersion: cluster.x-k8s.io/v1beta2
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:cluster.x-k8s.io/cluster-name: {}
            f:cluster.x-k8s.io/deployment-name: {}
            f:cluster.x-k8s.io/set-name: {}
            f:machine-template-hash: {}
        f:spec:
          f:bootstrap:
            f:configRef:
              f:apiGroup: {}
              f:kind: {}
              f:name: {}
            f:dataSecretName: {}
          f:clusterName: {}
          f:deletion:
            f:nodeDeletionTimeoutSeconds: {}
          f:infrastructureRef:
            f:apiGroup: {}
            f:kind: {}
            f:name: {}
          f:providerID: {}
          f:version: {}
      manager: capi-machineset
      operation: Apply
      time: "2026-03-09T08:14:07Z"
    - apiVersion: cluster.x-k8s.io/v1beta2
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:addresses: {}
          f:conditions:
            .: {}
            k:{"type":"Available"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"BootstrapConfigReady"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Deleting"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"HealthCheckSucceeded"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"InfrastructureReady"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"NodeHealthy"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"NodeReady"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Paused"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Ready"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"UpToDate"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:deprecated:
            f:v1beta1:
              f:conditions:
                .: {}
                k:{"type":"BootstrapReady"}:
                  .: {}
                  f:lastTransitionTime: {}
                  f:status: {}
                  f:type: {}
                k:{"type":"InfrastructureReady"}:
                  .: {}
                  f:lastTransitionTime: {}
                  f:status: {}
                  f:type: {}
                k:{"type":"NodeHealthy"}:
                  .: {}
                  f:lastTransitionTime: {}
                  f:status: {}
                  f:type: {}
                k:{"type":"Ready"}:
                  .: {}
                  f:lastTransitionTime: {}
                  f:status: {}
                  f:type: {}
          f:initialization:
            f:bootstrapDataSecretCreated: {}
            f:infrastructureProvisioned: {}
          f:lastUpdated: {}
          f:nodeInfo:
            f:architecture: {}
            f:bootID: {}
            f:containerRuntimeVersion: {}
            f:kernelVersion: {}
            f:kubeProxyVersion: {}
            f:kubeletVersion: {}
            f:machineID: {}
            f:operatingSystem: {}
            f:osImage: {}
            f:systemUUID: {}
          f:nodeRef:
            f:name: {}
          f:observedGeneration: {}
          f:phase: {}
      manager: manager
      operation: Update
      subresource: status
      time: "2026-03-09T08:14:07Z"
    name: edge-md-0-k5r2p-x2j9s
    namespace: edge-sites
    ownerReferences:
    - apiVersion: cluster.x-k8s.io/v1beta2
      blockOwnerDeletion: true
      controller: true
      kind: MachineSet
      name: edge-md-0-k5r2p
      uid: 96e3f45b-3df2-402f-b98d-2decfc7d6154
    resourceVersion: '48580'
    uid: e5d90796-c830-4b7c-bc08-beef10f84271
  spec:
    bootstrap:
      configRef:
        apiGroup: bootstrap.cluster.x-k8s.io
        kind: KubeadmConfig
        name: edge-md-0-k5r2p-x2j9s
      dataSecretName: edge-md-0-k5r2p-x2j9s
    clusterName: edge
    deletion:
      nodeDeletionTimeoutSeconds: 10
    infrastructureRef:
      apiGroup: infrastructure.cluster.x-k8s.io
      kind: Metal3Machine
      name: edge-md-0-k5r2p-x2j9s
    providerID: metal3://edge-sites/host-4/edge-md-0-k5r2p-x2j9s
    version: v1.30.3
  status:
    addresses:
    - address: 192.0.2.24
      type: InternalIP
    - address: edge-md-0-k5r2p-x2j9s
      type: Hostname
    conditions:
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Available
      status: "True"
      type: Available
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Ready
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: UpToDate
      status: "True"
      type: UpToDate
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Ready
      status: "True"
      type: BootstrapConfigReady
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Ready
      status: "True"
      type: InfrastructureReady
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: NodeHealthy
      status: "True"
      type: NodeHealthy
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: NodeReady
      status: "True"
      type: NodeReady
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: HealthCheckSucceeded
      status: "True"
      type: HealthCheckSucceeded
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: NotPaused
      status: "False"
      type: Paused
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: NotDeleting
      status: "False"
      type: Deleting
    deprecated:
      v1beta1:
        conditions:
        - lastTransitionTime: "2026-03-09T08:14:07Z"
          status: "True"
          type: Ready
        - lastTransitionTime: "2026-03-09T08:14:07Z"
          status: "True"
          type: BootstrapReady
        - lastTransitionTime: "2026-03-09T08:14:07Z"
          status: "True"
          type: InfrastructureReady
        - lastTransitionTime: "2026-03-09T08:14:07Z"
          status: "True"
          type: NodeHealthy
    initialization:
      bootstrapDataSecretCreated: true
      infrastructureProvisioned: true
    lastUpdated: "2026-03-09T08:14:07Z"
    nodeInfo:
      architecture: amd64
      bootID: 1e39b7ea-d311-4382-9069-b7b72bac1198
      containerRuntimeVersion: containerd://1.7.27
      kernelVersion: 6.8.0-55-generic
      kubeProxyVersion: v1.30.3
      kubeletVersion: v1.30.3
      machineID: 82af5258b1804374870eb68b0606ec66
      operatingSystem: linux
      osImage: Ubuntu 24.04.2 LTS
      systemUUID: 4f69952b-1d95-41f7-88f7-3b578ffc0b56
    nodeRef:
      name: edge-md-0-k5r2p-x2j9s
    observedGeneration: 2
    phase: Running
- apiVersion: cluster.x-k8s.io/v1beta2
  kind: Machine
  metadata:
    creationTimestamp: "2026-03-09T08:14:07Z"
    finalizers:
    - machine.cluster.x-k8s.io
    generation: 2
    labels:
      cluster.x-k8s.io/cluster-name: edge
      cluster.x-k8s.io/deployment-name: edge-gpu
      cluster.x-k8s.io/set-name: edge-gpu-w8f6l
      machine-template-hash: 2871934650-w8f6l
    managedFields:
    - apiVersion: cluster.x-k8s.io/v1beta2
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:cluster.x-k8s.io/cluster-name: {}
            f:cluster.x-k8s.io/deployment-name: {}
            f:cluster.x-k8s.io/set-name: {}
            f:machine-template-hash: {}
        f:spec:
          f:bootstrap:
            f:configRef:
              f:apiGroup: {}
              f:kind: {}
              f:name: {}
            f:dataSecretName: {}
          f:clusterName: {}
          f:deletion:
            f:nodeDeletionTimeoutSeconds: {}
          f:infrastructureRef:
            f:apiGroup: {}
            f:kind: {}
            f:name: {}
          f:providerID: {}
          f:version: {}
      manager: capi-machineset
      operation: Apply
      time: "2026-03-09T08:14:07Z"
    - apiVersion: cluster.x-k8s.io/v1beta2
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:addresses: {}
          f:conditions:
            .: {}
            k:{"type":"Available"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"BootstrapConfigReady"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Deleting"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"HealthCheckSucceeded"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"InfrastructureReady"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"NodeHealthy"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"NodeReady"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Paused"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Ready"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"UpToDate"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:deprecated:
            f:v1beta1:
              f:conditions:
                .: {}
                k:{"type":"BootstrapReady"}:
                  .: {}
                  f:lastTransitionTime: {}
                  f:status: {}
                  f:type: {}
                k:{"type":"InfrastructureReady"}:
                  .: {}
                  f:lastTransitionTime: {}
                  f:status: {}
                  f:type: {}
                k:{"type":"NodeHealthy"}:
                  .: {}
                  f:lastTransitionTime: {}
                  f:status: {}
                  f:type: {}
                k:{"type":"Ready"}:
                  .: {}
                  f:lastTransitionTime: {}
                  f:status: {}
                  f:type: {}
          f:initialization:
            f:bootstrapDataSecretCreated: {}
            f:infrastructureProvisioned: {}
          f:lastUpdated: {}
          f:nodeInfo:
            f:architecture: {}
            f:bootID: {}
            f:containerRuntimeVersion: {}
            f:kernelVersion: {}
            f:kubeProxyVersion: {}
            f:kubeletVersion: {}
            f:machineID: {}
            f:operatingSystem: {}
            f:osImage: {}
            f:systemUUID: {}
          f:nodeRef:
            f:name: {}
          f:observedGeneration: {}
          f:phase: {}
      manager: manager
      operation: Update
      subresource: status
      time: "2026-03-09T08:14:07Z"
    name: edge-gpu-w8f6l-q3v5b
    namespace: edge-sites
    ownerReferences:
    - apiVersion: cluster.x-k8s.io/v1beta2
      blockOwnerDeletion: true
      controller: true
      kind: MachineSet
      name: edge-gpu-w8f6l
      uid: f886aee8-7482-45a5-aaad-cb3650eaccf5
    resourceVersion: '48691'
    uid: 40fa1194-72a2-482b-bd4e-25ec6bee06e9
  spec:
    bootstrap:
      configRef:
        apiGroup: bootstrap.cluster.x-k8s.io
        kind: KubeadmConfig
        name: edge-gpu-w8f6l-q3v5b
      dataSecretName: edge-gpu-w8f6l-q3v5b
    clusterName: edge
    deletion:
      nodeDeletionTimeoutSeconds: 10
    infrastructureRef:
      apiGroup: infrastructure.cluster.x-k8s.io
      kind: Metal3Machine
      name: edge-gpu-w8f6l-q3v5b
    providerID: metal3://edge-sites/host-5/edge-gpu-w8f6l-q3v5b
    version: v1.28.9
  status:
    addresses:
    - address: 192.0.2.25
      type: InternalIP
    - address: edge-gpu-w8f6l-q3v5b
      type: Hostname
    conditions:
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Available
      status: "True"
      type: Available
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Ready
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: UpToDate
      status: "True"
      type: UpToDate
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Ready
      status: "True"
      type: BootstrapConfigReady
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Ready
      status: "True"
      type: InfrastructureReady
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: NodeHealthy
      status: "True"
      type: NodeHealthy
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: NodeReady
      status: "True"
      type: NodeReady
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: HealthCheckSucceeded
      status: "True"
      type: HealthCheckSucceeded
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: NotPaused
      status: "False"
      type: Paused
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: NotDeleting
      status: "False"
      type: Deleting
    deprecated:
      v1beta1:
        conditions:
        - lastTransitionTime: "2026-03-09T08:14:07Z"
          status: "True"
          type: Ready
        - lastTransitionTime: "2026-03-09T08:14:07Z"
          status: "True"
          type: BootstrapReady
        - lastTransitionTime: "2026-03-09T08:14:07Z"
          status: "True"
          type: InfrastructureReady
        - lastTransitionTime: "2026-03-09T08:14:07Z"
          status: "True"
          type: NodeHealthy
    initialization:
      bootstrapDataSecretCreated: true
      infrastructureProvisioned: true
    lastUpdated: "2026-03-09T08:14:07Z"
    nodeInfo:
      architecture: amd64
      bootID: e02918a8-9db4-4179-aaee-03e2b86bbf23
      containerRuntimeVersion: containerd://1.7.27
      kernelVersion: 6.8.0-55-generic
      kubeProxyVersion: v1.28.9
      kubeletVersion: v1.28.9
      machineID: 82c33b3f0f854d68bc2187e4f1d6ea89
      operatingSystem: linux
      osImage: Ubuntu 24.04.2 LTS
      systemUUID: 51084a1f-4f29-404e-818c-3280cdb9322a
    nodeRef:
      name: edge-gpu-w8f6l-q3v5b
    observedGeneration: 2
    phase: Running
- apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
  kind: KubeadmConfig
  metadata:
    creationTimestamp: "2026-03-09T08:14:07Z"
    generation: 2
    labels:
      cluster.x-k8s.io/cluster-name: edge
      cluster.x-k8s.io/deployment-name: edge-md-0
      cluster.x-k8s.io/set-name: edge-md-0-k5r2p
      machine-template-hash: 2871934650-k5r2p
    managedFields:
    - apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:cluster.x-k8s.io/cluster-name: {}
            f:cluster.x-k8s.io/deployment-name: {}
            f:cluster.x-k8s.io/set-name: {}
            f:machine-template-hash: {}
        f:spec:
          f:files: {}
          f:format: {}
          f:joinConfiguration:
            f:discovery:
              f:bootstrapToken:
                f:apiServerEndpoint: {}
                f:caCertHashes: {}
                f:token: {}
            f:nodeRegistration:
              f:kubeletExtraArgs: {}
              f:name: {}
          f:preKubeadmCommands: {}
      manager: capi-machineset
      operation: Apply
      time: "2026-03-09T08:14:07Z"
    - apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:conditions:
            .: {}
            k:{"type":"CertificatesAvailable"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Paused"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Ready"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:dataSecretName: {}
          f:deprecated:
            f:v1beta1:
              f:conditions:
                .: {}
                k:{"type":"CertificatesAvailable"}:
                  .: {}
                  f:lastTransitionTime: {}
                  f:status: {}
                  f:type: {}
                k:{"type":"DataSecretAvailable"}:
                  .: {}
                  f:lastTransitionTime: {}
                  f:status: {}
                  f:type: {}
                k:{"type":"Ready"}:
                  .: {}
                  f:lastTransitionTime: {}
                  f:status: {}
                  f:type: {}
          f:initialization:
            f:dataSecretCreated: {}
          f:observedGeneration: {}
      manager: manager
      operation: Update
      subresource: status
      time: "2026-03-09T08:14:07Z"
    name: edge-md-0-k5r2p-h7c4n
    namespace: edge-sites
    ownerReferences:
    - apiVersion: cluster.x-k8s.io/v1beta2
      blockOwnerDeletion: true
      controller: true
      kind: Machine
      name: edge-md-0-k5r2p-h7c4n
      uid: 1670be26-ca08-4c80-b2ca-fe06675d1011
    resourceVersion: '48543'
    uid: cfb63df0-6a34-42a1-b47c-dfd418804cf6
  spec:
    files:
    - content: |
        # Written by Cluster API.
        vm.overcommit_memory=1
        kernel.panic=10
      owner: root:root
      path: /etc/sysctl.d/90-kubelet.conf
      permissions: '0644'
    format: cloud-config
    joinConfiguration:
      discovery:
        bootstrapToken:
          apiServerEndpoint: 192.0.2.10:6443
          caCertHashes:
          - sha256:6959097001d10501ac7d54c0bdb8db61420f658f2922cc26e46d536119a31126
          token: abcdef.0123456789abcdef
      nodeRegistration:
        kubeletExtraArgs:
        - name: node-labels
          value: metal3.io/uuid={{ ds.meta_data.uuid }}
        name: '{{ ds.meta_data.name }}'
    preKubeadmCommands:
    - sysctl --system && systemctl enable --now containerd
    - rm -f /etc/cni/net.d/*.conf
  status:
    conditions:
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: Ready
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: CertificatesAvailable
      status: "True"
      type: CertificatesAvailable
    - lastTransitionTime: "2026-03-09T08:14:07Z"
      message: ""
      observedGeneration: 2
      reason: NotPaused
      status: "False"
      type: Paused
    dataSecretName: edge-md-0-k5r2p-h7c4n
    deprecated:
      v1beta1:
        conditions:
        - lastTransitionTime: "2026-03-09T08:14:07Z"
          status: "True"
          type: Ready
        - lastTransitionTime: "2026-03-09T08:14:07Z"
          status: "True"
          type: CertificatesAvailable
        - lastTransitionTime: "2026-03-09T08:14:07Z"
          status: "True"
          type: DataSecretAvailable
    initialization:
      dataSecretCreated: true
    observedGeneration: 2
- apiVersion: inplace.cluster.x-k8s.io/v1alpha1
  kind: ReleaseCatalog
  metadata:
    creationTimestamp: "2026-03-09T08:14:07Z"
    generation: 2
    managedFields:
    - apiVersion: inplace.cluster.x-k8s.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels: {}
        f:spec:
          f:releases: {}
      manager: kubectl-client-side-apply
      operation: Update
      time: "2026-03-09T08:14:07Z"
    name: approved
    namespace: edge-sites
    resourceVersion: '48728'
    uid: 294ae987-5f12-497e-85e4-d2f0a9e8aab4
  spec:
    releases:
    - version: v1.30.3
    - version: v1.31.4
    - version: v1.32.3
    - version: v1.33.1
    - version: v1.33.4
    - version: v1.34.3
kind: List
metadata:
  resourceVersion: ""
