package packages

import (
	"bytes"
	"context"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/systemd"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
)

// logFile has all that the last installation has printed.
const logFile = wire.StateDir + "/packages.log"

// scopeUnit holds an installation. Its name is fixed, so that a later agent sees one that has outlived its own.
const scopeUnit = "inplace-agent-packages.scope"

// CheckIdle fails with a LockedError while an installation that an agent has begun is running. dnf itself shows
// nothing of that to a question, and what rpm has written so far looks installed.
func CheckIdle(ctx context.Context, h host.Host) error {
	scope, err := systemd.Show(ctx, h, scopeUnit)
	if err == nil && scope.Active {
		return LockedError("an earlier installation is still running in " + scopeUnit)
	}
	return err
}

// Manager is apt or dnf. Packages are each a name or name=version, as a valid job has them.
type Manager interface {
	// Refresh downloads the lists of what the repositories have.
	Refresh(ctx context.Context) error
	// Resolve goes by those lists, and changes nothing. Without packages, this and Install mend broken dependencies.
	Resolve(ctx context.Context, packages []string) (Transaction, error)
	Download(ctx context.Context, packages []string) error
	Install(ctx context.Context, packages []string) error

	// Interrupted reports whether an installation has stopped half-way, and Finish takes that as far as it can.
	Interrupted(ctx context.Context) (bool, error)
	Finish(ctx context.Context) error

	// WantsReboot reports whether an installed package has asked for one.
	WantsReboot(ctx context.Context) bool
}

// Transaction is what an installation would do.
type Transaction struct {
	Changes  []Change
	Removals []string
}

// Change takes a package to another version. From is empty for a new one.
type Change struct{ Name, From, To string }

// Find returns the host's package manager.
func Find(h host.Host) (Manager, error) {
	// Either family can have the other's tool installed, but only Debian's keeps packages in this database.
	if _, err := h.LookPath("apt-get"); err == nil {
		if status, err := h.Stat("/var/lib/dpkg/status"); err == nil && status.Size() > 0 {
			return apt{tool{h}}, nil
		}
	}
	if _, err := h.LookPath("dnf"); err == nil {
		return dnf{tool{h}}, nil
	}
	return nil, errors.New("the host has neither apt nor dnf")
}

// LockedError means that another process has the package manager. It is the line in which that says so.
type LockedError string

func (e LockedError) Error() string { return string(e) }

var (
	// lockPattern has the words of apt, dpkg, dnf 4, and rpm or dnf 5.
	lockPattern = regexp.MustCompile(`(?m)^.*(Could not get lock|locked by another process|already locked by|transaction lock).*$`)

	// environment has the tools speak English, ask nothing and keep configuration files. It also keeps needrestart
	// from restarting services, of which the agent is one.
	environment = []string{
		"LC_ALL=C", "DEBIAN_FRONTEND=noninteractive", "APT_LISTCHANGES_FRONTEND=none", "UCF_FORCE_CONFFOLD=1", "NEEDRESTART_SUSPEND=1",
	}
)

// tool runs a package manager's programs.
type tool struct{ host host.Host }

// ask runs a command that is safe to kill. It returns what that has printed, also if it fails.
func (t tool) ask(ctx context.Context, command ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	err := t.host.Run(ctx, host.Command{Path: command[0], Args: command[1:], Env: environment, Stdout: &stdout, Stderr: &stderr})
	out := stdout.String() + "\n" + stderr.String()
	return out, explain(command, out, err)
}

// change runs a command that must not be killed. With a scope of its own and a file for its output it outlives the
// agent, and it is left running if the context ends.
func (t tool) change(ctx context.Context, command ...string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := CheckIdle(ctx, t.host); err != nil {
		return err
	}
	// An earlier command may still be writing to the old file.
	if err := t.host.RemoveAll(logFile); err != nil {
		return err
	}
	log, err := t.host.OpenFile(logFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- t.runInScope(context.WithoutCancel(ctx), command, log) }()
	select {
	case err = <-ended:
	case <-ctx.Done():
		return errors.Errorf("%s has not ended, and was left running: see %s", command[0], logFile)
	}
	// A helper that stays behind, such as gpg-agent, would pass for the installation. If this fails, CheckIdle says so.
	_ = systemd.Stop(ctx, t.host, scopeUnit)
	out, _ := host.ReadFile(t.host, logFile) // The exit status is worth reporting without it.
	return explain(command, string(out), err)
}

func (t tool) runInScope(ctx context.Context, command []string, log io.WriteCloser) error {
	defer log.Close()
	scope := []string{"--scope", "--unit=" + scopeUnit, "--description=Cluster API In-Place packages", "--quiet", "--collect", "--"}
	return t.host.Run(ctx, host.Command{Path: "systemd-run", Args: slices.Concat(scope, command), Env: environment, Stdout: log, Stderr: log})
}

// explain adds the last lines of a command's output to its error.
func explain(command []string, out string, err error) error {
	const lastLines = 4
	if err == nil {
		return nil
	}
	if line := lockPattern.FindString(out); line != "" {
		return LockedError(strings.TrimSpace(line))
	}
	lines := slices.DeleteFunc(strings.Split(out, "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
	return errors.Errorf("%s %s failed (%v): %s", command[0], command[1], err, strings.Join(lines[max(0, len(lines)-lastLines):], " "))
}
