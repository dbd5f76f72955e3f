package policy

import (
	"cmp"
	"crypto/x509"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
)

// Check returns a Problem for the first mistake that admission cannot see, and that shows without a Cluster.
func Check(object *inplacev1.UpgradePolicy) error {
	_, ofSelector := policies.parseSelector(object)
	_, ofRules := readRules(object)
	return cmp.Or(ofSelector, ofRules, checkCABundle(object))
}

// CheckCatalog returns a Problem if the catalog's selector cannot be read.
func CheckCatalog(object *inplacev1.ReleaseCatalog) error {
	_, err := catalogs.parseSelector(object)
	return err
}

func checkCABundle(object *inplacev1.UpgradePolicy) error {
	if bundle := object.Spec.Source.CABundle; bundle != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(bundle)) {
		return problem("InvalidPolicy", capi.ID(object), "has no certificate in spec.source.caBundle. Give it in PEM format, not encoded again in base64.")
	}
	return nil
}

// Check returns a Problem for the first mistake in the policy itself. The defaults have none.
func (p *Policy) Check() error { return Check(p.object) }
