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
)

// maxComplaintBytes is how much of a command's standard error explains its failure.
const maxComplaintBytes = 512

// command is a program and its arguments. They are constants of this package and checksums: whatever comes
// from an object travels on standard input.
type command []string

// line quotes the words in the one way that every common login shell reads alike.
func (c command) line() string { return "'" + strings.Join(c, "' '") + "'" }

// shell runs the commands of one job over a connection.
type shell struct {
	conn *connection
	// patience is how long a command may neither read nor write.
	patience time.Duration

	// sudo is whether the user needs it to become root.
	sudo         bool
	sudoPassword string
}

// exitError means that a command ran and failed.
type exitError struct{ error }

// runner runs a command and hands each frame of its output to a function, on the caller's goroutine.
type runner func(cmd command, input io.Reader, frame func(payload []byte) error) error

// run is the runner for the user who logged in.
func (s *shell) run(cmd command, input io.Reader, frame func(payload []byte) error) error {
	return s.runOverheard(cmd, input, io.Discard, frame)
}

// runOverheard is run with a copy of the command's standard error.
func (s *shell) runOverheard(cmd command, input io.Reader, stderr io.Writer, frame func(payload []byte) error) error {
	var stalled, ended atomic.Bool
	watchdog := time.AfterFunc(s.patience, func() {
		// A late read of the input may wind the watchdog up again, when the connection already serves another job.
		if !ended.Load() {
			stalled.Store(true)
			s.conn.close()
		}
	})
	defer watchdog.Stop()
	defer ended.Store(true)
	watch := func(r io.Reader) io.Reader {
		return watchedReader{r, func() { watchdog.Reset(s.patience) }}
	}

	err := s.session(cmd, watch(input), stderr, func(output io.Reader) error {
		_, err := io.Copy(&wire.Decoder{Frame: frame}, watch(output))
		return err
	})
	if stalled.Load() {
		return errors.Errorf("a command on the host made no progress for %s", s.patience)
	}
	return err
}

func (s *shell) session(cmd command, input io.Reader, stderr io.Writer, consume func(output io.Reader) error) error {
	session, err := s.conn.client.NewSession()
	if refusal := (*gossh.OpenChannelError)(nil); errors.As(err, &refusal) {
		s.conn.close() // It may only have used up its sessions.
		return errors.Wrap(err, "the host does not let the user run commands")
	}
	if err != nil {
		return s.conn.lose(err)
	}
	defer session.Close()

	var complaint tail
	session.Stdin, session.Stderr = input, io.MultiWriter(&complaint, stderr)
	output, err := session.StdoutPipe()
	if err != nil {
		return err
	}
	if err := session.Start(cmd.line()); err != nil {
		return s.conn.lose(err)
	}
	if err := consume(output); err != nil {
		return err
	}

	err = session.Wait()
	if exit := (*gossh.ExitError)(nil); errors.As(err, &exit) {
		return exitError{errors.New(cmp.Or(complaint.String(), exit.Error()))}
	}
	if err != nil {
		return s.conn.lose(err)
	}
	return nil
}

// ask runs a command that answers with one frame.
func ask(run runner, cmd command, input io.Reader) (string, error) {
	var answer string
	err := run(cmd, input, func(payload []byte) error {
		answer = string(payload)
		return nil
	})
	if err == nil && answer == "" {
		err = exitError{errors.New("the login ended without running the command")}
	}
	return answer, err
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
