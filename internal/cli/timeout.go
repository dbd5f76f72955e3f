package cli

import (
	"context"
	"time"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"
)

// timeout is the value of --timeout.
type timeout struct{ time.Duration }

func timeoutFlag(cmd *cobra.Command, usage string) *timeout {
	t := &timeout{}
	cmd.Flags().DurationVar(&t.Duration, "timeout", 0, usage+"; by default there is no limit")
	return t
}

func (t *timeout) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	if t.Duration == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, t.Duration, errors.Errorf("the --timeout of %s has passed", t.Duration))
}
