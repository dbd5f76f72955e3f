// Package hook runs a user's script on the node, in a cgroup that none of its children outlives.
package hook

import (
	"context"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/systemd"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// drainTimeout is for a process outside the cgroup that was handed the script's output, and may never close it.
const drainTimeout = 2 * time.Second

// Run runs the script of a Hook job, with its files in dir, until it ends or the context does. Whatever the script
// has left running is then killed. What both print goes to output, which is not used once Run has returned.
func Run(ctx context.Context, h host.Host, j job.Job, dir string, output io.Writer) error {
	argv, env, err := prepare(h, j.Script, dir)
	if err != nil {
		return err
	}
	scope := "inplace-hook-" + j.ID + ".scope"
	if err := systemd.Stop(ctx, h, scope); err != nil {
		return errors.Wrap(err, "failed to end the script's interrupted run")
	}

	// With a pipe of our own, the script's end shows at once, even if a child still holds its output.
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.Copy(output, reader)
	}()
	defer func() {
		_ = writer.Close()
		_ = reader.SetReadDeadline(time.Now().Add(drainTimeout))
		<-drained
		_ = reader.Close()
	}()

	command := systemd.InScope(scope, systemd.JobUnit(j.ID), argv)
	command.Env, command.Stdout, command.Stderr = env, writer, writer
	return supervise(ctx, h, command, scope)
}

func supervise(ctx context.Context, h host.Host, command host.Command, scope string) error {
	// It is systemd that ends the script, so that it gets SIGTERM first, and together with its children.
	lasting, kill := context.WithCancel(context.WithoutCancel(ctx))
	defer kill()
	exited := make(chan error, 1)
	go func() { exited <- h.Run(lasting, command) }()

	var result error
	select {
	case err := <-exited:
		result = failure.Classify(job.HookFailed, err)
	case <-ctx.Done():
		result = failure.Classify(job.HookTimedOut, ctx.Err())
	}
	// If this fails, the scope still ends with the agent's unit, and the script's result must stand.
	_ = systemd.Stop(lasting, h, scope)
	return result
}

// prepare writes the script and its data, and returns how to run it. Its file is read by the interpreter and is
// not executed, which a noexec mount would forbid.
func prepare(h host.Host, script *job.Script, dir string) (argv, env []string, _ error) {
	argv = interpreter(string(script.Text))
	if found, _ := host.Exists(h, argv[0]); !found || !path.IsAbs(argv[0]) {
		return nil, nil, failure.Errorf(job.HookFailed, "the node does not have the script's interpreter, %.100q", argv[0])
	}
	scriptFile, dataFile := path.Join(dir, "script"), path.Join(dir, "cluster.json")
	if err := host.MakeDir(h, dir); err != nil {
		return nil, nil, err
	}
	if err := host.WriteFile(h, scriptFile, 0o600, script.Text); err != nil {
		return nil, nil, err
	}
	if err := host.WriteFile(h, dataFile, 0o600, script.Data); err != nil {
		return nil, nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(script.Env)) {
		env = append(env, name+"="+script.Env[name])
	}
	// A service has no HOME, and kubectl and others look there.
	return append(argv, scriptFile), append(env, "HOME=/root", job.DataFileVariable+"="+dataFile), nil
}

// interpreter reads a #! line as Linux does: a program, and the rest as one argument.
func interpreter(script string) []string {
	const blanks = " \t"
	line, _, _ := strings.Cut(script, "\n")
	line, named := strings.CutPrefix(line, "#!")
	if line = strings.Trim(line, blanks); !named || line == "" {
		return []string{"/bin/sh"}
	}
	if end := strings.IndexAny(line, blanks); end >= 0 {
		return []string{line[:end], strings.TrimLeft(line[end:], blanks)}
	}
	return []string{line}
}
