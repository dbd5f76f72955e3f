# Refuses the writes, typically a sync from Git, with which Cluster API would replace Machines that are being or
# have been upgraded in place. The manager labels the objects that it concerns.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: capi-inplace-versions
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    resourceRules:
      - apiGroups: [cluster.x-k8s.io]
        apiVersions: [v1beta2]
        resources: [clusters, machinedeployments, machinesets]
        operations: [UPDATE]
      - apiGroups: [controlplane.cluster.x-k8s.io]
        apiVersions: [v1beta2]
        resources: [kubeadmcontrolplanes]
        operations: [UPDATE]
  matchConditions:
    - name: is-upgraded-in-place
      expression: >-
        oldObject.metadata.?labels[?'inplace.cluster.x-k8s.io/reserved'].hasValue()
        || oldObject.metadata.?labels[?'inplace.cluster.x-k8s.io/handed-back'].hasValue()
        || oldObject.metadata.?annotations[?'inplace.cluster.x-k8s.io/api-server-sans'].hasValue()
        || object.metadata.?annotations[?'inplace.cluster.x-k8s.io/version'].hasValue()
    # This prevents accidents and is no security boundary: whoever may write the object may also override it.
    - name: is-not-the-hand-back
      expression: request.options.?fieldManager.orValue('') != 'capi-inplace-hand-back'
    # The value has to be new, so that an annotation left in Git does not let a later sync through.
    - name: is-not-overridden
      expression: >-
        object.metadata.?annotations[?'inplace.cluster.x-k8s.io/allow-rollout'].orValue('')
        in ['', oldObject.metadata.?annotations[?'inplace.cluster.x-k8s.io/allow-rollout'].orValue('')]
  variables:
    - name: kind
      expression: request.kind.kind
    - name: field
      expression: >-
        variables.kind == 'Cluster' ? 'spec.topology.version'
        : variables.kind == 'KubeadmControlPlane' ? 'spec.version' : 'spec.template.spec.version'
    # Each of the next three is a pair: what is stored, and what would be.
    - name: version
      expression: >-
        [oldObject, object].map(o, string((variables.kind == 'Cluster' ? o.?spec.?topology.?version
        : variables.kind == 'KubeadmControlPlane' ? o.spec.?version : o.spec.?template.?spec.?version).orValue('')))
    - name: infrastructure
      expression: >-
        [oldObject, object].map(o, string((variables.kind == 'KubeadmControlPlane' ? o.spec.?machineTemplate : o.?spec.?template)
        .?spec.?infrastructureRef.?name.orValue('')))
    - name: bootstrap
      expression: "[oldObject, object].map(o, string(o.?spec.?template.?spec.?bootstrap.?configRef.?name.orValue('')))"
    # Those versions and the one handed back, as numbers that can be compared. No version gives 0.
    - name: rank
      expression: >-
        (variables.version + [string(oldObject.metadata.?labels[?'inplace.cluster.x-k8s.io/handed-back'].orValue(''))])
        .map(v, v.findAll('[0-9]{1,6}', 3)).map(n, size(n) < 3 ? 0 : int(n[1]) * 1000000 + int(n[2]))
    - name: goesBelow
      expression: variables.rank[1] < variables.rank[2] && variables.rank[2] <= variables.rank[0]
    # What came before need not be lower: it may be another build of the release, or a later patch.
    - name: goesBack
      expression: >-
        variables.rank[0] == variables.rank[2]
        && oldObject.metadata.?annotations[?'inplace.cluster.x-k8s.io/previous-version'] == optional.of(variables.version[1])
    - name: templateGoesBack
      expression: >-
        variables.infrastructure[1] != variables.infrastructure[0]
        && oldObject.metadata.?annotations[?'inplace.cluster.x-k8s.io/previous-template'] == optional.of(variables.infrastructure[1])
    - name: sans
      expression: >-
        [oldObject, object].map(o, o.?spec.?kubeadmConfigSpec.?clusterConfiguration.?apiServer.?certSANs.orValue([]).map(name, string(name)).join(', '))
    - name: subject
      expression: variables.kind + ' ' + request.name
    - name: override
      expression: >-
        '. To replace its Machines on purpose, give the annotation inplace.cluster.x-k8s.io/allow-rollout a new value in the same write'
  validations:
    - expression: >-
        !oldObject.metadata.?labels[?'inplace.cluster.x-k8s.io/handed-back'].hasValue()
        || !(variables.templateGoesBack || (variables.version[1] != variables.version[0] && (variables.goesBelow || variables.goesBack)))
      reason: Forbidden
      messageExpression: >-
        variables.subject + ' was upgraded in place, and this write would undo that. Commit ' + variables.field + ': ' + variables.version[0]
        + (variables.templateGoesBack ? ' and infrastructureRef.name: ' + variables.infrastructure[0] : '') + variables.override
    - expression: >-
        !oldObject.metadata.?labels[?'inplace.cluster.x-k8s.io/reserved'].hasValue()
        || [variables.version, variables.infrastructure, variables.bootstrap].all(pair, pair[0] == pair[1])
      reason: Forbidden
      messageExpression: >-
        variables.subject + ' awaits the hand-back of an in-place upgrade, and keeps its version and templates until then.'
        + ' Merge this change once "kubectl get clusterupgrades" shows that the upgrade has ended' + variables.override
    - expression: >-
        !oldObject.metadata.?annotations[?'inplace.cluster.x-k8s.io/api-server-sans'].hasValue() || variables.sans[0] == variables.sans[1]
      reason: Forbidden
      messageExpression: >-
        variables.subject + ' has certSANs from its UpgradePolicy. Change them there, and commit apiServer.certSANs: ['
        + variables.sans[0] + ']' + variables.override
    - expression: >-
        variables.kind != 'Cluster' || variables.version[0] == '' || variables.version[1] == variables.version[0]
        || object.metadata.?annotations[?'inplace.cluster.x-k8s.io/version'].orValue('')
        in ['', oldObject.metadata.?annotations[?'inplace.cluster.x-k8s.io/version'].orValue('')]
      reason: Forbidden
      messageExpression: >-
        variables.subject + ' cannot request an in-place upgrade and change ' + variables.field + ' at once.'
        + ' Merge the annotation alone, and the version once the upgrade has succeeded' + variables.override
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: capi-inplace-versions
spec:
  policyName: capi-inplace-versions
  validationActions: [Deny]
