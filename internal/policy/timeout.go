package policy

import "time"

const defaultMachineTimeout = 20 * time.Minute

// MachineTimeout is how long a node may take to be healthy at the new version, before it rolls itself back.
func (p *Policy) MachineTimeout() time.Duration {
	if timeout := p.object.Spec.MachineTimeout; timeout != nil {
		return timeout.Duration
	}
	return defaultMachineTimeout
}
