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
            - --allowed-sources=${CAPI_INPLACE_ALLOWED_SOURCES:=https://dl.k8s.io/release,https://cdn.dl.k8s.io/release}
            - --max-automatic-updates=${CAPI_INPLACE_MAX_AUTOMATIC_UPDATES:=5}
            - --agent-image=$(AGENT_IMAGE)
            - --version-annotations=$(VERSION_ANNOTATIONS)
          # clusterctl has no empty default. Here its "" is YAML's empty string; in an argument it would be two quotes.
          env:
            - name: AGENT_IMAGE
              value: ${CAPI_INPLACE_AGENT_IMAGE:=""}
            - name: VERSION_ANNOTATIONS
              value: ${CAPI_INPLACE_VERSION_ANNOTATIONS:=""}
