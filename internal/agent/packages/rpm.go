package packages

import (
	"context"
	"path"
	"regexp"
	"strings"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
)

const repositoriesDir = "/etc/yum.repos.d"

var (
	// dnf writes a lock as name-epoch:version-release.*, and yum as epoch:name-version-release.*.
	versionLock = regexp.MustCompile(`(?m)^(?:\d+:)?([^#!\s]\S*?)-(?:\d+:)?\d[^-\s]*-[^-\s]+\s*$`)
	// exclusion is how Kubernetes's own instructions hold its packages.
	exclusion = regexp.MustCompile(`(?m)^exclude(?:pkgs)?[ \t]*=(.*)$`)

	// locks maps files to what finds the names of held packages in them. They are read rather than asked for,
	// because dnf may first go to the network.
	locks = map[string]*regexp.Regexp{
		"/etc/dnf/plugins/versionlock.list":      versionLock,
		"/etc/yum/pluginconf.d/versionlock.list": versionLock,
		"/etc/dnf/versionlock.toml":              regexp.MustCompile(`(?m)^name\s*=\s*"(.+)"`),
		"/etc/zypp/locks":                        regexp.MustCompile(`(?m)^solvable_name:(.+)$`),
		"/etc/dnf/dnf.conf":                      exclusion,
		"/etc/yum.conf":                          exclusion,
	}
)

func rpmOwner(ctx context.Context, h host.Host, file string) (Package, bool) {
	out, err := host.Output(ctx, h, "rpm", "--query", "--queryformat=%{NAME} %{VERSION}-%{RELEASE} ", "--file", file)
	fields := strings.Fields(out)
	if err != nil || len(fields) < 2 {
		return Package{}, false
	}
	owner := Package{Name: fields[0], Version: fields[1], Held: rpmHeld(h, fields[0]), HoldCommand: "dnf versionlock add"}
	if _, err := h.LookPath("zypper"); err == nil {
		owner.HoldCommand = "zypper addlock"
	}
	return owner, true
}

func rpmHeld(files host.Files, name string) bool {
	for file, pattern := range locks {
		if lists(files, file, pattern, name) {
			return true
		}
	}
	repositories, _ := host.List(files, repositoriesDir) // What cannot be read holds nothing.
	for _, repository := range repositories {
		if path.Ext(repository.Name()) == ".repo" && lists(files, path.Join(repositoriesDir, repository.Name()), exclusion, name) {
			return true
		}
	}
	return false
}

func lists(files host.Files, file string, pattern *regexp.Regexp, name string) bool {
	content, _ := host.ReadFile(files, file) // Most hosts have few of these files.
	for _, match := range pattern.FindAllStringSubmatch(string(content), -1) {
		for glob := range strings.FieldsSeq(strings.ReplaceAll(match[1], ",", " ")) {
			if matched, _ := path.Match(glob, name); matched {
				return true
			}
		}
	}
	return false
}
