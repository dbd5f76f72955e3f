package pretend

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
)

// wordPattern matches all the quoting that the login shell knows.
var wordPattern = regexp.MustCompile(`'[^']*'|\S+`)

// login runs a command line for a user who has logged in, and returns its exit code.
func (m *Machine) login(ctx context.Context, user, line string, channel ssh.Channel) int {
	var sshd sshdState
	m.locked(func() {
		m.sshd.commands = append(m.sshd.commands, line)
		sshd = m.sshd
	})
	if sshd.onCommand != nil {
		sshd.onCommand(line)
	}
	streams := agent.Streams{In: channel, Out: channel, Err: channel.Stderr()}
	makeNoise := func() { _, _ = io.WriteString(io.MultiWriter(streams.Out, streams.Err), sshd.noise) }
	makeNoise()
	defer makeNoise()

	argv := wordPattern.FindAllString(line, -1)
	for i := range argv {
		argv[i] = strings.Trim(argv[i], "'")
	}
	root := user == "root"
	if len(argv) > 0 && argv[0] == "sudo" {
		var err error
		if argv, err = sshd.sudo(argv[1:], streams); err != nil {
			fmt.Fprintln(streams.Err, "sudo:", err)
			return 1
		}
		root = true
	}
	// The real sh cannot become a pretend program, so it runs only what comes before that.
	if len(argv) > 4 && argv[0] == "sh" && argv[1] == "-c" {
		if before, wraps := strings.CutSuffix(argv[2], `; exec "$@"`); wraps {
			m.runScript(ctx, root, before, nil, agent.Streams{In: strings.NewReader(""), Out: streams.Out, Err: streams.Err})
			argv = argv[4:]
		}
	}

	// Without root, a script may look around but is not given the agent's directory.
	isScript := len(argv) >= 3 && argv[0] == "sh" && argv[1] == "-c" && strings.Contains(argv[2], wire.Marker)
	switch {
	case isScript && (root || len(argv) == 3):
		return m.runScript(ctx, root, argv[2], argv[3:], streams)
	case root:
		return m.Exec(ctx, argv, streams.In, streams.Out, streams.Err)
	}
	fmt.Fprintln(streams.Err, "Permission denied")
	return 1
}

// runScript gives one of the transport's scripts to the real sh, so that tests cover the scripts as they ship.
// That works because they touch no path but those in their arguments, which are moved to the machine's disk.
func (m *Machine) runScript(ctx context.Context, root bool, script string, args []string, streams agent.Streams) int {
	uid, machine := 1000, cmp.Or(map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[m.options.Architecture], m.options.Architecture)
	if root {
		uid = 0
	}
	prelude := fmt.Sprintf(`id() { echo %d; }; uname() { case $1 in -s) echo Linux;; -m) echo %s;; esac; }; `, uid, machine)

	cmd := exec.CommandContext(ctx, "sh", "-c", prelude+script)
	for _, arg := range args {
		if strings.HasPrefix(arg, "/") {
			arg = m.Path(arg)
		}
		cmd.Args = append(cmd.Args, arg)
	}
	cmd.Dir, cmd.WaitDelay = m.options.Dir, 5*time.Second
	cmd.Stdout, cmd.Stderr = streams.Out, streams.Err
	// Unlike cmd.Stdin, a pipe lets the script end while the client is still sending.
	stdin, err := cmd.StdinPipe()
	if err == nil {
		go func() {
			_, _ = io.Copy(stdin, streams.In)
			_ = stdin.Close()
		}()
		err = cmd.Run()
	}
	if err != nil {
		return 1
	}
	return 0
}
