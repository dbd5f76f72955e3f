package ssh

import (
	"sync/atomic"
	"time"

	gossh "golang.org/x/crypto/ssh"
)

// connection is a login on a host. It lasts until it is closed or the host falls silent.
type connection struct {
	client *gossh.Client
	// hostKey is the key by which the host identified itself.
	hostKey gossh.PublicKey
	closed  atomic.Bool
}

// close ends the connection, and with it whatever waits on it.
func (c *connection) close() {
	c.closed.Store(true)
	_ = c.client.Close()
}

// lose closes a connection that has failed, so that the next attempt cannot be given it again.
func (c *connection) lose(cause error) error {
	c.close()
	return lost(cause)
}

// keepAlive gives a living host something to answer, so that silence means a dead one.
func (c *connection) keepAlive(interval time.Duration) {
	ended := make(chan struct{})
	go func() {
		_ = c.client.Wait()
		c.close()
		close(ended)
	}()
	for {
		select {
		case <-ended:
			return
		case <-time.After(interval):
			_, _, _ = c.client.SendRequest("keepalive@openssh.com", true, nil)
		}
	}
}
