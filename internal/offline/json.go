package offline

import (
	"bytes"
	"encoding/json"
	"io"

	"github.com/pkg/errors"
)

// beginsAsJSON tells JSON from YAML, which may begin with a bracket too.
func beginsAsJSON(head []byte) bool {
	if head = bytes.TrimSpace(head); len(head) == 0 || (head[0] != '{' && head[0] != '[') {
		return false
	}
	for decoder := json.NewDecoder(bytes.NewReader(head)); ; {
		if err := decoder.Decode(&json.RawMessage{}); err != nil {
			return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		}
	}
}

// jsonStream reads a list item by item, so that it is never in memory as a whole.
type jsonStream struct {
	*reader
	decoder *json.Decoder
	piece   *capped
}

func (r *reader) readJSON() error {
	piece := &capped{from: r.text, err: errPieceTooLarge}
	s := jsonStream{reader: r, decoder: json.NewDecoder(piece), piece: piece}
	for {
		piece.left = maxPiece
		token, err := s.decoder.Token()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
		case token == json.Delim('{'):
			err = s.readObject()
		case token == json.Delim('['):
			l := r.newList()
			if err = s.readItems(l); err == nil {
				err = l.end(plainList, r.name)
			}
		default:
			err = errNoObject
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return errors.New("the JSON is cut short. Save it again")
		} else if err != nil {
			return errors.Wrapf(err, "near byte %d", s.decoder.InputOffset())
		}
	}
}

// readObject reads what follows an opening brace.
func (s jsonStream) readObject() error {
	var (
		l      *list
		fields = map[string]json.RawMessage{}
		size   int
	)
	for s.decoder.More() {
		key, err := s.decoder.Token()
		if err != nil {
			return err
		}
		if key == "items" && s.arrayFollows() {
			if l == nil {
				l = s.newList()
			}
			if _, err = s.decoder.Token(); err == nil {
				err = s.readItems(l)
			}
			if err != nil {
				return err
			}
			continue
		}
		var value json.RawMessage
		if err := s.decoder.Decode(&value); err != nil {
			return err
		}
		fields[key.(string)] = value
		if size += len(value); size > maxPiece || len(fields) > maxValues {
			return errPieceTooLarge
		}
	}
	if _, err := s.decoder.Token(); err != nil {
		return err
	}
	rest, err := json.Marshal(fields)
	if err == nil {
		err = s.admit(rest)
	}
	switch {
	case err != nil:
		return err
	case l != nil:
		return l.end(rest, s.name)
	default:
		return s.addDocument(rest, s.name)
	}
}

// arrayFollows looks past the colon after a key.
func (s jsonStream) arrayFollows() bool {
	const lookAhead = 64
	buffered, _ := io.ReadAll(io.LimitReader(s.decoder.Buffered(), lookAhead))
	unread, _ := s.text.Peek(lookAhead)
	return bytes.HasPrefix(bytes.TrimLeft(append(buffered, unread...), ": \t\r\n"), []byte("["))
}

// readItems reads what follows an opening bracket.
func (s jsonStream) readItems(l *list) error {
	for s.piece.left = maxPiece; s.decoder.More(); s.piece.left = maxPiece {
		var item json.RawMessage
		if err := s.decoder.Decode(&item); err != nil {
			return err
		}
		if err := s.admit(item); err != nil {
			return err
		}
		if err := l.add(item, s.name); err != nil {
			return err
		}
	}
	_, err := s.decoder.Token()
	return err
}
