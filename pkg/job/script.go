package job

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pkg/errors"
)

// Script is what a Hook job runs. Text and Data are bytes because base64 has a bounded cost: JSON's escapes could
// make them six times as long.
type Script struct {
	// Text is run by the interpreter that its first line names after #!, and otherwise by /bin/sh.
	Text []byte `json:"text"`

	// Env is added to the script's environment. Each name starts with INPLACE_.
	Env map[string]string `json:"env,omitempty"`

	// Data is the content of the file that DataFileVariable names.
	Data []byte `json:"data,omitempty"`
}

const (
	// MaxScriptBytes bounds Script.Text.
	MaxScriptBytes = 64 << 10
	// MaxDataBytes bounds Script.Data.
	MaxDataBytes = 64 << 10

	// DataFileVariable is in every script's environment.
	DataFileVariable = "INPLACE_CLUSTER_FILE"
)

var variablePattern = regexp.MustCompile(`^INPLACE_[A-Z_]{1,64}$`)

func (s *Script) validate() error {
	switch {
	case len(s.Text) == 0 || len(s.Text) > MaxScriptBytes:
		return errors.Errorf("script.text has %d bytes, and not 1 to %d", len(s.Text), MaxScriptBytes)
	case len(s.Data) > MaxDataBytes:
		return errors.Errorf("script.data has %d bytes, which is more than %d", len(s.Data), MaxDataBytes)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		if !variablePattern.MatchString(name) {
			return errors.Errorf("script.env has %q, which is not INPLACE_ followed by capitals", name)
		}
		if strings.ContainsRune(s.Env[name], 0) {
			return errors.Errorf("script.env has a NUL in the value of %s", name)
		}
	}
	return nil
}
