package transport

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/pkg/errors"
)

// Agents is a directory that holds inplace-agent-linux-<arch> for each architecture of the fleet. A file named
// inplace-agent serves for the manager's own architecture, which is what "go install" leaves.
type Agents string

// Agent is an open agent binary, ready to be streamed from its start.
type Agent struct {
	io.ReadCloser

	// SHA256 is the checksum in hexadecimal.
	SHA256 string
}

// Open returns the agent for an architecture in Go's spelling. The caller closes it.
func (a Agents) Open(architecture string) (*Agent, error) {
	name := "inplace-agent-linux-" + architecture
	file, err := os.Open(filepath.Join(string(a), name))
	if errors.Is(err, fs.ErrNotExist) && architecture == runtime.GOARCH {
		file, err = os.Open(filepath.Join(string(a), "inplace-agent"))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.Errorf("the manager has no agent for %s: put %s in %s", architecture, name, a)
	}
	if err != nil {
		return nil, errors.Wrap(err, "failed to open the agent")
	}

	sum, err := checksum(file)
	if err != nil {
		_ = file.Close()
		return nil, errors.Wrap(err, "failed to read the agent")
	}
	return &Agent{ReadCloser: file, SHA256: sum}, nil
}

// checksums spare every job the hashing of its agent. They are by the file's name.
var checksums sync.Map

type knownChecksum struct {
	of  fs.FileInfo
	sum string
}

// checksum goes through the descriptor that is then streamed, which keeps the two in step if the file is replaced.
func checksum(file *os.File) (string, error) {
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	stored, _ := checksums.Load(file.Name())
	if known, found := stored.(knownChecksum); found && os.SameFile(known.of, info) && known.of.Size() == info.Size() && known.of.ModTime().Equal(info.ModTime()) {
		return known.sum, nil
	}
	hash := sha256.New()
	if _, err := io.Copy(hash, io.NewSectionReader(file, 0, info.Size())); err != nil {
		return "", err
	}
	sum := hex.EncodeToString(hash.Sum(nil))
	checksums.Store(file.Name(), knownChecksum{info, sum})
	return sum, nil
}
