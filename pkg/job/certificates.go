package job

import "time"

// Certificates is what a control-plane node's certificates are to be like.
type Certificates struct {
	// RenewBeforeSeconds is how long each must still be valid.
	RenewBeforeSeconds int64 `json:"renewBeforeSeconds"`

	// AddSANs are names that the API server's certificate must have, and RemoveSANs names that it must not.
	AddSANs    []string `json:"addSANs,omitempty"`
	RemoveSANs []string `json:"removeSANs,omitempty"`
}

// SANChore is the Name of a Chore that adds the SAN in To, or removes the one in From.
const SANChore = "apiserver-san"

// The checks of Warnings that come from a job with Certificates.
const (
	// ExternalAuthority means that something is due which cannot be signed on the node.
	ExternalAuthority = "ExternalAuthority"
	// AuthorityExpiring means that a CA ends within RenewBeforeSeconds. What would not outlast its present end is not renewed.
	AuthorityExpiring = "AuthorityExpiring"
	// CertificateUnreadable means that a certificate's file is damaged.
	CertificateUnreadable = "CertificateUnreadable"
	// CertificatesShortLived means that new certificates would be due at once, and so are renewed at half their life.
	CertificatesShortLived = "CertificatesShortLived"
	// EtcdAwaitsPeers means that a node has valid certificates again, and cannot serve until other nodes have too.
	EtcdAwaitsPeers = "EtcdAwaitsPeers"
)

// CertificateFacts are the certificates that kubeadm manages on a control-plane node.
type CertificateFacts struct {
	Certificates []Certificate `json:"certificates"`

	// APIServerSANs are the DNS names and IP addresses of the API server's certificate, sorted.
	APIServerSANs []string `json:"apiServerSANs,omitempty"`
}

// Certificate is one certificate, in a file of its own or in a kubeconfig.
type Certificate struct {
	// Name is kubeadm's, such as apiserver, etcd-peer, admin.conf or ca.
	Name     string    `json:"name"`
	NotAfter time.Time `json:"notAfter"`

	// Authority names the CA that has signed it, and is empty for a CA.
	Authority string `json:"authority,omitempty"`

	// External is true if the key of that CA, or of this one, is not on the node, so that nothing can be renewed there.
	External bool `json:"external,omitempty"`
}
