// Package console writes for people. All text that passes through it stays text: the only escape sequences that
// reach a terminal are its own.
package console

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// Style is how a line stands out where there are colours.
type Style string

// The styles, as parameters of ECMA-48's SGR.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

// Line is one line of output.
type Line struct {
	Text  string
	Style Style
}

// Linef formats a line in that style.
func (s Style) Linef(format string, args ...any) Line {
	return Line{Text: fmt.Sprintf(format, args...), Style: s}
}

// Console is standard output or standard error. It is not safe for concurrent use.
type Console struct {
	w   io.Writer
	err error

	// terminal is nil unless w is one that understands escape sequences.
	terminal *os.File
	colours  bool
	drawn    frame
}

// New finds out what w can show.
func New(w io.Writer) *Console {
	c := &Console{w: w}
	if file, ok := w.(*os.File); ok && IsTerminal(file) && os.Getenv("TERM") != "dumb" && enableEscapes(file) {
		c.terminal, c.colours = file, os.Getenv("NO_COLOR") == ""
	}
	return c
}

// IsTerminal reports whether the stream is a terminal.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Err returns the first error in writing.
func (c *Console) Err() error { return c.err }

// Print writes lines that stay, in the place of what was drawn.
func (c *Console) Print(lines ...Line) {
	c.Erase()
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(c.styled(Printable(line.Text), line.Style) + "\n")
	}
	c.write(text.String())
}

// Printf writes one plain line.
func (c *Console) Printf(format string, args ...any) { c.Print(Plain.Linef(format, args...)) }

// Say writes a paragraph.
func (c *Console) Say(style Style, format string, args ...any) {
	c.Print(c.Paragraph(style, "", fmt.Sprintf(format, args...))...)
}

// Prompt writes a question, and leaves the line open for the answer.
func (c *Console) Prompt(question string) { c.write(c.styled(Printable(question), Bold) + " ") }

func (c *Console) styled(text string, style Style) string {
	if !c.colours || style == Plain {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

func (c *Console) write(text string) {
	if c.err == nil {
		_, c.err = io.WriteString(c.w, text)
	}
}
