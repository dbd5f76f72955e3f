package pretend

import (
	"strconv"
	"strings"
)

// These hold what SetFreeSpace and SetCapacity were given.
const (
	freeSpaceFile = "/proc/free-space"
	capacityFile  = "/proc/capacity"
)

// SetFreeSpace sets how many bytes every file system claims to have left. It makes no write fail: see Intercept.
func (m *Machine) SetFreeSpace(bytes int64) error {
	return m.WriteFile(freeSpaceFile, strconv.AppendInt(nil, bytes, 10))
}

// SetCapacity sets the size that every file system claims. Until then it is 0, and so is any percentage of it.
func (m *Machine) SetCapacity(bytes int64) error {
	return m.WriteFile(capacityFile, strconv.AppendInt(nil, bytes, 10))
}

func (p *process) Free(path string) (int64, error) {
	const plenty = 1 << 40
	return p.claim(path, freeSpaceFile, plenty)
}

func (p *process) Capacity(path string) (int64, error) { return p.claim(path, capacityFile, 0) }

func (p *process) claim(path, file string, otherwise int64) (int64, error) {
	if _, err := p.Stat(path); err != nil {
		return 0, err
	}
	if text, err := p.machine.ReadFile(file); err == nil {
		return strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	}
	return otherwise, nil
}
