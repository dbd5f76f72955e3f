package ssh

import (
	"time"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
)

// NewImpatient is New with one short time for every timeout.
func NewImpatient(config Config, timeout time.Duration) transport.Transport {
	return node{Config: config, timeouts: timeouts{login: timeout, peer: timeout, command: 2 * timeout, reconnect: []time.Duration{0}}}
}

// NewBriefPool is NewPool with another time for which connections may idle.
func NewBriefPool(idle time.Duration) *Pool {
	pool := NewPool()
	pool.idle = idle
	return pool
}
