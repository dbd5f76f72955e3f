package offline

import (
	"bytes"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"
	yamlnodes "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

const (
	// maxValues bounds the memory for one piece, in which a value of two bytes takes hundreds once parsed.
	maxValues = 300_000

	// These bound the time for an input of tiny documents, and of dense ones or those that expand.
	maxPieces, maxValuesInAll = 200_000, 10_000_000
)

// admit refuses a piece of YAML or JSON that would take too long or too much memory to parse.
func (r *reader) admit(text []byte) error {
	if r.pieces++; r.pieces > maxPieces {
		return errors.Errorf("the input has more than %d objects. Save only the Cluster's own", maxPieces)
	}
	if len(text) > maxValues && countValues(text) > maxValues {
		return errPieceTooLarge
	}
	return nil
}

// countValues estimates from the punctuation, and errs towards too many.
func countValues(text []byte) (n int) {
	for _, mark := range []string{",", ":", "[", "{", "- ", "-\n", "?"} {
		n += bytes.Count(text, []byte(mark))
	}
	return n
}

// parseYAML turns a piece that begins at the line first into JSON, as kubectl would.
func (r *reader) parseYAML(text []byte, first int) ([]byte, error) {
	if err := r.admit(text); err != nil {
		return nil, errors.Wrapf(err, "line %d", first)
	}
	// The conversion expands aliases without a bound on their size, and ignores what follows a closing bracket or
	// an indented beginning.
	mayAlias := bytes.Contains(text, []byte("&")) && bytes.Contains(text, []byte("*"))
	if mayAlias || bytes.ContainsAny(text[:1], `{["' `) {
		if err := inspect(text); err != nil {
			return nil, explainYAML(err, text, first)
		}
	}
	// Strictness finds objects that were joined without a separator, but also refuses to override a merged key.
	convert := yaml.YAMLToJSONStrict
	if mayAlias && bytes.Contains(text, []byte("<<:")) {
		convert = yaml.YAMLToJSON
	}
	object, err := convert(text)
	if err != nil {
		return nil, explainYAML(err, text, first)
	}
	if r.values += bytes.Count(object, []byte(",")); r.values > maxValuesInAll {
		return nil, errors.Errorf("line %d: the input has more than %d values. Save only the Cluster's own objects", first, maxValuesInAll)
	}
	return object, nil
}

// inspect parses the text without expanding it.
func inspect(text []byte) error {
	var root yamlnodes.Node
	decoder := yamlnodes.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&root); err != nil {
		return err
	}
	if err := decoder.Decode(&yamlnodes.Node{}); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if left := (allowance{values: 2 * maxValues, bytes: maxPiece}); !left.covers(&root, 0) {
		return errors.New("its nesting is too deep or its aliases expand to more than any Kubernetes object")
	}
	return nil
}

// allowance is what a document may still expand to.
type allowance struct{ values, bytes int }

func (a *allowance) covers(node *yamlnodes.Node, depth int) bool {
	// An alias may lie inside its own anchor.
	const maxDepth = 1000
	if a.values, a.bytes = a.values-1, a.bytes-len(node.Value); a.values < 0 || a.bytes < 0 || depth > maxDepth {
		return false
	}
	for _, child := range node.Content {
		if !a.covers(child, depth+1) {
			return false
		}
	}
	return node.Alias == nil || a.covers(node.Alias, depth+1)
}

var (
	lineNumber   = regexp.MustCompile(`^line (\d+): `)
	slashComment = regexp.MustCompile(`(?m)^\s*//`)
	repeatedKey  = regexp.MustCompile(`^key "(apiVersion|kind|metadata|items|spec)" already set`)
)

// explainYAML gives the parser's first complaint, at its line in the file.
func explainYAML(err error, text []byte, first int) error {
	cause := strings.TrimPrefix(strings.TrimPrefix(err.Error(), "yaml: "), "unmarshal errors:")
	cause, _, _ = strings.Cut(strings.TrimSpace(cause), "\n")
	line := 1
	if match := lineNumber.FindStringSubmatch(cause); match != nil {
		line, _ = strconv.Atoi(match[1])
		cause = cause[len(match[0]):]
	}
	// The parser often complains one line after the cause.
	var before []byte
	for range line - 1 {
		before, text, _ = bytes.Cut(text, []byte("\n"))
	}
	text, _, _ = bytes.Cut(text, []byte("\n"))
	remedy := "Correct it, or save the objects again"
	switch near := slices.Concat(before, []byte("\n"), text); {
	case repeatedKey.MatchString(cause):
		remedy = "Put a line of --- between two objects"
	case bytes.ContainsRune(near, '\u00a0'):
		remedy = "Replace the no-break space there or in the line before with a plain one"
	case slashComment.Match(near):
		remedy = "Remove the // comment, which neither format has"
	}
	return errors.Errorf("line %d: this is not valid YAML or JSON, at or after %+.40q: %.200s. %s", first+line-1, bytes.Trim(text, " "), cause, remedy)
}
