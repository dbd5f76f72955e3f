apiVersion: apps/v1
kind: Deployment
metadata:
  name: capi-inplace-manager
  namespace: capi-inplace-system
spec:
  template:
    spec:
      containers:
        - name: manager
          args:
            - --leader-elect
            - --diagnostics-address=${CAPI_DIAGNOSTICS_ADDRESS:=:8443}
            - --insecure-diagnostics=${CAPI_INSECURE_DIAGNOSTICS:=false}
