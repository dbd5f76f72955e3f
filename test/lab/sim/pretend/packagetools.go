package pretend

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
)

// packageCall is one run of a package manager's program.
type packageCall struct {
	*process
	// state is a copy from the start of the run.
	state          systemState
	options, names []string
	out            io.Writer
}

func (c packageCall) has(option string) bool { return slices.Contains(c.options, option) }

// runPackageTool handles the command if it is one of the machine's package manager.
func (p *process) runPackageTool(command host.Command) (handled bool, _ error) {
	argv := append([]string{command.Path}, command.Args...)
	if command.Path == "systemd-run" {
		argv = argv[slices.Index(argv, "--")+1:]
	}
	if len(argv) < 2 {
		return false, nil
	}
	c := packageCall{process: p, out: cmp.Or(command.Stdout, io.Discard)}
	p.machine.locked(func() { c.state = p.machine.system; c.state.installed = maps.Clone(c.state.installed) })
	for _, arg := range argv[2:] {
		if strings.HasPrefix(arg, "-") {
			c.options = append(c.options, arg)
		} else {
			c.names = append(c.names, arg)
		}
	}
	run := map[PackageManager]map[string]func() error{
		Apt: {"apt-get update": c.refresh, "apt-get check": c.lock, "apt-get install": c.aptInstall, "apt-cache policy": c.aptPolicy, "dpkg --configure": c.configure, "dpkg-query --show": c.dpkgStatus},
		Dnf: {"dnf makecache": c.refresh, "dnf install": c.dnfInstall, "dnf upgrade": c.dnfInstall, "dnf needs-restarting": c.needsRestarting, "rpm --query": c.rpmList},
	}[c.state.manager][argv[0]+" "+argv[1]]
	if asksOfOnePackage := argv[0] == string(Deb) || argv[0] == string(RPM); run == nil || (asksOfOnePackage && len(c.names) > 0) {
		return false, nil
	}
	if i := slices.IndexFunc(command.Args, func(arg string) bool { return strings.HasPrefix(arg, "--unit=") }); i >= 0 {
		p.machine.locked(func() { p.machine.system.scope = strings.TrimPrefix(command.Args[i], "--unit=") })
		defer p.machine.locked(func() { p.machine.system.scope = "" })
	}
	if err := run(); err != nil {
		fmt.Fprintln(cmp.Or(command.Stderr, io.Discard), err)
		return true, errors.New("exit status 1")
	}
	return true, nil
}

func (c packageCall) lock() error {
	switch {
	case !c.state.locked:
		return nil
	case c.state.manager == Apt:
		return errors.New("E: Could not get lock /var/lib/dpkg/lock-frontend. It is held by process 812 (unattended-upgr)")
	default:
		return errors.New("metadata already locked by 812")
	}
}

func (c packageCall) refresh() error {
	err := c.lock()
	if err == nil {
		c.machine.RefreshPackages()
	}
	return err
}

func (c packageCall) carryOut(offers []Offer, downloadOnly bool) error {
	if err := c.lock(); err != nil {
		return err
	}
	for _, offer := range slices.Backward(offers) { // What is needed goes first.
		if downloadOnly {
			c.machine.locked(func() { c.machine.system.downloaded = append(c.machine.system.downloaded, offer.Name) })
		} else if err := c.installOffer(offer); err != nil {
			return err
		}
	}
	return nil
}

func (c packageCall) aptPolicy() error {
	for _, name := range c.names {
		if candidate := cmp.Or(c.state.listed[name].Version, c.state.installed[name]); candidate != "" {
			fmt.Fprintf(c.out, "%s:\n  Installed: %s\n  Candidate: %s\n", name, cmp.Or(c.state.installed[name], "(none)"), candidate)
		}
	}
	return nil
}

func (c packageCall) aptInstall() error {
	if c.has("--fix-broken") && c.state.unconfigured != nil {
		c.names, c.state.unconfigured = []string{c.state.unconfigured.Name}, nil
	}
	offers, removals, err := c.state.resolve(c.names, "=")
	switch {
	case err != nil:
		return err
	case c.has("--simulate"):
		for _, name := range removals {
			fmt.Fprintf(c.out, "Remv %s [%s]\n", name, c.state.installed[name])
		}
		for _, offer := range offers {
			from := strings.TrimPrefix("["+c.state.installed[offer.Name]+"] ", "[] ")
			fmt.Fprintf(c.out, "Inst %s %s(%s stable [all])\n", offer.Name, from, offer.Version)
		}
		return nil
	case c.state.unconfigured != nil:
		return errors.New("E: dpkg was interrupted, you must manually run 'dpkg --configure -a' to correct the problem")
	default:
		return c.carryOut(offers, c.has("--download-only"))
	}
}

func (c packageCall) configure() error {
	if err := c.lock(); err != nil || c.state.unconfigured == nil {
		return err
	}
	return c.configureOffer(*c.state.unconfigured)
}

func (c packageCall) dpkgStatus() error {
	fmt.Fprint(c.out, strings.Repeat("installed\n", len(c.state.installed)))
	if c.state.unconfigured != nil {
		fmt.Fprintln(c.out, "half-configured")
	}
	return nil
}

func (c packageCall) dnfInstall() error {
	offers, removals, err := c.state.resolve(c.names, "-")
	if err != nil || len(offers) == 0 {
		return err
	}
	if !c.has("--assumeno") {
		return c.carryOut(offers, c.has("--downloadonly"))
	}
	fmt.Fprint(c.out, "Dependencies resolved.\n====\n Package Arch Version Repository Size\n====\nInstalling:\n")
	for _, offer := range offers {
		fmt.Fprintf(c.out, " %s noarch %s baseos 10 k\n", offer.Name, offer.Version)
	}
	for _, name := range removals {
		fmt.Fprintf(c.out, "     replacing  %s.noarch %s\n", name, c.state.installed[name])
	}
	fmt.Fprint(c.out, "\nTransaction Summary\n====\n")
	return errors.New("Operation aborted")
}

func (c packageCall) rpmList() error {
	for name, version := range c.state.installed {
		fmt.Fprintln(c.out, name, version)
	}
	return nil
}

func (c packageCall) needsRestarting() error {
	if _, err := os.Stat(c.machine.Path(rebootRequiredFile)); err == nil {
		return errors.New("Reboot is required to fully utilize these updates")
	}
	return nil
}
