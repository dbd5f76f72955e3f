package drift

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"
)

type comparison struct {
	name, node, kubeadm string
	want                []string
}

func check(t *testing.T, comparisons []comparison, wrap func(string) string, compare func(have, want object) []loss) {
	t.Helper()
	for _, c := range comparisons {
		t.Run(c.name, func(t *testing.T) {
			g := NewWithT(t)
			var have, want object
			g.Expect(yaml.Unmarshal([]byte(wrap(c.node)), &have)).To(Succeed())
			g.Expect(yaml.Unmarshal([]byte(wrap(c.kubeadm)), &want)).To(Succeed())
			var lines []string
			for _, l := range compare(have, want) {
				lines = append(lines, l.String())
			}
			g.Expect(lines).To(Equal(c.want))
		})
	}
}

func lines(lines ...string) []string { return lines }

func mapping(fields string) string { return "{" + fields + "}" }

func etcdContainer(fields string) string { return "spec: {containers: [{name: etcd, " + fields + "}]}" }

func compareEtcd(have, want object) []loss { return compareManifests("etcd", have, want) }

func TestFlags(t *testing.T) {
	check(t, []comparison{
		{"added", `--a=1, --b=2`, `--a=1`, lines("--b=2 would be lost")},
		{"changed", `--a=2`, `--a=1`, lines("--a=2 would become 1")},
		{"added by the cluster", `--a=1`, `--a=1, --b=2`, nil},
		{"in another order and spelling", `--c, -b, "2", --a=1`, `--a=1, --b=2, --c=true`, nil},
		{"repeated", `--a=1, --a=2`, `--a=1`, lines("--a=2 would be lost")},
		{"a joined member's", `--initial-cluster=a+b, --initial-cluster-state=existing`, `--initial-cluster=b`, nil},
		{"a stray word", `sesame, --a=1`, `--a=1`, lines("the command of etcd would be changed")},
		{"a credential", `--oidc-client-secret=a, --auth-token=b`, `--auth-token=c`, lines("--auth-token would be changed", "--oidc-client-secret would be lost")},
		{"a mistyped credential", `"--password sesame"`, ``, lines("--password would be lost")},
		{"a credential's file", `--key-file=/k, --authorization-mode=Node`, ``, lines("--authorization-mode=Node would be lost", "--key-file=/k would be lost")},
		{"a login", `"--url=https://me:p@s/s@host/x"`, ``, lines("--url=https://***@host/x would be lost")},
		{"a credential in a query", `"--url=https://host/?api_key=sesame"`, ``, lines("--url would be lost")},
		{"long, and of several lines", `"--a=b\n` + strings.Repeat("c", 500) + `"`, ``, lines("--a=b " + strings.Repeat("c", 78) + "... would be lost")},
	}, func(flags string) string { return etcdContainer("command: [etcd, " + flags + "]") }, compareEtcd)
}

func TestContainers(t *testing.T) {
	const c = "spec.containers[etcd]."
	check(t, []comparison{
		{"flags among the arguments", `command: [etcd], args: [--a=1, --b=2]`, `command: [etcd, --a=1]`, lines("--b=2 would be lost")},
		{"a variable", `env: [{name: B, value: x}, {name: A, value: sesame}]`, `env: [{name: B, value: x}]`, lines(c + "env[A] would be lost")},
		{"a variable's value", `env: [{name: A, value: sesame}]`, `env: [{name: A, value: x}]`, lines(c + "env[A].value would be changed")},
		{"a proxy", `env: [{name: HTTPS_PROXY, value: "http://me:sesame@proxy:3128"}, {name: no_proxy, value: .local}]`, ``,
			lines(c+"env[HTTPS_PROXY]=http://***@proxy:3128 would be lost", c+"env[no_proxy]=.local would be lost")},
		{"another proxy", `env: [{name: http_proxy, value: "me:sesame@a"}]`, `env: [{name: http_proxy, value: b}]`, lines(c + "env[http_proxy].value=***@a would become b")},
		{"a mount", `volumeMounts: [{name: audit, mountPath: /audit}]`, ``, lines(c + "volumeMounts[/audit] would be lost")},
		{"a mount made read-only", `volumeMounts: [{mountPath: /a, readOnly: true}]`, `volumeMounts: [{mountPath: /a}]`, lines(c + "volumeMounts[/a].readOnly would be lost")},
		{"authorities that the host no longer has", `volumeMounts: [{mountPath: /etc/pki/ca-trust}]`, ``, nil},
		{"a limit", `resources: {limits: {memory: 8Gi}, requests: {cpu: 2}}`, `resources: {requests: {cpu: 100m}}`,
			lines(c+"resources.limits.memory would be lost", c+"resources.requests.cpu would be changed")},
		{"amounts in other units", `resources: {requests: {cpu: 0.1, memory: 1024Mi}}`, `resources: {requests: {cpu: 100m, memory: 1Gi}}`, nil},
		{"a probe", `livenessProbe: {failureThreshold: 30}`, `livenessProbe: {failureThreshold: 8}`, lines(c + "livenessProbe.failureThreshold would be changed")},
		{"the timeout of init", `startupProbe: {failureThreshold: 120}`, `startupProbe: {failureThreshold: 24}`, nil},
		{"defaults", `livenessProbe: {successThreshold: 1}, tty: false, env: [], securityContext: {}, workingDir: null`, ``, nil},
		{"a zero that is no default", `securityContext: {allowPrivilegeEscalation: false}`, ``, lines(c + "securityContext.allowPrivilegeEscalation would be lost")},
		{"another patch release", `image: "r:5000/etcd:3.5.21-0"`, `image: "r:5000/etcd:3.5.24-1"`, nil},
		{"a vendor's next build", `image: "r/etcd:v3.5.21_acme.1"`, `image: "r/etcd:v3.5.24_acme.2"`, nil},
		{"another registry", `image: "mine/etcd:3.5.21-0"`, `image: "r/etcd:3.5.21-0"`, lines(c + "image would be changed")},
		{"a build of one's own", `image: "r/etcd:3.5.21-0-fixed"`, `image: "r/etcd:3.5.21-0"`, lines(c + "image would be changed")},
		{"a pinned digest", `image: "r/etcd:3.5.21-0@sha256:00"`, `image: "r/etcd:3.5.21-0"`, lines(c + "image would be changed")},
	}, etcdContainer, compareEtcd)
}

