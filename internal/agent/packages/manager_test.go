package packages

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
)

// canned is a host whose programs each have one answer.
type canned struct {
	host.Host
	answers map[string]string
}

func (c canned) Run(_ context.Context, command host.Command) error {
	_, err := io.WriteString(command.Stdout, c.answers[command.Path])
	return err
}

func TestAptIsReadAndLeftNothingToGuess(t *testing.T) {
	g := NewWithT(t)
	manager := apt{tool{canned{answers: map[string]string{
		"apt-cache": "tool:\n  Installed: 1.0\n  Candidate: 2.0-1\nvirtual:\n  Installed: (none)\n  Candidate: (none)\n",
		"apt-get":   "Remv old [1]\nInst libx:i386 (1:1.0 localhost [i386]) []\nInst tool [1.0] (2.0-1 localhost [all])\nConf tool (2.0-1 localhost [all])\n",
	}}}}
	g.Expect(manager.Resolve(t.Context(), []string{"tool=2.0-1"})).To(Equal(Transaction{
		Changes: []Change{{"libx", "", "1:1.0"}, {"tool", "1.0", "2.0-1"}}, Removals: []string{"old"},
	}))
	g.Expect(manager.Resolve(t.Context(), []string{"tool", "tool+", "t.ol", "virtual"})).Error().To(MatchError(HaveSuffix("named tool+, t.ol, virtual")))
}

func TestTransactionsOfBothDnfsAreRead(t *testing.T) {
	for _, table := range []string{`Dependencies resolved.
====
 Package        Arch     Version          Repository   Size
====
Installing:
 kernel         x86_64   5.14.0-503.el9   baseos       2.0 M
     replacing  obsolete.noarch 1-1
Upgrading:
 a-very-long-name
                noarch   1:2.0-1          baseos       10 k
Removing:
 kernel         x86_64   5.14.0-70.el9    @baseos      0
Removing dependent packages:
 driver         x86_64   1-1              @local       1 M
Skipping packages with conflicts:
 other          x86_64   1-1              baseos       1 M

Transaction Summary
====
Install  1 Package
`, `Package              Arch   Version          Repository      Size
Removing:
 kernel              x86_64 5.14.0-70.el9    updates      0.0   B
Removing dependent packages:
 driver              x86_64 1-1              local        1.0 MiB
Installing dependencies:
 kernel              x86_64 0:5.14.0-503.el9 updates      2.0 MiB
   replacing obsolete noarch 1-1             fedora       1.0 KiB
Upgrading:
 a-very-long-name    noarch 1:2.0-1          updates     10.0 KiB
   replacing a-very-long-name noarch 1:1.0-1 fedora      10.0 KiB

Transaction Summary:
 Installing:         1 package
`} {
		NewWithT(t).Expect(parseTable(table)).To(Equal(Transaction{
			Changes: []Change{{Name: "kernel", To: "5.14.0-503.el9"}, {Name: "a-very-long-name", To: "1:2.0-1"}}, Removals: []string{"obsolete", "driver"},
		}))
	}
}

func TestLockIsToldFromOtherFailures(t *testing.T) {
	for out, locked := range map[string]bool{
		"E: Could not get lock /var/lib/apt/lists/lock. It is held by process 7 (apt-get)": true,
		"dpkg: error: dpkg frontend lock was locked by another process with pid 7":         true,
		"RPMDB already locked by 7":                           true,
		"E: Failed to fetch http://mirror/unlock_1.0_all.deb": false,
	} {
		err := explain([]string{"apt-get", "install"}, out+"\n", errors.New("exit status 100"))
		NewWithT(t).Expect(errors.As(err, new(LockedError))).To(Equal(locked), out)
	}
}

func TestNewKernelIsTheNewestOfTheRunningFlavour(t *testing.T) {
	for _, c := range []struct{ running, installed, want string }{
		{"6.1.0-9-amd64", "6.1.0-9-amd64 6.1.0-10-amd64 6.1.0-10-rt-amd64", "6.1.0-10-amd64"},
		{"6.1.0-9-rt-amd64", "6.1.0-10-amd64 6.1.0-10-rt-amd64", "6.1.0-10-rt-amd64"},
		{"5.14.0-427.el9.x86_64", "5.14.0-503.el9.x86_64+rt 5.14.0-427.13.1.el9_4.x86_64", "5.14.0-427.13.1.el9_4.x86_64"},
		{"6.6.51+rpt-rpi-2712", "6.6.51+rpt-rpi-2712 6.6.51+rpt-rpi-v8", ""},
		{"6.8.0-45-generic", "6.8.0-40-generic linux", ""},
		{"6.8.0-45-generic", "", ""},
	} {
		NewWithT(t).Expect(NewKernel(c.running, strings.Fields(c.installed))).To(Equal(c.want), c.running)
	}
}
