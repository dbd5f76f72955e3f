package pretend

import (
	"context"
	"crypto/ed25519"
	"net"
	"slices"

	"github.com/pkg/errors"
	"golang.org/x/crypto/ssh"
)

type sshdState struct {
	address  string
	listener net.Listener
	// hangUp ends the connections that are open.
	hangUp map[net.Conn]context.CancelFunc

	hostKeys     []ssh.Signer
	refuseLogins bool
	refuseSudo   bool
	access       Access
	logins       int
	noise        string
	commands     []string
	onCommand    func(line string)
}

// Listen starts the SSH server and returns its address, which is of interest if the port was 0.
func (m *Machine) Listen(address string) (string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.sshd.listener != nil {
		return m.sshd.address, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return "", errors.Wrapf(err, "failed to start the SSH server of %s", m.options.Name)
	}
	if !m.spawn(func() { m.accept(listener) }) {
		_ = listener.Close()
		return "", errors.Errorf("%s is switched off", m.options.Name)
	}
	m.sshd.listener, m.sshd.address = listener, listener.Addr().String()
	return m.sshd.address, nil
}

// StopListening makes the machine unreachable, also for connections that are open. Its jobs go on.
func (m *Machine) StopListening() {
	m.locked(func() {
		if m.sshd.listener != nil {
			_ = m.sshd.listener.Close()
			m.sshd.listener = nil
		}
	})
	m.DropConnections()
}

// ResumeListening undoes StopListening.
func (m *Machine) ResumeListening() error {
	var address string
	m.locked(func() { address = m.sshd.address })
	_, err := m.Listen(address)
	return err
}

// DropConnections cuts the connections that are open. Jobs go on.
func (m *Machine) DropConnections() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for conn, cancel := range m.sshd.hangUp {
		_ = conn.Close()
		cancel()
	}
}

// RefuseLogins sets whether every login is turned away.
func (m *Machine) RefuseLogins(refuse bool) { m.locked(func() { m.sshd.refuseLogins = refuse }) }

// RefuseSudo sets whether sudo asks users other than root for a password.
func (m *Machine) RefuseSudo(refuse bool) { m.locked(func() { m.sshd.refuseSudo = refuse }) }

// SetLoginNoise sets what the login shell prints on both outputs, before and after every command.
func (m *Machine) SetLoginNoise(noise string) { m.locked(func() { m.sshd.noise = noise }) }

// Logins returns how many have succeeded.
func (m *Machine) Logins() (count int) {
	m.locked(func() { count = m.sshd.logins })
	return count
}

// Connections returns how many are open.
func (m *Machine) Connections() (count int) {
	m.locked(func() { count = len(m.sshd.hangUp) })
	return count
}

// Commands returns the command lines that have come in over SSH.
func (m *Machine) Commands() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.sshd.commands)
}

// OnCommand has a function called before each command line that comes in over SSH is run.
func (m *Machine) OnCommand(f func(line string)) { m.locked(func() { m.sshd.onCommand = f }) }

// HostKey returns the machine's first host key.
func (m *Machine) HostKey() ssh.PublicKey {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.sshd.hostKeys[0].PublicKey()
}

// ChangeHostKey replaces the host keys with a new Ed25519 key, until restore is called.
func (m *Machine) ChangeHostKey() (restore func()) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		panic(err)
	}
	signer, err := ssh.NewSignerFromKey(key)
	if err != nil {
		panic(err)
	}
	var before []ssh.Signer
	m.locked(func() { before, m.sshd.hostKeys = m.sshd.hostKeys, []ssh.Signer{signer} })
	return func() { m.locked(func() { m.sshd.hostKeys = before }) }
}

// AddHostKey gives the machine a further host key, of another type.
func (m *Machine) AddHostKey(key ssh.Signer) {
	m.locked(func() { m.sshd.hostKeys = append(m.sshd.hostKeys, key) })
}

func (m *Machine) accept(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		ctx, cancel := context.WithCancel(m.power)
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		m.locked(func() {
			if m.sshd.listener == listener && m.spawn(func() {
				m.serveConnection(ctx, conn)
				cancel()
				m.locked(func() { delete(m.sshd.hangUp, conn) })
			}) {
				m.sshd.hangUp[conn] = cancel
			} else {
				cancel()
			}
		})
	}
}

func (m *Machine) serveConnection(ctx context.Context, socket net.Conn) {
	config := m.serverConfig()
	m.locked(func() {
		for _, key := range m.sshd.hostKeys {
			config.AddHostKey(key)
		}
	})
	conn, channels, requests, err := ssh.NewServerConn(socket, config)
	if err != nil {
		return
	}
	m.locked(func() { m.sshd.logins++ })
	go ssh.DiscardRequests(requests)
	for offered := range channels {
		if offered.ChannelType() == "direct-tcpip" {
			m.tasks.Go(func() { m.forward(ctx, offered) })
		} else if offered.ChannelType() != "session" {
			_ = offered.Reject(ssh.UnknownChannelType, "only sessions and forwarding are simulated")
		} else if channel, requests, err := offered.Accept(); err == nil {
			m.tasks.Go(func() { m.serveSession(ctx, conn.User(), channel, requests) })
		}
	}
}

func (m *Machine) serveSession(ctx context.Context, user string, channel ssh.Channel, requests <-chan *ssh.Request) {
	defer channel.Close()
	for request := range requests {
		var exec struct{ Line string }
		ok := request.Type == "exec" && ssh.Unmarshal(request.Payload, &exec) == nil
		_ = request.Reply(ok, nil)
		if ok {
			go ssh.DiscardRequests(requests)
			code := m.login(ctx, user, exec.Line, channel)
			_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Code uint32 }{uint32(code)}))
			return
		}
	}
}
