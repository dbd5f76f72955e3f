package pretend

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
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
	if sudo := []string{"sudo", "-n", "--"}; len(argv) > len(sudo) && slices.Equal(argv[:len(sudo)], sudo) {
		if sshd.refuseSudo {
			fmt.Fprintln(streams.Err, "sudo: a password is required")
			return 1
		}
		argv, root = argv[len(sudo):], true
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
	uid, machine := 1000, map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH]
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
