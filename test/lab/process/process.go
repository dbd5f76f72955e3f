// Package process runs the lab's long-lived programs, each with a log file.
package process

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/pkg/errors"
)

// Process is a program that was started.
type Process struct {
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
}

// Start starts cmd and appends its output to the file at logPath.
func Start(cmd *exec.Cmd, logPath string) (*Process, error) {
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, errors.WithStack(err)
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, errors.Wrapf(err, "starting %s", cmd.Path)
	}
	p := &Process{cmd: cmd, logPath: logPath, exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // Err reports the outcome.
	}()
	return p, nil
}

// PID returns the process's ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Exited is closed once the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Err returns nil while the process runs. Afterwards it says how it ended, with the end of its log.
func (p *Process) Err() error {
	select {
	case <-p.exited:
		log, _ := os.ReadFile(p.logPath) // Without a log the exit status is still worth reporting.
		return errors.Errorf("%s ended (%s); the end of %s:\n%s", filepath.Base(p.cmd.Path), p.cmd.ProcessState, p.logPath, Tail(log))
	default:
		return nil
	}
}

// Continue lets the process go on if it is stopped.
func (p *Process) Continue() {
	_ = p.cmd.Process.Signal(syscall.SIGCONT) // It fails only when the process has ended.
}

// Kill sends SIGKILL and waits for the process to end.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It fails only when the process has ended already.
	<-p.exited
}

// Output runs cmd to its end and returns its standard output. An error carries the end of its standard error.
func Output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return string(out), errors.Errorf("%s: %v\n%s", strings.Join(cmd.Args, " "), err, Tail(stderr.Bytes()))
	}
	return string(out), nil
}

// Tail returns as much of the end of a log as fits in an error message.
func Tail(log []byte) string {
	const maxLines = 20
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return strings.Join(lines[max(0, len(lines)-maxLines):], "\n")
}
