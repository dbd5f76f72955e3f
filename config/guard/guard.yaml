# The guard: while a Cluster carries the guard label, its Machines are neither created nor deleted.
# Pausing the Cluster is not enough, because a controller whose cache is late acts on old versions after the unpause.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: capi-inplace-guard
spec:
  failurePolicy: Fail
  paramKind:
    apiVersion: cluster.x-k8s.io/v1beta2
    kind: Cluster
  matchConstraints:
    matchPolicy: Equivalent
    resourceRules:
      - apiGroups: [cluster.x-k8s.io]
        apiVersions: [v1beta2]
        resources: [machines]
        operations: [CREATE, UPDATE, DELETE]
      - apiGroups: [cluster.x-k8s.io]
        apiVersions: [v1beta2]
        resources: [machinesets]
        operations: [CREATE]
  matchConditions:
    - name: belongs-to-the-guarded-cluster
      expression: "(object != null ? object : oldObject).spec.clusterName == params.metadata.name"
    - name: cluster-is-not-being-deleted
      expression: "!has(params.metadata.deletionTimestamp)"
  variables:
    - name: heldVersion
      expression: params.metadata.?annotations[?'inplace.cluster.x-k8s.io/hold-version'].orValue('')
    - name: held
      expression: "'Cluster ' + params.metadata.name + ' is held for an in-place upgrade to ' + variables.heldVersion"
    - name: deletionIsExempt
      expression: >-
        has(oldObject.metadata.deletionTimestamp)
        || has(namespaceObject.metadata.deletionTimestamp)
        || oldObject.metadata.?annotations[?'clusterctl.cluster.x-k8s.io/delete-for-move'].hasValue()
        || request.userInfo.username in ['system:serviceaccount:kube-system:generic-garbage-collector', 'system:kube-controller-manager']
  validations:
    - expression: request.operation == 'UPDATE' || (request.operation == 'DELETE' && variables.deletionIsExempt)
      reason: Forbidden
      messageExpression: >-
        variables.held + ', and keeps its Machines until the hold ends; "kubectl get clusterupgrades" says what it waits for, and how to abandon it'
    - expression: >-
        request.operation != 'UPDATE'
        || oldObject.spec.?version.orValue('none') != variables.heldVersion
        || object.spec.?version.orValue('none') == variables.heldVersion
      reason: Forbidden
      messageExpression: variables.held + ', which this Machine already runs; its version cannot be put back'
    # The manager asks for this annotation in a dry run. Being refused shows that the guard is in force,
    # and takes no right to create or delete Machines.
    - expression: request.operation != 'UPDATE' || !object.metadata.?annotations[?'inplace.cluster.x-k8s.io/guard-probe'].hasValue()
      reason: Forbidden
      message: the in-place guard is armed
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: capi-inplace-guard
spec:
  policyName: capi-inplace-guard
  validationActions: [Deny]
  # Without a namespace, the parameters are the labelled Clusters in the namespace of the request.
  paramRef:
    selector:
      matchLabels:
        inplace.cluster.x-k8s.io/guard: "true"
    parameterNotFoundAction: Allow
