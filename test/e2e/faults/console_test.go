//go:build e2e && e2efull

package faults

import (
	"context"
	"slices"

	. "github.com/onsi/gomega"
	"github.com/pkg/errors"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

// rollBackAtTheConsole undoes a finished upgrade on a node that is cut off, and expects the manager to notice later.
func (l *link) rollBackAtTheConsole(node string) {
	l.t.Helper()
	console := func(args ...string) string {
		l.t.Helper()
		out, err := l.Exec(l.ctx, node, append([]string{wire.StateDir + "/inplace-agent"}, args...)...)
		l.Expect(err).NotTo(HaveOccurred(), out)
		return out
	}
	upgrade := l.journal(node).JobID
	reconnect := l.inflicted(l.Isolate(l.ctx, node))
	l.Expect(l.Script(l.ctx, node, "curl --insecure --max-time 2 \"$1\"", l.WorkloadConfig.Host)).To(MatchError(ContainSubstring("exit status 28")))

	l.also(console("status")).To(MatchRegexp(upgrade + ` +Upgrade +` + lab.NewVersion + ` +Succeeded`))
	l.also(console("logs", upgrade)).To(ContainSubstring("Running kubeadm upgrade"))
	l.logf("The rollback says:\n%s", console("rollback"))
	l.also(console("status")).To(ContainSubstring("Rollback"))
	l.also(l.CheckInstalled(l.ctx, node, lab.OldVersion)).To(Succeed())
	l.also(l.CheckProcess(l.ctx, node, "kubelet", lab.OldVersion)).To(Succeed())

	reconnect()
	l.eventually(func(context.Context) error {
		warnings := l.machineUpgrade(node).Status.Warnings
		if !slices.ContainsFunc(warnings, func(w inplacev1.Finding) bool { return w.Check == "RolledBack" }) {
			return errors.Errorf("the manager has not noticed the rollback of %s; its warnings are %v", node, warnings)
		}
		return nil
	})
}

// requestAgain asks for the version of an upgrade that has succeeded, and waits until there is a new one.
func (l *link) requestAgain() {
	l.t.Helper()
	finished := l.clusterUpgrade().UID
	l.request()
	l.until("there is a new ClusterUpgrade", func() bool { return l.clusterUpgrade().UID != finished })
}
