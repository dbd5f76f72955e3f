package packages

import (
	"context"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
)

// exactNames keeps apt from taking a name that it does not know for a regular expression.
const exactNames = "--option=APT::Cmd::Pattern-Only=true"

var (
	aptInstalls = regexp.MustCompile(`(?m)^Inst ([^\s:]+)\S* (?:\[(\S+)\] )?\((\S+)`)
	aptRemoves  = regexp.MustCompile(`(?m)^(?:Remv|Purg) ([^\s:]+)`)
	aptKnows    = regexp.MustCompile(`(?m)^(\S+):\n +Installed: .*\n +Candidate: [^(]`)
	dpkgHalfWay = regexp.MustCompile(`(?m)^(half-installed|unpacked|half-configured|triggers-\w+)$`)
)

type apt struct{ tool }

func (a apt) Refresh(ctx context.Context) error {
	// By default a repository that does not answer is only a warning, and its old list would show nothing due.
	_, err := a.ask(ctx, "apt-get", "update", "--quiet", "--option=APT::Update::Error-Mode=any")
	return err
}

func (a apt) Resolve(ctx context.Context, packages []string) (t Transaction, _ error) {
	if err := a.checkNames(ctx, packages); err != nil {
		return t, err
	}
	out, err := a.ask(ctx, aptInstall(packages, "--simulate")...)
	if err != nil {
		return t, err
	}
	for _, match := range aptInstalls.FindAllStringSubmatch(out, -1) {
		t.Changes = append(t.Changes, Change{Name: match[1], From: match[2], To: match[3]})
	}
	for _, match := range aptRemoves.FindAllStringSubmatch(out, -1) {
		t.Removals = append(t.Removals, match[1])
	}
	return t, nil
}

// checkNames leaves apt nothing to guess: it would take an unknown "a+" for "a", and a virtual package for another.
func (a apt) checkNames(ctx context.Context, packages []string) error {
	if len(packages) == 0 {
		return nil
	}
	var names []string
	for _, p := range packages {
		name, _, _ := strings.Cut(p, "=")
		names = append(names, name)
	}
	out, err := a.ask(ctx, slices.Concat([]string{"apt-cache", "policy", exactNames, "--"}, names)...)
	if err != nil {
		return err
	}
	for _, match := range aptKnows.FindAllStringSubmatch(out, -1) {
		names = slices.DeleteFunc(names, func(name string) bool { return name == match[1] })
	}
	if len(names) > 0 {
		return errors.Errorf("no repository of the node has a package named %s", strings.Join(names, ", "))
	}
	return nil
}

func (a apt) Download(ctx context.Context, packages []string) error {
	_, err := a.ask(ctx, aptInstall(packages, "--download-only")...)
	return err
}

func (a apt) Install(ctx context.Context, packages []string) error {
	return a.change(ctx, aptInstall(packages, "--no-remove", "--option=Dpkg::Options::=--force-confdef", "--option=Dpkg::Options::=--force-confold")...)
}

func aptInstall(packages []string, options ...string) []string {
	if len(packages) == 0 {
		options = append(options, "--fix-broken")
	}
	if slices.ContainsFunc(packages, func(p string) bool { return strings.Contains(p, "=") }) {
		options = append(options, "--allow-downgrades")
	}
	common := []string{"apt-get", "install", "--yes", "--quiet", exactNames, "--option=APT::Get::AutomaticRemove=false"}
	return slices.Concat(common, options, []string{"--"}, packages)
}

// Interrupted fails with a LockedError for a dpkg that is at work, which looks like one that has stopped.
func (a apt) Interrupted(ctx context.Context) (bool, error) {
	if halfWay, err := a.isHalfWay(ctx); !halfWay || err != nil {
		return false, err
	}
	// This takes dpkg's lock first. What else it complains of is to be expected half-way.
	if _, err := a.ask(ctx, "apt-get", "check", "--quiet"); errors.As(err, new(LockedError)) {
		return false, err
	}
	return a.isHalfWay(ctx) // It may have ended just before the lock was tried.
}

func (a apt) isHalfWay(ctx context.Context) (bool, error) {
	// This is apt's own test: dpkg's journal has entries, which are numbered.
	journal, err := host.List(a.host, "/var/lib/dpkg/updates")
	if err != nil || slices.ContainsFunc(journal, func(entry fs.FileInfo) bool { return strings.Trim(entry.Name(), "0123456789") == "" }) {
		return err == nil, err
	}
	out, err := a.ask(ctx, "dpkg-query", "--show", `--showformat=${db:Status-Status}\n`)
	return dpkgHalfWay.MatchString(out), err
}

func (a apt) Finish(ctx context.Context) error {
	return a.change(ctx, "dpkg", "--configure", "-a", "--force-confdef", "--force-confold")
}

func (a apt) WantsReboot(context.Context) bool {
	asked, _ := host.Exists(a.host, "/run/reboot-required") // What cannot be seen asks for nothing.
	return asked
}
