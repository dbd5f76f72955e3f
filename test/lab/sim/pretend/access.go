package pretend

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"golang.org/x/crypto/ssh"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent"
)

// Access is how a machine may be entered, besides by Options.AuthorizedKey and sudo without a password.
type Access struct {
	// Password logs in by the password method, and InteractivePassword by keyboard-interactive.
	Password, InteractivePassword string
	// UserAuthority signs the certificates that log in.
	UserAuthority ssh.PublicKey
	// SudoPassword is what sudo asks for.
	SudoPassword string
	// Forwards makes the machine a bastion. It maps the addresses that clients may ask for to where those are.
	Forwards map[string]string
}

// SetAccess applies to the logins and commands that follow.
func (m *Machine) SetAccess(access Access) { m.locked(func() { m.sshd.access = access }) }

func (m *Machine) serverConfig() *ssh.ServerConfig {
	var sshd sshdState
	m.locked(func() { sshd = m.sshd })
	admit := func(ok bool) (*ssh.Permissions, error) {
		if !ok || sshd.refuseLogins {
			return nil, errors.New("permission denied")
		}
		return &ssh.Permissions{}, nil
	}
	same := func(a, b ssh.PublicKey) bool { return b != nil && bytes.Equal(a.Marshal(), b.Marshal()) }

	checker := &ssh.CertChecker{
		IsUserAuthority: func(key ssh.PublicKey) bool { return !sshd.refuseLogins && same(key, sshd.access.UserAuthority) },
		UserKeyFallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
			return admit(same(key, m.options.AuthorizedKey))
		},
	}
	config := &ssh.ServerConfig{PublicKeyCallback: checker.Authenticate}
	if want := sshd.access.Password; want != "" {
		config.PasswordCallback = func(_ ssh.ConnMetadata, password []byte) (*ssh.Permissions, error) {
			return admit(string(password) == want)
		}
	}
	if want := sshd.access.InteractivePassword; want != "" {
		config.KeyboardInteractiveCallback = func(_ ssh.ConnMetadata, ask ssh.KeyboardInteractiveChallenge) (*ssh.Permissions, error) {
			answers, err := ask("", "", []string{"Password: "}, []bool{false})
			if err == nil {
				// PAM ends with a round that asks nothing.
				_, err = ask("", "", nil, nil)
			}
			return admit(err == nil && answers[0] == want)
		}
	}
	return config
}

// sudo returns the command that may run as root. Like the real one it asks three times, and reads no further
// than the end of a line.
func (s sshdState) sudo(args []string, streams agent.Streams) ([]string, error) {
	end := slices.Index(args, "--")
	if end < 0 {
		return nil, errors.New("a simulated sudo needs -- before the command")
	}
	options, command := args[:end], args[end+1:]
	if s.access.SudoPassword == "" && !s.refuseSudo {
		return command, nil
	}
	if len(options) != 3 || options[0] != "-S" || options[1] != "-p" {
		return nil, errors.New("a password is required")
	}
	for range 3 {
		fmt.Fprint(streams.Err, strings.ReplaceAll(options[2], "%%", "%"))
		var line []byte
		for next := make([]byte, 1); !bytes.HasSuffix(line, []byte("\n")); line = append(line, next[0]) {
			if _, err := io.ReadFull(streams.In, next); err != nil {
				return nil, errors.New("no password was provided")
			}
		}
		if !s.refuseSudo && string(line) == s.access.SudoPassword+"\n" {
			return command, nil
		}
		fmt.Fprintln(streams.Err, "Sorry, try again.")
	}
	return nil, errors.New("3 incorrect password attempts")
}

func (m *Machine) forward(ctx context.Context, offered ssh.NewChannel) {
	var request struct {
		Host       string
		Port       uint32
		OriginHost string
		OriginPort uint32
	}
	var address string
	if ssh.Unmarshal(offered.ExtraData(), &request) == nil {
		m.locked(func() { address = m.sshd.access.Forwards[net.JoinHostPort(request.Host, fmt.Sprint(request.Port))] })
	}
	if address == "" {
		_ = offered.Reject(ssh.Prohibited, "open failed")
		return
	}
	target, err := (&net.Dialer{}).DialContext(ctx, "tcp", address)
	if err != nil {
		_ = offered.Reject(ssh.ConnectionFailed, "Connection refused")
		return
	}
	defer target.Close()
	channel, requests, err := offered.Accept()
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	go func() {
		_, _ = io.Copy(channel, target)
		_ = channel.Close()
	}()
	_, _ = io.Copy(target, channel)
}
