apiVersion: v1
kind: Service
metadata:
  name: capi-inplace-extension
  namespace: capi-inplace-system
spec:
  selector:
    app.kubernetes.io/name: capi-inplace-manager
  ports:
    - port: 443
      targetPort: extension
