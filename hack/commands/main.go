// Commands prints docs/commands.md, the plugin's command reference.
package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli"
)

func main() { fmt.Print(reference()) }

func reference() string {
	cobra.EnableCommandSorting = false
	root := cli.New("clusterctl-inplace")
	root.InitDefaultCompletionCmd()

	var page strings.Builder
	page.WriteString("<!-- Written by `make generate` from the commands' own help. -->\n\n# Commands\n\n")
	page.WriteString("`clusterctl inplace` and `kubectl inplace` take the same commands. [The plugin](plugin.md) is the guide.\n\n")
	page.WriteString("| Command | Does |\n|---|---|\n")
	for _, cmd := range root.Commands() {
		fmt.Fprintf(&page, "| [`%s`](#%[1]s) | %s |\n", cmd.Name(), cmd.Short)
	}
	block := func(language, text string) {
		if text != "" {
			fmt.Fprintf(&page, "\n```%s\n%s\n```\n", language, strings.TrimRight(text, "\n"))
		}
	}
	for _, cmd := range root.Commands() {
		fmt.Fprintf(&page, "\n## %s\n", cmd.Name())
		flags := cmd.LocalFlags()
		switch cmd.Name() {
		case "options":
			flags = root.PersistentFlags()
		case "completion":
			cmd.Use, cmd.Long = "completion (bash | fish | powershell | zsh)", ""
		}
		block("text", cmd.UseLine())
		if cmd.Long == "" {
			cmd.Long = cmd.Short + "."
		}
		fmt.Fprintf(&page, "\n%s\n", cmd.Long)
		block("sh", strings.TrimSpace(strings.ReplaceAll(cmd.Example, "\n  ", "\n")))
		block("text", flags.FlagUsages())
	}
	return page.String()
}
