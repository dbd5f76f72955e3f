// Package impatient ends a connection whose peer has fallen silent. TCP alone would wait for many minutes.
package impatient

import (
	"net"
	"time"
)

// Conn bounds each read instead of the whole exchange, so that a slow link works and a dead one fails.
type Conn struct {
	net.Conn
	Timeout time.Duration
}

// Read fails if nothing arrives within the timeout.
func (c Conn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.Timeout)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}
