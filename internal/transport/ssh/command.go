package ssh

import (
	"cmp"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/pkg/errors"
	gossh "golang.org/x/crypto/ssh"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
)

// maxComplaintBytes is how much of a command's standard error explains its failure.
const maxComplaintBytes = 512

// command is a program and its arguments. They are constants of this package and checksums: whatever comes
// from an object travels on standard input.
type command []string

// line quotes the words in the one way that every common login shell reads alike.
func (c command) line() string { return "'" + strings.Join(c, "' '") + "'" }

func (c *connection) asRoot(words ...string) command {
	if c.sudo {
		return append(command{"sudo", "-n", "--"}, words...)
	}
	return words
}

// exitError means that a command ran and failed.
type exitError struct{ error }

// run runs a command and hands each frame of its output to a function, on the caller's goroutine.
func (c *connection) run(cmd command, input io.Reader, frame func(payload []byte) error) error {
	var stalled atomic.Bool
	watchdog := time.AfterFunc(c.timeouts.command, func() {
		stalled.Store(true)
		c.close()
	})
	defer watchdog.Stop()
	watch := func(r io.Reader) io.Reader {
		return watchedReader{r, func() { watchdog.Reset(c.timeouts.command) }}
	}

	err := c.session(cmd, watch(input), func(output io.Reader) error {
		_, err := io.Copy(&wire.Decoder{Frame: frame}, watch(output))
		return err
	})
	if stalled.Load() {
		return errors.Errorf("a command on the host made no progress for %s", c.timeouts.command)
	}
	return err
}

func (c *connection) session(cmd command, input io.Reader, consume func(output io.Reader) error) error {
	session, err := c.client.NewSession()
	if refusal := (*gossh.OpenChannelError)(nil); errors.As(err, &refusal) {
		return errors.Wrap(err, "the host does not let the user run commands")
	}
	if err != nil {
		return lost(err)
	}
	defer session.Close()

	var complaint tail
	session.Stdin, session.Stderr = input, &complaint
	output, err := session.StdoutPipe()
	if err != nil {
		return err
	}
	if err := session.Start(cmd.line()); err != nil {
		return lost(err)
	}
	if err := consume(output); err != nil {
		return err
	}

	err = session.Wait()
	if exit := (*gossh.ExitError)(nil); errors.As(err, &exit) {
		return exitError{errors.New(cmp.Or(complaint.String(), exit.Error()))}
	}
	if err != nil {
		return lost(err)
	}
	return nil
}

// ask runs a command that answers with one frame.
func (c *connection) ask(cmd command, input io.Reader) (string, error) {
	var answer string
	err := c.run(cmd, input, func(payload []byte) error {
		answer = string(payload)
		return nil
	})
	if err == nil && answer == "" {
		err = exitError{errors.New("the login ended without running the command")}
	}
	return answer, err
}

func lost(err error) error {
	return failed(transport.Unreachable, errors.Wrap(err, "the connection was lost"))
}

type watchedReader struct {
	reader   io.Reader
	progress func()
}

func (w watchedReader) Read(p []byte) (int, error) {
	n, err := w.reader.Read(p)
	if n > 0 {
		w.progress()
	}
	return n, err
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-maxComplaintBytes):]
	return len(p), nil
}

func (t *tail) String() string {
	return strings.Join(strings.Fields(strings.ToValidUTF8(string(*t), "")), " ")
}
