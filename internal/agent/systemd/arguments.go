package systemd

import (
	"context"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
)

// Argument is one word of a service's command line.
type Argument struct {
	Text string
	// File is where it is set.
	File string
}

var (
	argvPattern      = regexp.MustCompile(`argv\[\]=(.*?) ; ignore_errors=`)
	wholeVariable    = regexp.MustCompile(`^\$(\w+)$`)
	embeddedVariable = regexp.MustCompile(`\$\{(\w+)\}`)
	// assignment is one in an EnvironmentFile. Quotes count only at the start of a value.
	assignment = regexp.MustCompile(`(?m)^[ \t]*(\w+)[ \t]*=[ \t]*((?:(?:"(?:[^"\\]|\\(?s:.))*"|'[^']*')[ \t]*)*)((?:[^\n\\]|\\(?s:.))*)`)
	quoted     = regexp.MustCompile(`"((?:[^"\\]|\\(?s:.))*)"|'([^']*)'`)
	escaped    = regexp.MustCompile(`\\\n|\\(.)`)
	// escapedInQuotes leaves the backslash before any other character.
	escapedInQuotes = regexp.MustCompile("\\\\\n|\\\\([\"\\\\`$])")
)

// Arguments returns those with which a service would start now, which may not be those of its running process:
// systemd reads the files with its environment at each start.
func Arguments(ctx context.Context, h host.Host, unit string) ([]Argument, error) {
	out, err := host.Output(ctx, h, "systemctl", "show", "--property=ExecStart,Environment,EnvironmentFiles,FragmentPath,DropInPaths", unit)
	if err != nil {
		return nil, err
	}
	var argv, environmentFiles, fragments, dropIns []string
	variables := map[string]Argument{}
	for line := range strings.Lines(out) {
		switch key, value, _ := strings.Cut(strings.TrimSpace(line), "="); key {
		case "ExecStart":
			if match := argvPattern.FindStringSubmatch(value); match != nil {
				argv = strings.Fields(match[1])
			}
		case "Environment":
			for _, pair := range words(value) {
				name, text, _ := strings.Cut(pair, "=")
				variables[name] = Argument{Text: text}
			}
		case "EnvironmentFiles":
			file, _, _ := strings.Cut(value, " (ignore_errors=")
			environmentFiles = append(environmentFiles, file)
		case "FragmentPath":
			fragments = strings.Fields(value)
		case "DropInPaths":
			dropIns = strings.Fields(value)
		}
	}
	if len(argv) == 0 {
		return nil, errors.Errorf("systemd does not say what %s starts", unit)
	}
	// The files override the unit's own variables, and each overrides those before it.
	for _, file := range slices.DeleteFunc(environmentFiles, func(file string) bool { return file == "" }) {
		content, err := host.ReadFile(h, file)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for name, text := range parseEnvironment(string(content)) {
			variables[name] = Argument{text, file}
		}
	}

	args := expand(argv[1:], variables)
	for i := range args {
		if args[i].File == "" {
			args[i].File = lastThatHolds(h, append(fragments, dropIns...), args[i].Text, unit)
		}
	}
	return args, nil
}

func parseEnvironment(content string) map[string]string {
	variables := map[string]string{}
	for _, match := range assignment.FindAllStringSubmatch(content, -1) {
		var value strings.Builder
		for _, part := range quoted.FindAllStringSubmatch(match[2], -1) {
			value.WriteString(escapedInQuotes.ReplaceAllString(part[1], "$1") + part[2])
		}
		variables[match[1]] = value.String() + escaped.ReplaceAllString(strings.TrimSpace(match[3]), "$1")
	}
	return variables
}

// expand makes any number of arguments of $NAME, and a part of one of ${NAME}.
func expand(argv []string, variables map[string]Argument) (args []Argument) {
	for _, word := range argv {
		if match := wholeVariable.FindStringSubmatch(word); match != nil {
			for _, text := range words(variables[match[1]].Text) {
				args = append(args, Argument{text, variables[match[1]].File})
			}
			continue
		}
		args = append(args, Argument{Text: embeddedVariable.ReplaceAllStringFunc(word, func(reference string) string {
			return variables[strings.Trim(reference, "${}")].Text
		})})
	}
	return args
}

// words splits at white space outside quotes, and removes those.
func words(text string) (all []string) {
	var (
		word            []rune
		quote           rune
		begun, isEscape bool
	)
	for _, r := range text {
		switch {
		case isEscape:
			word, isEscape = append(word, r), false
		case r == '\\':
			begun, isEscape = true, true
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			begun, quote = true, r
		case quote != 0 || !unicode.IsSpace(r):
			word, begun = append(word, r), true
		case begun:
			all, word, begun = append(all, string(word)), nil, false
		}
	}
	if begun {
		all = append(all, string(word))
	}
	return all
}

// lastThatHolds finds the file of a unit that sets an argument, which systemd does not tell.
func lastThatHolds(h host.Host, files []string, argument, otherwise string) string {
	name, _, _ := strings.Cut(argument, "=")
	for _, file := range slices.Backward(files) {
		if content, _ := host.ReadFile(h, file); strings.Contains(string(content), name) {
			return file
		}
	}
	return otherwise
}
