package host

import (
	"bytes"
	"context"
	"path"
	"strings"
	"time"

	"github.com/pkg/errors"
)

// outputTimeout is longer than systemd waits for a service to stop.
const outputTimeout = 2 * time.Minute

// Output runs a program that should not take long and returns what it printed. An error includes the
// program's own complaint.
func Output(ctx context.Context, h Host, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, outputTimeout)
	defer cancel()

	var stdout, stderr bytes.Buffer
	if err := h.Run(ctx, Command{Path: program, Args: args, Stdout: &stdout, Stderr: &stderr}); err != nil {
		line := strings.Join(append([]string{path.Base(program)}, args...), " ")
		if complaint := strings.TrimSpace(stderr.String()); complaint != "" {
			return "", errors.Wrapf(err, "%s: %s", line, complaint)
		}
		return "", errors.Wrap(err, line)
	}
	return strings.TrimSpace(stdout.String()), nil
}
