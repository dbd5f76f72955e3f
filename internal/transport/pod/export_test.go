package pod

import (
	"time"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
)

// NewImpatient is New with short waits, and with patience for outages and for containers that are stuck.
func NewImpatient(config Config, patience time.Duration) transport.Transport {
	t := defaultTimeouts
	t.outage, t.stuck, t.removal = patience, patience, patience
	t.refusal, t.retry = 200*time.Millisecond, 50*time.Millisecond
	return &node{Config: config, timeouts: t}
}
