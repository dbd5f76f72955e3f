// Package systemd reads and starts a node's services. It never reloads systemd's configuration, which would
// apply other people's pending edits and can cut containers off from their devices.
package systemd

import (
	"cmp"
	"context"
	"regexp"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

const unitDir = "/etc/systemd/system/"

// Require fails unless systemd is the host's init, by the test that sd_booted(3) makes.
func Require(h host.Host) error {
	booted, err := host.Exists(h, "/run/systemd/system")
	if err == nil && !booted {
		return failure.Errorf(job.UnsupportedHost, "the host does not run systemd, which the agent needs")
	}
	return err
}

// Service is the state of a service.
type Service struct {
	// Exists is false if systemd has no such unit.
	Exists bool
	// Active is also true while the service starts, or waits to be restarted.
	Active bool
	// PID is 0 unless the main process is running.
	PID int
	// Restarts is how often systemd has started it again by itself.
	Restarts int
	// Program is what the service starts.
	Program string
}

var programPattern = regexp.MustCompile(`path=(.*?) ;`)

// Show returns the state of a service.
func Show(ctx context.Context, h host.Host, unit string) (Service, error) {
	out, err := host.Output(ctx, h, "systemctl", "show", "--property=LoadState,ActiveState,MainPID,NRestarts,ExecStart", unit)
	if err != nil {
		return Service{}, err
	}
	var service Service
	for line := range strings.Lines(out) {
		switch key, value, _ := strings.Cut(strings.TrimSpace(line), "="); key {
		case "LoadState":
			service.Exists = value == "loaded"
		case "ActiveState":
			service.Active = value != "inactive" && value != "failed"
		case "MainPID":
			if service.PID, err = strconv.Atoi(value); err != nil {
				return Service{}, errors.Wrapf(err, "failed to read the main process of %s", unit)
			}
		case "NRestarts":
			service.Restarts, _ = strconv.Atoi(value) // An old systemd does not count.
		case "ExecStart":
			if match := programPattern.FindStringSubmatch(value); match != nil {
				service.Program = match[1]
			}
		}
	}
	return service, nil
}

// KillMode says which of a service's processes end with it.
func KillMode(ctx context.Context, h host.Host, unit string) (string, error) {
	out, err := host.Output(ctx, h, "systemctl", "show", "--property=KillMode", unit)
	for line := range strings.Lines(out) {
		if mode, ok := strings.CutPrefix(line, "KillMode="); ok {
			return strings.TrimSpace(mode), nil
		}
	}
	return "", cmp.Or(err, errors.Errorf("systemd does not tell the KillMode of %s", unit))
}

// Restart restarts a service, even one that systemd has given up.
func Restart(ctx context.Context, h host.Host, unit string) error {
	_, _ = host.Output(ctx, h, "systemctl", "reset-failed", unit) // If it mattered, the restart says so.
	_, err := host.Output(ctx, h, "systemctl", "restart", unit)
	return err
}

// Stop stops a service, if it is active.
func Stop(ctx context.Context, h host.Host, unit string) error {
	if service, err := Show(ctx, h, unit); err != nil || !service.Active {
		return err
	}
	_, err := host.Output(ctx, h, "systemctl", "stop", unit)
	return err
}

// LastWords returns the end of what a service has printed in this boot, without systemd's remarks on it.
func LastWords(ctx context.Context, h host.Host, unit string, lines int) ([]string, error) {
	out, err := host.Output(ctx, h, "journalctl", "--boot", "--quiet", "--no-pager", "--output=cat", "--lines="+strconv.Itoa(lines), "_SYSTEMD_UNIT="+unit)
	if out == "" {
		return nil, err
	}
	return strings.Split(out, "\n"), nil
}

// JobUnit names the service in which the agent runs a job.
func JobUnit(id string) string { return "inplace-agent-" + id + ".service" }

// InScope returns a command that becomes the given one inside a new scope, whose cgroup holds all its descendants.
// Stopping the scope sends them SIGTERM, and SIGKILL five seconds later.
//
// The scope ends with the service that owns it. At a shutdown that service is stopped first, so that it does not
// take the command's death for its result.
func InScope(scope, owner string, command []string) host.Command {
	return host.Command{Path: "systemd-run", Args: append([]string{
		"--scope", "--unit=" + scope, "--description=Cluster API In-Place hook", "--quiet", "--collect",
		"--property=BindsTo=" + owner, "--property=Before=" + owner, "--property=TimeoutStopSec=5",
		"--",
	}, command...)}
}

// Supervise runs a command as a transient service, which is restarted a few times if it fails. When its main
// process dies, systemd ends its children before it starts another.
func Supervise(ctx context.Context, h host.Host, unit, description string, command []string) error {
	_, err := host.Output(ctx, h, "systemd-run", append([]string{
		"--unit=" + unit, "--description=" + description, "--quiet", "--collect",
		"--property=Restart=on-failure", "--property=RestartSec=2",
		"--property=StartLimitIntervalSec=600", "--property=StartLimitBurst=10",
		"--",
	}, command...)...)
	return err
}

// RunAtBoot installs a service that runs a command at every boot. The command's words must need no quoting.
func RunAtBoot(ctx context.Context, h host.Host, unit, description string, command []string) error {
	content := `[Unit]
Description=` + description + `
Wants=network-online.target
After=network-online.target kubelet.service
StartLimitIntervalSec=600
StartLimitBurst=10

[Service]
ExecStart=` + strings.Join(command, " ") + `
Restart=on-failure
RestartSec=2

[Install]
WantedBy=multi-user.target
`
	if err := host.WriteFile(h, unitDir+unit, 0o644, []byte(content)); err != nil {
		return err
	}
	if _, err := host.Output(ctx, h, "systemctl", "enable", "--no-reload", unit); err != nil {
		return err
	}
	return h.Sync(unitDir + "multi-user.target.wants")
}

// RemoveFromBoot undoes RunAtBoot.
func RemoveFromBoot(h host.Host, unit string) error {
	if installed, err := host.Exists(h, unitDir+unit); !installed || err != nil {
		return err
	}
	if err := h.RemoveAll(unitDir + "multi-user.target.wants/" + unit); err != nil {
		return err
	}
	if err := h.Sync(unitDir + "multi-user.target.wants"); err != nil {
		return err
	}
	return host.Remove(h, unitDir+unit)
}
