package steps

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/packages"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

const (
	// farewell lets the journal's news of the reboot reach the manager.
	farewell = 3 * time.Second
	// shutdownPatience is how long the agent may live after it has asked for a reboot, and refusalPatience how long
	// if systemctl has failed: the shutdown itself may be what has ended that.
	shutdownPatience = 10 * time.Minute
	refusalPatience  = 2 * time.Minute
)

// rebootNeed is why a node should be rebooted. It is zero if there is no cause.
type rebootNeed struct {
	cause string
	// running and kernel are set if there is a newer kernel than the running one.
	running, kernel string
}

func (w *Work) needForReboot(ctx context.Context) (rebootNeed, error) {
	running, err := packages.RunningKernel(w.host)
	if err != nil {
		return rebootNeed{}, err
	}
	if kernel, _, err := w.newKernel(running); kernel != "" || err != nil {
		return rebootNeed{cause: fmt.Sprintf("it runs kernel %s and has %s", running, kernel), running: running, kernel: kernel}, err
	}
	if w.job.Maintenance.OS.Reboot == job.RebootAlways {
		return rebootNeed{cause: "os.reboot is Always"}, nil
	}
	if manager, err := packages.Find(w.host); err == nil && manager.WantsReboot(ctx) {
		return rebootNeed{cause: "a package asks for it"}, nil
	}
	return rebootNeed{}, ctx.Err()
}

// rebootChores has the reboot that is due already. Packages may call for one later.
func (w *Work) rebootChores(ctx context.Context) ([]job.Chore, error) {
	if w.job.Maintenance.OS.Reboot == job.RebootNever {
		return nil, nil
	}
	need, err := w.needForReboot(ctx)
	if err != nil || need.cause == "" {
		return nil, err
	}
	return []job.Chore{{Name: "reboot", From: need.running, To: need.kernel, Disruptive: true}}, nil
}

func (w *Work) aboutReboot(ctx context.Context) []job.Warning {
	if w.job.Maintenance.OS.Reboot != job.RebootNever {
		return w.aboutPassedOverKernel()
	}
	need, err := w.needForReboot(ctx)
	if w.despite(err); err != nil || need.cause == "" {
		return nil
	}
	return []job.Warning{{Check: job.RebootRequired, Message: "the node needs a reboot, since " + need.cause + ", and os.reboot is Never: drain and reboot it yourself"}}
}

// reboot does not return in the boot that it ends, but is run again in the next. Any boot after the one in the
// journal ends the step, so a job never reboots a node twice.
func (w *Work) reboot(ctx context.Context) error {
	id, err := w.node.BootID()
	if err != nil || (w.boot != nil && w.boot.PreviousID != id) {
		return err
	}
	if err := w.whenUnlocked(ctx, func() error { return nil }); err != nil {
		return err
	}
	need, err := w.needForReboot(ctx)
	if err != nil || (need.cause == "" && w.boot == nil) {
		return err
	}
	if err := w.checkInitramfs(need.kernel); err != nil {
		return err
	}
	if err := w.await(ctx, func() error { return w.checkEtcdCanSpareNode(ctx) }); err != nil {
		return err
	}

	w.log.Printf("Rebooting, since %s", cmp.Or(need.cause, "that was begun"))
	w.boot = &job.Boot{PreviousID: id, Kernel: need.kernel}
	if err := w.amend(func(journal *job.Journal) { journal.Boot = w.boot }); err != nil {
		return err
	}
	if err := w.host.Sleep(ctx, farewell); err != nil {
		return err
	}
	member, err := w.node.EtcdMember()
	if w.despite(err); member != nil {
		w.handOverEtcd(ctx, member)
	}
	return w.goDown(ctx)
}

// goDown returns only if the agent outlives its request.
func (w *Work) goDown(ctx context.Context) error {
	patience := shutdownPatience
	_, err := host.Output(ctx, w.host, "systemctl", "reboot")
	if err != nil {
		patience = refusalPatience
	}
	_ = w.host.Sleep(ctx, patience) // The job's timeout means the same.
	return failure.Finding(job.RebootFailed, "the node did not go down: "+cmp.Or(err, errors.New("systemd has not shut it down in time")).Error(),
		"See \"systemctl list-jobs\" and \"systemd-inhibit --list\" on the node, which may yet reboot.")
}

// verifyBoot leaves the node's health to the step that ends every job.
func (w *Work) verifyBoot(ctx context.Context) error {
	if w.boot == nil {
		return nil
	}
	running, err := packages.RunningKernel(w.host)
	if err != nil {
		return err
	}
	if w.boot.Kernel != "" && packages.CompareKernels(running, w.boot.Kernel) < 0 {
		return failure.Finding(job.WrongKernel, fmt.Sprintf("the node has rebooted into kernel %s and not %s", running, w.boot.Kernel),
			"See which kernel the boot loader prefers, and whether the new one has failed to boot.")
	}
	w.log.Printf("The node has rebooted, and runs kernel %s", running)
	return failure.Classify(job.Unhealthy, w.await(ctx, func() error { return w.node.CheckBootReported(ctx) }))
}
