apiVersion: v1
kind: ServiceAccount
metadata:
  name: capi-inplace-manager
  namespace: capi-inplace-system
---
# clusterctl deletes a ClusterRole or its binding only if the name starts with the provider's namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: capi-inplace-system-manager
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: capi-inplace-system-manager
subjects:
  - kind: ServiceAccount
    name: capi-inplace-manager
    namespace: capi-inplace-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: capi-inplace-system-manager
  namespace: capi-inplace-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: capi-inplace-system-manager
subjects:
  - kind: ServiceAccount
    name: capi-inplace-manager
    namespace: capi-inplace-system
