package console

import (
	"fmt"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"
)

const (
	eraseRestOfLine = "\x1b[K"
	eraseBelow      = "\x1b[J"
	eraseScreen     = "\x1b[H\x1b[2J"
)

// frame is what Draw has left on the terminal, above the cursor.
type frame struct {
	text          string
	lines         int
	width, height int
}

// CanDraw reports whether Draw shows anything.
func (c *Console) CanDraw() bool { return c.terminal != nil }

// Room returns how much a drawing may hold. It leaves out the cursor's line, and the last column, at which
// terminals differ about wrapping.
func (c *Console) Room() (width, height int) {
	width, height, err := term.GetSize(int(c.terminal.Fd()))
	if err != nil || width == 0 || height == 0 { // As on a serial line.
		width, height = 80, 24
	}
	return max(width-1, 1), max(height-1, 1)
}

// Draw shows lines in the place of those that it showed last, and cuts off what does not fit.
func (c *Console) Draw(lines []Line) {
	if !c.CanDraw() {
		return
	}
	var next frame
	next.width, next.height = c.Room()
	next.lines = min(len(lines), next.height)
	for _, line := range lines[:next.lines] {
		next.text += c.styled(runewidth.Truncate(Printable(line.Text), next.width, ">"), line.Style) + eraseRestOfLine + "\n"
	}
	if next != c.drawn {
		c.write(c.rewind() + next.text + eraseBelow)
		c.drawn = next
	}
}

// Erase removes what was drawn.
func (c *Console) Erase() {
	if c.drawn.lines > 0 {
		c.write(c.rewind() + eraseBelow)
		c.drawn = frame{}
	}
}

// rewind returns what takes the cursor to where the drawing began.
func (c *Console) rewind() string {
	if c.drawn.lines == 0 {
		return ""
	}
	// Some terminals break lines anew when they shrink and some do not, so there is no telling where that is.
	if width, height := c.Room(); width < c.drawn.width || height < c.drawn.lines {
		return eraseScreen
	}
	return fmt.Sprintf("\r\x1b[%dA", c.drawn.lines)
}
