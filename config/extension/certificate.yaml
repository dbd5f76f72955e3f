apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: capi-inplace-selfsigned
  namespace: capi-inplace-system
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: capi-inplace-extension
  namespace: capi-inplace-system
spec:
  secretName: capi-inplace-extension-tls
  dnsNames:
    - capi-inplace-extension.capi-inplace-system.svc
  issuerRef:
    kind: Issuer
    name: capi-inplace-selfsigned
