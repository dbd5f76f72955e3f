# Every word that begins with "canary" is a secret.
- apiVersion: cluster.x-k8s.io/v1beta2
  kind: Cluster
  metadata:
    name: prod
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: '{"spec": {"topology": {"variables": [{"value": "canary-applied"}]}}}'
      cluster.x-k8s.io/conversion-data: canary-conversion
      inplace.cluster.x-k8s.io/hold-state: Paused
  spec:
    controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: KubeadmControlPlane, name: prod-cp}
    infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: Metal3Cluster, name: prod}
    fieldOfALaterVersion: canary-later
    topology:
      classRef: {name: metal}
      version: v1.33.4
      variables: [{name: bmc, value: {login: canary-variable}}]
      controlPlane: {metadata: {annotations: {example.com/note: canary-topology}}, variables: {overrides: [{name: bmc, value: canary-override}]}}
- apiVersion: cluster.x-k8s.io/v1beta2
  kind: ClusterClass
  metadata: {name: metal}
  spec:
    variables: [{name: bmc, schema: {openAPIV3Schema: {default: canary-default}}}]
    patches: [{name: files, definitions: [{jsonPatches: [{op: add, value: canary-patch}]}]}]
  status: {variables: [{name: bmc, definitions: [{schema: {openAPIV3Schema: {default: canary-status}}}]}]}
- apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
  kind: Metal3Cluster
  metadata: {name: prod, annotations: {inplace.cluster.x-k8s.io/version: v1.34.3, example.com/bmc: canary-bmc}}
  spec: {version: canary-provider}
  status: {phase: canary-provider-status}
- apiVersion: controlplane.cluster.x-k8s.io/v1beta2
  kind: KubeadmControlPlane
  metadata:
    name: prod-cp
    managedFields:
    - manager: flux
      operation: Apply
      fieldsV1: {"f:spec": {"f:version": {}, "f:kubeadmConfigSpec": {'k:{"name":"a","value":"canary-managed"}': {}}}}
  spec:
    version: v1.33.4
    kubeadmConfigSpec: &kubeadm
      clusterConfiguration:
        apiServer:
          extraArgs: [{name: oidc-client-id, value: canary-argument}, {name: feature-gates, value: InPlacePodVerticalScaling=true}]
          extraEnvs: [{name: HTTPS_PROXY, value: canary-env}]
        etcd: {external: {endpoints: ["https://etcd:canary-etcd@192.0.2.7:2379"]}}
      initConfiguration: {bootstrapTokens: [{token: canary.0123456789abcdef}]}
      joinConfiguration:
        discovery: {bootstrapToken: {token: canary.fedcba9876543210}, file: {kubeConfig: {user: {exec: {env: [{value: canary-exec}]}}}}}
        nodeRegistration: {kubeletExtraArgs: [{name: node-labels, value: canary-kubelet}]}
      files: [{path: /etc/kubernetes/cloud.conf, content: canary-file}]
      bootCommands: [echo canary-boot]
      preKubeadmCommands: [echo canary-pre]
      postKubeadmCommands: [echo canary-post]
      users: [{name: ops, passwd: canary-passwd}]
      ignition: {containerLinuxConfig: {additionalConfig: canary-ignition}}
      mounts: [[//nas/share, /mnt, cifs, "pass=canary-mount"]]
- apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
  kind: KubeadmConfig
  metadata: {name: w1, labels: &ours {cluster.x-k8s.io/cluster-name: prod}}
  spec: *kubeadm
- apiVersion: cluster.x-k8s.io/v1beta2
  kind: MachineDeployment
  metadata: {name: prod-md, labels: *ours}
  spec: {template: {metadata: {annotations: {example.com/note: canary-template}}}}
- apiVersion: cluster.x-k8s.io/v1beta2
  kind: Machine
  metadata: {name: w1, labels: *ours, annotations: {controlplane.cluster.x-k8s.io/kubeadm-cluster-configuration: canary-configuration}}
  spec: {clusterName: prod, version: v1.33.4}
  status: {conditions: [{type: Ready, message: 'Get "redfish://admin:canary-bmc@192.0.2.9/": timeout'}]}
- apiVersion: cluster.x-k8s.io/v1beta2
  kind: Machine
  metadata: {name: canary-neighbour, labels: {cluster.x-k8s.io/cluster-name: other}}
  spec: {clusterName: other}
- apiVersion: inplace.cluster.x-k8s.io/v1alpha1
  kind: UpgradePolicy
  metadata: {name: edge}
  spec:
    access: {ssh: {user: root, secretName: login}}
    source:
      url: https://mirror.example/canary-entitlement/release
      proxyURL: http://me:canary-proxy@proxy.example:3128
      caBundle: "-----BEGIN PRIVATE KEY-----\ncanaryKey000\n-----END PRIVATE KEY-----\n"
    hooks: &hooks
    - {name: quiesce, point: BeforeMachine, script: curl -u canary-script}
    - {name: notify, point: AfterUpgrade, job: {image: notify, command: [canary-command], args: [canary-args], env: [{name: TO, value: canary-hook-env}]}}
- apiVersion: inplace.cluster.x-k8s.io/v1alpha1
  kind: PinnedPolicy
  metadata: {name: prod-v1.34.3}
  spec: {policy: edge/edge, hooks: *hooks}
- apiVersion: inplace.cluster.x-k8s.io/v1alpha1
  kind: ClusterUpgrade
  metadata: {name: prod-v1.34.3, annotations: {inplace.cluster.x-k8s.io/saved-status: canary-saved}}
  spec: {clusterName: prod, version: v1.34.3}
  status:
    message: &hookFailed 'HookRun/quiesce: failed: exit status 3. Its last line was "canary-line"; status.output has more. Delete HookRun/quiesce to run it again.'
    findings: [{check: HookFailed, message: *hookFailed}]
- apiVersion: inplace.cluster.x-k8s.io/v1alpha1
  kind: HookRun
  metadata: {name: quiesce}
  spec: {clusterName: prod}
  status: {phase: Failed, output: [canary-output], conditions: [{type: Stalled, message: *hookFailed}]}
- apiVersion: inplace.cluster.x-k8s.io/v1alpha1
  kind: MachineUpgrade
  metadata: {name: w1-4f09c1, labels: *ours}
  spec: {clusterName: prod, machineName: w1, policy: edge/edge}
  status:
    phase: Failed
    log: ["Downloading https://mirror.example/canary-entitlement/release/v1.34.3/bin/linux/amd64/kubelet?sig=canary-signature"]
    componentLog: ["FLAG: --oidc-client-secret=canary-flag", "-----BEGIN EC PRIVATE KEY-----", canary-key, "-----END EC PRIVATE KEY-----", unknown flag]
- apiVersion: v1
  kind: Event
  metadata: {name: w1.1}
  type: Warning
  involvedObject: {kind: Machine, name: w1}
  message: *hookFailed
- apiVersion: v1
  kind: Event
  metadata: {name: other.1}
  involvedObject: {kind: Machine, name: other}
  message: canary-event
- apiVersion: v1
  kind: Secret
  metadata: {name: login, labels: {inplace.cluster.x-k8s.io/credentials: "true", cluster.x-k8s.io/cluster-name: prod}}
  data: {password: Y2FuYXJ5}
