// Package tail keeps the end of a program's output, in bounded memory and fit for a terminal.
package tail

import (
	"bytes"
	"slices"
	"strings"
	"unicode"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// Writer keeps as many lines as a journal's log may have, without those that are blank.
type Writer struct {
	// Each, unless it is nil, receives every line.
	Each func(line string)

	partial []byte
	lines   []string
}

func (w *Writer) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		w.partial = append(w.partial, piece[:min(len(piece), job.MaxLogLineBytes-len(w.partial))]...)
		if bytes.HasSuffix(piece, []byte("\n")) {
			w.endLine()
		}
	}
	return len(p), nil
}

// Lines ends the output, and returns its last lines.
func (w *Writer) Lines() []string {
	w.endLine()
	return slices.Clone(w.lines)
}

// Of returns the last of some lines that come from elsewhere, as a Writer would.
func Of(lines []string) []string {
	var w Writer
	_, _ = w.Write([]byte(strings.Join(lines, "\n")))
	return w.Lines()
}

func (w *Writer) endLine() {
	line := strings.Map(printable, strings.ToValidUTF8(string(w.partial), "?"))
	w.partial = w.partial[:0]
	if line = strings.TrimRight(line, " "); line == "" {
		return
	}
	if w.Each != nil {
		w.Each(line)
	}
	w.lines = append(w.lines, line)
	w.lines = w.lines[max(0, len(w.lines)-job.MaxLogLines):]
}

// printable also takes out the characters that reorder or hide text, which are no control characters.
func printable(r rune) rune {
	if unicode.IsPrint(r) {
		return r
	}
	return ' '
}
