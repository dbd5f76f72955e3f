package pretend

import (
	"context"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
)

// Operation is something that an agent is about to do to the disk.
type Operation struct {
	// Name is create, write, mkdir, rename, remove, attributes or sync.
	Name string
	// Path is the file concerned, and for a rename the destination.
	Path string
	// InUnit tells the agent that runs a job from the one that submits it.
	InUnit bool
}

// ErrCrash makes an agent die on the spot when an interceptor returns it.
var ErrCrash = errors.New("killed")

// Intercept has a function called before each Operation. An error from it fails the operation. Nil removes it.
func (m *Machine) Intercept(f func(Operation) error) { m.locked(func() { m.intercept = f }) }

// process is the machine as one run of the agent sees it. Once its life has ended it can do nothing at all, so
// the agent's error handling and deferred calls leave no more trace than they would after SIGKILL.
type process struct {
	machine    *Machine
	executable string
	inUnit     bool

	life   context.Context
	kill   context.CancelFunc
	exited chan struct{}
	// skipped is the time that its sleeps have saved. It is the process's own, so that one that polls does not
	// use up another's deadline.
	skipped atomic.Int64
}

func (m *Machine) newProcess(ctx context.Context, executable string) *process {
	p := &process{machine: m, executable: executable, exited: make(chan struct{})}
	p.life, p.kill = context.WithCancel(ctx)
	return p
}

func (p *process) main(args []string, streams agent.Streams) int {
	m := p.machine
	m.locked(func() {
		if m.processes[p] = true; m.halted {
			p.kill()
		}
	})
	defer close(p.exited)
	defer m.locked(func() { delete(m.processes, p) })
	defer p.kill()

	const killed = 128 + 9
	if code := agent.Main(p.life, p, args, streams); p.life.Err() == nil {
		return code
	}
	return killed
}

// disk does the real work, on paths below the machine's directory.
var disk = host.Local()

// change makes a change to the disk, if the process lives to do so.
func (p *process) change(name, path string, do func(realPath string) error) error {
	var intercept func(Operation) error
	p.machine.locked(func() { intercept = p.machine.intercept })
	if intercept != nil && p.life.Err() == nil {
		switch err := intercept(Operation{Name: name, Path: path, InUnit: p.inUnit}); {
		case errors.Is(err, ErrCrash):
			p.kill()
		case errors.Is(err, ErrPowerCut):
			p.machine.halt()
		case err != nil:
			return &fs.PathError{Op: name, Path: path, Err: err}
		}
	}
	if err := p.life.Err(); err != nil {
		return err
	}
	return p.hideRoot(do(p.machine.Path(path)))
}

func (p *process) hideRoot(err error) error {
	if pathError := (*fs.PathError)(nil); errors.As(err, &pathError) {
		pathError.Path = strings.TrimPrefix(pathError.Path, p.machine.options.Dir)
	}
	return err
}

func (p *process) OpenFile(path string, flag int, mode fs.FileMode) (opened io.ReadWriteCloser, err error) {
	open := func(realPath string) error {
		opened, err = disk.OpenFile(realPath, flag, mode)
		return err
	}
	if flag == os.O_RDONLY {
		err = p.hideRoot(open(p.machine.Path(path)))
	} else {
		err = p.change("create", path, open)
	}
	if err != nil {
		return nil, err
	}
	return file{opened, p, path}, nil
}

type file struct {
	io.ReadWriteCloser
	process *process
	path    string
}

func (f file) Write(data []byte) (n int, err error) {
	err = f.process.change("write", f.path, func(string) error {
		n, err = f.ReadWriteCloser.Write(data)
		return err
	})
	return n, err
}

func (p *process) Stat(path string) (fs.FileInfo, error) {
	info, err := disk.Stat(p.machine.Path(path))
	return info, p.hideRoot(err)
}

func (p *process) ReadDir(path string) ([]fs.DirEntry, error) {
	entries, err := disk.ReadDir(p.machine.Path(path))
	return entries, p.hideRoot(err)
}

// Resolve supports relative links only: an absolute one would lead off the machine's disk.
func (p *process) Resolve(path string) (string, error) {
	root, err := disk.Resolve(p.machine.options.Dir)
	if err != nil {
		return "", err
	}
	resolved, err := disk.Resolve(p.machine.Path(path))
	return strings.TrimPrefix(resolved, root), p.hideRoot(err)
}

func (p *process) MkdirAll(path string) error  { return p.change("mkdir", path, disk.MkdirAll) }
func (p *process) RemoveAll(path string) error { return p.change("remove", path, disk.RemoveAll) }

func (p *process) Rename(from, to string) error {
	return p.change("rename", to, func(realTo string) error { return disk.Rename(p.machine.Path(from), realTo) })
}

func (p *process) CopyAttributes(from, to string) error {
	return p.change("attributes", to, func(realTo string) error { return disk.CopyAttributes(p.machine.Path(from), realTo) })
}

func (p *process) Sync(path string) error { return p.change("sync", path, p.machine.platter.sync) }

func (p *process) TryLock(path string) (func(), error) {
	if err := p.life.Err(); err != nil {
		return nil, err
	}
	return disk.TryLock(p.machine.Path(path))
}

func (p *process) Now() time.Time { return time.Now().Add(time.Duration(p.skipped.Load())) }

func (p *process) Sleep(ctx context.Context, d time.Duration) error {
	short := min(d, max(d/p.machine.options.Speed, time.Millisecond))
	if p.machine.kubeadmTime() > 0 {
		short = d
	}
	p.skipped.Add(int64(d - short))
	return disk.Sleep(ctx, short)
}

func (p *process) Architecture() string        { return p.machine.options.Architecture }
func (p *process) Executable() (string, error) { return p.executable, nil }

func (p *process) LookPath(name string) (string, error) { return p.machine.lookPath(name) }

func (m *Machine) lookPath(name string) (string, error) {
	for _, dir := range []string{"/usr/local/bin", "/usr/bin"} {
		if _, err := os.Stat(m.Path(filepath.Join(dir, name))); err == nil {
			return filepath.Join(dir, name), nil
		}
	}
	return "", &exec.Error{Name: name, Err: exec.ErrNotFound}
}

func (p *process) Run(ctx context.Context, command host.Command) error {
	if err := p.life.Err(); err != nil {
		return err
	}
	if handled, err := p.runPackageTool(command); handled {
		return err
	}
	if command.Path == "systemd-run" && slices.Contains(command.Args, "--scope") {
		return p.runScript(ctx, command)
	}
	if slices.Contains(command.Args, "--dry-run") {
		return p.machine.dryRun(ctx, command)
	}
	streams := agent.Streams{In: strings.NewReader(""), Out: io.Discard, Err: io.Discard}
	if command.Stdout != nil {
		streams.Out = command.Stdout
	}
	if command.Stderr != nil {
		streams.Err = command.Stderr
	}
	if code := p.machine.exec(ctx, append([]string{command.Path}, command.Args...), streams); code != 0 {
		return errors.Errorf("exit status %d", code)
	}
	return nil
}

func (p *process) HTTP(options host.HTTPOptions) http.RoundTripper { return network{p, options} }

func (p *process) Runtime(string) (host.Runtime, error) {
	return containerRuntime{p.machine}, p.life.Err()
}
