package console

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/pkg/errors"
	"go.yaml.in/yaml/v2"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// JSON writes a value without loss. encoding/json alone would let C1 controls and bidirectional marks through.
func (c *Console) JSON(value any) error {
	var encoded, escaped strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", "    ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return errors.WithStack(err)
	}
	for _, r := range encoded.String() {
		if harmless(r) {
			escaped.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	c.write(escaped.String())
	return c.err
}

// YAML writes a value. Its encoder escapes controls, and what else does not print is replaced.
func (c *Console) YAML(value any) error {
	// sigs.k8s.io/yaml would parse the JSON as YAML, and fail at a C1 control.
	encoded, err := json.Marshal(value)
	if err != nil {
		return errors.WithStack(err)
	}
	var plain any
	if err := kjson.Unmarshal(encoded, &plain); err != nil {
		return errors.WithStack(err)
	}
	text, err := yaml.Marshal(plain)
	if err != nil {
		return errors.WithStack(err)
	}
	c.write(strings.Map(func(r rune) rune {
		if harmless(r) {
			return r
		}
		return unicode.ReplacementChar
	}, string(text)))
	return c.err
}

func harmless(r rune) bool { return r == '\n' || unicode.IsGraphic(r) }
