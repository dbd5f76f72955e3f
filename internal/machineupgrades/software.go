package machineupgrades

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// SoftwareSet names a set of software, and is "" for none. Machines keep it across releases, so a field that is
// added to Software must leave the JSON of those without it as it is.
func SoftwareSet(software inplacev1.Software) string {
	if software == (inplacev1.Software{}) {
		return ""
	}
	text, _ := json.Marshal(software) // It came as JSON.
	sum := sha256.Sum256(text)
	return fmt.Sprintf("%x", sum[:8])
}
