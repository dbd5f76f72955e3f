package pretend

import (
	"fmt"
	"io"

	"github.com/pkg/errors"
)

// PackageTool is the program that answers for a package database.
type PackageTool string

// The package databases.
const (
	Deb PackageTool = "dpkg-query"
	RPM PackageTool = "rpm"
)

// Package is an entry in a package database.
type Package struct {
	Tool                PackageTool
	Name, Version, File string
	// Held applies to a deb. An rpm is held by files on the disk.
	Held bool
}

// AddPackage records that a package owns a file.
func (m *Machine) AddPackage(p Package) { m.locked(func() { m.packages = append(m.packages, p) }) }

// queryPackages answers in the formats that the agent asks for, whatever the options say.
func (m *Machine) queryPackages(tool PackageTool, args []string, out io.Writer) (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range m.packages {
		if p.Tool != tool || len(args) < 2 {
			continue
		}
		switch verb, subject := args[0], args[len(args)-1]; {
		case tool == RPM && verb == "--query" && subject == p.File:
			_, err = fmt.Fprintf(out, "%s %s ", p.Name, p.Version)
		case tool == Deb && verb == "--search" && subject == p.File:
			_, err = fmt.Fprintf(out, "%s: %s\n", p.Name, p.File)
		case tool == Deb && verb == "--show" && subject == p.Name:
			_, err = fmt.Fprint(out, map[bool]string{true: "hold ", false: "install "}[p.Held], p.Version)
		default:
			continue
		}
		return err
	}
	return errors.Errorf("%s: no package matches", tool)
}
