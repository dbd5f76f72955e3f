package cli

import (
	"context"
	"io"
	"time"
)

// Run is Main with streams, a clock and a patience with the manager of the test's choosing.
func Run(ctx context.Context, args []string, in io.Reader, out, errs io.Writer, now time.Time, patience time.Duration) int {
	root := (&plugin{now: func() time.Time { return now }, managerPatience: patience}).root("clusterctl-inplace")
	root.SetArgs(args)
	root.SetIn(in)
	root.SetOut(out)
	root.SetErr(errs)
	return execute(ctx, root)
}

// Tail is what logs --follow remembers.
type Tail = tail

func (t *tail) News(window []string) ([]string, bool) { return t.news(window) }
