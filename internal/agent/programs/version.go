// Package programs knows containerd, runc, crictl and the CNI plugins: how they are released, where a node has
// them, and which Kubernetes they go with. It changes nothing that runs.
package programs

import (
	"bytes"
	"context"
	"regexp"
	"strings"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

const askTimeout = time.Minute

var (
	versionPattern = regexp.MustCompile(`(?:^|\s)v?(\d+\.\d+\.\d+\S*)`)
	// upstreamPattern leaves out what packagers add, as in 1.6.20~ds1 and 1.1.12-0ubuntu3.
	upstreamPattern = regexp.MustCompile(`^\d+\.\d+\.\d+(-(alpha|beta|rc)[.\d]*)?`)
)

// Main names the file of a release that tells its version. Network providers overwrite many of the reference
// plugins with their own, but seldom bridge.
func Main(name job.ProgramName) string {
	if name == job.CNIPlugins {
		return "bridge"
	}
	return string(name)
}

// Version runs a program's Main. It returns "" for a build that does not know its version.
func Version(ctx context.Context, h host.Host, name job.ProgramName, file string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	var out bytes.Buffer
	command := host.Command{Path: file, Args: []string{"--version"}, Stdout: &out, Stderr: &out}
	if name == job.CNIPlugins {
		command.Args, command.Env = nil, []string{"CNI_COMMAND="} // Without a command, a plugin describes itself.
	}
	err := h.Run(ctx, command)
	// Later lines have the versions of specifications and libraries.
	first, _, _ := strings.Cut(strings.TrimSpace(out.String()), "\n")
	if err != nil {
		return "", errors.Wrap(err, first)
	}
	if match := versionPattern.FindStringSubmatch(first); match != nil {
		return match[1], nil
	}
	return "", nil
}

// Satisfies takes any build of a version for that version, unless a certain build is wanted.
func Satisfies(reported, wanted string) bool {
	reported = strings.TrimPrefix(reported, "v")
	return reported == wanted || upstreamPattern.FindString(reported) == wanted
}
