package offline

import (
	"bufio"
	"bytes"
	"fmt"
	"regexp"
	"strings"

	"github.com/pkg/errors"
)

// maxWhole is the size up to which a document is parsed at once, so that the items of a list can share anchors.
const maxWhole = 1 << 20

// readYAML cuts the text into documents, and long lists into items. No YAML library streams, and a parsed document
// takes some thirty times its size.
func (r *reader) readYAML() error {
	lines := bufio.NewScanner(r.text)
	lines.Buffer(nil, maxPiece)
	lines.Split(scanLines)

	d := &document{reader: r, first: 1}
	// After an error, the scanner would still give what it has of the last line.
	for number := 1; lines.Scan() && lines.Err() == nil; number++ {
		// Files that were joined each bring their own byte order mark.
		line := bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff"))
		if beginsWith(line, "---") || beginsWith(line, "...") {
			if err := d.end(); err != nil {
				return err
			}
			*d = document{reader: r, first: number, text: d.text[:0]}
			line = bytes.TrimSpace(line[len("---"):])
		}
		if len(d.text) == 0 && isPreamble(line) {
			d.first = number + 1
		} else if err := d.add(line, number); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errors.Wrapf(errPieceTooLarge, "line %d", d.first)
	} else if lines.Err() != nil {
		return lines.Err()
	}
	return d.end()
}

// scanLines also ends a line at a carriage return on its own, as YAML does.
func scanLines(data []byte, atEOF bool) (int, []byte, error) {
	advance, line, err := bufio.ScanLines(data, atEOF)
	searched := line
	if advance == 0 && len(data) > 0 {
		searched = data[:len(data)-1]
	}
	if i := bytes.IndexByte(searched, '\r'); i >= 0 {
		return i + 1, data[:i], nil
	}
	return advance, line, err
}

// beginsWith reports whether the line's first word is that one.
func beginsWith(line []byte, word string) bool {
	rest, found := bytes.CutPrefix(line, []byte(word))
	return found && (len(rest) == 0 || rest[0] == ' ' || rest[0] == '\t')
}

// isBlank is true of a comment too.
func isBlank(line []byte) bool {
	line = bytes.TrimLeft(line, " \t")
	return len(line) == 0 || line[0] == '#'
}

// isPreamble is true of what may stand before a document: a directive, or a warning that was saved with kubectl's output.
func isPreamble(line []byte) bool {
	return isBlank(line) || line[0] == '%' || beginsWith(line, "Warning:")
}

// document is the one that is being read.
type document struct {
	*reader

	// text begins at the line first. Of a long document it has all but the items.
	text  []byte
	first int

	// long is set once the document has outgrown maxWhole.
	long *longList
}

// longList is where a long document stands in its top-level key items.
type longList struct {
	*list
	found, inside bool

	// item begins at the line first, with a dash after that many spaces.
	item          []byte
	first, indent int
}

func (d *document) add(line []byte, number int) error {
	if d.long != nil {
		return d.cut(line, number)
	}
	if d.text = append(append(d.text, line...), '\n'); len(d.text) <= maxWhole {
		return nil
	}
	text := d.text
	d.text, d.long, number = nil, &longList{list: d.newList()}, d.first
	for line := range bytes.Lines(text) {
		if err := d.cut(line[:len(line)-1], number); err != nil {
			return err
		}
		number++
	}
	return nil
}

// cut adds a line to the present item, or to the rest of the document.
func (d *document) cut(line []byte, number int) error {
	l, to := d.long, &d.text
	indent := len(line) - len(bytes.TrimLeft(line, " "))
	switch {
	case !l.inside:
		if beginsWith(line, "items:") && isBlank(line[len("items:"):]) {
			l.found, l.inside = true, true
		}
	case len(l.item) > 0 && (indent > l.indent || isBlank(line) || line[indent] == '\t'):
		to = &l.item
	case beginsWith(line[indent:], "-") && (len(l.item) == 0 || indent == l.indent):
		if err := d.endItem(); err != nil {
			return err
		}
		l.first, l.indent, to = number, indent, &l.item
	case isBlank(line):
	case indent > 0 && len(l.item) > 0:
		return errors.Errorf("line %d: this is indented less than the list's items. Correct it", number)
	default:
		l.inside = false
		if err := d.endItem(); err != nil {
			return err
		}
	}
	if *to = append(append(*to, line...), '\n'); len(*to) > maxPiece {
		return errors.Wrapf(errPieceTooLarge, "line %d", number)
	}
	return nil
}

func (d *document) endItem() error {
	l, text := d.long, d.long.item
	l.item = l.item[:0]
	if len(text) == 0 || ofAnotherKind(text, l.indent+len("- ")) {
		return nil
	}
	// With its dash the item is an array of one.
	array, err := d.parseYAML(text, l.first)
	if err != nil {
		return err
	}
	return errors.Wrapf(l.add(array[1:len(array)-1], d.place(l.first)), "line %d", l.first)
}

func (d *document) end() error {
	isLongList := d.long != nil && d.long.found
	if isLongList {
		if err := d.endItem(); err != nil {
			return err
		}
	} else if len(d.text) == 0 || ofAnotherKind(d.text, 0) {
		return nil
	}
	object, err := d.parseYAML(d.text, d.first)
	switch {
	case err != nil:
		return err
	case isLongList:
		if err = d.long.addAll(object, d.place(d.first)); err == nil {
			err = d.long.end(object, d.place(d.first))
		}
	default:
		err = d.addDocument(object, d.place(d.first))
	}
	return errors.Wrapf(err, "line %d", d.first)
}

func (r *reader) place(line int) string { return fmt.Sprintf("%s, line %d", r.name, line) }

var kindLine = regexp.MustCompile(`^kind: +([A-Za-z0-9]+)\s*$`)

// ofAnotherKind reports whether the object, whose keys are indented that far, plainly needs no parsing. Most of what
// people save is of no use for a plan.
func ofAnotherKind(text []byte, indent int) bool {
	var kinds []string
	for line := range bytes.Lines(text) {
		if len(line) <= indent || !bytes.HasPrefix(line[indent:], []byte("kind:")) || len(bytes.Trim(line[:indent], " -")) > 0 {
			continue
		}
		match := kindLine.FindSubmatch(line[indent:])
		if match == nil || len(kinds) > 0 {
			return false
		}
		kinds = append(kinds, string(match[1]))
	}
	return len(kinds) == 1 && !strings.HasSuffix(kinds[0], "List") && !mayBeMeantForAPlan(kinds[0])
}
