package cli

import (
	"bufio"
	"context"
	"io"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli/console"
)

// ask returns a line of standard input, or io.EOF if there is none.
func (p *plugin) ask(ctx context.Context, question string) (string, error) {
	const longestAnswer = 1024
	p.err.Prompt(question)
	answer, err := interruptibly(ctx, func() (string, error) {
		return bufio.NewReader(io.LimitReader(p.in, longestAnswer)).ReadString('\n')
	})
	if err != nil || !console.IsTerminal(p.in) {
		p.err.Printf("") // No echo has ended the line.
	}
	if errors.Is(err, io.EOF) && answer != "" {
		err = nil
	}
	return strings.TrimSpace(answer), err
}

// interruptibly lets Ctrl-C end a wait for something that takes no context, such as standard input.
func interruptibly[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var (
		result, none T
		done         = make(chan error, 1)
	)
	go func() {
		var err error
		result, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

// withoutKind lets a name be given as messages have it, as Kind/name.
func withoutKind(text, kind string) (name string, hadKind bool) {
	if prefix, name, found := strings.Cut(text, "/"); found && name != "" && strings.EqualFold(prefix, kind) {
		return name, true
	}
	return text, false
}
