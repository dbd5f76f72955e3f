// Package build says which release a binary belongs to.
// It imports only the standard library, so that it adds nothing to the agent's size.
package build

import "runtime/debug"

// Set by the linker in `make release`.
var version, image string

// Version returns the release's version, or else the module's version as `go install` and `go build` record it.
// It is "(devel)" when neither is known.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// Image returns the release's image, which holds the manager and the agents.
// It is empty for a binary that was not built as part of a release.
func Image() string {
	return image
}
