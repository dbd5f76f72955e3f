package kubelet

import (
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/systemd"
)

// Settings are what a kubelet starts with.
type Settings struct {
	Args []systemd.Argument
	// Config is the content of the ConfigFile.
	Config []byte
}

// flag is an argument that starts with a dash, and the one after it if that is its value.
type flag struct {
	name, value, file string
	words             []string
}

func (s Settings) flags() (flags []flag) {
	for _, arg := range s.Args {
		if last := len(flags) - 1; last >= 0 && !strings.HasPrefix(arg.Text, "-") {
			flags[last].value, flags[last].words = arg.Text, append(flags[last].words, arg.Text)
			continue
		}
		name, value, _ := strings.Cut(arg.Text, "=")
		flags = append(flags, flag{name: normal(name), value: value, file: arg.File, words: []string{arg.Text}})
	}
	return flags
}

// normal spells a flag's name as the kubelet does.
func normal(name string) string { return strings.ReplaceAll(name, "_", "-") }

// ConfigFile returns "" for a kubelet that does without one.
func (s Settings) ConfigFile() (file string) {
	for _, f := range s.flags() {
		if f.name == "--config" {
			file = f.value
		}
	}
	return file
}

// trial is a copy of the Settings, from which what has been rejected is taken.
type trial struct {
	flags      []flag
	config     []byte
	configFile string
}

// dropFlag returns the files that had it.
func (t *trial) dropFlag(name string) (files []string) {
	t.flags = slices.DeleteFunc(t.flags, func(f flag) bool {
		if f.name == name {
			files = append(files, f.file)
		}
		return f.name == name
	})
	return slices.Compact(files)
}

// dropGate returns the files that had it.
func (t *trial) dropGate(gate string) (files []string) {
	for i, f := range t.flags {
		pairs := strings.Split(f.value, ",")
		kept := slices.DeleteFunc(slices.Clone(pairs), func(pair string) bool {
			name, _, _ := strings.Cut(pair, "=")
			return strings.TrimSpace(name) == gate
		})
		if f.name == "--feature-gates" && len(kept) < len(pairs) {
			t.flags[i].value, files = strings.Join(kept, ","), append(files, f.file)
			t.flags[i].words = []string{f.name + "=" + t.flags[i].value}
		}
	}
	var config map[string]any
	_ = yaml.Unmarshal(t.config, &config) // What cannot be read has no gates.
	if gates, _ := config["featureGates"].(map[string]any); gates[gate] != nil {
		delete(gates, gate)
		t.config, _ = yaml.Marshal(config) // It has just been read.
		files = append(files, t.configFile)
	}
	return slices.Compact(files)
}
