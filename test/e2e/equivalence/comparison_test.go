package equivalence

import (
	"archive/tar"
	"bytes"
	"cmp"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

// sample is a node with a manifest, a certificate and a kubeconfig. Each of its observations has new keys.
type sample struct {
	address     string
	manifest    string
	mode        int64
	certificate x509.Certificate
	server      string
	leftover    bool
}

func newSample(address string) *sample {
	return &sample{
		address:  address,
		manifest: "- --advertise-address=" + address + "\n- --profiling=false\n",
		mode:     0o600,
		certificate: x509.Certificate{
			Subject:     pkix.Name{CommonName: "kube-apiserver"},
			DNSNames:    []string{"api.example.com"},
			IPAddresses: []net.IP{net.ParseIP(address)},
			KeyUsage:    x509.KeyUsageDigitalSignature,
			ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
			NotBefore:   time.Now(),
			NotAfter:    time.Now().Add(365 * 24 * time.Hour),
		},
	}
}

func (s *sample) observe(g Gomega) observation {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	g.Expect(err).NotTo(HaveOccurred())
	signed, err := x509.CreateCertificate(rand.Reader, &s.certificate, &s.certificate, public, private)
	g.Expect(err).NotTo(HaveOccurred())
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})
	key := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})

	files := map[string]string{
		"manifest.yaml": s.manifest,
		"server.crt":    string(certificate),
		"server.key":    string(key),
		"admin.conf": fmt.Sprintf(`apiVersion: v1
kind: Config
clusters:
- name: lab
  cluster:
    server: https://%s:6443
users:
- name: admin
  user:
    client-certificate-data: %s
    client-key-data: %s
`, cmp.Or(s.server, s.address), base64.StdEncoding.EncodeToString(certificate), base64.StdEncoding.EncodeToString(key)),
	}
	if s.leftover {
		files["manifest.yaml.new"] = s.manifest
	}
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for name, content := range files {
		g.Expect(writer.WriteHeader(&tar.Header{Name: name, Mode: s.mode, Size: int64(len(content))})).To(Succeed())
		g.Expect(writer.Write([]byte(content))).Error().NotTo(HaveOccurred())
	}
	g.Expect(writer.Close()).To(Succeed())

	o := newObservation()
	g.Expect(o.addFiles("cp1", &archive)).To(Succeed())
	o.state = identity{s.address: "address"}.removeFrom(o.state)
	return o
}

func TestCopiesWithTheirOwnKeysAndAddressesAreAlike(t *testing.T) {
	g := NewWithT(t)
	g.Expect(differences(newSample("10.77.0.11").observe(g).state, newSample("10.77.0.12").observe(g).state)).To(BeEmpty())
}

func TestEachKindOfDifferenceIsFound(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*sample)
		want   string
	}{
		"a flag":                   {func(s *sample) { s.manifest += "- --v=2\n" }, "cp1 /manifest.yaml differs"},
		"a mode":                   {func(s *sample) { s.mode = 0o644 }, "cp1 /server.key mode differs"},
		"a file left behind":       {func(s *sample) { s.leftover = true }, "cp1 /manifest.yaml.new is only in the second"},
		"a subject":                {func(s *sample) { s.certificate.Subject.Organization = []string{"system:masters"} }, "cp1 /server.crt differs"},
		"a name among the SANs":    {func(s *sample) { s.certificate.DNSNames = nil }, "cp1 /server.crt differs"},
		"an address among them":    {func(s *sample) { s.certificate.IPAddresses = nil }, "cp1 /server.crt differs"},
		"a key usage":              {func(s *sample) { s.certificate.KeyUsage |= x509.KeyUsageCertSign }, "cp1 /server.crt differs"},
		"a validity":               {func(s *sample) { s.certificate.NotAfter = time.Now().Add(time.Hour) }, "cp1 /server.crt differs"},
		"an embedded certificate":  {func(s *sample) { s.certificate.ExtKeyUsage = nil }, "cp1 /admin.conf certificate of admin differs"},
		"the other copy's address": {func(s *sample) { s.server = "10.77.0.11" }, "cp1 /admin.conf differs"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			second := newSample("10.77.0.12")
			c.change(second)
			g.Expect(differences(newSample("10.77.0.11").observe(g).state, second.observe(g).state)).To(ContainElement(HavePrefix(c.want)))
		})
	}
}

func TestARenewalByOnlyOneMethodIsFound(t *testing.T) {
	g := NewWithT(t)
	before, renewed := newSample("10.77.0.11").observe(g), newSample("10.77.0.11").observe(g)
	g.Expect(differences(renewed.since(before), before.since(before))).To(ConsistOf(
		HavePrefix("cp1 /admin.conf certificate of admin renewal is only in the first"),
		HavePrefix("cp1 /admin.conf key of admin renewal is only in the first"),
		HavePrefix("cp1 /server.crt renewal is only in the first"),
		HavePrefix("cp1 /server.key renewal is only in the first"),
	))
}

func TestOnlyWholeValuesOfAnIdentityAreRemoved(t *testing.T) {
	own := identity{"10.77.0.11": "address", "one": "namespace", "one/cp1": "provider ID"}
	NewWithT(t).Expect(own.removeFrom(state{
		"addresses": "10.77.0.11:2379 10.77.0.110 110.77.0.11 10-77-0-11",
		"names":     "one none lab://one/cp1",
		"members":   "--initial-cluster=cp2=b,cp1=a --other=b,a",
	})).To(Equal(state{
		"addresses": "<address>:2379 10.77.0.110 110.77.0.11 10-77-0-11",
		"names":     "<namespace> none lab://<provider ID>",
		"members":   "--initial-cluster=cp1=a,cp2=b --other=b,a",
	}))
}
