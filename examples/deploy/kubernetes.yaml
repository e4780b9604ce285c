# Runs the image of the Dockerfile beside this file. First:
#   kubectl create secret generic hostler --from-literal=QUEUE_URL=... --from-literal=API_TOKEN=...
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hostler
spec:
  replicas: 2
  selector:
    matchLabels: { app: hostler }
  template:
    metadata:
      labels: { app: hostler }
    spec:
      # The preStop pause, then drain_timeout, then at least 5 seconds to hand jobs back.
      terminationGracePeriodSeconds: 40
      automountServiceAccountToken: false
      containers:
        - name: hostler
          image: registry.example.com/hostler:1.0.0 # where you pushed it
          args: [run, --json]
          envFrom:
            - secretRef: { name: hostler }
          ports:
            - { name: http, containerPort: 7420 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 60
          # This fails only if the host is stuck. A backend's outage restarts nothing.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 15
            timeoutSeconds: 10
          # This fails during an outage or a drain.
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
          lifecycle:
            # An idle host exits at once, before the Service has stopped sending it requests.
            preStop:
              exec: { command: [sleep, "5"] }
          resources:
            requests: { cpu: 500m, memory: 256Mi }
            # Above workers times kill_memory: past this the kernel may kill the whole container.
            limits: { memory: 1Gi }
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            # For the plugins' sockets and the jobs' scratch folders.
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: tmp, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: hostler
spec:
  selector: { app: hostler }
  ports:
    - { name: http, port: 7420, targetPort: http }
