// Package certificates knows what a control-plane Machine's certificates were when an agent last read them, and
// what is due on them. It is pure.
package certificates

import (
	"encoding/json"
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

const (
	// format changes whenever an older reader would misread the record.
	format = 1

	// A node is not trusted to keep the record small.
	maxCertificates, maxSANs = 32, 256
)

var isName = regexp.MustCompile(`^[-*./:_A-Za-z0-9]{1,253}$`).MatchString

// Record is the content of a Machine's CertificatesAnnotation. It has no time of its own, so that a visit which
// finds nothing new writes nothing.
type Record struct {
	Format int `json:"format"`
	job.CertificateFacts
}

// NewRecord keeps what is plausible of a node's report.
func NewRecord(facts job.CertificateFacts) Record {
	r := Record{Format: format}
	for _, c := range facts.Certificates {
		if c.NotAfter = c.NotAfter.UTC(); len(r.Certificates) < maxCertificates && isName(c.Name) && (c.Authority == "" || isName(c.Authority)) && c.NotAfter.Year() <= 9999 {
			r.Certificates = append(r.Certificates, c)
		}
	}
	r.APIServerSANs = slices.DeleteFunc(slices.Clone(facts.APIServerSANs[:min(len(facts.APIServerSANs), maxSANs)]), func(name string) bool { return !isName(name) })
	return r
}

// Of returns the Machine's record, if it has one that can be read.
func Of(machine metav1.Object) (r Record, found bool) {
	if json.Unmarshal([]byte(machine.GetAnnotations()[inplacev1.CertificatesAnnotation]), &r) != nil || r.Format != format {
		return Record{}, false
	}
	return r, true
}

// String is the annotation's value.
func (r Record) String() string {
	text, _ := json.Marshal(r) // NewRecord has left out the only dates that JSON cannot hold.
	return string(text)
}

// Named returns a certificate by kubeadm's name for it, and the zero one if there is none.
func (r Record) Named(name string) job.Certificate {
	if i := slices.IndexFunc(r.Certificates, func(c job.Certificate) bool { return c.Name == name }); i >= 0 {
		return r.Certificates[i]
	}
	return job.Certificate{}
}
