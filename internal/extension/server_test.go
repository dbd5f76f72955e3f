package extension

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/cert"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	runtimehooksv1 "sigs.k8s.io/cluster-api/api/runtime/hooks/v1alpha1"
	runtimev1 "sigs.k8s.io/cluster-api/api/runtime/v1beta2"
	"sigs.k8s.io/cluster-api/exp/runtime/server"
)

const (
	canUpdateMachinePath    = "canupdatemachine/can-update-machine"
	canUpdateMachineSetPath = "canupdatemachineset/can-update-machine-set"
	updateMachinePath       = "updatemachine/update-machine"
)

// listen serves the hooks until the test ends, and returns how to call one.
func (r *rig) listen(options server.Options) (post func(path, body string, response any) error) {
	r.t.Helper()
	certPEM, keyPEM, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	r.must(err)
	options.Host, options.CertDir = "127.0.0.1", r.t.TempDir()
	r.must(os.WriteFile(filepath.Join(options.CertDir, "tls.crt"), certPEM, 0o600))
	r.must(os.WriteFile(filepath.Join(options.CertDir, "tls.key"), keyPEM, 0o600))
	// The server takes no listener.
	free, err := net.Listen("tcp", options.Host+":0")
	r.must(err)
	options.Port = free.Addr().(*net.TCPAddr).Port
	r.must(free.Close())

	hooks, err := r.newServer(options)
	r.must(err)
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan error, 1)
	go func() { stopped <- hooks.Start(ctx) }()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certPEM)
	caller := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	r.t.Cleanup(func() { stop(); r.must(<-stopped) })
	r.Eventually(func() error { return hooks.StartedChecker()(nil) }, time.Minute).Should(Succeed())

	return func(path, body string, response any) error {
		answer, err := caller.Post(fmt.Sprintf("https://%s/%s/%s", free.Addr(), runtimehooksv1.GroupVersion, path), "application/json", strings.NewReader(body))
		if err != nil {
			return err
		}
		defer answer.Body.Close()
		return json.NewDecoder(answer.Body).Decode(response)
	}
}

func TestDiscoveryListsHooksThatMayNotBeIgnored(t *testing.T) {
	r := newRig(t)
	var response runtimehooksv1.DiscoveryResponse
	r.must(r.listen(server.Options{})("discovery", "{}", &response))
	hook := func(name string) OmegaMatcher {
		return And(HaveField("RequestHook.Hook", name), HaveField("FailurePolicy", HaveValue(Equal(runtimehooksv1.FailurePolicyFail))))
	}
	r.Expect(response.Handlers).To(ConsistOf(hook("CanUpdateMachine"), hook("CanUpdateMachineSet"), hook("UpdateMachine")))
}

func TestACallerWithoutACertificateCanBeShutOut(t *testing.T) {
	r := newRig(t)
	r.Expect(r.listen(server.Options{ClientCAName: "tls.crt"})("discovery", "{}", &runtimehooksv1.DiscoveryResponse{})).NotTo(Succeed())
}

func TestABadRequestIsRefusedAndChangesNothing(t *testing.T) {
	r := newRig(t)
	post := r.listen(server.Options{})
	r.mark("w1", nextPatch)
	r.mark("w2", nextPatch)
	edit(r, "w2", func(m *clusterv1.Machine) { delete(m.Annotations, runtimev1.PendingHooksAnnotation) })

	spoilt := func(spoil func(*machineRequest)) string {
		request := canUpdateRequest(oldVersion, nextMinor)
		spoil(request)
		return encode(request)
	}
	type test struct{ path, body, want string }
	tests := map[string]test{
		"a version that is none":   {canUpdateMachinePath, encode(canUpdateRequest(oldVersion, "latest")), `malformed at desired: "latest" is not a full Kubernetes version`},
		"a set's version":          {canUpdateMachineSetPath, encode(canUpdateSetRequest("1.33", nextMinor)), `malformed at current: "1.33" is not`},
		"a spec that is text":      {canUpdateMachinePath, spoilt(func(q *machineRequest) { q.Desired.InfrastructureMachine = raw(`{"spec": "a"}`) }), "its spec is not an object"},
		"a config that is a list":  {canUpdateMachinePath, spoilt(func(q *machineRequest) { q.Current.BootstrapConfig = raw(`[1]`) }), "its bootstrap object cannot be read"},
		"a gate that is a number":  {canUpdateMachinePath, spoilt(gates("", `"A": 1`)), `the feature gate "A" is neither`},
		"a Machine without a name": {canUpdateMachinePath, spoilt(func(q *machineRequest) { q.Current.Machine.Name = "" }), "malformed at current.machine"},

		"a path for a name":              {updateMachinePath, encode(updateRequest("../w1", nextPatch)), "is not an object's namespace and name"},
		"a command for a version":        {updateMachinePath, encode(updateRequest("w1", nextPatch+"; true")), "malformed at desired.machine.spec.version"},
		"a Machine that does not exist":  {updateMachinePath, encode(updateRequest("w9", nextPatch)), "reading Machine/w9"},
		"a Machine that is not marked":   {updateMachinePath, encode(updateRequest("cp1", oldVersion)), "Machine/cp1: is not being updated"},
		"a Machine that is half marked":  {updateMachinePath, encode(updateRequest("w2", nextPatch)), "Machine/w2: is not being updated"},
		"another version than is marked": {updateMachinePath, encode(updateRequest("w1", "v1.33.6")), `Machine/w1: declares "v1.33.5" and not v1.33.6`},
	}
	for _, path := range []string{canUpdateMachinePath, canUpdateMachineSetPath, updateMachinePath} {
		for body, want := range map[string]string{
			"": "error unmarshalling", `{"desired": {`: "error unmarshalling", `{"desired": 1}`: "error unmarshalling", "[]": "error unmarshalling",
			"{}": "malformed", "null": "malformed",
		} {
			tests[fmt.Sprintf("%s with %q", path, body)] = test{path, body, want}
		}
	}
	for name, test := range tests {
		var response runtimehooksv1.CommonResponse
		r.must(post(test.path, test.body, &response))
		r.Expect(response).To(And(HaveField("Status", runtimehooksv1.ResponseStatusFailure), HaveField("Message", ContainSubstring(test.want))), name)
	}
	r.Expect(r.upgrades()).To(BeEmpty())
	r.Expect(r.claimant()).To(BeEmpty())

	var response runtimehooksv1.CommonResponse
	r.must(post(updateMachinePath, encode(updateRequest("w1", nextPatch)), &response))
	r.Expect(response.Status).To(Equal(runtimehooksv1.ResponseStatusSuccess))
	r.Expect(r.upgrades()).To(HaveLen(1), "the same server does not act on a good request")
}
