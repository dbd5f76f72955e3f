package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli/console"
)

const (
	exitFailed      = 1
	exitBadInput    = 2
	exitInterrupted = 130
)

// exitError chooses the exit code. Without a cause, the command has said all that there is to say.
type exitError struct {
	code  int
	cause error
}

func (e exitError) Error() string {
	if e.cause == nil {
		return fmt.Sprintf("exit code %d", e.code)
	}
	return e.cause.Error()
}

// errSaid ends a command whose output shows why it has failed.
var errSaid = exitError{code: exitFailed}

func badInput(err error) error {
	if err == nil {
		return nil
	}
	return exitError{code: exitBadInput, cause: err}
}

func isBadInput(err error) bool {
	var exit exitError
	return errors.As(err, &exit) && exit.code == exitBadInput
}

func badInputf(format string, args ...any) error { return badInput(errors.Errorf(format, args...)) }

// execute runs the command, prints its error and returns the exit code.
func execute(ctx context.Context, root *cobra.Command) int {
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if ctx.Err() != nil {
		return exitInterrupted
	}
	exit := exitError{code: exitFailed, cause: err}
	if errors.As(err, &exit); exit.cause != nil {
		console.New(root.ErrOrStderr()).Print(console.Red.Linef("Error: %v", err))
	}
	return exit.code
}

func usageError(cmd *cobra.Command, err error) error {
	return badInputf("%v; see `%s --help`", err, cmd.CommandPath())
}

// arguments accepts that many, none of them empty: an unset shell variable must not widen a command.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		err := cobra.MaximumNArgs(most)(cmd, args)
		if len(args) < least || (len(args) > 0 && args[0] == "") {
			err = errors.New("a name is missing")
		}
		if err != nil {
			return usageError(cmd, err)
		}
		return nil
	}
}

func unknownCommand(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if similar := root.SuggestionsFor(args[0]); len(similar) > 0 {
		return badInputf("unknown command %q; did you mean %s?", args[0], strings.Join(similar, " or "))
	}
	return usageError(root, errors.Errorf("unknown command %q", args[0]))
}
