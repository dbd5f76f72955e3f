package pretend

import (
	"strconv"
	"strings"
)

// freeSpaceFile holds what SetFreeSpace was given.
const freeSpaceFile = "/proc/free-space"

// SetFreeSpace sets how many bytes every file system claims to have left. It makes no write fail: see Intercept.
func (m *Machine) SetFreeSpace(bytes int64) error {
	return m.WriteFile(freeSpaceFile, strconv.AppendInt(nil, bytes, 10))
}

func (p *process) Free(path string) (int64, error) {
	if _, err := p.Stat(path); err != nil {
		return 0, err
	}
	const plenty = 1 << 40
	if text, err := p.machine.ReadFile(freeSpaceFile); err == nil {
		return strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	}
	return plenty, nil
}
