apiVersion: apps/v1
kind: Deployment
metadata:
  name: "orders"
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: "orders"}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: "orders"}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8081", prometheus.io/path: /metrics}
    spec:
      # shutdown.timeout (65s) and 5s. A preStop hook would count against it too.
      terminationGracePeriodSeconds: 70
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: "orders"
          image: "orders:0.1.0" # replace with the image that you push
          ports:
            - {name: admin, containerPort: 8081}
            - {name: http, containerPort: 8080}
          env:
            - {name: LASTCALL_SHUTDOWN_SUMMARY, value: /dev/termination-log}
            - {name: LASTCALL_LOG_FORMAT, value: json}
            - name: LASTCALL_NACOS_ADVERTISE_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - {name: LASTCALL_NACOS_ADDRS, value: "nacos:8848"} # replace with yours
            - {name: LASTCALL_KAFKA_BROKERS, value: "kafka:9092"} # replace with yours
            - {name: LASTCALL_SQL_DSN, value: "postgres://orders@postgres:5432/orders"} # replace with yours
            - {name: LASTCALL_REDIS_ADDRS, value: "redis:6379"} # replace with yours
            - name: LASTCALL_SQL_PASSWORD
              valueFrom: {secretKeyRef: {name: "orders", key: sql-password}}
          startupProbe: # a little longer than startup.timeout
            httpGet: {path: /startz, port: admin}
            periodSeconds: 1
            failureThreshold: 70
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            failureThreshold: 2
          livenessProbe:
            httpGet: {path: /livez, port: admin}
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests: {cpu: 100m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: "orders"
spec:
  selector: {app.kubernetes.io/name: "orders"}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: "orders"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow # or a pod that keeps crashing would block the drain of its node
  selector:
    matchLabels: {app.kubernetes.io/name: "orders"}