func TestPods(t *testing.T) {
	check(t, []comparison{
		{"no manifest", ``, `spec: {containers: [{name: etcd, command: [etcd]}]}`, nil},
		{"a sidecar", `spec: {containers: [{name: kms, command: [--key=sesame]}, {name: etcd}]}`, `spec: {containers: [{name: etcd}]}`, lines("spec.containers[kms] would be lost")},
		{"a volume", `spec: {volumes: [{name: audit}, {name: etc-ca-certificates}]}`, `spec: {}`, lines("spec.volumes[audit] would be lost")},
		{"a volume's path", `spec: {volumes: [{name: data, hostPath: {path: /ssd}}]}`, `spec: {volumes: [{name: data, hostPath: {path: /var}}]}`, lines("spec.volumes[data].hostPath.path would be changed")},
		{"an annotation", `metadata: {annotations: {a/b: c}, creationTimestamp: null}, status: {}`, ``, lines("metadata.annotations.a/b would be lost")},
		{"a list without names", `spec: {tolerations: [{key: a}]}`, `spec: {tolerations: [{key: b}]}`, lines("spec.tolerations would be changed")},
		{"the same list", `spec: {tolerations: [{key: a}], dnsPolicy: ClusterFirst}`, `spec: {tolerations: [{key: a}]}`, nil},
		{"other types than a Pod has", `spec: {containers: 7, volumes: [x]}`, `spec: {containers: [{name: etcd}]}`, lines("spec.containers would be changed")},
	}, mapping, compareEtcd)
}

func TestKubeletConfig(t *testing.T) {
	check(t, []comparison{
		{"added", `maxPods: 250`, ``, lines("maxPods=250 would be lost")},
		{"changed", `maxOpenFiles: 2000000`, `maxOpenFiles: 3000000`, lines("maxOpenFiles=2000000 would become 3000000")},
		{"added by the cluster", `syncFrequency: 0s, logging: {verbosity: 0}`, `maxPods: 250, syncFrequency: 30s, logging: {verbosity: 2}`, nil},
		{"defaults", `maxPods: 110, readOnlyPort: 0, protectKernelDefaults: false, syncFrequency: 60s, cgroupRoot: "", memorySwap: {}`, `syncFrequency: 0s`, nil},
		{"a default that the cluster overrides", `maxPods: 110, readOnlyPort: 0`, `maxPods: 200, readOnlyPort: 10255`, lines("maxPods=110 would become 200", "readOnlyPort=0 would become 10255")},
		{"a zero that is no default", `failSwapOn: false, eventRecordQPS: 0, featureGates: {A: false}, resolvConf: ""`, ``,
			lines("eventRecordQPS=0 would be lost", "failSwapOn=false would be lost", "featureGates.A=false would be lost", "resolvConf would be lost")},
		{"a duration", `shutdownGracePeriod: 30s`, `shutdownGracePeriod: 0s`, lines("shutdownGracePeriod would be lost")},
		{"text is never shown", `staticPodURLHeader: {Authorization: [sesame]}, providerID: x`, ``, lines("providerID would be lost", "staticPodURLHeader.Authorization would be lost")},
		{"a shortened list", `tlsCipherSuites: [a]`, `tlsCipherSuites: [a, b]`, lines("tlsCipherSuites would be changed")},
		{"systemd-resolved has been stopped", `resolvConf: /run/systemd/resolve/resolv.conf`, ``, nil},
		{"a resolver of one's own", `resolvConf: /etc/mine.conf`, `resolvConf: /run/systemd/resolve/resolv.conf`, lines("resolvConf would be changed")},
		{"the node's runtime", `containerRuntimeEndpoint: "unix:///crio.sock"`, `containerRuntimeEndpoint: ""`, nil},
	}, mapping, compareKubeletConfigs)
}
