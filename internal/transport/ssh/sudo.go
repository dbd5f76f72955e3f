package ssh

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
)

const (
	// sudo prints promptFormat as prompt. The two differ so that a shell which echoes the command line does not
	// pass for sudo.
	promptFormat = "inplace%%password:"
	prompt       = "inplace%password:"

	// announceScript says that sudo has finished with the standard input, and then becomes the command.
	announceScript = answer + `root; exec "$@"`
)

// runAsRoot is the runner for root.
func (s *shell) runAsRoot(cmd command, input io.Reader, frame func(payload []byte) error) error {
	// A Secret that was made from a file ends in a newline, which cannot be part of a password for sudo.
	password := strings.TrimRight(s.sudoPassword, "\r\n")
	switch {
	case !s.sudo:
		return s.run(cmd, input, frame)
	case password == "":
		return s.run(slices.Concat(command{"sudo", "-n", "--"}, cmd), input, frame)
	case strings.ContainsAny(password, "\r\n"):
		return failed(transport.LoginRefused, errors.New("the password for sudo has more than one line"))
	}

	d := &sudoDialogue{password: password, turns: make(chan io.Reader, 2)}
	defer d.end()
	announced := false
	cmd = slices.Concat(command{"sudo", "-S", "-p", promptFormat, "--", "sh", "-c", announceScript, "sh"}, cmd)
	err := s.runOverheard(cmd, d, d, func(payload []byte) error {
		if announced {
			return frame(payload)
		}
		announced = true
		d.end(input)
		return nil
	})
	if !announced && errors.As(err, &exitError{}) && d.wasAsked() {
		cause := strings.TrimSpace(strings.ReplaceAll(err.Error(), prompt, ""))
		return failed(transport.LoginRefused, errors.Errorf("sudo refused the password or the user: %s", cause))
	}
	return err
}

// sudoDialogue is the standard input of a command under sudo, and overhears its standard error. Whether sudo
// asks depends on its rules and on what it remembers, so nothing is sent unasked: the password goes only in
// answer to the prompt, and the command's own input only once the command runs.
type sudoDialogue struct {
	password string

	// turns holds what is to be sent: at most the password, and then the command's input.
	turns   chan io.Reader
	current io.Reader

	mu           sync.Mutex
	heard        []byte
	asked, ended bool
}

func (d *sudoDialogue) Read(p []byte) (int, error) {
	for {
		if d.current == nil {
			if d.current = <-d.turns; d.current == nil {
				return 0, io.EOF
			}
		}
		n, err := d.current.Read(p)
		if !errors.Is(err, io.EOF) {
			return n, err
		}
		if d.current = nil; n > 0 {
			return n, nil
		}
	}
}

func (d *sudoDialogue) Write(p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.heard = append(d.heard, p...)
	for range bytes.Count(d.heard, []byte(prompt)) {
		switch {
		case d.ended:
		case d.asked:
			// The password was wrong. The end of its input makes sudo give up.
			d.ended = true
			close(d.turns)
		default:
			d.asked = true
			d.turns <- strings.NewReader(d.password + "\n")
		}
	}
	// What stays may be the start of a prompt, but never a whole one.
	d.heard = d.heard[max(0, len(d.heard)-len(prompt)+1):]
	return len(p), nil
}

// end sends the last input, if any. No prompt is answered afterwards.
func (d *sudoDialogue) end(last ...io.Reader) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ended {
		return
	}
	for _, input := range last {
		d.turns <- input
	}
	d.ended = true
	close(d.turns)
}

func (d *sudoDialogue) wasAsked() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.asked
}
