package packages

import (
	"context"
	"slices"
	"strings"

	"github.com/pkg/errors"
)

const (
	// failOnLock has dnf say that it is locked, rather than wait in silence.
	failOnLock = "--setopt=exit_on_lock=True"
	// keepLists has dnf install by the lists from which it has resolved.
	keepLists = "--setopt=*.metadata_expire=never"
)

type dnf struct{ tool }

func (d dnf) Refresh(ctx context.Context) error {
	_, err := d.ask(ctx, "dnf", "makecache", "--refresh", "--assumeyes", failOnLock)
	return err
}

func (d dnf) Resolve(ctx context.Context, packages []string) (t Transaction, _ error) {
	installed, err := d.installed(ctx)
	if err != nil {
		return t, err
	}
	for _, command := range dnfCommands(packages, installed, "--assumeno", "--cacheonly") {
		// dnf has no dry run, and fails when its question is answered with no.
		out, err := d.ask(ctx, command...)
		if err == nil {
			continue
		}
		if !strings.Contains(out, "Operation aborted") {
			return t, err
		}
		part := parseTable(out)
		if len(part.Changes)+len(part.Removals) == 0 {
			return t, errors.Wrap(err, "the transaction of dnf cannot be read")
		}
		for _, change := range part.Changes {
			if change.From = installed[change.Name]; !slices.Contains(t.Changes, change) {
				t.Changes = append(t.Changes, change)
			}
		}
		t.Removals = append(t.Removals, part.Removals...)
	}
	return t, nil
}

func (d dnf) Download(ctx context.Context, packages []string) error {
	installed, err := d.installed(ctx)
	for _, command := range dnfCommands(packages, installed, "--assumeyes", "--downloadonly", keepLists) {
		if err == nil {
			_, err = d.ask(ctx, command...)
		}
	}
	return err
}

func (d dnf) Install(ctx context.Context, packages []string) error {
	installed, err := d.installed(ctx)
	for _, command := range dnfCommands(packages, installed, "--assumeyes", keepLists) {
		if err == nil {
			err = d.change(ctx, command...)
		}
	}
	return err
}

// dnfCommands are up to two, since it depends on dnf's release whether "install" upgrades what is installed.
func dnfCommands(packages []string, installed map[string]string, options ...string) (commands [][]string) {
	byVerb := map[string][]string{}
	for _, p := range packages {
		verb := "install"
		if installed[p] != "" {
			verb = "upgrade"
		}
		byVerb[verb] = append(byVerb[verb], strings.Replace(p, "=", "-", 1))
	}
	for _, verb := range []string{"install", "upgrade"} {
		if len(byVerb[verb]) > 0 {
			commands = append(commands, slices.Concat([]string{"dnf", verb, "--best", failOnLock}, options, byVerb[verb]))
		}
	}
	return commands
}

// installed maps names to versions, and for a kernel to the newest.
func (d dnf) installed(ctx context.Context) (map[string]string, error) {
	out, err := d.ask(ctx, "rpm", "--query", "--all", `--queryformat=%{NAME} %{EVR}\n`)
	versions := map[string]string{}
	for line := range strings.Lines(out) {
		if fields := strings.Fields(line); len(fields) == 2 && CompareKernels(fields[1], versions[fields[0]]) >= 0 {
			versions[fields[0]] = fields[1]
		}
	}
	return versions, err
}

// parseTable reads the transaction that dnf 4 or 5 shows before its question.
func parseTable(out string) (t Transaction) {
	type row struct {
		section string
		fields  []string
	}
	var (
		rows    []row
		section string
	)
	table, _, _ := strings.Cut(out, "Transaction Summary")
	for line := range strings.Lines(table) {
		switch fields := strings.Fields(line); {
		case len(fields) == 0:
		case line[0] != ' ':
			section = strings.TrimSpace(line)
		case fields[0] == "replacing" && len(fields) == 3: // dnf 4 joins the architecture to the name.
			t.Removals = append(t.Removals, fields[1][:max(strings.LastIndex(fields[1], "."), 0)])
		case fields[0] == "replacing" && len(fields) > 3:
			t.Removals = append(t.Removals, fields[1])
		case line[1] != ' ':
			rows = append(rows, row{section, fields})
		case len(rows) > 0: // A column that is too wide breaks its row.
			rows[len(rows)-1].fields = append(rows[len(rows)-1].fields, fields...)
		}
	}
	for _, r := range rows {
		switch verb, _, _ := strings.Cut(strings.TrimSuffix(r.section, ":"), " "); {
		case verb == "Removing":
			t.Removals = append(t.Removals, r.fields[0])
		case slices.Contains([]string{"Installing", "Upgrading", "Downgrading", "Reinstalling"}, verb) && len(r.fields) > 2:
			t.Changes = append(t.Changes, Change{Name: r.fields[0], To: strings.TrimPrefix(r.fields[2], "0:")})
		}
	}
	// A version that makes way for another is no removal. That is also how the oldest kernel goes.
	t.Removals = slices.DeleteFunc(t.Removals, func(name string) bool {
		return slices.ContainsFunc(t.Changes, func(c Change) bool { return c.Name == name })
	})
	return t
}

// Interrupted is never true: rpm keeps no transaction to finish, and what it has not installed is still due.
func (dnf) Interrupted(context.Context) (bool, error) { return false, nil }
func (dnf) Finish(context.Context) error              { return nil }

func (d dnf) WantsReboot(ctx context.Context) bool {
	// It exits with 1 both for a reboot and where the plugin is missing.
	out, err := d.ask(ctx, "dnf", "needs-restarting", "--reboothint", "--cacheonly")
	return err != nil && strings.Contains(out, "Reboot is required")
}
