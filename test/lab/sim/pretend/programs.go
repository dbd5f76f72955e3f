package pretend

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/mirror"
)

const (
	// ProgramsDir holds containerd, its shim, ctr and runc. A new machine has no crictl.
	ProgramsDir = "/usr/local/sbin"
	// CNIDir holds the plugins.
	CNIDir = "/opt/cni/bin"

	// ContainerdConfig is printed as it is by "containerd config dump".
	ContainerdConfig = "/etc/containerd/config.toml"
	// ContainerdSettings is what BreakVersion takes to have a containerd reject that file. It also takes
	// "containerd", which then does not start, and "runc", which then runs no container.
	ContainerdSettings = "containerd's settings"

	containerdUnit = "containerd.service"
	containerdPID  = 1 << 20
	shim           = "containerd-shim-runc-v2"
)

// firstPrograms are those of a new machine.
var firstPrograms = map[string]string{
	ProgramsDir + "/containerd": "2.2.0", ProgramsDir + "/" + shim: "2.2.0", ProgramsDir + "/ctr": "2.2.0",
	ProgramsDir + "/runc": "1.3.0", CNIDir + "/bridge": "1.7.1",
}

type containerdState struct {
	// version is "" while it does not run.
	version   string
	lastWords string
	starts    int
}

// ProgramRelease returns the download of any version of a program, laid out as its project's is.
func ProgramRelease(name job.ProgramName, version string) []byte {
	if name == job.Runc {
		return Binary("runc", version)
	}
	files := map[string][]byte{}
	for _, file := range map[job.ProgramName][]string{
		job.Containerd: {"bin/containerd", "bin/" + shim, "bin/ctr", "bin/containerd-stress"},
		job.Crictl:     {"crictl"},
		job.CNIPlugins: {"./bridge", "./loopback"},
	}[name] {
		files[file] = Binary(path.Base(file), version)
	}
	archive, err := mirror.Archive(files)
	if err != nil {
		panic(err) // It is written to memory.
	}
	return archive
}

func (m *Machine) installPrograms() error {
	for file, version := range firstPrograms {
		if err := m.WriteFile(file, Binary(path.Base(file), version)); err != nil {
			return err
		}
		if err := os.Chmod(m.Path(file), 0o755); err != nil {
			return err
		}
	}
	if err := m.WriteFile(ContainerdConfig, []byte("version = 3\n")); err != nil {
		return err
	}
	return m.restartContainerd()
}

// SetContainerd installs and starts a version, as if the machine's image had come with it.
func (m *Machine) SetContainerd(version string) error {
	for _, name := range []string{"containerd", shim, "ctr"} {
		if err := m.writeDurably(path.Join(ProgramsDir, name), Binary(name, version)); err != nil {
			return err
		}
	}
	return m.restartContainerd()
}

// Programs returns the version of the running containerd, and of the other programs on the disk. Those that are
// missing are left out.
func (m *Machine) Programs() map[job.ProgramName]string {
	versions := map[job.ProgramName]string{}
	for name, file := range map[job.ProgramName]string{job.Runc: ProgramsDir + "/runc", job.Crictl: m.binary("crictl"), job.CNIPlugins: CNIDir + "/bridge"} {
		if _, version := m.identifyProgram(file); version != "" {
			versions[name] = version
		}
	}
	m.locked(func() {
		if m.containerd.version != "" {
			versions[job.Containerd] = m.containerd.version
		}
	})
	return versions
}

// ContainerdStarts counts how often containerd has started, the first time included.
func (m *Machine) ContainerdStarts() (starts int) {
	m.locked(func() { starts = m.containerd.starts })
	return starts
}

// identifyProgram returns nothing for a file that is none of the programs.
func (m *Machine) identifyProgram(file string) (name, version string) {
	content, _ := m.ReadFile(file)
	fields := strings.Fields(string(content))
	if len(fields) != 3 || !strings.HasSuffix(string(content), "\n") || !slices.Contains([]string{"containerd", shim, "runc", "crictl", "bridge"}, fields[1]) {
		return "", ""
	}
	return fields[1], fields[2]
}

func (m *Machine) isBroken(component, version string) (broken bool) {
	m.locked(func() { broken = version == "" || m.kubelet.broken[component] == version })
	return broken
}

func (m *Machine) runProgram(name, version string, args []string, out io.Writer) (err error) {
	switch {
	case name == "containerd" && slices.Contains(args, "dump"):
		if m.isBroken(ContainerdSettings, version) {
			return errors.New("containerd: failed to load TOML: invalid plugin key URI")
		}
		var config []byte
		if config, err = m.ReadFile(ContainerdConfig); err == nil {
			_, err = out.Write(config)
		}
	case name == "containerd":
		_, err = fmt.Fprintf(out, "containerd github.com/containerd/containerd/v2 v%s 1c4457e\n", version)
	case name == "bridge":
		_, err = fmt.Fprintf(out, "CNI bridge plugin v%s\nCNI protocol versions supported: 0.4.0, 1.0.0\n", version)
	default:
		_, err = fmt.Fprintf(out, "%s version %s\nspec: 1.2.1\n", name, version)
	}
	return err
}

func (m *Machine) restartContainerd() error {
	_, version := m.identifyProgram(ProgramsDir + "/containerd")
	if m.isBroken("containerd", version) {
		m.locked(func() { m.containerd.version, m.containerd.lastWords = "", "containerd: failed to load the CRI plugin" })
		return errors.New("Job for containerd.service failed because the control process exited with error code")
	}
	m.locked(func() { m.containerd = containerdState{version: version, starts: m.containerd.starts + 1} })
	return m.WriteFile(fmt.Sprintf("/proc/%d/environ", containerdPID), []byte("PATH="+ProgramsDir+":/usr/bin\x00"))
}

func (m *Machine) containerdSystemctl(verb string, out io.Writer) error {
	switch verb {
	case "restart":
		return m.restartContainerd()
	case "show":
		pid := containerdPID
		if m.Programs()[job.Containerd] == "" {
			pid = 0
		}
		_, err := fmt.Fprintf(out, "LoadState=loaded\nActiveState=active\nKillMode=process\nMainPID=%d\nExecStart={ path=%s ; argv[]=%[2]s ; ignore_errors=no }\n",
			pid, ProgramsDir+"/containerd")
		return err
	}
	return errors.Errorf("a simulated systemctl cannot %s containerd", verb)
}

func (r containerRuntime) Version(context.Context) (name, version string, _ error) {
	if r.locked(func() { version = r.containerd.version }); version == "" {
		return "", "", errors.New("the container runtime does not answer: connection refused")
	}
	return "containerd", "v" + version, nil
}

func (r containerRuntime) TrySandbox(ctx context.Context, _ host.Sandbox) error {
	if _, _, err := r.Version(ctx); err != nil {
		return err
	}
	for _, name := range []string{shim, "runc"} {
		if _, version := r.identifyProgram(path.Join(ProgramsDir, name)); r.isBroken(name, version) {
			return errors.Errorf("the container runtime failed to start a container: %s did not terminate successfully", name)
		}
	}
	return ctx.Err()
}
