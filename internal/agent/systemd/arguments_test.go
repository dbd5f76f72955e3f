package systemd

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
)

// showing is a host whose systemctl prints a text.
type showing struct {
	host.Host
	text string
}

func (s showing) Run(_ context.Context, command host.Command) error {
	_, err := fmt.Fprint(command.Stdout, s.text)
	return err
}

func TestArgumentsAreThoseOfTheNextStartWithTheirFiles(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	unit, dropIn, first, second := filepath.Join(dir, "unit"), filepath.Join(dir, "drop-in"), filepath.Join(dir, "first"), filepath.Join(dir, "second")
	for file, content := range map[string]string{
		unit:   "ExecStart=/usr/bin/kubelet --node-ip=${IP}",
		dropIn: `Environment="OWN=--a=1 --b"`,
		first:  "EXTRA=--overridden\nIP=192.0.2.1\nLONG=\"--c \\\n  --d='x y'\"\n",
		second: "# EXTRA=--commented\n EXTRA = --e<0% --f \r\n",
	} {
		g.Expect(os.WriteFile(file, []byte(content), 0o600)).To(Succeed())
	}
	h := showing{host.Local(), fmt.Sprintf(`ExecStart={ path=/usr/bin/kubelet ; argv[]=/usr/bin/kubelet $OWN $LONG $UNSET $EXTRA --node-ip=${IP} ; ignore_errors=no ; pid=7 }
Environment="OWN=--a=1 --b" EXTRA=--overridden
EnvironmentFiles=%s (ignore_errors=yes)
EnvironmentFiles=%[1]s.missing (ignore_errors=yes)
EnvironmentFiles=%s (ignore_errors=no)
FragmentPath=%s
DropInPaths=%s
`, first, second, unit, dropIn)}

	g.Expect(Arguments(t.Context(), h, "kubelet.service")).To(Equal([]Argument{
		{"--a=1", dropIn}, {"--b", dropIn}, {"--c", first}, {"--d=x y", first}, {"--e<0%", second}, {"--f", second}, {"--node-ip=192.0.2.1", unit},
	}))
}
