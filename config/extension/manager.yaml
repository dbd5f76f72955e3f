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
          ports:
            - name: extension
              containerPort: 9443
          volumeMounts:
            - name: extension-tls
              mountPath: /etc/extension/tls
              readOnly: true
      volumes:
        - name: extension-tls
          secret:
            secretName: capi-inplace-extension-tls
