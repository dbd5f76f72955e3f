apiVersion: apps/v1
kind: Deployment
metadata:
  name: capi-inplace-manager
  namespace: capi-inplace-system
  labels:
    app.kubernetes.io/name: capi-inplace-manager
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: capi-inplace-manager
  template:
    metadata:
      labels:
        app.kubernetes.io/name: capi-inplace-manager
    spec:
      serviceAccountName: capi-inplace-manager
      containers:
        # The manager, clusterctl and Tilt all find this container by its name.
        - name: manager
          # Also the image of the agent's pods: the manager reads it from its own Pod.
          image: localhost:5000/cluster-api-inplace:dev
          imagePullPolicy: IfNotPresent
          command: [/manager]
          args:
            - --leader-elect
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: POD_UID
              valueFrom:
                fieldRef:
                  fieldPath: metadata.uid
          ports:
            - name: healthz
              containerPort: 9440
            - name: metrics
              containerPort: 8443
          # The timeouts allow for a node that is busy with its own upgrade.
          readinessProbe:
            httpGet:
              path: /readyz
              port: healthz
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet:
              path: /healthz
              port: healthz
            timeoutSeconds: 5
            failureThreshold: 6
          # No limit, since memory grows with the number of Machines.
          resources:
            requests:
              cpu: 50m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - key: node-role.kubernetes.io/control-plane
          effect: NoSchedule
      # Work on a node goes on without the manager, so there is nothing to wait for.
      terminationGracePeriodSeconds: 10
