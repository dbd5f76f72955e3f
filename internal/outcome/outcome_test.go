package outcome_test

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
)

func shown(message string) string {
	upgrade := &inplacev1.ClusterUpgrade{}
	outcome.Stalled("Reason", message).SetConditions(upgrade)
	return outcome.Of(upgrade).Message
}

func TestTextFromANodeCannotControlATerminal(t *testing.T) {
	if got, want := shown("kubeadm said:\r\n\t\x1b[2Jfailed\x00"), "kubeadm said: [2Jfailed"; got != want {
		t.Errorf("shown as %q, want %q", got, want)
	}
}

func TestALongMessageKeepsItsObjectAndItsRemedy(t *testing.T) {
	got := shown("Machine/w1: " + strings.Repeat("é", 40000) + " Delete it.")
	if len(got) > 1000 || !utf8.ValidString(got) || !strings.HasPrefix(got, "Machine/w1: ") || !strings.HasSuffix(got, "Delete it.") {
		t.Errorf("shown as %d bytes: %q", len(got), got)
	}
}

func TestTheLongerAWaitTheRarerTheLooks(t *testing.T) {
	for waited, want := range map[time.Duration]time.Duration{
		-time.Hour: 250 * time.Millisecond, 0: 250 * time.Millisecond, 30 * time.Second: 3 * time.Second, time.Hour: outcome.Later,
	} {
		if got := outcome.Backoff(waited, outcome.Later); got != want {
			t.Errorf("after %s the next look is in %s, want %s", waited, got, want)
		}
	}
}
