package drift

import (
	"maps"
	"slices"
	"strings"
)

// joinFlags are how an etcd member finds the others at its first start. It ignores them once it has data.
var joinFlags = []string{"initial-cluster", "initial-cluster-state"}

// compareFlags compares two command lines, in whichever order and spelling they give their flags.
func compareFlags(component string, haveLine, wantLine []string) []loss {
	haveWords, have := parseFlags(haveLine)
	wantWords, want := parseFlags(wantLine)

	var losses []loss
	if len(haveWords) > 0 && !slices.Equal(haveWords, wantWords) {
		losses = append(losses, loss{setting: "the command of " + component, replaced: true})
	}
	for _, name := range slices.Sorted(maps.Keys(have)) {
		if component == "etcd" && slices.Contains(joinFlags, name) {
			continue
		}
		for _, value := range have[name] {
			if slices.Contains(want[name], value) {
				continue
			}
			l := loss{setting: "--" + name, value: showableFlag(name, value)}
			// Where a flag is given more than once, no value takes the place of another.
			if len(have[name]) == 1 && len(want[name]) == 1 {
				l.replaced, l.replacement = true, showableFlag(name, want[name][0])
			}
			losses = append(losses, l)
		}
	}
	return losses
}

// parseFlags returns the words that belong to no flag, such as the program, and each flag's values.
func parseFlags(line []string) (words []string, flags map[string][]string) {
	flags = map[string][]string{}
	for i := 0; i < len(line); i++ {
		if !strings.HasPrefix(line[i], "-") {
			words = append(words, line[i])
			continue
		}
		name := strings.TrimLeft(line[i], "-")
		var value string
		// A space counts as "=", so that the value of a mistyped flag is not shown as a part of its name.
		switch end := strings.IndexAny(name, "= "); {
		case end >= 0:
			name, value = name[:end], name[end+1:]
		case i+1 < len(line) && !strings.HasPrefix(line[i+1], "-"):
			i++
			value = line[i]
		default:
			value = "true"
		}
		flags[name] = append(flags[name], value)
	}
	return words, flags
}
