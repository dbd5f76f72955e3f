package ssh

import (
	"io"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
)

// The scripts pass through the user's login shell, which may be csh or fish. So each is one line without a
// single quote, backslash or exclamation mark.
const (
	// answer starts a frame.
	answer = `echo; echo ` + wire.Marker

	identifyScript = answer + `$(id -u) $(uname -s) $(uname -m)`

	// The other scripts get the agents' directory as $1 and the agent's checksum as $2.
	findScript = `if [ -x "$1/$2" ] && [ "$(sha256sum <"$1/$2")" = "$2  -" ]; then ` +
		`ln -sf "agents/$2" "$1/../inplace-agent"; ` + answer + `found; else ` + answer + `missing; fi`

	// installScript writes only where root alone can, and names the file only once it has been verified.
	installScript = `set -e; umask 077; mkdir -p "$1"; cd "$1"; ` +
		`[ -O . ] && [ -O .. ] || { echo "$1 or its parent does not belong to root" >&2; exit 1; }; chmod 700 . ..; ` +
		`upload=$(mktemp upload.XXXXXX); discard() { rm -f "$upload"; }; trap discard EXIT; cat >"$upload"; ` +
		`sum=$(sha256sum <"$upload"); [ "$sum" = "$2  -" ] || { echo "it arrived with the checksum $sum" >&2; exit 1; }; ` +
		`chmod 700 "$upload"; mv -f "$upload" "$2"; ln -sf "agents/$2" ../inplace-agent; ` + answer + `installed`
)

// architectures maps the kernel's names to Go's.
var architectures = map[string]string{"x86_64": "amd64", "aarch64": "arm64", "arm64": "arm64"}

// deliver puts the agent on the node unless it is there, and returns its path.
func (s *shell) deliver(agents transport.Agents) (string, error) {
	architecture, err := s.identify()
	if err != nil {
		return "", err
	}
	agent, err := agents.Open(architecture)
	if err != nil {
		return "", err
	}
	defer agent.Close()

	script := func(text string, input io.Reader) (string, error) {
		return ask(s.runAsRoot, command{"sh", "-c", text, "sh", wire.AgentsDir, agent.SHA256}, input)
	}
	state, err := script(findScript, strings.NewReader(""))
	if s.sudo && errors.As(err, &exitError{}) {
		return "", failed(transport.LoginRefused, errors.Wrap(err, "the user is not root and sudo did not make it so"))
	}
	if err == nil && state != "found" {
		_, err = script(installScript, agent)
	}
	return wire.AgentsDir + "/" + agent.SHA256, errors.Wrap(err, "failed to put the agent on the host")
}

// identify learns whether the user needs sudo, and returns the host's architecture.
func (s *shell) identify() (string, error) {
	identity, err := ask(s.run, command{"sh", "-c", identifyScript}, strings.NewReader(""))
	if errors.As(err, &exitError{}) {
		return "", failed(transport.LoginRefused, errors.Wrap(err, "the user cannot run sh"))
	}
	if err != nil {
		return "", err
	}
	fields := strings.Fields(identity)
	if len(fields) != 3 {
		return "", errors.Errorf("id and uname gave the unexpected answer %.100q", identity)
	}
	uid, system, machine := fields[0], fields[1], fields[2]
	if system != "Linux" || architectures[machine] == "" {
		return "", errors.Errorf("the host runs %.50s on %.50s, but the agent needs Linux on amd64 or arm64", system, machine)
	}
	s.sudo = uid != "0"
	return architectures[machine], nil
}
