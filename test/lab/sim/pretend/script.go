package pretend

import (
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
)

var (
	appendLine = regexp.MustCompile(`^echo (.*) >> (\S+)$`)
	awaitLine  = regexp.MustCompile(`^until test -e (\S+); do sleep 1; done$`)
)

// runScript stands in for a hook's interpreter, which reads the last argument. As under "sh -e", the first line that
// fails ends the script. A line is a command that Exec knows, or one of these, and may use variables:
//
//	echo TEXT
//	echo TEXT >> FILE
//	exit CODE
//	until test -e FILE; do sleep 1; done
func (p *process) runScript(ctx context.Context, command host.Command) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.life, cancel)()

	script, err := p.machine.ReadFile(command.Args[len(command.Args)-1])
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(script)) {
		line = os.Expand(strings.TrimSpace(line), func(name string) string {
			if i := slices.IndexFunc(command.Env, func(pair string) bool { return strings.HasPrefix(pair, name+"=") }); i >= 0 {
				return command.Env[i][len(name)+1:]
			}
			return ""
		})
		if code := p.machine.runLine(ctx, line, command.Stdout); code != 0 {
			return errors.Errorf("exit status %d", code)
		} else if strings.HasPrefix(line, "exit ") {
			break
		}
	}
	return nil
}

func (m *Machine) runLine(ctx context.Context, line string, out io.Writer) (code int) {
	words, err := strings.Fields(line), ctx.Err()
	switch appended, awaited := appendLine.FindStringSubmatch(line), awaitLine.FindStringSubmatch(line); {
	case err != nil, line == "", line[0] == '#':
	case appended != nil:
		before, _ := m.ReadFile(appended[2])
		err = m.WriteFile(appended[2], fmt.Appendln(before, strings.Join(strings.Fields(appended[1]), " ")))
	case awaited != nil:
		for _, missing := os.Stat(m.Path(awaited[1])); missing != nil && err == nil; _, missing = os.Stat(m.Path(awaited[1])) {
			err = disk.Sleep(ctx, 10*time.Millisecond)
		}
	case words[0] == "echo":
		_, err = fmt.Fprintln(out, strings.Join(words[1:], " "))
	case words[0] == "exit" && len(words) == 2:
		code, err = strconv.Atoi(words[1])
	default:
		code = m.exec(ctx, words, agent.Streams{In: strings.NewReader(""), Out: out, Err: out})
	}
	if err != nil {
		return 1
	}
	return code
}
