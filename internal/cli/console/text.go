package console

import (
	"cmp"
	"strings"
	"unicode"

	"github.com/mattn/go-runewidth"
)

// Printable keeps text from objects and nodes on one line, and from sending commands to the terminal or changing
// the direction of what follows.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case !unicode.IsPrint(r):
			return unicode.ReplacementChar
		default:
			return r
		}
	}, text)
}

// Table aligns rows in columns. An empty cell shows as a dash, so that every row has the same fields.
func Table(rows [][]string) []Line { return new(Columns).Align(rows) }

// Columns are the widths of a table that is written bit by bit. They only grow.
type Columns []int

// Align returns a line for each row.
func (widths *Columns) Align(rows [][]string) []Line {
	const gap = 3
	cell := func(text string) string { return cmp.Or(Printable(text), "-") }
	for _, row := range rows {
		for i, text := range row {
			if i == len(*widths) {
				*widths = append(*widths, 0)
			}
			(*widths)[i] = max((*widths)[i], runewidth.StringWidth(cell(text)))
		}
	}
	lines := make([]Line, len(rows))
	for n, row := range rows {
		for i, text := range row[:len(row)-1] {
			lines[n].Text += runewidth.FillRight(cell(text), (*widths)[i]+gap)
		}
		lines[n].Text += cell(row[len(row)-1])
	}
	return lines
}

// Paragraph breaks text between words to fit a terminal. Anywhere else it stays one line, for grep.
func (c *Console) Paragraph(style Style, indent, text string) []Line {
	if !c.CanDraw() {
		return []Line{{Text: indent + text, Style: style}}
	}
	width, _ := c.Room()
	var lines []Line
	for _, word := range strings.Fields(Printable(text)) {
		if last := len(lines) - 1; last >= 0 && runewidth.StringWidth(lines[last].Text+" "+word) <= width {
			lines[last].Text += " " + word
		} else {
			lines = append(lines, Line{Text: indent + word, Style: style})
		}
	}
	return lines
}
