package policy

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/pem"
	"strings"
	"testing"

	gossh "golang.org/x/crypto/ssh"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

var cluster = &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: "tenant", Name: "prod", Labels: map[string]string{"site": "edge"}}}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func resolverWith(objects ...client.Object) *Resolver {
	scheme, kinds := runtime.NewScheme(), runtime.NewSchemeBuilder(corev1.AddToScheme, inplacev1.AddToScheme)
	must(0, kinds.AddToScheme(scheme))
	return &Resolver{Client: fake.NewClientBuilder().WithScheme(scheme).WithObjects(objects...).Build(), Namespace: "platform", AgentImage: "agent"}
}

func policyFor(site, namespace, name string) *inplacev1.UpgradePolicy {
	p := &inplacev1.UpgradePolicy{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	p.Spec.ClusterSelector.MatchLabels = map[string]string{"site": site}
	return p
}

func secretIn(namespace string, data map[string]string) *corev1.Secret {
	s := &corev1.Secret{Data: map[string][]byte{}, ObjectMeta: metav1.ObjectMeta{
		Namespace: namespace, Name: "keys", Labels: map[string]string{inplacev1.CredentialsLabel: "true"},
	}}
	for key, value := range data {
		s.Data[key] = []byte(value)
	}
	return s
}

// checkOf returns the check of an error that is a Problem, and any other error's text.
func checkOf(err error) string {
	if finding, isProblem := AsFinding(err); isProblem || err == nil {
		return finding.Check
	}
	return err.Error()
}

func TestWhichPolicyIsChosen(t *testing.T) {
	own, shared := policyFor("edge", "tenant", "own"), policyFor("edge", "platform", "shared")
	for name, test := range map[string]struct {
		exist       []client.Object
		named, want string
	}{
		"none means the defaults":                {[]client.Object{policyFor("core", "tenant", "other")}, "", ""},
		"the manager's namespace serves all":     {[]client.Object{shared, policyFor("core", "tenant", "other")}, "", "platform/shared"},
		"the Cluster's namespace beats it":       {[]client.Object{own, shared, policyFor("edge", "platform", "twin")}, "", "tenant/own"},
		"a name beats both, whatever it selects": {[]client.Object{own, policyFor("core", "platform", "named")}, "named", "platform/named"},
		"a name is looked up at home first":      {[]client.Object{shared, policyFor("core", "tenant", "shared")}, "shared", "tenant/shared"},
		"two at one level are an error":          {[]client.Object{own, policyFor("edge", "tenant", "twin"), shared}, "", "AmbiguousPolicy"},
		"another tenant's does not select":       {[]client.Object{policyFor("edge", "neighbour", "theirs")}, "", ""},
		"and cannot be named":                    {[]client.Object{policyFor("edge", "neighbour", "theirs")}, "theirs", "PolicyNotFound"},
		"a selector that is invalid is not a no": {[]client.Object{policyFor("not a value", "tenant", "broken"), shared}, "", "InvalidPolicy"},
	} {
		t.Run(name, func(t *testing.T) {
			chosen, err := resolverWith(test.exist...).Choose(t.Context(), cluster, test.named)
			got := checkOf(err)
			if err == nil {
				got = chosen.Ref
			}
			if got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestAStoredReferenceCannotLeadToAnotherTenant(t *testing.T) {
	r := resolverWith(policyFor("edge", "neighbour", "theirs"))
	for _, ref := range []string{"neighbour/theirs", "/theirs"} {
		if _, err := r.Get(t.Context(), cluster, ref); checkOf(err) != "PolicyNotFound" {
			t.Errorf("%s: got %v", ref, err)
		}
	}
}

func unlock(t *testing.T, spec inplacev1.UpgradePolicySpec, secret *corev1.Secret) (*Unlocked, error) {
	object := &inplacev1.UpgradePolicy{ObjectMeta: metav1.ObjectMeta{Namespace: "platform", Name: "shared"}, Spec: spec}
	return must(resolverWith(object, secret).Choose(t.Context(), cluster, "")).Unlock(t.Context())
}

func overSSH(access inplacev1.SSHAccess) inplacev1.UpgradePolicySpec {
	access.User, access.SecretName = "ops", "keys"
	return inplacev1.UpgradePolicySpec{Access: inplacev1.Access{SSH: &access}}
}

var (
	withPullSecret   = inplacev1.UpgradePolicySpec{Access: inplacev1.Access{Pod: &inplacev1.PodAccess{ImagePullSecrets: []inplacev1.SecretName{"keys"}}}}
	withSourceSecret = inplacev1.UpgradePolicySpec{Source: inplacev1.Source{SecretName: "keys"}}
)

func TestSecretsComeOnlyFromTheClustersNamespaceAndOnlyWithTheLabel(t *testing.T) {
	data := map[string]string{"password": "sesame", "username": "ops", ".dockerconfigjson": `{"auths": {"registry.example": {}}}`}
	unlabelled := secretIn("tenant", data)
	unlabelled.Labels = nil

	for field, spec := range map[string]inplacev1.UpgradePolicySpec{
		"spec.access.ssh.secretName": overSSH(inplacev1.SSHAccess{}), "spec.access.pod.imagePullSecrets[0]": withPullSecret, "spec.source.secretName": withSourceSecret,
	} {
		for want, secret := range map[string]*corev1.Secret{"": secretIn("tenant", data), "SecretNotFound": secretIn("platform", data), "SecretNotAllowed": unlabelled} {
			if _, err := unlock(t, spec, secret); checkOf(err) != want || (err != nil && !strings.Contains(err.Error(), field)) {
				t.Errorf("%s: got %v, want %q naming the field", field, err, want)
			}
		}
	}
}

type keyPair struct {
	signer                        gossh.Signer
	plain, encrypted, certificate string
}

func newKeyPair() keyPair {
	_, key, err := ed25519.GenerateKey(nil)
	signer := must(gossh.NewSignerFromKey(must(key, err)))
	certificate := &gossh.Certificate{Key: signer.PublicKey(), CertType: gossh.UserCert}
	must(0, certificate.SignCert(rand.Reader, signer))
	return keyPair{
		signer:      signer,
		plain:       string(pem.EncodeToMemory(must(gossh.MarshalPrivateKey(key, "")))),
		encrypted:   string(pem.EncodeToMemory(must(gossh.MarshalPrivateKeyWithPassphrase(key, "", []byte("sesame"))))),
		certificate: string(gossh.MarshalAuthorizedKey(certificate)),
	}
}

func TestLoginsAreReadAsFilesHoldThem(t *testing.T) {
	pair := newKeyPair()
	access := must(unlock(t, overSSH(inplacev1.SSHAccess{}), secretIn("tenant", map[string]string{
		"ssh-privatekey": pair.encrypted, "passphrase": "sesame\n", "ssh-certificate": pair.certificate, "password": " open \r\n",
	}))).Access.(*sshAccess)

	if host := access.config.Host; host.Signer.PublicKey().Type() != gossh.CertAlgoED25519v01 || host.Password != " open " || access.config.SudoPassword != " open " {
		t.Errorf("logs in with %s and the password %q, and gives sudo %q", host.Signer.PublicKey().Type(), host.Password, access.config.SudoPassword)
	}
}

func TestAMalformedSecretIsNamedWithItsKeyAndNeverQuoted(t *testing.T) {
	pair, ssh := newKeyPair(), overSSH(inplacev1.SSHAccess{})
	for _, test := range []struct {
		key  string
		spec inplacev1.UpgradePolicySpec
		data map[string]string
	}{
		{"ssh-privatekey", ssh, map[string]string{"id_rsa": "hunter2"}},
		{"ssh-privatekey", ssh, map[string]string{"ssh-privatekey": "-----BEGIN hunter2-----\n-----END hunter2-----\n"}},
		{"passphrase", ssh, map[string]string{"ssh-privatekey": pair.encrypted}},
		{"passphrase", ssh, map[string]string{"ssh-privatekey": pair.encrypted, "passphrase": "hunter2"}},
		{"ssh-certificate", ssh, map[string]string{"ssh-privatekey": pair.plain, "ssh-certificate": "hunter2"}},
		{"ssh-certificate", ssh, map[string]string{"ssh-privatekey": pair.plain, "ssh-certificate": newKeyPair().certificate}},
		{"sudo-password", ssh, map[string]string{"ssh-privatekey": pair.plain, "sudo-password": "hunter2\nreboot"}},
		{"known_hosts", ssh, map[string]string{"ssh-privatekey": pair.plain, "known_hosts": "hunter2 hunter2 hunter2"}},
		{".dockerconfigjson", withPullSecret, map[string]string{".dockerconfigjson": "hunter2"}},
		{"username", withSourceSecret, map[string]string{"password": "hunter2"}},
		{"token", withSourceSecret, map[string]string{"token": "hunter2\nX-Header: 1"}},
	} {
		_, err := unlock(t, test.spec, secretIn("tenant", test.data))
		if checkOf(err) != "InvalidSecret" || !strings.Contains(err.Error(), "Secret/keys") || !strings.Contains(err.Error(), test.key) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("a bad %s: got %v", test.key, err)
		}
	}
}

func TestWhichAddressIsUsed(t *testing.T) {
	machine := &clusterv1.Machine{Status: clusterv1.MachineStatus{Addresses: clusterv1.MachineAddresses{
		{Type: clusterv1.MachineHostName, Address: "w1"},
		{Type: clusterv1.MachineExternalIP, Address: "192.0.2.7"},
		{Type: clusterv1.MachineInternalIP, Address: "fe80::7%eth0"},
		{Type: clusterv1.MachineInternalIP, Address: "2001:db8::7"},
	}}}
	for addressType, want := range map[string]string{"": "[2001:db8::7]:2222", "ExternalIP": "192.0.2.7:2222", "Hostname": "w1:2222", "InternalDNS": "NoAddress"} {
		access := must(unlock(t, overSSH(inplacev1.SSHAccess{AddressType: addressType}), secretIn("tenant", map[string]string{"password": "sesame"}))).Access.(*sshAccess)
		address, err := access.addressOf(machine)
		got := checkOf(err)
		if err == nil {
			got = withPort(address, 2222)
		}
		if got != want {
			t.Errorf("addressType %q: got %s, want %s", addressType, got, want)
		}
	}
}

func TestABastionMustBeListedAndLeavesNodesToBePinned(t *testing.T) {
	secret, spec := secretIn("tenant", map[string]string{"password": "sesame"}), inplacev1.SSHAccess{Bastion: &inplacev1.Bastion{Address: "2001:DB8:0::1"}}
	if _, err := unlock(t, overSSH(spec), secret); checkOf(err) != "HostKeyUnknown" {
		t.Errorf("without its key: got %v", err)
	}

	spec.HostKeys = []inplacev1.HostKey{{Address: "2001:db8::1", PublicKey: string(gossh.MarshalAuthorizedKey(newKeyPair().signer.PublicKey()))}}
	access := must(unlock(t, overSSH(spec), secret)).Access.(*sshAccess)
	if bastion := access.config.Bastion; bastion.Address != "[2001:DB8:0::1]:22" || bastion.User != "ops" || len(bastion.HostKeys) != 1 || access.listsNodes() {
		t.Errorf("the bastion is %s@%s with %d keys; nodes are listed: %t", bastion.User, bastion.Address, len(bastion.HostKeys), access.listsNodes())
	}
}

func TestWithoutAPolicyAPodFetchesTheOfficialBinaries(t *testing.T) {
	r := resolverWith()
	unlocked := must(must(r.Choose(t.Context(), cluster, "")).Unlock(t.Context()))
	if access, isPod := unlocked.Access.(*podAccess); !isPod || access.config.Image != "agent" || unlocked.Source.URL != "https://dl.k8s.io/release" {
		t.Errorf("got %+v", unlocked)
	}

	r.AgentImage = ""
	if _, err := must(r.Choose(t.Context(), cluster, "")).Unlock(t.Context()); checkOf(err) != "NoAgentImage" {
		t.Errorf("without an image: got %v", err)
	}
}
