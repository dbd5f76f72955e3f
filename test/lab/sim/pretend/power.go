package pretend

import (
	"io/fs"
	"maps"
	"slices"

	"github.com/pkg/errors"
)

// Loss is what a power cut does to all that was not synced.
type Loss string

const (
	// LoseNothing is the luck of a disk that had just caught up.
	LoseNothing Loss = "nothing is lost"
	// LoseUnsynced reverts every file and every directory to what it held when it was last synced.
	LoseUnsynced Loss = "unsynced changes are lost"
	// EmptyUnsynced keeps every creation, rename and removal, but no unsynced content: a file that was written anew
	// is empty. ext4 and XFS may do that, since they journal names before they write data.
	EmptyUnsynced Loss = "unsynced files are empty"
	// TearUnsynced is like EmptyUnsynced, but keeps the first half of the unsynced content.
	TearUnsynced Loss = "unsynced files are torn"
)

// ErrPowerCut stops the whole machine on the spot when an interceptor returns it. The test goes on with PowerCut,
// which the interceptor cannot call because it waits for the interceptor's own process.
var ErrPowerCut = errors.New("the power failed")

// SyncDisk makes all that is on the disk durable, as some idle seconds do. Boot ends with it, and so should the
// set-up of a test that cuts the power.
func (m *Machine) SyncDisk() error {
	return errors.Wrapf(m.platter.syncAll(), "failed to sync the disk of %s", m.options.Name)
}

// PowerCut kills every process, loses what was not synced, and boots the machine again.
func (m *Machine) PowerCut(loss Loss) error {
	for _, p := range m.halt() {
		<-p.exited
	}
	m.DropConnections()
	m.StopAgent()
	if err := m.platter.lose(loss); err != nil {
		return errors.Wrapf(err, "failed to cut the power of %s", m.options.Name)
	}
	if err := m.SyncDisk(); err != nil {
		return err
	}
	m.locked(func() { m.halted = false })
	return m.Reboot()
}

// ForeseePowerCut visits all that a power cut would leave on the disk now, in order of names, for each Loss.
func (m *Machine) ForeseePowerCut(visit func(loss Loss, name string, mode fs.FileMode, content []byte)) error {
	return errors.Wrapf(m.platter.foresee(visit), "failed to read the disk of %s", m.options.Name)
}

// halt kills every process and lets no other start. It returns those that may have yet to exit.
func (m *Machine) halt() []*process {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.halted = true
	for _, u := range m.units {
		u.stop()
	}
	for p := range m.processes {
		p.kill()
	}
	return slices.Collect(maps.Keys(m.processes))
}
