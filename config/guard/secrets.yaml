# The manager may patch Secrets for one purpose: to give those that are offered for upgrades the label that makes
# `clusterctl move` take them along. RBAC cannot say that, so this policy refuses it every other change.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: capi-inplace-secrets
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [secrets]
        operations: [UPDATE]
  matchConditions:
    # In any namespace, since `clusterctl init --target-namespace` would not rewrite one here.
    - name: is-the-manager
      expression: >-
        request.userInfo.username.startsWith('system:serviceaccount:') && request.userInfo.username.endsWith(':capi-inplace-manager')
  variables:
    - name: before
      expression: oldObject.metadata.?labels.orValue({})
    - name: after
      expression: object.metadata.?labels.orValue({})
  validations:
    - expression: variables.before[?'inplace.cluster.x-k8s.io/credentials'].orValue('') == 'true'
      reason: Forbidden
      message: the in-place manager may change only Secrets with the label inplace.cluster.x-k8s.io/credentials=true
    - expression: >-
        variables.before.all(key, key in variables.after && variables.after[key] == variables.before[key])
        && variables.after.all(key, key in variables.before || key == 'clusterctl.cluster.x-k8s.io/move')
        && object.?data == oldObject.?data
        && object.?immutable == oldObject.?immutable
        && object.metadata.?annotations == oldObject.metadata.?annotations
        && object.metadata.?finalizers == oldObject.metadata.?finalizers
        && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
      reason: Forbidden
      message: the in-place manager may only add the label clusterctl.cluster.x-k8s.io/move to a Secret
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: capi-inplace-secrets
spec:
  policyName: capi-inplace-secrets
  validationActions: [Deny]
