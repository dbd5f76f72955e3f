// Package host is the agent's only contact with its node, so that the same agent runs over a pretend one.
package host

import (
	"context"
	"crypto/tls"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"time"

	"github.com/pkg/errors"
)

// Host is a node as one process on it sees it.
type Host interface {
	Files
	Clock

	// Architecture is in Go's spelling.
	Architecture() string
	// Executable returns the path of the running agent.
	Executable() (string, error)

	// LookPath finds a program on the PATH.
	LookPath(name string) (string, error)
	// Run runs a program, without a shell, and waits for it. It fails unless the program exits with 0.
	Run(ctx context.Context, command Command) error

	// HTTP returns a way to make requests from the node. It keeps no connection open between them.
	HTTP(options HTTPOptions) http.RoundTripper
	// Runtime connects to the container runtime at a CRI endpoint.
	Runtime(endpoint string) (Runtime, error)
	// Etcd connects to one member of etcd, at a host and port.
	Etcd(address string, config *tls.Config) (Etcd, error)
	// HasAddress reports whether a host name or IP address leads to one of the node's network interfaces.
	HasAddress(ctx context.Context, name string) (bool, error)
}

// Files is a node's disk. Nothing is durable until it has been synced.
type Files interface {
	// OpenFile is like os.OpenFile.
	OpenFile(path string, flag int, mode fs.FileMode) (io.ReadWriteCloser, error)
	Stat(path string) (fs.FileInfo, error)
	ReadDir(path string) ([]fs.DirEntry, error)
	// Resolve follows symbolic links.
	Resolve(path string) (string, error)
	// Free returns how many bytes are left on the file system that holds a path.
	Free(path string) (int64, error)
	// Capacity returns the size of that file system.
	Capacity(path string) (int64, error)

	// MkdirAll creates directories that only their owner may enter.
	MkdirAll(path string) error
	Rename(from, to string) error
	RemoveAll(path string) error
	// CopyAttributes gives one file the owner, mode and SELinux label of another.
	CopyAttributes(from, to string) error
	// Sync makes a file's content or a directory's entries durable.
	Sync(path string) error

	// TryLock takes a lock until it is released or the process dies. It fails with ErrLocked rather than wait.
	TryLock(path string) (release func(), err error)
}

// ErrLocked means that another process holds a lock.
var ErrLocked = errors.New("another process holds the lock")

// Clock is a node's time.
type Clock interface {
	Now() time.Time
	// Sleep fails if the context ends first.
	Sleep(ctx context.Context, d time.Duration) error
}

// Command is a program with its arguments. Output without a Writer is discarded.
type Command struct {
	Path string
	Args []string
	// Env is added to the agent's own environment, as NAME=value.
	Env            []string
	Stdout, Stderr io.Writer
}

// HTTPOptions say how to make requests.
type HTTPOptions struct {
	// TLS is nil for a server that the node's own certificate authorities vouch for.
	TLS *tls.Config
	// ExtraAuthorities are PEM certificates that vouch for it as well, where TLS is nil.
	ExtraAuthorities []byte
	// UseProxy honours the proxy variables of the environment. Proxy, which may hold a login, overrides them.
	UseProxy bool
	Proxy    *url.URL
	// StallTimeout is how long a server may stay silent, be it before or in the middle of its answer.
	StallTimeout time.Duration
}

// Runtime is a container runtime.
type Runtime interface {
	io.Closer

	// Version returns what the runtime calls itself, such as containerd and v2.1.4.
	Version(ctx context.Context) (name, version string, err error)
	// TrySandbox starts a pod that has only its pause container, and removes it.
	TrySandbox(ctx context.Context, sandbox Sandbox) error

	// Image looks an image up by name or ID. It returns nil if the node does not have it.
	Image(ctx context.Context, name string) (*Image, error)
	Pull(ctx context.Context, name string) error
	// ImagesDir returns a directory on the file system that holds the images.
	ImagesDir(ctx context.Context) (string, error)
	// Containers lists those that are running.
	Containers(ctx context.Context) ([]Container, error)
	// Stop returns once a container has ended. It is killed if it takes longer than grace.
	Stop(ctx context.Context, id string, grace time.Duration) error
	// LastRun describes the newest container of that name in a pod, running or not. It returns nil if there is none.
	LastRun(ctx context.Context, podNamespace, podName, container string) (*Run, error)
}

// Run is one start of a container.
type Run struct {
	// Restarts is how many came before it in the same pod.
	Restarts int
	// LogFiles are in the format of the CRI, and may be empty or gone. The first says most of why it does not work.
	LogFiles []string
	// Message is the runtime's explanation if the container could not be started.
	Message string
}

// Image is an image on the node.
type Image struct {
	ID string
	// Names are its repositories, each with a tag.
	Names []string
}

// Container is a container that a kubelet started.
type Container struct {
	ID   string
	Name string
	// Image identifies its image to Runtime.Image.
	Image string

	PodNamespace, PodName, PodUID string
}

// Etcd is a member of etcd.
type Etcd interface {
	io.Closer

	// Peers returns a client URL of each other member that has a vote, or "" for one that has never started.
	Peers(ctx context.Context) ([]string, error)
	// Leads reports whether the member is the leader.
	Leads(ctx context.Context) (bool, error)
	// MoveLeader returns once one of the Peers leads in its place.
	MoveLeader(ctx context.Context, peer string) error
	// Snapshot streams the member's database, followed by its SHA-256 checksum.
	Snapshot(ctx context.Context) (io.Reader, error)
}
