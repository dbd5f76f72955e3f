// Package mirror serves Kubernetes binaries the way https://dl.k8s.io/release does, and fails on request.
package mirror

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// Source opens one binary of one version. An error means that there is no such binary.
type Source func(version, name string) (io.ReadSeekCloser, error)

// Mirror is an HTTP server for <version>/bin/linux/<arch>/<name> and <name>.sha256 beside it, and for the
// lists stable-<major>.<minor>.txt.
type Mirror struct {
	// URL is what an UpgradePolicy names as its source.
	URL string

	source    Source
	server    *http.Server
	withheld  sync.Map // of versions
	corrupted sync.Map // of binaries
	programs  sync.Map // of downloads, by path

	summing   sync.Mutex
	checksums map[binary][]byte
}

type binary struct{ version, name string }

// Start serves source on a free port of host, and lists the newest of the versions for each of their minors.
func Start(host string, source Source, versions ...string) (*Mirror, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		return nil, errors.Wrap(err, "starting a mirror")
	}
	m := &Mirror{URL: fmt.Sprintf("http://%s/release", listener.Addr()), source: source, checksums: map[binary][]byte{}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /release/{version}/bin/linux/"+runtime.GOARCH+"/{file}", m.serve)
	mux.HandleFunc("GET /release/{program}/{version}/{file}", m.serveProgram)
	for name, newest := range lists(versions) {
		mux.HandleFunc("GET /release/"+name, func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, newest) })
	}
	m.server = &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	go m.server.Serve(listener) //nolint:errcheck // Serve returns when the mirror is closed.
	return m, nil
}

func lists(versions []string) map[string]version.Version {
	newest := map[string]version.Version{}
	for _, text := range versions {
		v := version.MustParse(text)
		if name := fmt.Sprintf("stable-%d.%d.txt", v.Major(), v.Minor()); newest[name].Compare(v) < 0 {
			newest[name] = v
		}
	}
	return newest
}

// Close stops the mirror.
func (m *Mirror) Close() error { return m.server.Close() }

// Withhold answers 404 for every file of a version, until publish is called.
func (m *Mirror) Withhold(version string) (publish func()) {
	m.withheld.Store(version, true)
	return func() { m.withheld.Delete(version) }
}

// Corrupt serves a binary that does not match its checksum, until repair is called.
func (m *Mirror) Corrupt(version, name string) (repair func()) {
	m.corrupted.Store(binary{version, name}, true)
	return func() { m.corrupted.Delete(binary{version, name}) }
}

func (m *Mirror) serve(w http.ResponseWriter, r *http.Request) {
	version := r.PathValue("version")
	name, wantsChecksum := strings.CutSuffix(r.PathValue("file"), ".sha256")
	if _, withheld := m.withheld.Load(version); withheld {
		http.NotFound(w, r)
		return
	}
	content, err := m.source(version, name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	defer content.Close()

	switch _, corrupted := m.corrupted.Load(binary{version, name}); {
	case wantsChecksum:
		sum, err := m.checksum(binary{version, name}, content)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		_, _ = fmt.Fprintf(w, "%x", sum)
	case corrupted:
		// Trailing bytes leave the binary runnable, so only the checksum can tell.
		_, _ = io.Copy(w, io.MultiReader(content, strings.NewReader("\n")))
	default:
		http.ServeContent(w, r, name, time.Time{}, content)
	}
}

// checksum reads each binary once, since a real mirror only serves a file.
func (m *Mirror) checksum(of binary, content io.Reader) ([]byte, error) {
	m.summing.Lock()
	defer m.summing.Unlock()
	if m.checksums[of] == nil {
		sum := sha256.New()
		if _, err := io.Copy(sum, content); err != nil {
			return nil, err
		}
		m.checksums[of] = sum.Sum(nil)
	}
	return m.checksums[of], nil
}
