package job

// Maintenance is what a node is to have besides its Kubernetes version. A job changes only what differs from it.
type Maintenance struct {
	Programs     []Program        `json:"programs,omitempty"`
	OS           *OperatingSystem `json:"os,omitempty"`
	Certificates *Certificates    `json:"certificates,omitempty"`
}

// Chore is one change that a job's Maintenance calls for.
type Chore struct {
	// Name is that of a program, a package or a certificate, or it is "reboot".
	Name string `json:"name"`

	// From and To are versions or expiry dates. From is empty for what is missing.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`

	// Disruptive is true if the node's pods may suffer, so that it should be drained first.
	Disruptive bool `json:"disruptive,omitempty"`
}

// MaxChores bounds Facts.Chores. Those that are disruptive come first.
const MaxChores = 50
