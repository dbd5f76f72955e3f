package node

import (
	"crypto/x509"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// NormalSAN spells a DNS name or an IP address so that equal ones compare equal.
func NormalSAN(name string) string {
	if ip := net.ParseIP(name); ip != nil {
		return ip.String()
	}
	return strings.ToLower(name)
}

// HasSAN reports whether a certificate lists a name. A wildcard that covers it does not count.
func HasSAN(certificate *x509.Certificate, name string) bool {
	return slices.ContainsFunc(sansOf(certificate), func(listed string) bool { return NormalSAN(listed) == NormalSAN(name) })
}

// IsKubeadmSAN reports whether kubeadm gives the API server a name whatever certSANs says. The cluster's own parts
// reach it by those. It goes by the disk, and a file that cannot be read names nothing.
func (n Node) IsKubeadmSAN(name string) bool {
	own := []string{n.Name, "kubernetes", "kubernetes.default", "kubernetes.default.svc"}
	if endpoint, err := n.APIEndpoint(); err == nil {
		own = append(own, endpoint.Addr().String())
	}
	for _, file := range []string{AdminKubeconfig, KubeletKubeconfig} {
		kubeconfig, _ := n.loadKubeconfig(file)
		if server, err := url.Parse(kubeconfig.server); err == nil {
			own = append(own, server.Hostname())
		}
	}
	apiServer, _ := n.manifest(APIServer)
	for subnet := range strings.SplitSeq(apiServer.flag("service-cluster-ip-range"), ",") {
		if prefix, err := netip.ParsePrefix(strings.TrimSpace(subnet)); err == nil {
			own = append(own, prefix.Masked().Addr().Next().String())
		}
	}
	name = NormalSAN(name)
	return strings.HasPrefix(name, "kubernetes.default.svc.") || slices.ContainsFunc(own, func(given string) bool { return NormalSAN(given) == name })
}

// WithSANs returns a certificate like the old one but for its names, as PEM. It is for the same key, so that
// replacing one file is all that it takes. kubeadm cannot do this: it either copies the names, or derives them all
// from its configuration.
func (n Node) WithSANs(old *x509.Certificate, add, remove []string) ([]byte, error) {
	template := likeness(old, old.NotBefore, old.NotAfter)
	template.URIs, template.EmailAddresses = old.URIs, old.EmailAddresses
	seen := map[string]bool{}
	for _, name := range remove {
		seen[NormalSAN(name)] = true
	}
	for _, name := range slices.Concat(sansOf(old), add) {
		if seen[NormalSAN(name)] {
			continue
		}
		seen[NormalSAN(name)] = true
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	return n.sign(template, old.PublicKey)
}
