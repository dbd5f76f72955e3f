package pretend

import (
	"cmp"
	"fmt"
	"os"

	"github.com/pkg/errors"
)

// FirstKernel is the one that a machine runs until it has booted another.
const FirstKernel = "6.1.0-9-generic"

// BootFault is what goes wrong when a machine is asked to reboot.
type BootFault int

const (
	// RefusesReboot fails "systemctl reboot".
	RefusesReboot BootFault = iota + 1
	// StaysOff leaves the machine down until PowerOn.
	StaysOff
	// BootsOldKernel has the boot loader keep the running kernel.
	BootsOldKernel
	// KubeletStaysSilent leaves the Node as it was reported in the boot before.
	KubeletStaysSilent
)

type bootState struct {
	count, reported int
	// kernel is the running one, and next the one that was installed last.
	kernel, next string
	fault        BootFault
	// listened is whether the SSH server ran before the shutdown.
	listened bool
}

// SetBootFault applies to the reboots from now on. 0 repairs it.
func (m *Machine) SetBootFault(fault BootFault) { m.locked(func() { m.system.boot.fault = fault }) }

// Boots counts the first one too.
func (m *Machine) Boots() (count int) {
	m.locked(func() { count = m.system.boot.count })
	return count
}

// Kernel returns the running one.
func (m *Machine) Kernel() (release string) {
	m.locked(func() { release = m.system.boot.kernel })
	return release
}

func bootID(count int) string { return fmt.Sprintf("00000000-0000-4000-8000-%012d", count) }

func (m *Machine) reportedBoot() (id string) {
	m.locked(func() { id = bootID(m.system.boot.reported) })
	return id
}

func (m *Machine) bootKernel() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	b := &m.system.boot
	b.count++
	if b.fault != BootsOldKernel {
		b.kernel = cmp.Or(b.next, FirstKernel)
	}
	if b.fault != KubeletStaysSilent {
		b.reported = b.count
	}
	return cmp.Or(
		m.WriteFile("/proc/sys/kernel/random/boot_id", fmt.Appendln(nil, bootID(b.count))),
		m.WriteFile("/proc/sys/kernel/osrelease", fmt.Appendln(nil, b.kernel)),
		os.RemoveAll(m.Path(rebootRequiredFile)),
	)
}

// shutDown ends every process, the caller's too, and boots the machine again once they are gone.
func (m *Machine) shutDown() error {
	var fault BootFault
	m.locked(func() { fault, m.system.boot.listened = m.system.boot.fault, m.sshd.listener != nil })
	if fault == RefusesReboot {
		return errors.New("Call to Reboot failed: Operation denied due to active block inhibitor")
	}
	m.StopListening()
	ending := m.halt()
	m.locked(func() {
		m.spawn(func() {
			for _, p := range ending {
				<-p.exited
			}
			if m.SyncDisk() == nil && fault != StaysOff {
				_ = m.PowerOn() // A machine that fails to boot does not return, which is what a test then sees.
			}
		})
	})
	return nil
}

// PowerOn boots a machine that has shut down.
func (m *Machine) PowerOn() error {
	m.StopAgent()
	var listened bool
	m.locked(func() { m.halted, listened = false, m.system.boot.listened })
	if err := m.Reboot(); err != nil || !listened {
		return err
	}
	return m.ResumeListening()
}
