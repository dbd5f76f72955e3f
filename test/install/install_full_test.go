//go:build e2efull

package install

import "testing"

func TestFullEveryLaterManagementClusterTakesTheManifests(t *testing.T) {
	for _, version := range []string{"v1.31.4", "v1.32.3", "v1.33.4"} {
		t.Run(version, func(t *testing.T) { expectInstallable(t, version) })
	}
}
