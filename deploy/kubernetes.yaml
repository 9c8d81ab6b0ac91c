# Two replicas behind an ingress. First make the Secret `argwall`, with CI_BOT_KEY, ONCALL_KEY and DATABASE_URL.
apiVersion: v1
kind: Namespace
metadata:
  name: argwall
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: argwall, namespace: argwall}
data:
  gateway.yaml: |
    listen: 0.0.0.0:8080
    url: https://mcp.example.com
    hosts: [argwall.argwall.svc]
    policy: policy.yaml
    store: ${DATABASE_URL}
    servers:
      git: {command: [mcp-server-git], cwd: /tmp}
    callers:
      ci-bot: {key_env: CI_BOT_KEY, context: {agent_type: autonomous}}
      oncall: {key_env: ONCALL_KEY, roles: [console]}
  policy.yaml: |
    limits: [{resources: ["mcp:tool:*"], calls: 600, per: 1m}]
    quarantine: {after: 3, within: 10m, duration: 1h}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: argwall, namespace: argwall}
spec:
  replicas: 2
  selector:
    matchLabels: {app: argwall}
  template:
    metadata:
      labels: {app: argwall}
    spec:
      automountServiceAccountToken: false
      # Its variables would hold the Service's address under names that begin with ARGWALL_.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: argwall
          image: argwall:0.1.0
          ports: [{name: http, containerPort: 8080}]
          envFrom: [{secretRef: {name: argwall}}]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 2Gi}
          livenessProbe: {httpGet: {path: /healthz, port: http}}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 2}
          # The ingress needs a moment to stop sending before the drain begins.
          lifecycle: {preStop: {sleep: {seconds: 5}}}
          volumeMounts:
            # The whole folder: a file mounted with subPath never changes.
            - {name: config, mountPath: /etc/gateway, readOnly: true}
            - {name: state, mountPath: /var/lib/argwall}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: argwall}}
        - {name: state, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: argwall, namespace: argwall}
spec:
  selector: {app: argwall}
  ports: [{name: http, port: 80, targetPort: http}]
  sessionAffinity: ClientIP
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: argwall
  namespace: argwall
  annotations:
    # A protocol session lives on one replica, and `initialize` has no session id yet to route by.
    nginx.ingress.kubernetes.io/upstream-hash-by: $http_authorization
    nginx.ingress.kubernetes.io/proxy-body-size: 64m
spec:
  tls: [{hosts: [mcp.example.com], secretName: argwall-tls}]
  rules:
    - host: mcp.example.com
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: argwall, port: {name: http}}}}
