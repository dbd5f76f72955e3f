apiVersion: v1
kind: Service
metadata:
  name: capi-inplace-metrics
  namespace: capi-inplace-system
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: capi-inplace-manager
  ports:
    - name: metrics
      port: 8443
      targetPort: metrics
